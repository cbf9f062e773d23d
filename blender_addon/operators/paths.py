"""Asking for files."""

# Blender declares properties as annotations that are calls.
# mypy: disable-error-code="valid-type"

import os
from typing import Any

import bpy
from bpy.props import StringProperty

MOTION_PATTERNS = "*.bvh;*.amc;*.fbx;*.glb;*.gltf;*.vrm"


class FileBrowsing:
    """Asks for a path first, unless one was given."""

    filename: StringProperty(subtype="FILE_NAME", options={"HIDDEN", "SKIP_SAVE"})

    def invoke(self: Any, context: bpy.types.Context, _event: bpy.types.Event) -> set[str]:
        if any(
            self.properties.is_property_set(name, ghost=False)
            for name in ("filepath", "directory")
            if hasattr(self, name)
        ):
            return self.execute(context)
        # Left unset, the browser offers the name of the .blend.
        self.filename = ""
        context.window_manager.fileselect_add(self)
        return {"RUNNING_MODAL"}


def absolute(path: str) -> str:
    return os.path.abspath(bpy.path.abspath(path))  # noqa: PTH100 (a link keeps the name that the artist gave it)
