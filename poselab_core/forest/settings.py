"""How to train."""

from typing import ClassVar, Literal

from pydantic import Field

from poselab_core.settings import PresetSettings

Objective = Literal["parts", "msig"]


class TrainSettings(PresetSettings):
    """The same images and settings always give the same model."""

    presets_file: ClassVar[str] = "train.toml"

    preset: str = Field("default", description="quick, default or best: starting values for the other settings")
    objective: Objective = Field("msig", description="Split on part labels, or on metric-space information gain")
    trees: int = Field(3, ge=1, le=16, description="Number of trees")
    pixels: int = Field(300, ge=1, le=20_000, description="Pixels that each tree draws from each image")
    depth: int = Field(26, ge=1, le=40, description="Greatest depth of a tree")
    min_leaf: int = Field(12, ge=1, le=100_000, description="Fewest pixels in a leaf")
    max_leaves: int = Field(
        800_000,
        ge=100,
        le=7_000_000,
        description="Leaves in the whole forest, roughly; each takes 55 bytes on disk",
    )
    features: int = Field(90, ge=30, le=3000, description="Features tried at a node, in steps of 30")
    top_features: int = Field(360, ge=30, le=3000, description="Features tried near the root, where nodes are few")
    node_pixels: int = Field(1000, ge=16, le=10_000, description="Pixels on which a node scores its features")
    probe_cm: int = Field(40, ge=5, le=127, description="Longest reach of a depth probe, in centimetres")
    cell_cm: float = Field(1.5, ge=1, le=5, description="Grid to which the person is resampled, in centimetres")
    surface_bins: int = Field(800, ge=20, le=2000, description="Points into which msig bins the body's surface")
    bandwidth_cm: float = Field(3, ge=0.5, le=8, description="Width of msig's geodesic kernel, in centimetres")
    memory_gb: float = Field(
        6, ge=0.75, description="Memory budget in gigabytes; if the images need more, each tree takes a different share"
    )
    seed: int = Field(0, ge=0, lt=2**32, description="Seed of every random choice")
