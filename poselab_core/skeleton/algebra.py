"""Vectors and quaternions (w, x, y, z) as tuples, for kernels: they live in registers and allocate nothing."""

import math

import numpy as np

from poselab_core.jit import float64, kernel

Vector = tuple[float, float, float]
Quaternion = tuple[float, float, float, float]


@kernel
def vector_at(array: np.ndarray, row: int) -> Vector:
    return float64(array[row, 0]), float64(array[row, 1]), float64(array[row, 2])


@kernel
def quaternion_at(array: np.ndarray, row: int) -> Quaternion:
    return float64(array[row, 0]), float64(array[row, 1]), float64(array[row, 2]), float64(array[row, 3])


@kernel
def store(array: np.ndarray, row: int, value: tuple[float, ...]) -> None:
    for column in range(len(value)):
        array[row, column] = value[column]


@kernel
def add(a: Vector, b: Vector) -> Vector:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


@kernel
def subtract(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@kernel
def scale(a: Vector, factor: float) -> Vector:
    return a[0] * factor, a[1] * factor, a[2] * factor


@kernel
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@kernel
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@kernel
def length(a: Vector) -> float:
    return math.sqrt(dot(a, a))


@kernel
def direction(a: Vector) -> Vector:
    """Of length one; zero stays zero."""
    return scale(a, 1 / max(length(a), 1e-300))


@kernel
def multiply(p: Quaternion, q: Quaternion) -> Quaternion:
    """The rotation that applies `q`, then `p`."""
    return (
        p[0] * q[0] - p[1] * q[1] - p[2] * q[2] - p[3] * q[3],
        p[0] * q[1] + p[1] * q[0] + p[2] * q[3] - p[3] * q[2],
        p[0] * q[2] - p[1] * q[3] + p[2] * q[0] + p[3] * q[1],
        p[0] * q[3] + p[1] * q[2] - p[2] * q[1] + p[3] * q[0],
    )


@kernel
def inverse(q: Quaternion) -> Quaternion:
    return q[0], -q[1], -q[2], -q[3]


@kernel
def rotate(q: Quaternion, v: Vector) -> Vector:
    axis = (q[1], q[2], q[3])
    twice = scale(cross(axis, v), 2.0)
    return add(add(v, scale(twice, q[0])), cross(axis, twice))


@kernel
def rotated_axes(q: Quaternion) -> tuple[Vector, Vector, Vector]:
    """Where X, Y and Z point after the rotation: the columns of its matrix."""
    return rotate(q, (1.0, 0.0, 0.0)), rotate(q, (0.0, 1.0, 0.0)), rotate(q, (0.0, 0.0, 1.0))


@kernel
def from_rotation_vector(v: Vector) -> Quaternion:
    angle = length(v)
    factor = math.sin(0.5 * angle) / angle if angle > 1e-9 else 0.5
    return math.cos(0.5 * angle), v[0] * factor, v[1] * factor, v[2] * factor


@kernel
def to_rotation_vector(q: Quaternion) -> Vector:
    """Axis times angle, the short way round."""
    axis = (q[1], q[2], q[3])
    sine = length(axis)
    factor = 2.0 * math.atan2(sine, abs(q[0])) / sine if sine > 1e-9 else 2.0
    return scale(axis, math.copysign(factor, q[0]))


@kernel
def normalised(q: Quaternion) -> Quaternion:
    """Of length one, with w not negative."""
    factor = math.copysign(1 / math.sqrt(q[0] * q[0] + q[1] * q[1] + q[2] * q[2] + q[3] * q[3]), q[0])
    return q[0] * factor, q[1] * factor, q[2] * factor, q[3] * factor


@kernel
def arc(start: Vector, end: Vector) -> Quaternion:
    """The least rotation from one unit vector to another."""
    if dot(start, end) < -1 + 1e-12:
        axis = cross(start, (0.0, 1.0, 0.0) if abs(start[1]) < 0.9 else (1.0, 0.0, 0.0))
        return normalised((0.0, axis[0], axis[1], axis[2]))
    axis = cross(start, end)
    return normalised((1 + dot(start, end), axis[0], axis[1], axis[2]))


@kernel
def angle_about(axis: Vector, start: Vector, end: Vector) -> float:
    """From `start` round to `end`, as seen along a unit axis."""
    return math.atan2(dot(cross(start, end), axis), dot(start, end) - dot(start, axis) * dot(end, axis))


@kernel
def twist_about(q: Quaternion, axis: Vector) -> float:
    """The radians by which a rotation turns about a unit axis, once its swing is taken out."""
    along = dot((q[1], q[2], q[3]), axis)
    return 2.0 * math.atan2(along if q[0] >= 0 else -along, abs(q[0]))


@kernel
def snapped(vector: np.ndarray, within_deg: float) -> np.ndarray:
    """The nearest coordinate axis if it is that near, since riggers work along axes; else the unit direction."""
    result = np.array(direction((vector[0], vector[1], vector[2])))
    for axis in range(3):
        if abs(result[axis]) > math.cos(math.radians(within_deg)):
            sign = math.copysign(1.0, result[axis])
            result[:] = 0
            result[axis] = sign
    return result
