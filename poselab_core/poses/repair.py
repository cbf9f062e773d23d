"""Inverse kinematics that pushes body parts apart and keeps the pose on its ground contacts.

Each round makes the contacts linear in the joints' turns, and takes the smallest step that satisfies them all. A step
has 3 numbers for each joint (a rotation vector in world axes) and one for the height of the pelvis, each divided by
its mobility so that plain length measures how much the pose changes.
"""

from typing import NamedTuple

import numpy as np

from poselab_core.body.collision import (
    CollisionShapes,
    Contacts,
    PosedShapes,
    empty_contacts,
    empty_posed_shapes,
    find_contacts,
    pose_shapes,
)
from poselab_core.jit import kernel
from poselab_core.poses.limits import ANGLE_AXES, clamp_joint, joint_angles
from poselab_core.poses.support import ground_contacts, hover_m, lowest_spheres, segment_bottoms
from poselab_core.skeleton.algebra import (
    Vector,
    cross,
    direction,
    dot,
    from_rotation_vector,
    inverse,
    length,
    multiply,
    quaternion_at,
    rotate,
    scale,
    store,
    subtract,
    vector_at,
)
from poselab_core.skeleton.joints import JOINT_COUNT, JOINT_KINDS, PARENTS

GIVE_M = 0.008
"""Flesh gives: an overlap or a hover up to this is no fault."""

_AIM_M = 0.003
"""The overlap that a step aims for. It is short of `GIVE_M` so that the linear model's error seldom costs a round."""
_NEAR_GROUND_M = 0.05
"""Segments this low are kept from being pushed underground."""
_ROUNDS = 32
_PATIENCE = 4
"""Interlocked parts, such as two hands, push each other to and fro. From this round on each pair keeps one way out."""
_SAME_WAY_COSINE = 0.5
"""A push within 60 degrees of the pair's way out is left as it is."""
_SWEEPS = 12
_LARGEST_TURN_RAD = 0.3
"""The linear model holds no further."""
_SOFTNESS = 1e-4
"""Keeps the step finite where contacts contradict each other."""

_MOBILITY_BY_KIND = {
    **{"pelvis": 0.15, "lower_back": 0.2, "spine": 0.2, "chest": 0.25, "neck": 0.7, "head": 0.8},
    **{"collar": 0.45, "shoulder": 1.0, "elbow": 1.4, "wrist": 2.2, "hip": 0.45, "knee": 0.8, "ankle": 1.8},
}
"""Roughly one over how far a turn of the joint moves the skin, summed over the body."""
_MOBILITY = np.array([_MOBILITY_BY_KIND[kind] for kind in JOINT_KINDS])
_HEIGHT_MOBILITY = 0.2
_STIFFENING = 0.3
"""A joint that meets its limit keeps this share of its mobility, so that others take over."""
_IS_HINGE = np.isin(JOINT_KINDS, ("elbow", "knee"))

_HEIGHT = 3 * JOINT_COUNT
_STEP_SIZE = 64
"""Padded to a whole number of vector registers."""
_MOST_ROWS = 96
"""Constraints in one round; any more wait for the next."""


class _Constraints(NamedTuple):
    """Room for the inequalities `rows @ step >= needs_m` of one round."""

    rows: np.ndarray
    needs_m: np.ndarray


@kernel
def _add_push(
    row: np.ndarray, posed: PosedShapes, mobility: np.ndarray, bone: int, point: Vector, push: Vector
) -> None:
    """Add to `row` how far each joint above `bone` moves `point` along `push`."""
    world, points = posed.world, posed.points
    joint = bone
    while joint >= 0:
        torque = cross(subtract(point, vector_at(points, joint)), push)
        if _IS_HINGE[joint]:
            hinge = rotate(quaternion_at(world, PARENTS[joint]), vector_at(ANGLE_AXES[joint], 0))
            torque = scale(hinge, dot(hinge, torque))
        for axis in range(3):
            row[3 * joint + axis] += mobility[joint] * torque[axis]
        joint = PARENTS[joint]


