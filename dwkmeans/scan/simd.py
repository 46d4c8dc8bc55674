"""Explicit SIMD vectors for Numba kernels.

LLVM does not keep a tile of accumulators in registers when it vectorises a loop by itself. The
vectors here are LLVM's portable ones: it splits each into as many registers as the CPU needs.
Offsets count the elements of a C-ordered array, and nothing checks them.

Numba's cache watches only the file of a kernel: touch the files of kernels after changing this one.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.typing import DTypeLike

from dwkmeans.scan.numba_internals import array_data, get_or_insert_function, unpack_tuple

REGISTER_BYTES = 64 if binding.get_host_cpu_features().get("avx512f") else 32
#: Size of a strip. Four accumulator strips fill half of the CPU's vector registers.
STRIP_BYTES = 256 if REGISTER_BYTES == 64 else 64
#: Rows that are handled together, while they sit in the first-level cache.
TILE = 64
#: Number of elements that `load` takes.
LANES = 16
#: Number of elements that `load_few` takes.
FEW_LANES = 4
#: From one column of a tile to the next. At a power of two, the columns would crowd into a part of the cache.
PITCH = TILE + 16
#: Shuffles are fast within this much of a register, so `transpose` takes so much of each row.
QUAD_BYTES = 16

_INT32 = ir.IntType(32)
Typed = tuple[Any, Callable[..., Any]]  # a signature and the function that emits its code


def aligned(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    buffer = np.zeros(size + 64, np.uint8)
    start = -buffer.ctypes.data % 64
    return buffer[start : start + size].view(dtype).reshape(shape)


class Vector(types.Type):
    def __init__(self, dtype: types.Float, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype}, {lanes})")

    @property
    def llvm(self) -> ir.VectorType:
        return ir.VectorType(ir.FloatType() if self.dtype.bitwidth == 32 else ir.DoubleType(), self.lanes)


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, vector.llvm)


def _filling(array: types.Array, size: int) -> Vector:
    return Vector(array.dtype, size * 8 // array.dtype.bitwidth)


def _address(context: Any, builder: Any, kind: types.Array, values: Any, pointee: Any) -> Any:
    array, offset, *_ = values
    data = array_data(context, builder, kind, array)
    return builder.bitcast(builder.gep(data, [offset]), pointee.as_pointer())


def _shuffle(builder: Any, first: Any, second: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(_INT32, len(order)), order))


def _broadcast(context: Any, builder: Any, value: Any, kind: types.Type, vector: Vector) -> Any:
    if isinstance(kind, Vector):
        return value
    blank = ir.Constant(vector.llvm, ir.Undefined)
    scalar = context.cast(builder, value, kind, vector.dtype)
    return _shuffle(builder, builder.insert_element(blank, scalar, _INT32(0)), blank, [0] * vector.lanes)


def _lanewise(emit: Callable[..., Any], *operands: types.Type) -> Typed:
    """An operation on vectors of one type, where a scalar operand stands for all lanes."""
    vector = next(kind for kind in operands if isinstance(kind, Vector))

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *(_broadcast(context, builder, *pair, vector) for pair in pairs))

    return vector(*operands), generate


def _llvm_function(name: str) -> Callable[..., Any]:
    def emit(builder: Any, *values: Any) -> Any:
        kind = values[0].type
        signature = ir.FunctionType(kind, [kind] * len(values))
        full_name = f"llvm.{name}.v{kind.count}{kind.element.intrinsic_name}"
        return builder.call(get_or_insert_function(builder.module, signature, full_name), values)

    return emit


def _define_operator(symbol: Callable[..., Any], emit: Callable[..., Any]) -> None:
    type_callable(symbol)(lambda context: lambda left, right: left if isinstance(left, Vector) else None)

    @lower_builtin(symbol, Vector, types.Any)
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _lanewise(emit, *signature.args)[1](context, builder, signature, values)


_define_operator(operator.add, ir.IRBuilder.fadd)
_define_operator(operator.sub, ir.IRBuilder.fsub)
_define_operator(operator.mul, ir.IRBuilder.fmul)


def _loading(array: types.Array, vector: Vector) -> Typed:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, values, vector.llvm), align=1)

    return vector(array, types.intp), generate


@intrinsic
def cells_in(typer: Any, nbytes: Any, array: Any) -> Typed:
    """The elements in so many bytes. Unlike with `array.itemsize`, the compiler knows the result."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.sdiv(values[0], values[0].type(array.dtype.bitwidth // 8))

    return types.intp(types.intp, array), generate


@intrinsic
def load(typer: Any, array: Any, offset: Any) -> Typed:
    """`LANES` elements."""
    return _loading(array, Vector(array.dtype, LANES))


@intrinsic
def load_few(typer: Any, array: Any, offset: Any) -> Typed:
    """`FEW_LANES` elements."""
    return _loading(array, Vector(array.dtype, FEW_LANES))


