"""Fits to call inside your own `@njit` functions, `prange` loops included.

They keep the accuracy promise, and never raise on data, because `prange` would swallow the error.
Missing, infinite, mismatched or undetermined input gives NaN and `ok=False`.
"""

from .reference.interface.entry import Line, Plane, fit_line, ols, ridge

__all__ = ["Line", "Plane", "fit_line", "ols", "ridge"]