@kernel
def _smallest_step(rows: np.ndarray, needs_m: np.ndarray) -> np.ndarray:
    """The shortest step with `rows @ step >= needs_m`, by projected Gauss-Seidel on the forces."""
    step = np.zeros(_STEP_SIZE, np.float32)
    forces, stiffness = np.zeros(len(rows)), np.empty(len(rows))
    for row in range(len(rows)):
        squared = np.float32(_SOFTNESS)
        for column in range(_STEP_SIZE):
            squared += rows[row, column] * rows[row, column]
        stiffness[row] = 1 / squared
    for _ in range(_SWEEPS):
        moved_m = 0.0
        for row in range(len(rows)):
            reached = np.float32(0)
            for column in range(_STEP_SIZE):
                reached += rows[row, column] * step[column]
            change = max((needs_m[row] - reached - _SOFTNESS * forces[row]) * stiffness[row], -forces[row])
            if change != 0:
                forces[row] += change
                moved_m = max(moved_m, abs(change) / stiffness[row])
                for column in range(_STEP_SIZE):
                    step[column] += np.float32(change) * rows[row, column]
        if moved_m < 0.1 * _AIM_M:
            break
    return step


@kernel
def _take_step(step: np.ndarray, world: np.ndarray, limits: np.ndarray, mobility: np.ndarray, pose: np.ndarray) -> None:
    """Turn the joints of `pose`. None ends further outside its limits than it began."""
    turns = step[:_HEIGHT].reshape(JOINT_COUNT, 3)
    largest = 0.0
    for joint in range(JOINT_COUNT):
        largest = max(largest, mobility[joint] * length(vector_at(turns, joint)))
    share = _LARGEST_TURN_RAD / max(largest, _LARGEST_TURN_RAD)
    widened = np.empty_like(limits)
    for joint in range(JOINT_COUNT):
        turn = scale(vector_at(turns, joint), share * mobility[joint])
        if dot(turn, turn) < 1e-10:
            continue
        before = quaternion_at(pose, joint)
        own_turn = rotate(inverse(quaternion_at(world, joint)), turn)
        store(pose, joint, multiply(before, from_rotation_vector(own_turn)))
        if joint > 0:
            for axis, angle in enumerate(joint_angles(before, joint)):
                widened[joint, axis, 0] = min(limits[joint, axis, 0], angle)
                widened[joint, axis, 1] = max(limits[joint, axis, 1], angle)
            if clamp_joint(pose, joint, widened) > 0.25 * length(turn):
                mobility[joint] *= _STIFFENING


@kernel
def _push_apart(
    posed: PosedShapes,
    contacts: Contacts,
    count: int,
    mobility: np.ndarray,
    ways_out: np.ndarray,
    interlocked: bool,
    constraints: _Constraints,
) -> None:
    """Write a constraint for each of the first `count` contacts. `ways_out` (20, 20, 3) lasts from round to round."""
    rows, needs_m = constraints
    for contact in range(count):
        first, second = contacts.bones[contact, 0], contacts.bones[contact, 1]
        center = vector_at(posed.spheres, contacts.spheres[contact, 0])
        apart = direction(subtract(center, vector_at(posed.spheres, contacts.spheres[contact, 1])))
        needs_m[contact] = contacts.depth_m[contact] - _AIM_M
        if interlocked and contacts.depth_m[contact] > GIVE_M:
            if length(vector_at(ways_out[first], second)) == 0:
                store(ways_out[first], second, apart)
            way_out = vector_at(ways_out[first], second)
            if dot(apart, way_out) < _SAME_WAY_COSINE:
                apart = way_out
        rows[contact] = 0
        _add_push(rows[contact], posed, mobility, first, center, apart)
        _add_push(rows[contact], posed, mobility, second, center, scale(apart, -1.0))


