"""Warnings and errors."""

from __future__ import annotations

import sys
import warnings
from typing import Any

import numpy as np


class RankWarning(UserWarning):
    """Some columns are dependent, so the minimum-norm solution was returned."""


class ConvergenceWarning(UserWarning):
    """Gradient descent stopped before it converged."""


class DivergenceError(ValueError):
    """Gradient descent diverged.

    Attributes:
        stable_rate: The learning rate below which it converges.
        history: The `History` of the steps taken, if one was asked for.
    """

    def __init__(self, message: str, stable_rate: float = np.nan, history: Any = None) -> None:
        super().__init__(message)
        self.stable_rate = stable_rate
        self.history = history


class NoStatisticError(AttributeError, ValueError):
    """The result does not have the statistic that was asked for."""


class NoRowsError(ValueError):
    """Every row was dropped."""


class LazyDataError(TypeError):
    """A Dask collection, where data in memory is needed."""


def warn(message: str, category: type[Warning]) -> None:
    """Warn at the line that called into this package."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("linreg_fast."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def require_matrices(size: int, count: int = 10) -> None:
    """Refuse at once if `count` float64 matrices of size x size cannot be allocated together.

    The default is what one fit needs.
    """
    if size <= 1000:
        return
    needed = 8 * count * size**2
    try:
        np.empty(needed, np.uint8)  # untouched, so it costs no time
    except (MemoryError, ValueError):
        raise MemoryError(
            f"this problem needs {needed / 2**30:,.1f} GiB of work space, for matrices of "
            f"{size} x {size}"
        ) from None
