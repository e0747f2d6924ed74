"""Checks of the arguments that are not data."""

from __future__ import annotations

import math
import numbers
import sys
from typing import Any

import numpy as np

from .._core.types import Array, Table
from .arrays import read_array

_RAISE = "raise"


def one_of(name: str, value: Any, *choices: str) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be {' or '.join(map(repr, choices))}, not {value!r:.60}")
    return value


def drops_missing(missing: Any) -> bool:
    return missing is not _RAISE and one_of("missing", missing, _RAISE, "drop") == "drop"


def flag(name: str, value: Any) -> bool:
    if value is True or value is False:
        return value
    if not isinstance(value, np.bool_):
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
    if isinstance(value, float) and (0 < value < math.inf or (value == 0 and not positive)):
        return float(value)
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a number, not {value!r}")
    overflows = isinstance(value, int) and abs(value) > sys.float_info.max
    if overflows or not 0 <= float(value) < math.inf or (positive and value == 0):
        wanted = "positive" if positive else "non-negative"
        raise ValueError(f"{name} must be finite and {wanted}, not {value!s:.30}")
    return float(value)


def positive(name: str, value: Any) -> float:
    return number(name, value, positive=True)


def axis(value: Any, ndim: int) -> int:
    """Counted from the end, as broadcasting does."""
    if integer("axis", value, -ndim) >= ndim:
        raise ValueError(f"axis must be less than {ndim}, the number of axes, not {value}")
    return int(value) % ndim - ndim


def finite_array(name: str, value: Any) -> Array:
    if type(value) is float or (
        type(value) in (list, tuple) and {*map(type, value)} <= {int, float}
    ):
        values = np.array(value, np.float64)
    else:
        values = np.array(read_array(value, name).values, np.float64, order="C")
    if np.count_nonzero(np.isfinite(values)) < values.size:
        raise ValueError(f"{name} has a missing (NaN) or infinite value")
    return values


def grid(name: str, value: Any) -> Array:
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


def penalties(name: str, value: Any) -> Any:
    """A float, or an array of several."""
    if isinstance(value, float) or type(value) is int:
        return number(name, value)
    alphas = grid(name, value)
    return alphas if alphas.size > 1 else float(alphas[0])


def check_alpha_count(alphas: Any, targets: int) -> None:
    if type(alphas) is not float and alphas.size != targets:
        raise ValueError(f"alpha has {alphas.size} values, but y has {targets} target(s)")


def start(init: Any, features: int, intercept: bool) -> Array:
    if init is None:
        return np.zeros(features + intercept)
    params = np.atleast_1d(finite_array("init", init))
    if params.shape != (features + intercept,):
        order = " and then the intercept" if intercept else ""
        raise ValueError(
            f"init must hold {features} slope(s){order}, but its shape is {params.shape}"
        )
    return params


def coefficients(coef: Any, intercept: Any, table: Table) -> tuple[Array, Array]:
    """The slopes in the shape of a fit's, and an intercept for each target."""
    coef, intercept = finite_array("coef", coef), finite_array("intercept", intercept)
    wanted = (*table.target_shape, table.features)
    if (coef.shape or (1,)) != wanted:
        raise ValueError(
            f"coef must have shape {wanted} for X of shape {np.shape(table.x)} and y of shape "
            f"{np.shape(table.y)}, but it has shape {coef.shape}"
        )
    if intercept.shape not in ((), (table.targets,)):
        raise ValueError(
            f"intercept must be a number, or one per target, not of shape {intercept.shape}"
        )
    return coef.reshape(wanted), np.zeros(table.targets) + intercept


def row_weights(weights: Any, weighted: bool, rows: int) -> Any:
    """Of rows that may be the fitted ones, so they may be 0 or missing."""
    if weights is None:
        if weighted:
            raise ValueError("the fit is weighted, so pass the rows' weights too")
        return 1.0
    values = read_array(weights, "weights").values
    if values.shape not in ((), (rows,)):
        raise ValueError(f"weights must be one number or of shape {(rows,)}, not {values.shape}")
    if (values < 0).any() or np.isinf(values).any():
        raise ValueError("weights must be finite and not negative")
    return values


def new_weights(weights: Any, weighted: bool, shape: tuple[int, ...]) -> Array | None:
    """Of new observations: one for all, or one for each of a shape."""
    if weights is None:
        if weighted:
            raise ValueError(
                "the fit is weighted, so the interval depends on each new observation's weight; "
                "pass weights=, or mean=True for the fitted value"
            )
        return None
    values = finite_array("weights", weights)
    if values.shape not in ((), shape):
        raise ValueError(f"weights must be one number or of shape {shape}, not {values.shape}")
    if not (values > 0).all():
        raise ValueError("weights must be positive")
    return values