@kernel
def _hold_to_ground(
    shapes: CollisionShapes,
    posed: PosedShapes,
    lowest: np.ndarray,
    heights_m: np.ndarray,
    ceilings: np.ndarray,
    mobility: np.ndarray,
    constraints: _Constraints,
    count: int,
) -> int:
    """Add constraints that keep each segment's `lowest` sphere between ground and ceiling. Returns the new count."""
    rows, needs_m = constraints
    for segment, height in enumerate(heights_m):
        ceiling = ceilings[segment]
        if (height < _NEAR_GROUND_M or ceiling < np.inf) and count + 2 <= _MOST_ROWS:
            rows[count] = 0
            center = vector_at(posed.spheres, lowest[segment])
            _add_push(rows[count], posed, mobility, shapes.bones[segment], center, (0.0, 0.0, 1.0))
            rows[count, _HEIGHT], needs_m[count] = _HEIGHT_MOBILITY, -height
            count += 1
            if ceiling < np.inf:
                for column in range(_STEP_SIZE):
                    rows[count, column] = -rows[count - 1, column]
                needs_m[count] = height - ceiling
                count += 1
    return count


@kernel
def repair_penetration(shapes: CollisionShapes, limits: np.ndarray, ceilings: np.ndarray, pose: np.ndarray) -> float:
    """Mend a float32 pose (20, 4) in place, holding segments under their `ceilings` (see `poses.support`).

    Returns the worst overlap or hover that remains, in metres: at most `GIVE_M` if the repair succeeded. Otherwise the
    pose is the best that was found.
    """
    posed, contacts = empty_posed_shapes(shapes), empty_contacts()
    lowest, bottoms = np.empty(len(ceilings), np.int32), np.empty(len(ceilings))
    constraints = _Constraints(np.empty((_MOST_ROWS, _STEP_SIZE), np.float32), np.empty(_MOST_ROWS))
    mobility, ways_out = _MOBILITY.copy(), np.zeros((JOINT_COUNT, JOINT_COUNT, 3), np.float32)
    trial, least_fault_m = pose.copy(), np.inf
    for attempt in range(_ROUNDS):
        pose_shapes(shapes, trial, posed)
        lowest_spheres(shapes, posed, lowest, bottoms)
        count = min(find_contacts(shapes, posed, -_AIM_M, contacts), _MOST_ROWS)
        fault_m = hover = hover_m(bottoms, ceilings)
        for contact in range(count):
            fault_m = max(fault_m, contacts.depth_m[contact])
        if fault_m < least_fault_m:
            least_fault_m = fault_m
            for joint in range(JOINT_COUNT):
                store(pose, joint, quaternion_at(trial, joint))
        if fault_m <= GIVE_M:
            break

        _push_apart(posed, contacts, count, mobility, ways_out, attempt >= _PATIENCE, constraints)
        if ceilings.min() < np.inf:
            # With the ground halfway up the hover, what is low rises as far as what hovers sinks.
            heights_m = bottoms - (bottoms.min() + 0.5 * hover)
            count = _hold_to_ground(shapes, posed, lowest, heights_m, ceilings, mobility, constraints, count)
        step = _smallest_step(constraints.rows[:count], constraints.needs_m)
        _take_step(step, posed.world, limits, mobility, trial)
    return least_fault_m


@kernel
def repair_pose(shapes: CollisionShapes, limits: np.ndarray, rotations: np.ndarray, clearance_m: float) -> np.ndarray:
    """A copy of a float32 pose (20, 4) in which this body does not pass through itself, on the same ground contacts.

    It never refuses: a knot that cannot be undone comes back as loose as it could be made.
    """
    pose = rotations.copy()
    posed = empty_posed_shapes(shapes)
    pose_shapes(shapes, pose, posed)
    if find_contacts(shapes, posed, GIVE_M, empty_contacts()):
        repair_penetration(shapes, limits, ground_contacts(segment_bottoms(shapes, posed), clearance_m), pose)
    return pose
