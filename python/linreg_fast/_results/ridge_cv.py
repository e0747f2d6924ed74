"""The result of ridge_cv."""

from __future__ import annotations

from typing import Any

from .._core.errors import NoStatisticError
from .._core.types import Array
from .._methods.ridge_cv import Search
from .base import lazy, stored, stores
from .single import Fit

stores(Search)


class RidgeCVFit(Fit):
    """The result of `ridge_cv`: the ridge fit at the best alpha, and the search that found it."""

    __slots__ = ("_search",)
    _shown = ("alpha", *Fit._shown)

    def __init__(self, search: Search, *of_fit: Any) -> None:
        super().__init__(*of_fit)
        self._search = search

    alpha: Any = stored("_search.best", "The alpha of least held-out error, one per target.")
    alphas: Array = stored("_search.grid", "The grid that was searched.")
    cv_mse: Array = stored(
        "_search.errors", "The weighted mean squared held-out error, by `alphas` on a last axis."
    )

    @lazy
    def loo_mse(self) -> Array:
        """`cv_mse`, if single rows were left out."""
        if self._search.by_folds:
            raise NoStatisticError("this search was by folds, so its errors are in cv_mse")
        return self.cv_mse
