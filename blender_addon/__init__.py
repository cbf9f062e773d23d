"""PoseLab for Blender.

The package imports without `bpy`, so that `headless` can say how to get it.
"""


def register() -> None:
    from .registration import enable

    enable()


def unregister() -> None:
    from .registration import disable

    disable()
