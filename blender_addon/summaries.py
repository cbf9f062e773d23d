"""What the sidebar says about a library, its poses and the dataset to be."""

import bpy
import numpy as np

from .adapters.libraries import excluded_in, shown_block, shown_slot, stored_in
from .adapters.rigs import scene_cameras, scene_characters
from .adapters.selection import Selection

Facts = list[tuple[str, str]]

TYPE_NAMES = {1: "Upright", 2: "Bent", 3: "Floor"}


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def type_name(pose_type: int) -> str:
    """`Bent (II)`: settings and reports go by the numeral."""
    return f"{TYPE_NAMES[pose_type]} ({'I' * pose_type})"


def library_facts(block: bpy.types.Text) -> Facts:
    poses, excluded = stored_in(block).poses, np.count_nonzero(excluded_in(block))
    facts = [
        ("Poses", f"{len(poses):,}"),
        *((type_name(kind), f"{n:,}") for kind, n in enumerate(poses.type_counts(), 1)),
    ]
    return facts + ([("Excluded", f"{excluded:,}")] if excluded else [])


def resampling_facts(block: bpy.types.Text) -> Facts:
    summary = stored_in(block).poses.made_by.get("summary", {})
    counts = [(key.title(), summary[key]) for key in ("kept", "synthesized", "repaired", "clusters") if key in summary]
    counts += [(f"Rejected: {reason}", count) for reason, count in summary.get("rejected", {}).items()]
    return library_facts(block) + [(name, f"{count:,}") for name, count in counts]


def pose_facts(selected: Selection, row: int) -> Facts:
    poses, inspection = selected.poses, selected.stored.inspection
    facts = [("Type", type_name(int(poses.pose_type[row])))]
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


def dataset_facts(scene: bpy.types.Scene) -> Facts:
    """What Render Dataset would take."""
    state, block, facts = scene.poselab, shown_block(scene), []
    if block:
        facts.append(("Poses", f"{np.count_nonzero(~excluded_in(block)):,} {shown_slot(scene)}"))
    if state.subject == "SCENE":
        cameras = len(scene_cameras(scene))
        facts.append(("Characters", str(len(scene_characters(scene)))))
        facts.append(("Viewpoints", counted(cameras, "camera") if cameras else "random"))
    return facts
