"""The budget of an experiment."""

from pydantic import Field

from poselab_core.settings import Settings


class ExperimentSettings(Settings):
    """Every arm of an experiment gets the same."""

    images: int = Field(10_000, ge=1, le=1_000_000, description="Training images of each run")
    seeds: int = Field(3, ge=1, le=100, description="Runs of each arm; each seed resamples, renders and trains anew")
    test_images: int | None = Field(None, ge=3, description="Test images. Unset: the benchmark's")
    paper_poses: int = Field(
        18_424,
        ge=1,
        description="Captured poses that the paper's figures start from, drawn in its proportions of types",
    )
