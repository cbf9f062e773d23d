"""Explicit vectors of 32 lanes for kernels, where loops are too short for the compiler to vectorise on its own.

They are plain LLVM vectors, which it splits to fit AVX-512, AVX2 or NEON. Arithmetic keeps the lanes' type, and wraps;
a scalar operand is converted to it. Arrays must be C-contiguous, are indexed as if flat, and are not bounds-checked.
"""

import operator
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from poselab_core.kernel_cache import file_digest

file_digest(__file__)

LANES = 32
TILE_WIDTH, TILE_HEIGHT = 8, 4
LANE_NUMBERS = np.arange(LANES, dtype=np.int32)

Lanes = Any
"""Annotates a vector, which exists only inside kernels."""

_INDEX = ir.IntType(32)


class _VectorType(types.Type):
    def __init__(self, dtype: types.Type) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _VectorType) -> None:
        super().__init__(manager, vector, ir.VectorType(manager.lookup(vector.dtype).get_value_type(), LANES))


def _as_vector(context: Any, builder: Any, value: Any, kind: Any, dtype: Any) -> Any:
    if isinstance(kind, _VectorType):
        return value
    empty = context.get_value_type(_VectorType(dtype))(ir.Undefined)
    first = builder.insert_element(empty, context.cast(builder, value, kind, dtype), _INDEX(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(_INDEX, LANES)(None))


def _shared_dtype(*kinds: Any) -> Any:
    dtypes = {kind.dtype for kind in kinds if isinstance(kind, _VectorType)}
    return dtypes.pop() if len(dtypes) == 1 else None


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    element = builder.gep(data, [context.cast(builder, arguments[1], signature.args[1], types.int64)])
    return builder.bitcast(element, context.get_value_type(_VectorType(signature.args[0].dtype)).as_pointer())


@intrinsic
def load(_: Any, array: Any, start: Any) -> Any:
    """`array.flat[start : start + 32]`"""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=1)

    return _VectorType(array.dtype)(array, start), build


@intrinsic
def save(_: Any, array: Any, start: Any, values: Any) -> Any:
    """`array.flat[start : start + 32] = values`"""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector = _as_vector(context, builder, arguments[2], values, array.dtype)
        builder.store(vector, _address(context, builder, signature, arguments), align=1)

    return types.void(array, start, values), build


