"""SIMD vectors for numba kernels, with + − * / between vectors and with floats.

numba's automatic vectoriser does not shuffle lanes, keep accumulators in registers or use 512-bit instructions.
LLVM splits a vector that is wider than the processor's, and interleaves the parts, which hides the latency of long
dependency chains. Loads and stores do not check bounds.
"""

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, njit, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable
from numpy.typing import NDArray

LANE_BITS = 3
LANES = 2**LANE_BITS
WIDE_LANES = 4 * LANES

_INT32 = ir.IntType(32)
_MANTISSA_BITS = 52
_EXPONENT_BIAS = 1023

# For functions that only kernels call. A vector cannot be returned to Python, so they have no wrapper.
_HELPER_OPTIONS: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
compile_helper: Callable[[Any], Any] = njit(forceinline=True, **_HELPER_OPTIONS)
intrinsic: Callable[[Any], Any] = extending.intrinsic  # Callers omit the typing context, which its stub does not allow.


def allocate_aligned(*shape: int) -> NDArray[np.float64]:
    """Return zeros of `shape` that start on a cache line, so that no vector straddles two."""
    buffer = np.zeros(math.prod(shape) + LANES)
    return buffer[-buffer.ctypes.data // buffer.itemsize % LANES :][: math.prod(shape)].reshape(shape)


class Vector(types.Type):
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(name=f"{dtype}x{lanes}")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(manager.lookup(vector.dtype).get_value_type(), vector.lanes))


def _find_vector(*argument_types: Any) -> Vector | None:
    return next((argument for argument in argument_types if isinstance(argument, Vector)), None)


def _shuffle(builder: Any, vector: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INT32, len(lanes))(lanes))


