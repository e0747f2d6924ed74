"""Three operations that Python lacks. Compiled code does each in about one instruction."""

from __future__ import annotations

import math
from fractions import Fraction
from typing import Any

import numpy as np
from numba import float64, int64, types
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable

from ..._core.types import Array

SMALL_MATRIX_SIZE = 3072


def accumulate(total: float, term: float) -> float:
    """total + term, in a sum whose terms may be added in any order, and so several at a time."""
    return total + term


def multiply_add(a: float, b: float, c: float) -> float:
    """a * b + c, rounded once."""
    if not (math.isfinite(a * b) and math.isfinite(c)):
        return a * b + c
    return np.float64(Fraction(a) * Fraction(b) + Fraction(c))


def small_matrix(shape: tuple[int, int]) -> Array:
    """np.empty for up to SMALL_MATRIX_SIZE values, on the stack, until the caller returns."""
    return np.empty(shape)


def _emit_accumulate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.fadd(*values, flags=["reassoc"])


def _emit_multiply_add(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.fma(*values)


def _emit_small_matrix(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    room = cgutils.alloca_once(builder, context.get_data_type(float64), SMALL_MATRIX_SIZE)
    room.align = 64
    rows, columns = cgutils.unpack_tuple(builder, values[0])
    itemsize = context.get_constant(types.intp, 8)
    strides = [builder.mul(columns, itemsize), itemsize]
    matrix = context.make_array(signature.return_type)(context, builder)
    context.populate_array(
        matrix, data=room, shape=[rows, columns], strides=strides, itemsize=itemsize, meminfo=None
    )
    return matrix._getvalue()


type_callable(accumulate)(lambda context: lambda total, term: float64)
lower_builtin(accumulate, float64, float64)(_emit_accumulate)
type_callable(multiply_add)(lambda context: lambda a, b, c: float64)
lower_builtin(multiply_add, float64, float64, float64)(_emit_multiply_add)
type_callable(small_matrix)(lambda context: lambda shape: float64[:, ::1])
lower_builtin(small_matrix, types.UniTuple(int64, 2))(_emit_small_matrix)
