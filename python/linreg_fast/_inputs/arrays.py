"""Arrays, lists and masked arrays as a Block of the same shape."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._records import Array, Block
from .exact import EPSILON, WHOLE_LIMIT, read_integers, read_objects, read_times, with_low_parts

_FLOAT64, _FLOAT32 = np.dtype(np.float64), np.dtype(np.float32)


def is_dask(data: Any) -> bool:
    return hasattr(type(data), "__dask_graph__") and data.__dask_graph__() is not None


def refuse_unreadable(data: Any, name: str) -> None:
    if is_dask(data):
        raise TypeError(
            f"{name} is a Dask collection, which this function would have to load into memory; "
            "use ols, ridge or linreg_fast.dask.accumulate, or call .compute() first"
        )
    if hasattr(type(data), "nnz"):
        raise TypeError(f"{name} is sparse; convert it with .toarray()")


def _read_typed(array: Array, name: str) -> Block:
    kind = array.dtype.kind
    if array.dtype.byteorder in "<>":  # also when it spells out the native order
        array = array.astype(array.dtype.newbyteorder("="))
    if kind == "f" and array.itemsize > 8:
        with np.errstate(over="ignore", invalid="ignore"):
            values = array.astype(np.float64)
            return with_low_parts(values, np.nan_to_num(array - values).astype(np.float64), EPSILON)
    if kind == "f":
        values = array.astype(np.float32) if array.itemsize == 2 else array
        return Block(values, None, float(np.finfo(array.dtype).eps))
    if kind in "biu":
        return read_integers(array)
    if kind in "mM":
        return read_times(array, name)
    if kind == "O":
        return read_objects(array, name)
    what = (
        "complex numbers" if kind == "c" else "text" if kind in "UST" else f"{array.dtype} values"
    )
    raise TypeError(f"{name} holds {what}; it must be real and numeric")


def read_masked(array: Array, mask: Array, name: str) -> Block:
    if not mask.any():
        return _read_typed(array, name)
    if array.dtype.kind == "O":
        array = np.where(mask, np.array(None), array)
    values, low, epsilon = _read_typed(array, name)
    values = np.where(mask, np.nan, values)
    return Block(values, None, epsilon) if low is None else with_low_parts(values, low, epsilon)


def read_array(data: Any, name: str) -> Block:
    if type(data) is np.ndarray:
        if data.dtype is _FLOAT64 or data.dtype is _FLOAT32:
            return Block(data, None, EPSILON if data.dtype is _FLOAT64 else 2.0**-23)
        return _read_typed(data, name)
    refuse_unreadable(data, name)
    listed = isinstance(data, list | tuple)
    if listed and any(issubclass(cls, np.ma.MaskedArray) for cls in set(map(type, data))):
        data = np.ma.stack(data)
    if isinstance(data, np.ma.MaskedArray):
        return read_masked(np.asarray(data.data), np.ma.getmaskarray(data), name)
    try:
        array = np.asarray(data)
    except ValueError as error:
        raise ValueError(f"{name} is not rectangular: {error}") from None
    # NumPy rounds large integers that share a list with floats.
    if listed and array.dtype is _FLOAT64 and (np.abs(array) >= WHOLE_LIMIT).any():
        array = np.array(data, object)
    return _read_typed(array, name)
