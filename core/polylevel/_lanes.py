"""A value of several floats for numba kernels, which the compiler keeps in vector registers.

numba vectorises loops over arrays, but each such loop goes through memory, and a short one spends most of its time
starting. With these values, the innermost steps need no loop. LLVM maps them to whatever registers the processor has.
"""

import operator
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_jitable, register_model, type_callable

from polylevel._types import Array

REGISTER_FLOATS = 8 if binding.get_host_cpu_features().get("avx512f") else 4
_FLOAT, _INDEX = ir.DoubleType(), ir.IntType(32)


class _Lanes(types.Type):
    def __init__(self, width: int) -> None:
        super().__init__(name=f"Lanes{width}")
        self.width = width


@register_model(_Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(_FLOAT, lanes.width))


def _address(context: Any, builder: Any, signature: Any, arguments: Any, width: int) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    offset = builder.mul(arguments[1], arguments[1].type(width))
    return builder.bitcast(builder.gep(data, [offset]), ir.VectorType(_FLOAT, width).as_pointer())


def with_width(width: int) -> tuple[Any, Any]:
    """`load(array, i)`, the i-th value of a contiguous array of floats, and `splat(x)`, which has x in every lane.

    No bound is checked, here or in `store`.
    """
    vector = ir.VectorType(_FLOAT, width)

    @intrinsic
    def load(_: Any, array: Any, position: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return builder.load(_address(context, builder, signature, arguments, width), align=8)

        return _Lanes(width)(array, types.intp), generate

    @intrinsic
    def splat(_: Any, number: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            first = builder.insert_element(ir.Constant(vector, None), arguments[0], _INDEX(0))
            return builder.shuffle_vector(first, first, ir.Constant(ir.VectorType(_INDEX, width), None))

        return _Lanes(width)(types.float64), generate

    return load, splat


@intrinsic
def store(_: Any, array: Any, position: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments, value.width), align=8)

    return types.void(array, types.intp, value), generate


@intrinsic
def lane_sum(_: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(_FLOAT, [_FLOAT, arguments[0].type])
        reduce = cgutils.get_or_insert_function(builder.module, kind, f"llvm.vector.reduce.fadd.v{value.width}f64")
        return builder.call(reduce, [_FLOAT(-0.0), arguments[0]], fastmath=("reassoc",))

    return types.float64(value), generate


def _define(symbol: Any, instruction: str) -> None:
    @type_callable(symbol)
    def typed(_: Any) -> Any:
        return lambda left, right: left if isinstance(left, _Lanes) and left == right else None

    @lower_builtin(symbol, _Lanes, _Lanes)
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return getattr(builder, instruction)(*arguments, flags=("contract",))


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")


@register_jitable
def aligned_floats(count: int) -> Array:
    """Room for at least `count` floats, from the start of a cache line."""
    spare = np.empty(count + 8)
    return spare[-(spare.ctypes.data // 8) % 8 :]
