"""The one way kernels are compiled.

Kernels release the GIL and are spread over cores by `poselab_core.workers`. numba's cache notices edits to a kernel's
own file only: after editing one that others call, delete the `__pycache__` folders.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])

# NumPy's casts, for kernels. The type checker takes their results for plain numbers, as numba does.
int32: Callable[[Any], int] = np.int32  # type: ignore[assignment]
int64: Callable[[Any], int] = np.int64  # type: ignore[assignment]
float64: Callable[[Any], float] = np.float64  # type: ignore[assignment]

_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile on first use and cache on disk. Division by zero follows NumPy's rules.

    Arithmetic is strict. Left free to reorder it, the compiler rounds differently in a kernel that it has just compiled
    and in the same kernel from the cache, and a resumed job would no longer equal an unbroken one.
    """
    return cast(Function, numba.njit(cache=True, nogil=True, fastmath=False, **_OPTIONS)(function))


def loose_kernel(function: Function) -> Function:
    """A kernel whose sums may be reordered so that they vectorise; only for results that no later stage builds on."""
    freedoms = {"reassoc", "contract", "arcp", "nsz"}
    return cast(Function, numba.njit(cache=True, nogil=True, fastmath=freedoms, **_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """A step of an inner loop that takes arrays: pasted into its callers, so that no reference is counted."""
    return cast(Function, numba.njit(forceinline=True, _nrt=False, fastmath=False, **_OPTIONS)(function))
