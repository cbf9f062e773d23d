"""How many poses each type gets."""

import numpy as np

from poselab_core.errors import PoseLabError
from poselab_core.poses.library import PoseLibrary
from poselab_core.sampling.settings import ResampleSettings

TYPE_NAMES = ("Type I", "Type II", "Type III")

BEST_MIX = np.array([0.22, 0.38, 0.4])
"""Tuned on validation poses: as little of Type I as leaves it recognised as well as without resampling."""

_MOST_VARIANTS = 100
"""Per captured pose, under the default mix: a few stray poses of a type must not become a third of the library."""


def default_shares(type_counts: list[int], count: int) -> np.ndarray:
    """`BEST_MIX` over the types that there are, with what scarce types cannot carry passed to the others."""
    limits = np.array(type_counts) * max(_MOST_VARIANTS / count, 1 / sum(type_counts))
    shares = BEST_MIX
    for _ in BEST_MIX:
        shares = np.minimum(shares, limits)
        if (room := shares < limits).any():
            shares = shares + (1 - shares.sum()) * room * BEST_MIX / BEST_MIX[room].sum()
    return shares


def apportion(count: int, shares: np.ndarray) -> np.ndarray:
    """Whole numbers in proportion to `shares` that sum to `count`, by largest remainder."""
    exact = count * shares / shares.sum()
    quotas = np.floor(exact).astype(np.int64)
    quotas[np.argsort(quotas - exact, kind="stable")[: count - quotas.sum()]] += 1
    return quotas


def most_with_mix(available: np.ndarray, shares: np.ndarray) -> int:
    """The largest count that the poses `available` of each type allow."""
    return int(np.min(available[shares > 0] / shares[shares > 0]) + 1e-6)


def out_of_reach(settings: ResampleSettings, available: np.ndarray, advice: str) -> PoseLabError:
    """The error for a count that needs more than the poses `available` of each type."""
    found = ", ".join(f"{count:,} of {name}" for count, name in zip(available, TYPE_NAMES, strict=True))
    most = available.sum() if settings.shares is None else most_with_mix(available, np.array(settings.shares))
    mix = "" if settings.shares is None else f" in the mix {settings.mix}"
    return PoseLabError(
        f"{settings.count:,} poses{mix} are out of reach: about {most:,} can be made ({found}); {advice}"
    )


def trim_to_mix(library: PoseLibrary, settings: ResampleSettings, random: np.random.Generator) -> PoseLibrary:
    """As many of the poses as the stated mix allows."""
    if settings.shares is None:
        return library
    available, shares = np.array(library.type_counts()), np.array(settings.shares)
    quotas = apportion(most_with_mix(available, shares), shares)
    rows = [
        random.permutation(np.flatnonzero(library.pose_type == kind + 1))[:quota] for kind, quota in enumerate(quotas)
    ]
    return library.select(np.sort(np.concatenate(rows)))
