"""The normal equations of the fit, built without ever forming the Jacobian.

Each term adds a gradient and a 3 x 3 stiffness to the anchors that it pulls on. These are summed into one 8 x 8 block
a bone (three shifts, three turns, scale and girth), and the blocks up the skeleton, as in the composite rigid body
algorithm. A residual therefore costs the same however many joints move it.
"""

import math
from typing import NamedTuple

import numpy as np

from poselab_core.estimation.fitting.model import (
    ANCHOR_COUNT,
    ANGLES,
    GIRTH,
    LOG_SCALE,
    PARAMETER_COUNT,
    FitModel,
    Posture,
    row_at,
)
from poselab_core.jit import loose_kernel
from poselab_core.skeleton.algebra import Vector, cross, dot, scale, subtract, vector_at
from poselab_core.skeleton.joints import JOINT_COUNT, PARENTS

Symmetric = tuple[float, float, float, float, float, float]
"""xx, xy, xz, yy, yz, zz."""

_BLOCK = 8
_SHIFT, _TURN, _SCALE, _SWELL = 0, 3, 6, 7
_WHOLE_BODY = ((0, 0), (1, 1), (2, 2), (LOG_SCALE, _SCALE), (GIRTH, _SWELL))
"""The parameters that move every bone, and their rows in a block."""


class Loads(NamedTuple):
    """What the terms have asked for so far."""

    pulls: np.ndarray
    """(A, 9) each anchor's gradient, then its `Symmetric` stiffness."""
    wrenches: np.ndarray
    """(20, 8) each bone's gradient."""
    blocks: np.ndarray
    """(20, 8, 8) each bone's stiffness."""


class System(NamedTuple):
    """The cost's gradient and the lower triangle of its Gauss-Newton Hessian (float32)."""

    gradient: np.ndarray
    hessian: np.ndarray


@loose_kernel
def empty_loads() -> Loads:
    return Loads(np.zeros((ANCHOR_COUNT, 9)), np.zeros((JOINT_COUNT, _BLOCK)), np.zeros((JOINT_COUNT, _BLOCK, _BLOCK)))


@loose_kernel
def clear_loads(loads: Loads) -> None:
    for table in (loads.pulls.reshape(-1), loads.wrenches.reshape(-1), loads.blocks.reshape(-1)):
        for index in range(len(table)):
            table[index] = 0


@loose_kernel
def empty_system() -> System:
    return System(np.zeros(PARAMETER_COUNT), np.zeros((PARAMETER_COUNT, PARAMETER_COUNT), np.float32))


@loose_kernel
def pull_towards(pulls: np.ndarray, anchor: int, error: Vector, stiffness: float) -> None:
    """A spring on an anchor that is `error` beyond its target."""
    for axis in range(3):
        pulls[anchor, axis] += stiffness * error[axis]
    pulls[anchor, 3] += stiffness
    pulls[anchor, 6] += stiffness
    pulls[anchor, 8] += stiffness


@loose_kernel
def along(direction: Vector, stiffness: float) -> Symmetric:
    x, y, z = direction
    return (
        stiffness * x * x,
        stiffness * x * y,
        stiffness * x * z,
        stiffness * y * y,
        stiffness * y * z,
        stiffness * z * z,
    )


@loose_kernel
def pull_along(pulls: np.ndarray, anchor: int, direction: Vector, error: float, stiffness: float) -> None:
    """A spring that acts along one direction only, so the anchor may slide across it."""
    for axis in range(3):
        pulls[anchor, axis] += stiffness * error * direction[axis]
    matrix = along(direction, stiffness)
    for entry in range(6):
        pulls[anchor, 3 + entry] += matrix[entry]


@loose_kernel
def _times(matrix: Symmetric, vector: Vector) -> Vector:
    xx, xy, xz, yy, yz, zz = matrix
    return dot((xx, xy, xz), vector), dot((xy, yy, yz), vector), dot((xz, yz, zz), vector)


@loose_kernel
def push_bone(wrenches: np.ndarray, bone: int, place: Vector, swell: Vector, force: Vector) -> None:
    """Add the gradient `force` at a place on a bone, which girth moves by `swell`."""
    torque = cross(place, force)
    for axis in range(3):
        wrenches[bone, _SHIFT + axis] += force[axis]
        wrenches[bone, _TURN + axis] += torque[axis]
    wrenches[bone, _SCALE] += dot(place, force)
    wrenches[bone, _SWELL] += dot(swell, force)


@loose_kernel
def stiffen_bone(blocks: np.ndarray, bone: int, place: Vector, swell: Vector, matrix: Symmetric) -> None:
    """The counterpart of `push_bone` for the Hessian."""
    x, y, z = place
    xx, xy, xz, yy, yz, zz = matrix
    # The force that answers a unit of each of the block's eight motions.
    answers = (
        (xx, xy, xz),
        (xy, yy, yz),
        (xz, yz, zz),
        _times(matrix, (0.0, -z, y)),
        _times(matrix, (z, 0.0, -x)),
        _times(matrix, (-y, x, 0.0)),
        _times(matrix, place),
        _times(matrix, swell),
    )
    for row in range(_BLOCK):
        force = answers[row]
        torque = cross(place, force)
        for axis in range(3):
            blocks[bone, row, _SHIFT + axis] += force[axis]
            blocks[bone, row, _TURN + axis] += torque[axis]
        blocks[bone, row, _SCALE] += dot(place, force)
        blocks[bone, row, _SWELL] += dot(swell, force)


