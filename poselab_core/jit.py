"""The one way kernels are compiled. They release the GIL, and `poselab_core.workers` spreads them over cores."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np

from poselab_core.kernel_cache import KernelCache, file_digest

Function = TypeVar("Function", bound=Callable[..., Any])

# NumPy's casts, for kernels. The type checker takes their results for plain numbers, as numba does.
int32: Callable[[Any], int] = np.int32  # type: ignore[assignment]
int64: Callable[[Any], int] = np.int64  # type: ignore[assignment]
float64: Callable[[Any], float] = np.float64  # type: ignore[assignment]


def _compiled(function: Function, **options: Any) -> Any:
    file_digest(function.__code__.co_filename)
    return numba.njit(error_model="numpy", no_cfunc_wrapper=True, **options)(function)


def _cached(function: Function, fastmath: bool | set[str]) -> Function:
    compiled = _compiled(function, nogil=True, fastmath=fastmath)
    compiled._cache = KernelCache(function)
    return cast(Function, compiled)


def kernel(function: Function) -> Function:
    """Compile on first use and cache on disk. Division by zero follows NumPy's rules.

    Arithmetic is strict. Left free to reorder it, the compiler rounds differently in a kernel that it has just compiled
    and in the same kernel from the cache, and a resumed job would no longer equal an unbroken one.
    """
    return _cached(function, fastmath=False)


def loose_kernel(function: Function) -> Function:
    """A kernel whose sums may be reordered so that they vectorise; only for results that no later stage builds on."""
    return _cached(function, fastmath={"reassoc", "contract", "arcp", "nsz"})


def inlined(function: Function) -> Function:
    """A step of an inner loop that takes arrays: pasted into its callers, so that no reference is counted."""
    return cast(Function, _compiled(function, forceinline=True, _nrt=False, fastmath=False))
