"""The results of polyfit."""

from __future__ import annotations

import functools
from collections.abc import Hashable
from typing import Any

import numpy as np

from .._backends import Backend, backend_of_result
from .._core.types import Array, Block, Names, Schema, Table
from .._data.tables import view_blocks
from .._methods import chebyshev
from .._methods.estimate import Estimate
from .._methods.polynomial import Polynomials
from .base import lazy, unboxed
from .frames import Labelling
from .many import Fits
from .positions import distances_from, read_positions
from .single import Fit


@functools.lru_cache(maxsize=64)
def power_names(degree: int, name: Hashable = "x") -> Names:
    return (name, *(f"{name}^{power}" for power in range(2, degree + 1)))


class PolynomialFit(Fit):
    """A `Fit` whose features are x, x², and so on. Its methods take x itself in place of X.

    `condition` is that of the Chebyshev basis in which it was fitted.
    """

    __slots__ = ("_powers",)

    def __init__(
        self, estimate: Estimate, powers: Array, table: Table, backend_name: str, log_weights: float
    ) -> None:
        schema = Schema.of(table)
        schema.features = degree = len(powers) - 1
        schema.names = power_names(degree, *schema.names or ())
        super().__init__([estimate], schema, backend_name, log_weights, table.x)
        self._powers = powers

    @lazy
    def coef(self) -> Array:
        """The coefficients of x to x**degree, in that order."""
        return self._powers[:-1]

    @lazy
    def intercept(self) -> float:
        """The fitted value at x = 0; 0 with `intercept=False`."""
        return float(self._powers[-1])

    @lazy
    def _evaluator(self) -> tuple[Backend, Array, Array]:
        solution, domain = self._separate[0].solution, self._separate[0].domain
        return (
            backend_of_result(self._backend),
            domain,
            np.append(solution.coef, solution.intercept),
        )

    def _read_rows(self, backend: Backend, X: Any) -> Table:
        domain, schema = self._separate[0].domain, self._schema
        distances = distances_from(domain[0], domain[1], X, None, schema.kinds, schema.drop)[0]
        if distances.shape[1:] not in ((), (1,)):
            raise ValueError(f"x must be 1-D, but its shape is {distances.shape}")
        values = chebyshev.features_at(domain, schema.features, distances.ravel())
        return view_blocks(backend, [Block(values, None, 0.0)])

    def predict(self, X: Any) -> Any:
        """Fitted values at x, in its shape. x must be of the kind, and in the unit, of the fit."""
        (backend, domain, series), schema = self._evaluator, self._schema
        table = backend.view(X, None, None, "raise") if getattr(X, "ndim", 0) == 1 else None
        if table is not None and table.kinds == schema.kinds:
            values, finite = backend.series_values(table, domain, series)
            if finite:
                return values
        x = read_positions(X, schema.kinds, schema.drop)
        flat = view_blocks(backend, [x.viewed(lambda a: a.reshape(-1, 1))])
        return unboxed(backend.series_values(flat, domain, series)[0].reshape(x.values.shape))


class PolynomialFits(Fits):
    """`Fits` whose features are x, x², and so on. They always have their statistics."""

    __slots__ = ("_domains", "_series")

    def __init__(
        self, fits: Polynomials, backend_name: str, labelling: Labelling, given: Names | None = None
    ) -> None:
        """`given` is the name of x, if it has one."""
        solution, self._series, self._domains = fits
        names = power_names(solution.rank, *given or ())
        super().__init__(solution, 0.0, backend_name, labelling._replace(names=names))

    def predict(self, x: Any) -> Array:  # type: ignore[override]
        """Fitted values at x, which is laid out as in `polyfit`. A scalar gives one per fit."""
        own, domains = self._labelling, np.moveaxis(self._domains, -1, 0)
        distances, aligned = distances_from(*domains[:2], x, own.axis, own.kinds, own.drop)  # type: ignore[call-arg]
        series = np.array([aligned(term) for term in np.moveaxis(self._series, -1, 0)])
        intercept = self._solution.has_intercept
        return chebyshev.values_at(series, map(aligned, domains), distances, intercept)