@loose_kernel
def _load_bones(model: FitModel, size: float, posture: Posture, loads: Loads) -> None:
    """Hand the anchors' pulls to their bones. The gradient is exact; the stiffness all goes to the stronger bone."""
    pulls, wrenches, blocks = loads
    bones, second_share, girth_share = model.bones, model.second_share, model.girth_share
    places, normals, second_places = posture.places, posture.normals, posture.second_places
    for anchor in range(ANCHOR_COUNT):
        matrix = (
            pulls[anchor, 3],
            pulls[anchor, 4],
            pulls[anchor, 5],
            pulls[anchor, 6],
            pulls[anchor, 7],
            pulls[anchor, 8],
        )
        if matrix[0] + matrix[3] + matrix[5] == 0:
            continue
        place, force = vector_at(places, anchor), vector_at(pulls, anchor)
        swell = scale(vector_at(normals, anchor), size * girth_share[anchor])
        first, second = bones[anchor, 0], bones[anchor, 1]
        stiffen_bone(blocks, first, place, swell, matrix)
        push_bone(wrenches, first, place, swell, force)
        if second_share[anchor] > 0:
            shared, nothing = scale(force, second_share[anchor]), (0.0, 0.0, 0.0)
            push_bone(wrenches, second, vector_at(second_places, anchor), nothing, shared)
            push_bone(wrenches, first, vector_at(second_places, anchor), nothing, subtract(nothing, shared))


@loose_kernel
def add_loads(model: FitModel, state: np.ndarray, posture: Posture, loads: Loads, system: System) -> None:
    """Add the loads, which this uses up, to the system."""
    _load_bones(model, math.exp(state[LOG_SCALE]), posture, loads)
    _, wrenches, blocks = loads
    gradient, hessian = system
    places, axes = posture.places, posture.axes
    for bone in range(JOINT_COUNT - 1, 0, -1):
        parent = PARENTS[bone]
        for row in range(_BLOCK):
            wrenches[parent, row] += wrenches[bone, row]
            for column in range(_BLOCK):
                blocks[parent, row, column] += blocks[bone, row, column]

    motions, answer = np.empty((3 * JOINT_COUNT, _SCALE)), np.empty(_BLOCK)
    for joint in range(JOINT_COUNT):
        for index in range(3):
            angle, turn = 3 * joint + index, row_at(axes, joint, index)
            motion = cross(vector_at(places, joint), turn) + turn
            for row in range(_SCALE):
                motions[angle, row] = motion[row]
                gradient[ANGLES + angle] += motion[row] * wrenches[joint, row]
            for row in range(_BLOCK):
                total = 0.0
                for column in range(_SCALE):
                    total += blocks[joint, row, column] * motion[column]
                answer[row] = total
            for parameter, row in _WHOLE_BODY:
                hessian[max(parameter, ANGLES + angle), min(parameter, ANGLES + angle)] += answer[row]
            ancestor = joint
            while ancestor >= 0:
                for other in range(3 * ancestor, min(3 * ancestor + 3, angle + 1)):
                    total = 0.0
                    for column in range(_SCALE):
                        total += motions[np.uint64(other), column] * answer[column]
                    hessian[ANGLES + angle, np.uint64(ANGLES + other)] += total
                ancestor = PARENTS[ancestor]
    for parameter, row in _WHOLE_BODY:
        gradient[parameter] += wrenches[0, row]
        for other, column in _WHOLE_BODY:
            if other <= parameter:
                hessian[parameter, other] += blocks[0, row, column]


@loose_kernel
def damped_step(system: System, damping: float, lower: np.ndarray, step: np.ndarray) -> None:
    """Solve (H + damping I) step = -gradient by Cholesky's method, with float32 `lower` (P, P - 1) as scratch.

    Its rows are padded with zeros so that every dot product has one length and needs no loop: several times quicker
    than a call to LAPACK at this size.
    """
    gradient, hessian = system
    flat = lower.reshape(-1)
    for index in range(len(flat)):
        flat[index] = 0
    inverse_diagonal = np.empty(PARAMETER_COUNT, np.float32)
    for column in range(PARAMETER_COUNT):
        pivot = np.float32(hessian[column, column] + damping)
        for inner in range(PARAMETER_COUNT - 1):
            pivot -= lower[column, inner] * lower[column, inner]
        inverse = inverse_diagonal[column] = np.float32(1) / np.sqrt(max(pivot, np.float32(damping)))
        for row in range(np.uint64(column + 1), np.uint64(PARAMETER_COUNT)):
            total = np.float32(0)
            for inner in range(PARAMETER_COUNT - 1):
                total += lower[row, inner] * lower[column, inner]
            lower[row, column] = (hessian[row, column] - total) * inverse
    for row in range(PARAMETER_COUNT):
        rest = -gradient[row]
        for inner in range(row):
            rest -= lower[row, inner] * step[inner]
        step[row] = rest * inverse_diagonal[row]
    for row in range(PARAMETER_COUNT - 1, -1, -1):
        solved = step[row] = step[row] * inverse_diagonal[row]
        for inner in range(row):
            step[inner] -= lower[row, inner] * solved
