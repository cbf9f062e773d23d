"""Resampling a pose library: Yang et al.'s locally stratified sampling, and its two baselines."""

from dataclasses import replace
from typing import Any

import numpy as np

from poselab_core.errors import PoseLabError
from poselab_core.poses.library import PoseLibrary, join_libraries
from poselab_core.progress import Progress, silent
from poselab_core.sampling.coverage import measure_coverage
from poselab_core.sampling.inspection import Inspection
from poselab_core.sampling.quotas import TYPE_NAMES
from poselab_core.sampling.screening import Screen
from poselab_core.sampling.settings import ResampleSettings
from poselab_core.sampling.steering import Steering, difficulty, likeness, source_factors
from poselab_core.sampling.strata import describe_clusters, stratify, view_clusters
from poselab_core.sampling.stratified import Sampler
from poselab_core.sampling.thinning import thin_library


def _wanted_poses(
    library: PoseLibrary, settings: ResampleSettings, workers: int | None
) -> tuple[PoseLibrary, Steering]:
    """The poses that neither a weight nor a share of zero rules out, and how much each is wanted."""
    if not len(library):
        raise PoseLabError("the library holds no poses to resample")
    factors = source_factors(library, settings)
    if not factors.any():
        raise PoseLabError("weights: every pose has the weight zero")
    wanted = factors > 0
    if settings.shares:
        available = np.bincount(library.pose_type[wanted], minlength=4)[1:]
        for name, share, count in zip(TYPE_NAMES, settings.shares, available, strict=True):
            if share and not count:
                possible = ":".join(f"{min(count, 1)}" for count in available)
                raise PoseLabError(
                    f"mix: there is no {name} pose to start from; a mix such as {possible} can be reached"
                )
        wanted &= np.array(settings.shares)[library.pose_type - 1] > 0
    if not wanted.all():
        library, factors = library.select(wanted), factors[wanted]
    alike = likeness(library, settings, workers)
    return library, Steering(library.pose_type - np.uint8(1), np.ones(len(library)), factors, alike)


def resample_inspected(
    library: PoseLibrary, settings: ResampleSettings, *, progress: Progress = silent, workers: int | None = None
) -> tuple[PoseLibrary, Inspection]:
    """`resample`, and examples of what it rejected and repaired, and of its clusters."""
    wanted, steering = _wanted_poses(library, settings, workers)
    random = np.random.default_rng(settings.seed)
    details: dict[str, Any] = {}
    if settings.method == "thin":
        output = thin_library(wanted, steering, settings, random, progress)
        screen, views = Screen(settings.repair_depth_m, workers), {}
    else:
        strata = stratify(wanted, settings, progress, workers)
        if settings.favour_hard and settings.method == "stratified" and not settings.fill_ratio:
            steering = steering._replace(emphasis=difficulty(wanted, strata.spacing_m))
        output, grid, cells, screen = Sampler(wanted, steering, strata, settings, random, progress, workers).run()
        output = output.select(np.argsort(output.cluster.view(np.uint32), kind="stable"))
        views = view_clusters(strata, grid, cells, output)
        in_cells = int(np.sum(output.cluster >= 0))
        details = describe_clusters(strata) | {
            "cells": len(cells.keys),
            "fill_ratio": round(in_cells / len(cells.keys), 4),
            "gestures": len(output) - in_cells,
        }
    if not len(output):
        raise PoseLabError("these settings leave no poses; raise the fill ratio, or give a count")

    summary = {
        "type_counts_before": library.type_counts(),
        "type_counts_after": output.type_counts(),
        "kept": int(np.sum(~output.synthesized)),
        "synthesized": int(np.sum(output.synthesized)),
        "repaired": int(np.sum(output.synthesized & (output.repair_depth > 0))),
        "rejected": dict(screen.rejections),
        **details,
        "coverage_before": measure_coverage(library, workers=workers),
        "coverage_after": measure_coverage(output, workers=workers),
    }
    made_by = {"stage": "resample", "settings": settings.model_dump(mode="json"), "summary": summary}
    output = replace(output, made_by=made_by)
    rejected, before, after = (
        join_libraries(replace(output.select(slice(0)), source_files=()), *examples)
        for examples in (screen.rejected, screen.before_repair, screen.after_repair)
    )
    return output, Inspection(rejected, tuple(screen.reasons), before, after, views, output.fingerprint())


def resample(
    library: PoseLibrary, settings: ResampleSettings, *, progress: Progress = silent, workers: int | None = None
) -> PoseLibrary:
    """A library that covers the space of poses evenly, or as `settings` steer it. `made_by["summary"]` tells how."""
    return resample_inspected(library, settings, progress=progress, workers=workers)[0]
