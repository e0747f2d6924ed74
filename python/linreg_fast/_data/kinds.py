"""What a column measures. Coefficients mean nothing for a column of another kind or unit."""

from __future__ import annotations

from typing import Any

from .._core.types import NUMBERS, Kinds

UNITLESS: str = NUMBERS[0]
DATETIMES, DURATIONS = "datetimes", "durations"
TIMES = frozenset({DATETIMES, DURATIONS})


def condensed(kinds: list[Any]) -> Kinds:
    return tuple(kinds if len(set(kinds)) > 1 else kinds[:1]) or NUMBERS


def per_column(kinds: Kinds, width: int) -> Kinds:
    return kinds * width if len(kinds) == 1 else kinds


def kind_of_unit(unit: Any) -> str:
    """For an astropy or pint unit. pint's plain str() depends on its display settings."""
    symbol = format(unit, "~D") if hasattr(unit, "dimensionality") else str(unit)
    return f"quantities in {symbol}" if symbol else UNITLESS
