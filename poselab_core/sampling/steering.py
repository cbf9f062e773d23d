"""Where the poses should go: by weights on their sources, by likeness to examples, and by how hard they are."""

from fnmatch import fnmatchcase
from pathlib import PurePath
from typing import NamedTuple

import numpy as np

from poselab_core.errors import FileError, PoseLabError
from poselab_core.poses.library import PoseLibrary, load_library
from poselab_core.poses.types import leg_rise_m
from poselab_core.sampling.neighbours import distances_to
from poselab_core.sampling.settings import ResampleSettings
from poselab_core.sampling.vectors import pose_vectors, vectors_of
from poselab_core.skeleton.joints import Joint
from poselab_core.skeleton.rotations import mirror_poses, unit


class Steering(NamedTuple):
    """Per pose, or per cell."""

    types: np.ndarray
    """0, 1 or 2."""
    emphasis: np.ndarray
    """Moves poses about within a type; `factors` and `likeness` also move them between types."""
    factors: np.ndarray
    likeness: np.ndarray
    """From 0 to 1."""

    def select(self, rows: np.ndarray) -> "Steering":
        return Steering(*(column[rows] for column in self))


def _matches(source: str, pattern: str) -> bool:
    """Whether a pattern fits a whole path, or a run of its folders and name, with or without the extension."""
    path = PurePath(source.lower())
    pattern = pattern.lower().strip("/")
    texts = f"/{path.as_posix()}/", f"/{(path.parent / path.stem).as_posix()}/"
    return any(f"/{pattern}/" in text or fnmatchcase(text, f"*/{pattern}/*") for text in texts)


def matching_sources(library: PoseLibrary, pattern: str, key: str) -> list[int]:
    """Indices into `source_files`. No match is a mistake, in the setting named `key`."""
    matched = [index for index, source in enumerate(library.source_files) if _matches(source, pattern)]
    if not matched:
        known = f"one is '{library.source_files[0]}'" if library.source_files else "the library names none"
        raise PoseLabError(f"{key}: '{pattern}' matches no source file; {known}")
    return matched


def source_factors(library: PoseLibrary, settings: ResampleSettings) -> np.ndarray:
    """(N,) the product of the factors whose patterns match each pose's source."""
    factors = np.ones(len(library.source_files) + 1)
    for pattern, factor in settings.factors:
        factors[matching_sources(library, pattern, "weights")] *= factor
    # Beyond a billion to one nothing changes, and products must stay finite.
    return np.where(factors > 0, np.clip(factors, 1e-9, 1e9), 0)[library.source_index]


def likeness(library: PoseLibrary, settings: ResampleSettings, workers: int | None) -> np.ndarray:
    """(N,) a Gaussian of each pose's distance to the nearest example or its mirror image; 1 for the nearest pose."""
    if settings.like is None:
        return np.ones(len(library))
    examples = load_library(settings.like)
    if not len(examples):
        raise FileError(settings.like, "holds no poses to steer towards")
    mirrored = vectors_of(mirror_poses(examples.rotations), examples.joints[:, Joint.PELVIS, 2])
    distances = distances_to(np.concatenate([pose_vectors(examples), mirrored]), pose_vectors(library), workers)
    exponents = -2 * (distances.astype(np.float64) / settings.like_radius_m) ** 2
    return np.exp(np.maximum(exponents - exponents.max(), -30))


def difficulty(library: PoseLibrary, spacing_m: np.ndarray) -> np.ndarray:
    """(N,) an emphasis in step with how often a forest misses joints, guessed without training one.

    The terms are those that went with a quick forest's miss rates; their sizes were tuned on validation poses.
    """
    joints = library.joints
    trunk = unit(joints[:, Joint.NECK] - joints[:, Joint.PELVIS])
    tilt = np.minimum(np.degrees(np.arccos(np.clip(trunk[:, 2], -1, 1))), 120) / 90
    raised_leg = np.clip((leg_rise_m(joints) + 0.3) / 0.6, 0, 1)
    return (0.3 + (library.pose_type > 1) * (tilt + 0.7 * raised_leg)) * np.sqrt(np.maximum(spacing_m, 0.04))


def _with_shares(weights: np.ndarray, types: np.ndarray, shares: np.ndarray) -> np.ndarray:
    return weights * shares[types] / np.bincount(types, weights, 3)[types]


def demand(
    steering: Steering,
    settings: ResampleSettings,
    usual_shares: np.ndarray | None = None,
    volumes: np.ndarray | None = None,
) -> np.ndarray:
    """Each row's part of the whole. Weights and examples shift the `usual_shares`, but not a stated mix."""
    weights = steering.emphasis if volumes is None else steering.emphasis * volumes
    if usual_shares is not None:
        weights = _with_shares(weights, steering.types, usual_shares)
    weights = weights * steering.factors
    alike = weights * steering.likeness
    weights = (1 - settings.like_share) * weights / weights.sum() + settings.like_share * alike / alike.sum()
    return weights if settings.shares is None else _with_shares(weights, steering.types, np.array(settings.shares))


def favoured(steering: Steering, settings: ResampleSettings) -> np.ndarray:
    """Which rows the weights and examples give more than an even part."""
    parts = demand(steering._replace(emphasis=np.ones(len(steering.types))), settings.replace(mix=None))
    return parts * len(parts) > 1.001


def choose(weights: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """`count` different indices, drawn in proportion to `weights`."""
    return np.argsort(random.exponential(size=len(weights)) / weights)[:count]