@intrinsic
def cell(typer: Any, array: Any, offset: Any) -> Typed:
    """One element."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, values, context.get_value_type(array.dtype)))

    return array.dtype(array, types.intp), generate


@intrinsic
def load_strip(typer: Any, array: Any, offset: Any) -> Typed:
    """`STRIP_BYTES` of elements."""
    return _loading(array, _filling(array, STRIP_BYTES))


@intrinsic
def full_strip(typer: Any, array: Any, value: Any) -> Typed:
    """A strip of the array's type, with one value in all lanes."""
    vector = _filling(array, STRIP_BYTES)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _broadcast(context, builder, values[1], value, vector)

    return vector(array, value), generate


@intrinsic
def store(typer: Any, array: Any, offset: Any, vector: Any) -> Typed:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, array, values, vector.llvm), align=1)

    return types.void(array, types.intp, vector), generate


@intrinsic
def widen(typer: Any, vector: Any) -> Typed:
    """The same lanes in float64."""
    wide = Vector(types.float64, vector.lanes)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return values[0] if vector == wide else builder.fpext(values[0], wide.llvm)

    return wide(vector), generate


@intrinsic
def multiply_add(typer: Any, left: Any, right: Any, addend: Any) -> Typed:
    return _lanewise(_llvm_function("fmuladd"), left, right, addend)


@intrinsic
def magnitude(typer: Any, vector: Any) -> Typed:
    return _lanewise(_llvm_function("fabs"), vector)


@intrinsic
def if_less(typer: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Typed:
    def emit(builder: Any, left: Any, right: Any, *choices: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", left, right), *choices)

    return _lanewise(emit, left, right, then, otherwise)


@intrinsic
def if_present(typer: Any, cells: Any, then: Any, otherwise: Any) -> Typed:
    """`then` in the lanes where `cells` is not NaN."""

    def emit(builder: Any, cells: Any, *choices: Any) -> Any:
        return builder.select(builder.fcmp_ordered("ord", cells, cells), *choices)

    return _lanewise(emit, cells, then, otherwise)


@intrinsic
def any_missing(typer: Any, vector: Any) -> Typed:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_unordered("uno", *values, *values), ir.IntType(vector.lanes))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(vector), generate


@intrinsic
def transpose(typer: Any, source: Any, target: Any, origin: Any, scale: Any) -> Typed:
    """Copy `QUAD_BYTES` of a register's worth of rows as columns, each cell as (x − origin) · scale.

    `source` is (array, offset, stride), and `origin` and `scale` are (array, offset). `target` is (array, offset,
    places, first): each column goes to the offset plus its entry of `places`, counted from `first`.
    """
    quad, vector = _filling(source[0], QUAD_BYTES), _filling(source[0], REGISTER_BYTES)
    side, lanes = quad.lanes, vector.lanes

    def zipped(size: int, half: int) -> list[int]:
        """Within each quad, runs of `size` from one half of two vectors in turn."""
        starts = range(half * side // 2, (half + 1) * side // 2, size)
        order = [start + other + at for start in starts for other in (0, lanes) for at in range(size)]
        return [first + at for first in range(0, lanes, side) for at in order]

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        def read(argument: int, rows: list[int]) -> Any:
            array, first, *stride = unpack_tuple(builder, values[argument])
            offsets = [builder.add(first, builder.mul(*stride, first.type(row))) if row else first for row in rows]
            places = (_address(context, builder, signature.args[argument][0], (array, at), quad.llvm) for at in offsets)
            parts = [builder.load(place, align=1) for place in places]
            while len(parts) > 1:
                both = list(range(2 * parts[0].type.count))
                parts = [_shuffle(builder, *pair, both) for pair in zip(parts[::2], parts[1::2], strict=True)]
            return parts[0]

        shift, factor = (read(argument, [0] * (lanes // side)) for argument in (2, 3))
        rows = [builder.fmul(builder.fsub(read(0, [*range(row, lanes, side)]), shift), factor) for row in range(side)]
        columns = [
            _shuffle(builder, rows[at], rows[at + 1], zipped(1, half)) for at in range(0, side, 2) for half in (0, 1)
        ]
        if side == 4:
            columns = [
                _shuffle(builder, columns[at], columns[at + 2], zipped(2, half)) for at in (0, 1) for half in (0, 1)
            ]
        array, offset, places, first = unpack_tuple(builder, values[1])
        for at, column in enumerate(columns):
            entry = _address(context, builder, target[2], (places, builder.add(first, first.type(at))), offset.type)
            start = builder.add(offset, builder.load(entry))
            builder.store(column, _address(context, builder, target[0], (array, start), vector.llvm), align=1)

    return types.void(source, target, origin, scale), generate


@intrinsic
def prefetch(typer: Any, array: Any, offset: Any) -> Typed:
    """Ask for a cache line. Any offset is safe."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, array, values, ir.IntType(8))
        kind = ir.FunctionType(ir.VoidType(), [address.type, _INT32, _INT32, _INT32])
        function = get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, _INT32(0), _INT32(2), _INT32(1)])  # read, into L2, data

    return types.void(array, types.intp), generate
