"""The model file: everything that estimating a pose needs."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from poselab_core.body.parts import part_names, template_labels
from poselab_core.body.settings import PartScheme
from poselab_core.errors import FileError
from poselab_core.forest.features import NEVER, unpack_nodes
from poselab_core.forest.inference import Forest
from poselab_core.forest.leaves import Leaves
from poselab_core.poses.prior import PosePrior, check_prior
from poselab_core.simd import LANES
from poselab_core.skeleton.joints import POINT_COUNT
from poselab_core.storage import load_archive, save_archive

KIND = "model"
VERSION = 1


class Calibration(NamedTuple):
    """Learned after the trees; (25,) float32 each."""

    bone_length_m: np.ndarray
    """The mean distance from each point to its parent."""
    push_back_m: np.ndarray
    """For `parts`: how far each point lies behind the mode of its part's pixels."""
    least_score: np.ndarray
    """For `parts`: weaker proposals are withheld."""


@dataclass(frozen=True)
class Model:
    forest: Forest
    parts: PartScheme
    calibration: Calibration
    prior: PosePrior
    made_by: dict[str, Any]
    """JSON: the settings and images that it was trained with."""


def save_model(model: Model, path: str | Path) -> None:
    forest = model.forest
    header = {"kind": KIND, "version": VERSION, "parts": model.parts, "cell_m": forest.cell_m, "made_by": model.made_by}
    arrays = {"nodes": forest.nodes, "roots": forest.roots, "part_names": np.array(part_names(model.parts))}
    for prefix, group in (("leaf", forest.leaves), ("calibration", model.calibration), ("prior", model.prior)):
        arrays |= {f"{prefix}_{name}": np.asarray(array) for name, array in group._asdict().items()}
    save_archive(Path(path), header, arrays, compress=True)


def _check(model: Model) -> None:
    """Kernels check no bounds, so a model must be unable to send them astray."""
    check_prior(model.prior)
    forest, leaves = model.forest, model.forest.leaves
    count = len(leaves.surface)
    layout = [
        (forest.nodes, np.int64, (forest.nodes.size,)),
        (forest.roots, np.int64, (max(forest.roots.size, 1),)),
        (leaves.votes, np.int8, (count, 4, LANES)),
        (leaves.parts, np.uint8, (count, LANES)),
        (leaves.surface, np.uint16, (count,)),
        *((array, np.float32, (POINT_COUNT,)) for array in model.calibration),
    ]
    if any(
        array.dtype != dtype or array.shape != shape or not array.flags.c_contiguous for array, dtype, shape in layout
    ):
        raise ValueError("an array has the wrong type or shape")
    if forest.roots[0] != 0 or (np.diff(forest.roots, append=len(forest.nodes)) < 1).any():
        raise ValueError("its trees overlap")
    for tree in np.split(forest.nodes, forest.roots[1:]):
        rows, thresholds, children = unpack_nodes(tree)
        own = np.arange(len(tree))
        sound_leaf = (children == own) & (thresholds == NEVER) & (rows >= 0) & (rows < count)
        if not (sound_leaf | ((children > own) & (children < len(tree) - 1))).all():
            raise ValueError("a node points outside its tree")
    if leaves.surface.max() >= len(template_labels(model.parts)) or not 0.005 <= forest.cell_m <= 0.1:
        raise ValueError("it holds impossible values")


def load_model(path: str | Path) -> Model:
    header, arrays = load_archive(Path(path), KIND, VERSION)

    def group(prefix: str, kind: Any) -> Any:
        return kind(*(arrays[f"{prefix}_{name}"] for name in kind._fields))

    try:
        forest = Forest(arrays["nodes"], arrays["roots"], group("leaf", Leaves), float(header["cell_m"]))
        calibration, prior = group("calibration", Calibration), group("prior", PosePrior)
        model = Model(forest, header["parts"], calibration, prior, header["made_by"])
        _check(model)
    except KeyError as error:
        raise FileError(path, f"is a damaged model: it lacks {error}") from error
    except (ValueError, TypeError) as error:
        raise FileError(path, f"is a damaged model: {error}") from error
    return model
