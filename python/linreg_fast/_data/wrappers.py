"""Array types that hold a mask or a unit beside their values, which np.asarray would discard.

They are recognised by their attributes, so that none of their libraries is imported.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._core.types import Array
from .kinds import UNITLESS, kind_of_unit


class Unwrapped(NamedTuple):
    values: Array
    mask: Array | None  # None if nothing is hidden
    kind: str  # UNITLESS unless there is a unit


def is_xarray(data: Any) -> bool:
    return hasattr(type(data), "get_axis_num")


def unwrap(data: Any) -> Unwrapped:
    """Take apart NumPy's and astropy's masked arrays, netCDF variables, quantities and xarray."""
    if type(data) is np.ndarray:
        return Unwrapped(data, None, UNITLESS)
    if is_xarray(data):
        data = data.data
    if hasattr(type(data), "magnitude"):  # pint
        return unwrap(data.magnitude)._replace(kind=kind_of_unit(data.units))
    array = np.asanyarray(data)  # a netCDF variable gives a masked array
    values = np.asarray(array)
    # A variable's own `mask` is a switch, and its `unit` a note; NDData's are the real ones.
    source = data if array is values and hasattr(type(data), "mask") else array
    mask, unit = getattr(source, "mask", None), getattr(source, "unit", None)
    hides = isinstance(mask, np.ndarray | np.bool_) and mask.dtype == bool and mask.any()
    return Unwrapped(
        values,
        np.broadcast_to(mask, values.shape) if hides else None,  # type: ignore[arg-type]
        kind_of_unit(unit) if hasattr(unit, "decompose") else UNITLESS,
    )


def leaf_types(items: Sequence[Any]) -> set[type]:
    """The types of what nested lists, tuples and plain arrays hold."""
    types = set(map(type, items))
    nested = {cls for cls in types if issubclass(cls, list | tuple)}
    if np.ndarray in types:
        types |= {item.dtype.type for item in items if type(item) is np.ndarray}
    if nested:
        lists = items if nested == types else (item for item in items if type(item) in nested)
        types |= leaf_types(list(itertools.chain.from_iterable(lists)))
    return types - nested - {np.ndarray}


def has_wrapper(types: set[type]) -> bool:
    return any(hasattr(cls, "__array__") and not issubclass(cls, np.generic) for cls in types)


def hides_values(data: Any) -> bool:
    if isinstance(data, list | tuple):
        return has_wrapper(leaf_types(data)) and any(map(hides_values, data))
    return unwrap(data).mask is not None
