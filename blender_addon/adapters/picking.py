"""The objects of a view: clicking one shows its pose on the body."""

import bpy

from .libraries import shown_block
from .timeline import go_to_row

MADE_HERE = "poselab_view"
_PICK = "poselab_pose"


def make_pickable(scene: bpy.types.Scene, item: bpy.types.Object, row: int, rejected: bool) -> None:
    library = "resampled" if shown_block(scene) == scene.poselab.resampled else "loaded"
    item[_PICK] = {"library": library, "row": row, "rejected": rejected}


def pick(scene: bpy.types.Scene, item: bpy.types.Object | None) -> None:
    if item is not None and _PICK in item:
        if scene.poselab.library != item[_PICK]["library"]:
            scene.poselab.library = item[_PICK]["library"]
        go_to_row(scene, item[_PICK]["row"], bool(item[_PICK]["rejected"]))


def clear_views(scene: bpy.types.Scene) -> None:
    """Remove the view. Whatever the artist has put into its collection stays."""
    collection = scene.poselab.views
    if collection is None:
        return
    items = [item for item in collection.objects if MADE_HERE in item]
    contents = {item.data for item in items}
    bpy.data.batch_remove(items)
    bpy.data.batch_remove([data for data in contents if not data.users])
    scene.poselab.views = None
    if not collection.objects and not collection.children:
        bpy.data.collections.remove(collection)
