"""The objects of a view: clicking one shows its pose on the body."""

import bpy

from .libraries import excluded_in, shown_block, shown_slot
from .timeline import go_to_row

MADE_HERE = "poselab_view"
_PICK = "poselab_pose"


def make_pickable(scene: bpy.types.Scene, item: bpy.types.Object, row: int, rejected: bool) -> None:
    item[_PICK] = {"library": shown_slot(scene), "row": row, "rejected": rejected}


def laid_out(scene: bpy.types.Scene, rejected: bool = False) -> dict[bpy.types.Object, int]:
    """The view's objects that stand for poses of the shown library, or for its rejected ones, with their rows."""
    items, wanted = scene.poselab.views.objects if scene.poselab.views else (), (shown_slot(scene), rejected)
    picks = {item: item[_PICK] for item in items if _PICK in item}
    return {item: pose["row"] for item, pose in picks.items() if (pose["library"], pose["rejected"]) == wanted}


def mark_excluded(scene: bpy.types.Scene) -> None:
    """Draw the view's excluded poses as wire, in which they can still be selected and restored."""
    excluded = excluded_in(shown_block(scene))
    for item, row in laid_out(scene).items():
        item.display_type = "WIRE" if excluded[row] else "TEXTURED"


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
