"""Arrays, lists and masked arrays as a Reading of the same shape."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._core.errors import LazyDataError
from .._core.types import Array, with_low_parts
from .exact import WHOLE_LIMIT, Reading, read_integers, read_long_floats, read_objects, read_times
from .kinds import UNITLESS
from .wrappers import has_wrapper, leaf_types, unwrap


def is_sparse(data: Any) -> bool:
    return hasattr(type(data), "nnz")  # of the type, as a frame may have such a column


def is_dask(data: Any) -> bool:
    return hasattr(type(data), "__dask_graph__") and data.__dask_graph__() is not None


def refuse_unreadable(data: Any, name: str) -> None:
    if is_dask(data):
        raise LazyDataError(
            f"{name} is a Dask collection, which this function would have to load into memory; "
            "use ols, ridge or linreg_fast.dask.accumulate, or call .compute() first"
        )
    if is_sparse(data):
        raise TypeError(f"{name} is sparse; convert it with .toarray()")


def _read_typed(array: Array, name: str) -> Reading:
    kind = array.dtype.kind
    if array.dtype.byteorder in "<>":  # also when it spells out the native order
        array = array.astype(array.dtype.newbyteorder("="))
    if kind == "f" and array.itemsize > 8:
        return read_long_floats(array)
    if kind == "f":
        values = array.astype(np.float32) if array.itemsize == 2 else array
        return Reading(values, None, float(np.finfo(array.dtype).eps))
    if kind in "biu":
        return Reading(*read_integers(array))
    if kind in "mM":
        return read_times(array, name)
    if kind == "O":
        return read_objects(array, name)
    what = (
        "complex numbers" if kind == "c" else "text" if kind in "UST" else f"{array.dtype} values"
    )
    raise TypeError(f"{name} holds {what}; it must be real and numeric")


def read_masked(array: Array, mask: Array | None, name: str) -> Reading:
    if mask is None:
        return _read_typed(array, name)
    if array.dtype.kind == "O":
        array = np.where(mask, np.array(None), array)
    values, low, epsilon, kind = _read_typed(array, name)
    values = np.where(mask, np.nan, values)
    if low is not None:
        values, low, _ = with_low_parts(values, np.where(mask, 0.0, low))
    return Reading(values, low, epsilon, kind)


def _stack(parts: list[Reading], name: str) -> Reading:
    shape = parts[0].values.shape
    if any(part.values.shape != shape for part in parts):
        raise ValueError(f"{name} is not rectangular: its items differ in shape")

    def stacked(items: Sequence[Any], dtype: type) -> Any:
        if not any(isinstance(item, np.ndarray) for item in items) and len(set(items)) == 1:
            return items[0]
        return np.stack([np.broadcast_to(np.asarray(item, dtype), shape) for item in items])

    values = np.array([part.values for part in parts], np.float64)
    low = np.asarray(stacked([0.0 if part.low is None else part.low for part in parts], float))
    return Reading(
        *with_low_parts(values, low)[:2],
        stacked([part.epsilon for part in parts], float),
        stacked([part.kind for part in parts], object),
    )


def _read_list(items: Sequence[Any], name: str) -> Reading:
    types = leaf_types(items)
    # NumPy would discard masks and units, and would turn a number beside a time into a time.
    if has_wrapper(types) or (len(types) > 1 and types & {np.datetime64, np.timedelta64}):
        return _stack([read_array(item, name) for item in items], name)
    try:
        array = np.asarray(items)
    except ValueError as error:
        raise ValueError(f"{name} is not rectangular: {error}") from None
    # It also rounds large integers, and widens short floats, that share a list with other types.
    if array.dtype == np.float64 and (
        types & {np.float16, np.float32}
        or (types - {float, np.float64} and (np.abs(array) >= WHOLE_LIMIT).any())
    ):
        array = np.array(items, object)
    return _read_typed(array, name)


def read_array(data: Any, name: str) -> Reading:
    if type(data) is np.ndarray:
        return _read_typed(data, name)
    if isinstance(data, list | tuple):
        return _read_list(data, name)
    refuse_unreadable(data, name)
    values, mask, kind = unwrap(data)
    reading = read_masked(values, mask, name)
    return reading if kind == UNITLESS else reading._replace(kind=kind)
