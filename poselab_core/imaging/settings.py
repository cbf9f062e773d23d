"""What to render."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from poselab_core.body.settings import PartScheme
from poselab_core.settings import PresetSettings

Metres = Annotated[float, Field(ge=0, le=20)]
Share = Annotated[float, Field(ge=0, le=1)]


class RenderSettings(PresetSettings):
    """Bodies, cameras and sensor. The same library and settings always give the same dataset."""

    presets_file: ClassVar[str] = "render.toml"

    preset: str = Field("default", description="Starting values for the other settings")
    images: int = Field(40_000, ge=1, le=100_000_000, description="Number of images")
    balance_types: bool = Field(
        False, description="Equal images for each pose type, Type II only from poses that lean or raise a leg"
    )
    bodies: str = Field("population", description="population, paper, benchmark, or the name of one body")
    parts: PartScheme = Field("shotton31", description="Part labels")
    sensor: str = Field("kinect_v1", description="The sensor whose image size and lens to use")
    noise: str = Field("sensor", description="The sensor whose noise to add: a name, 'sensor' or 'none'")
    views: Literal["random", "paper"] = Field(
        "random", description="Random headings, or each pose from the front and 30 degrees to either side"
    )
    heading_deg: float = Field(45, ge=0, le=180, description="Largest turn away from facing the camera, in degrees")
    distance_m: tuple[Metres, Metres] = Field((2.0, 3.8), description="Range of distances along the ground, in metres")
    camera_height_m: tuple[Metres, Metres] = Field((0.7, 1.4), description="Range of camera heights, in metres")
    pitch_deg: float = Field(3, ge=0, le=45, description="Largest tilt away from the body's middle, in degrees")
    pan_deg: float = Field(6, ge=0, le=45, description="Largest pan away from the body's middle, in degrees")
    roll_deg: float = Field(2, ge=0, le=180, description="Largest roll of the camera, in degrees")
    free_views: Share = Field(
        0.15, description="Share of images taken from the side or up to 2.4 m high; thrice that, all round, if lying"
    )
    mirror: bool = Field(True, description="Swap left and right in half of the images")
    clothing_cm: float = Field(2, ge=0, le=6, description="Largest thickness of clothing, in centimetres")
    floor_loss_cm: float = Field(
        6, ge=0, le=20, description="Greatest height up to which the body is lost with the floor, in centimetres"
    )
    chairs: Share = Field(0.15, description="Share of images in which an upright person has a chair's remains")
    hair_loss: Share = Field(0.2, description="Share of images in which the hair gives no reading")
    seed: int = Field(0, ge=0, lt=2**32, description="Seed of every random choice")

    @model_validator(mode="after")
    def _check_ranges(self) -> Self:
        for name in ("distance_m", "camera_height_m"):
            low, high = getattr(self, name)
            if low > high:
                raise ValueError(f"{name}: give the smaller number first")
        return self
