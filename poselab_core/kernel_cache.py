"""A disk cache for kernels that is never stale.

A compiled kernel contains the kernels that it calls and the constants that it reads, some of them from presets. numba's
own cache watches only the file that defines it, and so would run old code after an edit or an update elsewhere.
"""

import hashlib
import inspect
from collections.abc import Callable, Iterator
from enum import EnumMeta
from functools import cache
from pathlib import Path
from types import CodeType
from typing import Any

import numpy as np
from numba.core.caching import FunctionCache
from numba.core.dispatcher import Dispatcher


class KernelCache(FunctionCache):
    def _index_key(self, signature: Any, codegen: Any) -> tuple[Any, str, str]:
        # Entries hold pickled dtypes that another NumPy cannot read, and installing bpy may change NumPy.
        return super()._index_key(signature, codegen), _digest(self._py_func), np.__version__

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except (ImportError, AttributeError):
            # The index names the classes of the arguments, and one of them has moved or gone.
            self.flush()
            return None


@cache
def _digest(function: Callable[..., Any]) -> str:
    """Changes with the function's file, its arguments' fields and any global that it uses, at any depth of calls."""
    scope = function.__globals__
    used = sorted(scope.keys() & set(_names(function.__code__)) - {function.__name__})
    values = [*(scope[name] for name in used), *function.__annotations__.values()]
    parts = [file_digest(function.__code__.co_filename), *map(_describe, values)]
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _describe(value: Any) -> Any:
    if isinstance(value, Dispatcher):
        return _digest(value.py_func)
    if isinstance(value, np.ndarray):
        return value.dtype.descr, value.shape, hashlib.sha256(value.tobytes()).hexdigest()
    if isinstance(value, tuple | EnumMeta):
        return [_describe(item) for item in value]
    if isinstance(value, type) and issubclass(value, tuple):
        return [(field, _describe(kind)) for field, kind in inspect.get_annotations(value).items()]
    if hasattr(value, "__wrapped__") and value.__module__.startswith("poselab"):  # An intrinsic of `simd`
        return file_digest(inspect.getfile(value.__wrapped__))
    return getattr(value, "__name__", None) or repr(value)


@cache
def file_digest(path: str) -> str:
    """Of the file as it was at the first call. Make that call on import: the file may be edited during a run."""
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()
