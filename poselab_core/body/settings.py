"""How a body is asked for."""

from typing import Literal

from pydantic import Field

from poselab_core.settings import Settings

PartScheme = Literal["shotton31", "yang20"]


class BodyShape(Settings):
    """An adult's build. Height and weight are met whatever the proportions."""

    sex: Literal["female", "male"] = Field("male", description="Sex")
    height_cm: float = Field(179, ge=135, le=215, description="Standing height, in centimetres")
    weight_kg: float = Field(73, ge=30, le=160, description="Weight, in kilograms")
    muscle: float = Field(0, ge=-1, le=1, description="Muscle, from slight (-1) to athletic (1)")
    belly: float = Field(0, ge=-1, le=1, description="Belly, from flat (-1) to round (1)")
    hips: float = Field(0, ge=-1, le=1, description="Hips, from narrow (-1) to wide (1)")
    shoulders: float = Field(0, ge=-1, le=1, description="Shoulders, from narrow (-1) to wide (1)")
    legs: float = Field(0, ge=-1, le=1, description="Legs, from short (-1) to long (1)")
    arms: float = Field(0, ge=-1, le=1, description="Arms, from short (-1) to long (1)")
