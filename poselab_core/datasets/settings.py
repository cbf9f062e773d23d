"""How recorded frames are read, and how datasets are exported."""

from typing import Literal

from pydantic import Field

from poselab_core.settings import Settings

DepthFormat = Literal["png", "exr"]


class FrameSettings(Settings):
    """What the depth files themselves do not say."""

    units: Literal["auto", "mm", "m"] = Field(
        default="auto", description="Unit of depth; auto reads integers as millimetres and tells floats by their size"
    )
    depth_scale: float | None = Field(
        default=None,
        gt=0,
        le=1000,
        description="Metres for each step of depth, such as 0.0002. Unset: as the units say",
    )
    mirrored: bool = Field(default=False, description="The sensor delivers mirror images, as the Kinect SDK does")
    camera: str | None = Field(default=None, description="A camera.json to use instead of the one beside the frames")
    sensor: str | None = Field(
        default=None, description="A sensor preset whose intrinsics to use instead of camera.json"
    )
    fx: float | None = Field(default=None, ge=10, description="Horizontal focal length, in pixels. Unset: the camera's")
    fy: float | None = Field(default=None, ge=10, description="Vertical focal length, in pixels. Unset: the camera's")
    cx: float | None = Field(default=None, description="Column of the principal point, in pixels. Unset: the camera's")
    cy: float | None = Field(default=None, description="Row of the principal point, in pixels. Unset: the camera's")
    room: Literal["auto", "none"] = Field(
        default="auto", description="auto finds the person in the room; none takes every reading for the person"
    )
    empty_room: str | None = Field(
        default=None, description="A frame, or a folder of frames, of the room with nobody in it"
    )
