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