def _lower_operation(generate: Callable[..., Any], context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Broadcast the scalars among `arguments`, and emit `generate(builder, *vectors)`."""
    vector_type, vectors = context.get_value_type(signature.return_type), []
    for value, value_type in zip(arguments, signature.args, strict=True):
        if not isinstance(value_type, Vector):
            scalar = context.cast(builder, value, value_type, signature.return_type.dtype)
            value = _shuffle(
                builder, builder.insert_element(vector_type(None), scalar, _INT32(0)), [0] * vector_type.count
            )
        vectors.append(value)
    return generate(builder, *vectors)


def _define_operator(function: Callable[..., Any], instruction: str) -> None:
    def generate(builder: Any, left: Any, right: Any) -> Any:
        return getattr(builder, instruction)(left, right, flags=["contract"])

    type_callable(function)(lambda context: lambda left, right: _find_vector(left, right))
    for argument_types in [(Vector, Vector), (Vector, types.Number), (types.Number, Vector)]:
        lower_builtin(function, *argument_types)(partial(_lower_operation, generate))


def _define_unary(generate: Callable[..., Any]) -> Any:
    return intrinsic(lambda typing_context, vector: (vector(vector), partial(_lower_operation, generate)))


def _call_llvm(name: str, builder: Any, vector: Any) -> Any:
    function_type, full_name = ir.FunctionType(vector.type, [vector.type]), f"llvm.{name}.v{vector.type.count}f64"
    return builder.call(cgutils.get_or_insert_function(builder.module, function_type, full_name), [vector])


def define_function(name: str) -> Any:
    """Return the kernel function that applies LLVM's intrinsic `name`, such as "sqrt", to each lane."""
    return _define_unary(partial(_call_llvm, name))


def _invert_shared(builder: Any, vector: Any) -> Any:
    if vector.type.count == LANES:
        return builder.fdiv(vector.type(1.0), vector)
    # 1/a = b · 1/(ab), and 1/b = a · 1/(ab).
    half = list(range(vector.type.count // 2))
    upper = [lane + len(half) for lane in half]
    inverse = _invert_shared(builder, builder.fmul(_shuffle(builder, vector, half), _shuffle(builder, vector, upper)))
    return builder.fmul(_shuffle(builder, inverse, half * 2), _shuffle(builder, vector, upper + half))


def _swap_lanes(bit: int, builder: Any, vector: Any) -> Any:
    return _shuffle(builder, vector, [lane ^ 1 << bit for lane in range(vector.type.count)])


def _get_exponent(builder: Any, vector: Any) -> Any:
    integers = ir.VectorType(ir.IntType(64), vector.type.count)
    biased = builder.lshr(builder.bitcast(vector, integers), integers(_MANTISSA_BITS))
    return builder.sitofp(builder.sub(biased, integers(_EXPONENT_BIAS)), vector.type)


def _raise_two(builder: Any, vector: Any) -> Any:
    integers = ir.VectorType(ir.IntType(64), vector.type.count)
    # Adding 2^52 moves an integer into the low bits of the mantissa.
    shifted = builder.fadd(vector, vector.type(2.0**_MANTISSA_BITS + _EXPONENT_BIAS))
    return builder.bitcast(builder.shl(builder.bitcast(shifted, integers), integers(_MANTISSA_BITS)), vector.type)


for _function, _instruction in [("add", "fadd"), ("sub", "fsub"), ("mul", "fmul"), ("truediv", "fdiv")]:
    _define_operator(getattr(operator, _function), _instruction)

rint = define_function("rint")
# 1/x in a wide vector by one division of a quarter of its lanes. The product of four lanes must not overflow.
invert_shared = _define_unary(_invert_shared)
get_exponent = _define_unary(_get_exponent)  # ⌊log₂ x⌋ of a normal, positive x
raise_two = _define_unary(_raise_two)  # 2^k of an integer k from −1022 to 1023
# Each lane takes the value of the lane whose index differs in that bit. Bits 3 and 4 are for wide vectors.
swap_lanes_0, swap_lanes_1, swap_lanes_2, swap_lanes_3, swap_lanes_4 = (
    _define_unary(partial(_swap_lanes, bit)) for bit in range(5)
)


@intrinsic
def select(typing_context: Any, left: Any, right: Any, if_true: Any, if_false: Any) -> Any:
    """Return `if_true` in the lanes where `left` ≥ `right`, and `if_false` in the others. `left` is a vector."""

    def generate(builder: Any, left: Any, right: Any, *choices: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">=", left, right), *choices)

    return left(left, right, if_true, if_false), partial(_lower_operation, generate)


def _get_pointer(context: Any, builder: Any, signature: Any, arguments: Any, target_type: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.bitcast(builder.gep(data, [arguments[1]]), target_type.as_pointer())


def _define_constructors(lanes: int) -> tuple[Any, Any]:
    """Return `load(array, index)`, which reads at the flat index of a contiguous array, and `broadcast(value)`."""

    def lower_load(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(
            _get_pointer(context, builder, signature, arguments, context.get_value_type(signature.return_type)), align=4
        )

    lower_broadcast = partial(_lower_operation, lambda builder, value: value)
    return (
        intrinsic(lambda typing_context, array, index: (Vector(array.dtype, lanes)(array, types.intp), lower_load)),
        intrinsic(lambda typing_context, value: (Vector(types.float64, lanes)(value), lower_broadcast)),
    )


load, broadcast = _define_constructors(LANES)
load_wide, broadcast_wide = _define_constructors(WIDE_LANES)


@intrinsic
def read(typing_context: Any, array: Any, index: Any) -> Any:
    """Return the float at the flat `index` of a contiguous `array`."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_get_pointer(context, builder, signature, arguments, ir.DoubleType()))

    return types.float64(array, types.intp), lower


@intrinsic
def store(typing_context: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write `vector` at the flat `index` of a contiguous `array`."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _get_pointer(context, builder, signature, arguments, arguments[2].type), align=4)

    return types.none(array, types.intp, vector), lower


@intrinsic
def prefetch(typing_context: Any, array: Any, index: Any) -> Any:
    """Start loading the flat `index` of `array` into the second-level cache. It may be out of bounds."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer = _get_pointer(context, builder, signature, arguments, ir.IntType(8))
        function_type = ir.FunctionType(ir.VoidType(), [pointer.type, _INT32, _INT32, _INT32])
        function = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
        builder.call(function, [pointer, _INT32(0), _INT32(2), _INT32(1)])

    return types.none(array, types.intp), lower
