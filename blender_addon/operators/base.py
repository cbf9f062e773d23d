"""What all operators share: errors as reports, and long work in another process.

Operators import the adapters that need numba inside their methods, which keeps enabling the add-on instant.
"""

import time
import traceback
from collections.abc import Callable
from typing import Any, ClassVar

import bpy

from poselab_core.errors import PoseLabError
from poselab_core.pipeline.warm_up import is_compiled
from poselab_core.pipeline.worker import unexpected

from ..adapters.jobs import Job
from ..adapters.viewport import redraw_progress
from .needs import Need, no_job, require, unmet

_POLL_SECONDS = 0.1


class Operator(bpy.types.Operator):
    """Does its work in `run`, which may raise `PoseLabError`."""

    bl_options: ClassVar[set[str]] = {"REGISTER", "UNDO"}
    needs: ClassVar[tuple[Need, ...]] = ()

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        if reason := unmet(context, cls.needs):
            cls.poll_message_set(reason)
        return not reason

    def run(self, context: bpy.types.Context) -> None:
        raise NotImplementedError

    def execute(self, context: bpy.types.Context) -> set[str]:
        return {"FINISHED"} if self.attempt(lambda: self.run(context)) else {"CANCELLED"}

    def attempt(self, step: Callable[[], None]) -> bool:
        try:
            step()
        except PoseLabError as error:
            self.report({"ERROR"}, str(error).replace("--overwrite", "Overwrite"))
            return False
        except Exception as error:
            traceback.print_exc()
            self.report({"ERROR"}, unexpected(error))
            return False
        return True


class JobOperator(Operator):
    """Starts a `Job` in `begin` and takes its result in `end`. From a button it is modal; from a script it waits."""

    bl_options: ClassVar[set[str]] = {"UNDO"}

    def begin(self, context: bpy.types.Context, job: Job) -> None:
        raise NotImplementedError

    def end(self, context: bpy.types.Context, job: Job) -> None:
        raise NotImplementedError

    def invoke(self, context: bpy.types.Context, _event: bpy.types.Event) -> set[str]:
        return self.execute(context)

    def execute(self, context: bpy.types.Context) -> set[str]:
        if reason := no_job(context):
            self.report({"ERROR"}, reason)
            return {"CANCELLED"}
        self._job, self._scene_id = Job(type(self).bl_idname), context.scene.session_uid
        self._shown: tuple[str, float] | None = None
        outcome = {"CANCELLED"}
        try:
            if not self.attempt(lambda: self.begin(context, self._job)):
                return outcome
            if self.options.is_invoke and not bpy.app.background:
                self._timer = context.window_manager.event_timer_add(_POLL_SECONDS, window=context.window)
                context.window_manager.modal_handler_add(self)
                outcome = {"RUNNING_MODAL"}
                return outcome
            while not self._job.has_ended():
                time.sleep(_POLL_SECONDS)
            return self._conclude(context)
        finally:
            if outcome != {"RUNNING_MODAL"}:
                self._job.close()

    def modal(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        if event.type == "ESC" and event.value == "PRESS":
            self._job.stop()
        elif event.type != "TIMER":
            return {"PASS_THROUGH"}
        if not self._job.has_ended():
            if (shown := (self._job.status, round(self._job.fraction, 2))) != self._shown:
                self._shown = shown
                redraw_progress()
            return {"PASS_THROUGH"}
        redraw_progress()
        try:
            return self._conclude(context)
        finally:
            self.cancel(context)

    def cancel(self, context: bpy.types.Context) -> None:
        context.window_manager.event_timer_remove(self._timer)
        self._job.close()

    def _conclude(self, context: bpy.types.Context) -> set[str]:
        # The result belongs to the scene that asked for it, though the artist may have moved on to another.
        scene = next((scene for scene in bpy.data.scenes if scene.session_uid == self._scene_id), None)
        if self._job.was_stopped or scene is None:
            self.report({"WARNING"}, f"{self.bl_label}: stopped")
            return {"CANCELLED"}

        def finish() -> None:
            self.result: Any = self._job.result()
            with context.temp_override(**({} if scene == context.scene else {"scene": scene})):
                self.end(bpy.context, self._job)

        return {"FINISHED"} if self.attempt(finish) else {"CANCELLED"}


class KernelOperator(JobOperator):
    """Quick work in `run`, with compiled kernels. The first time after installing, a job compiles them."""

    bl_options: ClassVar[set[str]] = {"REGISTER", "UNDO"}

    def begin(self, context: bpy.types.Context, job: Job) -> None:
        job.start("compile_kernels")

    def end(self, context: bpy.types.Context, job: Job) -> None:
        require(context, self.needs)
        self.run(context)

    def execute(self, context: bpy.types.Context) -> set[str]:
        return Operator.execute(self, context) if is_compiled() else JobOperator.execute(self, context)


class POSELAB_OT_stop(Operator):
    """Stop the running work. A dataset keeps its finished part, and rendering again resumes it"""

    bl_idname, bl_label = "poselab.stop", "Stop"
    bl_options: ClassVar[set[str]] = {"INTERNAL"}
    needs = (lambda _: None if Job.running else "Nothing is running",)

    def run(self, context: bpy.types.Context) -> None:
        if Job.running:
            Job.running.stop()


CLASSES = (POSELAB_OT_stop,)
