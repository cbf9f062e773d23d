"""The ways of getting from a forest to joints."""

from typing import Literal

Method = Literal["parts", "offsets", "fit"]

DEFAULT_METHOD: Method = "fit"
"""The most accurate."""
