"""How a pose library is resampled."""

import math
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from poselab_core.settings import Settings

MAX_COUNT = 2_000_000
"""As many poses as a library file may hold."""


def _amount(text: str) -> float | None:
    """The finite number, zero or more, that `text` spells."""
    try:
        number = float(text)
    except ValueError:
        return None
    return number if 0 <= number < math.inf else None


class ResampleSettings(Settings):
    """Distances between poses are root-mean-square distances between 20 matching points of the body."""

    method: Literal["stratified", "grid", "thin"] = Field(
        "stratified",
        description="stratified: fill the cells around captured poses with new ones; grid: one captured pose per cell;"
        " thin: drop poses that are close to another",
    )
    count: int | None = Field(
        None,
        ge=1,
        le=MAX_COUNT,
        description="Exact number of poses to make. Unset: 20 times the input and at most 60,000, or whatever the fill"
        " ratio, the grid or the thinning distance gives",
    )
    mix: str | None = Field(
        None,
        description="Shares of Types I, II and III, such as 1:1:1, or 'free' to leave them to the cells. Unset: the"
        " shares that train the best recogniser; free with a fill ratio, grid or thin",
    )
    weights: tuple[str, ...] = Field(
        (),
        description="PATTERN=FACTOR, such as '*yoga*=10': sample that many times as densely around the clips or"
        " folders that match; 0 leaves them out",
    )
    like: str | None = Field(None, description="A pose library of examples to steer towards")
    like_share: float = Field(0.7, ge=0, le=1, description="Share of the poses to draw from near the examples")
    like_radius_m: float = Field(0.1, ge=0.001, le=2, description="Distance within which poses are alike, in metres")
    gestures: float | None = Field(
        None,
        ge=0,
        le=1,
        description="Share of Type I given new arms, reaching about the face and chest or resting. Unset: 0.55;"
        " none with a fill ratio, weights or examples",
    )
    favour_hard: bool = Field(
        True,
        description="Within each type, give more poses to those that are rare, tilted or raise a leg, which are the"
        " hardest to recognise. Not used with a fill ratio, grid or thin",
    )
    cell_size_m: float | None = Field(
        None, ge=0.001, le=2, description="Edge of a cell (the paper's r), in metres. Unset: chosen from the poses"
    )
    fill_ratio: float | None = Field(
        None, gt=0, le=1, description="Share of cells that get a pose (the paper's f). Unset: chosen from the count"
    )
    neighbourhood: Literal[3, 5] = Field(3, description="Cells along each edge of the block around a captured pose")
    max_dimension: int = Field(3, ge=1, le=6, description="Most principal directions that a cluster may span")
    merge_distance: float = Field(2, gt=0, le=100, description="Widest gap between clusters that merge, in cells")
    borrow_directions: bool = Field(
        True, description="Let clusters of few dimensions, where rare poses are, vary as their neighbours do"
    )
    repair_depth_m: float = Field(
        0.05, ge=0, le=0.2, description="Deepest penetration that is repaired and not rejected, in metres"
    )
    thin_distance_m: float | None = Field(
        None,
        ge=0.001,
        le=2,
        description="For thin: poses are the same if all joints are this close, in metres. Unset: 0.05, or chosen"
        " from the count",
    )
    seed: int = Field(0, ge=0, description="Seed of every random choice")

    @field_validator("mix", mode="before")
    @classmethod
    def _check_mix(cls, mix: Any) -> Any:
        if isinstance(mix, list | tuple):
            mix = ":".join(str(share) for share in mix)
        if isinstance(mix, str) and mix != "free":
            shares = [_amount(share) for share in mix.split(":")]
            if len(shares) != 3 or None in shares or not any(shares):
                raise ValueError(f"'{mix}' is neither 'free' nor three shares such as 1:1:1, with one above zero")
        return mix

    @field_validator("weights")
    @classmethod
    def _check_weights(cls, weights: tuple[str, ...]) -> tuple[str, ...]:
        for weight in weights:
            pattern, _, factor = weight.rpartition("=")
            if not pattern or _amount(factor) is None:
                raise ValueError(f"'{weight}' is not PATTERN=FACTOR with a factor of zero or more, such as '*yoga*=10'")
        return weights

    @model_validator(mode="after")
    def _refuse_contradictions(self) -> Self:
        for name in ("fill_ratio", "thin_distance_m"):
            if self.count is not None and getattr(self, name) is not None:
                raise ValueError(f"count and {name} each decide the number of poses; give only one")
        unused = {
            "stratified": ("thin_distance_m",),
            "grid": ("thin_distance_m", "fill_ratio", "gestures"),
            "thin": ("cell_size_m", "fill_ratio", "gestures"),
        }
        for name in unused[self.method]:
            if getattr(self, name):
                raise ValueError(f"{name} does not apply to the method '{self.method}'")
        return self

    @property
    def shares(self) -> tuple[float, ...] | None:
        """The stated mix, summing to one."""
        if self.mix in (None, "free"):
            return None
        shares = [float(share) for share in str(self.mix).split(":")]
        shares = [share / max(shares) for share in shares]
        return tuple(share / sum(shares) for share in shares)

    @property
    def factors(self) -> list[tuple[str, float]]:
        """`weights` as patterns and numbers."""
        return [(pattern, float(factor)) for pattern, _, factor in (text.rpartition("=") for text in self.weights)]
