"""The ways of getting from a forest to joints."""

from typing import Literal

Method = Literal["parts", "offsets", "fit"]

DEFAULT_METHOD: Method = "fit"
"""The most accurate."""

HIT_M = 0.10
"""An estimate this near its joint is right, for scores, calibration and confidence alike."""