def _tile_rows(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    first = _address(context, builder, signature, arguments)
    element = context.get_value_type(signature.args[0].dtype)
    first = builder.bitcast(first, element.as_pointer())
    stride = context.cast(builder, arguments[2], signature.args[2], types.int64)
    starts = [builder.gep(first, [builder.mul(stride, stride.type(row))]) for row in range(TILE_HEIGHT)]
    return [builder.bitcast(start, ir.VectorType(element, TILE_WIDTH).as_pointer()) for start in starts]


def _lane_list(numbers: Iterable[int]) -> Any:
    constants = [_INDEX(number) for number in numbers]
    return ir.VectorType(_INDEX, len(constants))(constants)


@intrinsic
def load_tile(_: Any, array: Any, start: Any, stride: Any) -> Any:
    """Four rows of eight from an image whose rows are `stride` apart."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        rows = [builder.load(row, align=1) for row in _tile_rows(context, builder, signature, arguments)]
        halves = [builder.shuffle_vector(*pair, _lane_list(range(LANES // 2))) for pair in (rows[:2], rows[2:])]
        return builder.shuffle_vector(*halves, _lane_list(range(LANES)))

    return _VectorType(array.dtype)(array, start, stride), build


@intrinsic
def save_tile(_: Any, array: Any, start: Any, stride: Any, values: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        for row, address in enumerate(_tile_rows(context, builder, signature, arguments)):
            lanes = _lane_list(range(row * TILE_WIDTH, (row + 1) * TILE_WIDTH))
            builder.store(builder.shuffle_vector(arguments[3], arguments[3], lanes), address, align=1)

    return types.void(array, start, stride, values), build


@intrinsic
def gather(_: Any, array: Any, start: Any, indices: Any) -> Any:
    """`array.flat[start + indices]`, for int32 indices that are not negative."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        result = context.get_value_type(signature.return_type)(ir.Undefined)
        base = builder.bitcast(_address(context, builder, signature, arguments), result.type.element.as_pointer())
        for lane in range(LANES):
            index = builder.zext(builder.extract_element(arguments[2], _INDEX(lane)), ir.IntType(64))
            result = builder.insert_element(result, builder.load(builder.gep(base, [index])), _INDEX(lane))
        return result

    return _VectorType(array.dtype)(array, start, indices), build


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start bringing `array.flat[index]` into the cache. Any index is safe."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = builder.bitcast(_address(context, builder, signature, arguments), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [address.type, _INDEX, _INDEX, _INDEX])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        reading, every_level, data = _INDEX(0), _INDEX(3), _INDEX(1)
        builder.call(function, [address, reading, every_level, data])

    return types.void(array, index), build


@intrinsic
def convert(_: Any, values: Any, number_class: Any) -> Any:
    """Lanes of another type, as `astype` would give; from a scalar, that value in every lane."""
    new = number_class.instance_type

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if not isinstance(values, _VectorType):
            return _as_vector(context, builder, arguments[0], values, new)
        old, target = values.dtype, context.get_value_type(signature.return_type)
        if old == new:
            return arguments[0]
        if isinstance(old, types.Float):
            return builder.fptosi(arguments[0], target)
        signed = getattr(old, "signed", False)
        if isinstance(new, types.Float):
            return (builder.sitofp if signed else builder.uitofp)(arguments[0], target)
        if old != types.boolean and new.bitwidth <= old.bitwidth:
            return builder.trunc(arguments[0], target)
        return (builder.sext if signed else builder.zext)(arguments[0], target)

    return _VectorType(new)(values, number_class), build


@intrinsic
def reinterpret(_: Any, values: Any, number_class: Any) -> Any:
    """The same bits as another type of equal width, as `view` would give."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(signature.return_type))

    return _VectorType(number_class.instance_type)(values, number_class), build


@intrinsic
def where(_: Any, mask: Any, if_true: Any, if_false: Any) -> Any:
    dtype = _shared_dtype(if_true, if_false)

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        choices = [_as_vector(context, builder, arguments[side], signature.args[side], dtype) for side in (1, 2)]
        return builder.select(arguments[0], *choices)

    return _VectorType(dtype)(mask, if_true, if_false), build


@intrinsic
def any_lane(_: Any, mask: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return cgutils.is_true(builder, builder.bitcast(arguments[0], ir.IntType(LANES)))

    return types.boolean(mask), build


def _fold(values: Any, emit: Callable[..., Any]) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = arguments[0]
        for half in (16, 8, 4, 2, 1):
            halves = [builder.shuffle_vector(vector, vector, _lane_list(range(at, at + half))) for at in (0, half)]
            vector = emit(builder, values.dtype, *halves)
        return builder.extract_element(vector, _INDEX(0))

    return values.dtype(values), build


@intrinsic
def greatest_lane(_: Any, values: Any) -> Any:
    return _fold(values, _extreme(">"))


@intrinsic
def sum_of_lanes(_: Any, values: Any) -> Any:
    return _fold(values, _arithmetic("add", "fadd"))


def _define(function: Callable[..., Any], emit: Callable[..., Any], result: Any = None) -> None:
    """Make a Python operator or built-in work on vectors through `emit(builder, dtype, left, right)`."""

    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        dtype = _shared_dtype(left, right)

        def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            operands = zip(arguments, signature.args, strict=True)
            return emit(builder, dtype, *(_as_vector(context, builder, value, kind, dtype) for value, kind in operands))

        return _VectorType(result or dtype)(left, right), build

    @overload(function)
    def choose(left: Any, right: Any) -> Any:
        def implementation(left: Any, right: Any) -> Any:
            return apply(left, right)

        return None if _shared_dtype(left, right) is None else implementation


def _arithmetic(for_integers: str, for_floats: str = "") -> Callable[..., Any]:
    def emit(builder: Any, dtype: Any, left: Any, right: Any) -> Any:
        if isinstance(dtype, types.Float):
            return getattr(builder, for_floats)(left, right)
        return getattr(builder, for_integers)(left, right)

    return emit


def _comparison(symbol: str) -> Callable[..., Any]:
    def emit(builder: Any, dtype: Any, left: Any, right: Any) -> Any:
        if isinstance(dtype, types.Float):
            return builder.fcmp_ordered(symbol, left, right)
        return (builder.icmp_signed if dtype.signed else builder.icmp_unsigned)(symbol, left, right)

    return emit


def _extreme(symbol: str) -> Callable[..., Any]:
    return lambda builder, dtype, left, right: builder.select(
        _comparison(symbol)(builder, dtype, left, right), left, right
    )


_OPERATIONS: dict[Any, Callable[..., Any]] = {
    operator.add: _arithmetic("add", "fadd"),
    operator.iadd: _arithmetic("add", "fadd"),
    operator.sub: _arithmetic("sub", "fsub"),
    operator.mul: _arithmetic("mul", "fmul"),
    operator.truediv: _arithmetic("sdiv", "fdiv"),
    operator.and_: _arithmetic("and_"),
    operator.or_: _arithmetic("or_"),
    operator.lshift: _arithmetic("shl"),
    operator.rshift: _arithmetic("ashr"),
    min: _extreme("<"),
    max: _extreme(">"),
}
for _function, _emit in _OPERATIONS.items():
    _define(_function, _emit)
for _symbol, _name in {">": "gt", ">=": "ge", "<": "lt", "==": "eq"}.items():
    _define(getattr(operator, _name), _comparison(_symbol), types.boolean)
