"""What a user can choose about an import."""

from typing import Literal

from pydantic import Field

from poselab_core.settings import Settings

MAX_FPS = 10_000


class ImportSettings(Settings):
    """How motion files become poses."""

    fps: float = Field(3.0, ge=0.001, le=MAX_FPS, description="Poses taken from each second of motion")
    source_fps: float | None = Field(
        None, ge=0.001, le=MAX_FPS, description="Frames a second of the files, where they state none or a wrong one"
    )
    up_axis: Literal["auto", "x", "y", "z", "-x", "-y", "-z"] = Field(
        "auto", description="The axis of the files that points up"
    )
    keep_impossible: bool = Field(
        False, description="Keep poses far outside the joint limits as they are, instead of mending or dropping them"
    )
    bone_map: str | None = Field(
        None, description='TOML file of lines such as left_knee = "LeftLeg" that override the recognised rig'
    )
