"""Checks of the arguments that are not data."""

from __future__ import annotations

import math
import numbers
import sys
from typing import Any

import numpy as np

from .._records import Array
from .arrays import read_array


def one_of(name: str, value: Any, *choices: str) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be {' or '.join(map(repr, choices))}, not {value!r:.60}")
    return value


def drops_missing(missing: Any) -> bool:
    return one_of("missing", missing, "raise", "drop") == "drop"


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def integer(name: str, value: Any, least: int) -> int:
    if isinstance(value, bool | np.timedelta64) or not isinstance(value, int | np.integer):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    if value < least:
        raise ValueError(f"{name} must be at least {least}, not {value}")
    return min(int(value), 2**62)


def number(name: str, value: Any, *, positive: bool = False) -> float:
    """A finite number that is not negative."""
    if type(value) is not float and (
        isinstance(value, bool) or not isinstance(value, numbers.Real)
    ):
        raise TypeError(f"{name} must be a number, not {value!r}")
    overflows = isinstance(value, int) and abs(value) > sys.float_info.max
    if overflows or not 0 <= float(value) < math.inf or (positive and value == 0):
        wanted = "positive" if positive else "non-negative"
        raise ValueError(f"{name} must be finite and {wanted}, not {value!s:.30}")
    return float(value)


def finite_array(name: str, value: Any) -> Array:
    if type(value) is float or (
        type(value) in (list, tuple) and {*map(type, value)} <= {int, float}
    ):
        values = np.array(value, np.float64)
    else:
        values = np.array(read_array(value, name).values, np.float64)
    if np.count_nonzero(np.isfinite(values)) < values.size:
        raise ValueError(f"{name} has a missing (NaN) or infinite value")
    return values


def penalties(name: str, value: Any) -> Array:
    """One or more values of alpha."""
    if isinstance(value, int | float):
        return np.array([number(name, value)])
    alphas = np.atleast_1d(finite_array(name, value))
    if alphas.ndim != 1 or alphas.size == 0:
        raise ValueError(
            f"{name} must be a number or a list of numbers, not of shape {alphas.shape}"
        )
    number(name, float(alphas.min()))
    return alphas


def penalty_per_target(value: Any, targets: int) -> Array:
    alphas = penalties("alpha", value)
    if alphas.size not in (1, targets):
        raise ValueError(f"alpha has {alphas.size} values, but y has {targets} target(s)")
    return alphas
