"""Resampling the loaded poses."""

from dataclasses import replace

import bpy

from poselab_core.pipeline.worker_tasks import POSES
from poselab_core.poses.library import save_library

from ..adapters.jobs import Job
from ..adapters.libraries import curated, put, read_files, stored_in
from ..adapters.picking import clear_views
from ..adapters.timeline import refresh
from ..summaries import counted
from .base import JobOperator
from .needs import loaded_library, no_job


class POSELAB_OT_resample(JobOperator):
    """Spread the loaded poses evenly: thin out the common ones, and make variants of the rare ones"""

    bl_idname, bl_label = "poselab.resample", "Resample"
    needs = (no_job, loaded_library)

    def begin(self, context: bpy.types.Context, job: Job) -> None:
        state = context.scene.poselab
        settings, self._paths = state.resampling.read(), stored_in(state.loaded).paths
        save_library(curated(state.loaded), job.folder / POSES)
        job.start("resample_poses", settings=settings)

    def end(self, context: bpy.types.Context, job: Job) -> None:
        state, stored = context.scene.poselab, replace(read_files(job.folder / POSES), paths=self._paths)
        clear_views(context.scene)
        put(context.scene, "resampled", stored)
        state.library, state.origin, state.use_cluster, state.browsing = "resampled", "ALL", False, True
        refresh(context.scene)
        self.report({"INFO"}, f"Resampled to {counted(len(stored.poses), 'pose')}")


CLASSES = (POSELAB_OT_resample,)
