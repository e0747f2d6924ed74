"""What a column measures. Coefficients mean nothing for a column of another kind or unit."""

from __future__ import annotations

from typing import Any

# One for each column, or one for all. A kind is worded to follow "holds".
Kinds = tuple[str, ...]

NUMBERS, DATETIMES, DURATIONS = "numbers", "datetimes", "durations"
TIMES = frozenset({DATETIMES, DURATIONS})
PLAIN: Kinds = (NUMBERS,)


def condensed(kinds: list[str]) -> Kinds:
    return tuple(kinds if len(set(kinds)) > 1 else kinds[:1]) or PLAIN


def per_column(kinds: Kinds, width: int) -> Kinds:
    return kinds * width if len(kinds) == 1 else kinds


def kind_of_unit(unit: Any) -> str:
    """For an astropy or pint unit. pint's plain str() depends on its display settings."""
    symbol = format(unit, "~D") if hasattr(unit, "dimensionality") else str(unit)
    return f"quantities in {symbol}" if symbol else NUMBERS
