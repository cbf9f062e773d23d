"""What the sidebar says about a library and its poses."""

import bpy
import numpy as np

from .adapters.libraries import excluded_in, stored_in
from .adapters.selection import Selection

Facts = list[tuple[str, str]]


def library_facts(block: bpy.types.Text) -> Facts:
    poses, excluded = stored_in(block).poses, np.count_nonzero(excluded_in(block))
    facts = [("Poses", f"{len(poses):,}"), ("Types I / II / III", " / ".join(f"{n:,}" for n in poses.type_counts()))]
    return facts + ([("Excluded", f"{excluded:,}")] if excluded else [])


def resampling_facts(block: bpy.types.Text) -> Facts:
    summary = stored_in(block).poses.made_by.get("summary", {})
    counts = [(key.title(), summary[key]) for key in ("kept", "synthesized", "repaired", "clusters") if key in summary]
    counts += [(f"Rejected: {reason}", count) for reason, count in summary.get("rejected", {}).items()]
    return library_facts(block) + [(name, f"{count:,}") for name, count in counts]


def pose_facts(selected: Selection, row: int) -> Facts:
    poses, inspection = selected.poses, selected.stored.inspection
    facts = [("Type", "I" * int(poses.pose_type[row]))]
    if selected.is_rejected and inspection:
        facts.append(("Rejected for", inspection.reasons[row]))
    elif poses.synthesized[row]:
        facts.append(("Source", "synthesized"))
    else:
        source = poses.source_files[poses.source_index[row]].rpartition("/")[2]
        facts.append(("Source", f"{source} @ {poses.source_frame[row]}"))
    # Always the same lines, so that the buttons below hold still while scrubbing.
    cluster, depth_m = poses.cluster[row], poses.repair_depth[row]
    facts.append(("Cluster", str(cluster) if cluster >= 0 else "none"))
    facts.append(("Depth" if selected.is_rejected else "Repaired", f"{100 * depth_m:.1f} cm" if depth_m else "none"))
    return facts
