"""The interface that both backends meet, and the choice between them."""

from __future__ import annotations

import functools
import os
from collections.abc import Sequence
from typing import Any, Protocol

from .._core.errors import warn
from .._core.extension import native, native_failure
from .._core.types import Array, Descent, Path, Residuals, Rows, Solution, Summary, Table


class Backend(Protocol):
    """Numerical work only. A backend declines or refuses with None, and _data then says why.

    It takes its own tables, but anyone's summaries and solutions. `alphas` is a float, or a
    C-ordered float64 array of one per target. Where rows are dropped, all of a table's targets must
    be missing in the same ones.
    """

    name: str

    def view(self, X: Any, y: Any, weights: Any, missing: Any, /) -> Table | None:
        """A table, without reading the values. y and weights may be None.

        It accepts Columns, on trust. It may accept the caller's own objects, if they hold numbers
        alone, are not empty, agree in their rows, and `missing` is valid.
        """

    def view_shared(
        self, X: Array, y: Array, weights: Array | None, missing: Any, axis: int, /
    ) -> Table | None:
        """A stack whose members share X and the weights, and have their rows along a negative axis
        of y. It may decline, and only primitives of many fits take the result."""

    def fit(
        self, table: Table, alphas: Any, intercept: bool, penalize_intercept: bool, /
    ) -> Solution | None:
        """By the cheapest precision step that keeps the promise. None on a value to refuse."""

    def fit_wide(self, table: Table, alphas: Any, intercept: bool, /) -> Solution | None:
        """From the products of the rows, which are fewer than the features. None if that cannot
        keep the promise, or on a value to refuse."""

    def fit_polynomial(
        self, table: Table, degree: int, intercept: bool, /
    ) -> tuple[Solution, Array, Array] | None:
        """Of one feature and one target: the fit of a series (see _methods/chebyshev.py); if that
        has full rank, the coefficients of x to x^degree and the constant; and the domain. None on a
        value to refuse."""

    def fit_polynomials(
        self, stack: Table, robust: Any, out: Solution, series: Array, domains: Array, /
    ) -> bool:
        """The same for a stack, with the powers and their errors in `out`. `robust` is None, or the
        kind and lags of robust_errors. It may leave any member to fit_polynomial, with a step of
        255. False on a value to refuse."""

    def polynomial_basis(self, x: Table, domain: Array, degree: int, /) -> Array:
        """(2, degree, rows): the features that were fitted, and their low parts. A row outside the
        domain gets any finite values."""

    def series_values(self, x: Table, domain: Array, series: Array, /) -> tuple[Array, bool]:
        """A polynomial's value at each row, and whether all of x is finite."""

    def summarize(self, table: Table, intercept: bool, /) -> Summary | None:
        """In float64 if that would give an accurate fit. None on a value to refuse."""

    def merge(self, first: Summary, second: Summary, /) -> Summary:
        """The summary of both summaries' rows."""

    def solve(self, summary: Summary, alphas: Any, intercept: bool, /) -> Solution:
        """As precisely as the summary allows. The step is FLOAT64 if it is no better than that."""

    def fit_many(
        self, table: Table, rows: Rows, alpha: float, min_rows: int, out: Solution, /
    ) -> bool:
        """Fill the C-ordered arrays of `out`, for a stack, for groups by their codes, or for
        windows. The last two have a fit for each target, which drops its own rows; in groups, the
        targets are one block. A fit with under `min_rows` is NaN. False on a value to refuse.

        If all fits share X and its rows, and it has full rank, `out` may lack what depends on those
        alone: n_obs, stderr, root_weight, freedom, centre, centre_low and partial.
        """

    def evaluate_many(self, table: Table, rows: Rows, fits: Solution, out: Array, /) -> None:
        """Fill `out` with residuals, or without targets with fitted values. For groups, it is
        (rows, targets) in C order, and a rank of -1 gives NaN. For a stack it is (members, rows),
        and any ranks say which fit each member has."""

    def robust_errors(
        self, table: Table, rows: Rows, kind: int, lags: int, fits: Solution, /
    ) -> Array:
        """Replace the classic errors of a stack, or of groups by their bounds, with those of HC0 to
        HC3 or of Newey and West. Gives, flat, which members need the care of a single fit."""

    def standard_errors(self, solution: Solution, roots: Array | None, /) -> Array:
        """(targets, features + 1), the intercept last: classic, or those of Sandwich.roots.
        NaN for dependent columns, for an intercept that was not fitted, and without degrees of
        freedom."""

    def score_products(
        self, table: Table, solution: Solution, power: float, least_free: float, /
    ) -> tuple[Array, list[int]]:
        """For each target, the upper triangle of the sum of its scores' outer products; and the
        rows whose 1 - leverage is under `least_free`.

        A score is a row's whitened features (see Estimate.whitener), times its share of the weight
        and its residual in units of residual_rms, over this power of 1 - leverage. Under a power,
        the rows that are listed have none. Residuals are formed in float64.
        """

    def cholesky_roots(self, products: Array, least: Array, /) -> Array:
        """The lower root of each upper triangle. NaN where an eigenvalue is under that one's
        `least`, or under a millionth of its largest entry, and so has lost its digits."""

    def loss(
        self, table: Table, coef: Any, intercept: Any, gradient: bool, /
    ) -> tuple[float, Array | None] | None:
        """The targets' mean squared error, from residuals in double-double, and if asked the first
        one's gradient, the intercept last. The error is NaN on a value to refuse, on overflow, or
        unless the total weight is within 1e±30.

        None unless `coef` is a C-ordered float64 array of shape target_shape + (features,), and
        `intercept` a float or such an array of shape (targets,).
        """

    def project(
        self, table: Table, centre: Array, centre_low: Array, matrix: Array, offsets: Array, /
    ) -> tuple[Array, bool]:
        """matrix @ (X - centre - centre_low).T + offsets, and whether all of it is finite. The
        matrix is (outputs, features), or (features,) for a result with one axis."""

    def residuals(self, table: Table, residuals: Residuals, /) -> Array:
        """(rows, targets), formed in double-double. A row that does not count gets NaN if the table
        drops rows, and 0 otherwise."""

    def path_squares(self, table: Table, path: Path, /) -> Array:
        """(penalties, targets): the weighted sums of (y - X @ coef)², for finite float64 values."""

    def log_weights(self, table: Table, has_gaps: bool, /) -> float:
        """The sum of log(w) over the rows that count. Unless `has_gaps`, it reads w alone."""

    def cross_products(self, table: Table, /) -> Array:
        """The upper triangle of X'WX."""

    def subtract_effects(
        self, table: Table, effects: Sequence[tuple[Array, Array]], with_lows: bool, /
    ) -> Array:
        """(1 + with_lows, columns, rows): [X, y] less values[codes] for each (codes, values),
        formed in double-double. It checks no value."""

    def summarize_absorbed(
        self, table: Table, effects: Sequence[tuple[Array, Array]], with_lows: bool, /
    ) -> Summary | None:
        """As `summarize` without an intercept, of what subtract_effects gives."""

    def sum_absorbed(
        self,
        table: Table,
        effects: Sequence[tuple[Array, Array]],
        coef: Array | None,
        codes: Array,
        sums: Array,
        /,
    ) -> None:
        """sums[codes] += w * what subtract_effects gives, row by row, but for weights of 0. Given
        `coef`, of the features alone, times the first target's residual. The sums are a C-ordered
        float64 array."""

    def add_by_level(
        self, values: Array, factors: Array | None, codes: Array, sums: Array, /
    ) -> None:
        """sums[:, codes] += values * factors, row by row, but for factors of 0. The sums are a
        C-ordered float64 array."""

    def descend(self, descent: Descent, /) -> tuple[Array, int, float, Array]:
        """The parameters, the steps taken, the last stopping test, and a row for each step kept."""

    def number_labels(self, keys: Array, /) -> tuple[Array, Array]:
        """Number the distinct rows of a uint64 matrix: each row's code, and a row of each code."""

    def number_text(self, series: Any, /) -> tuple[Array, Array] | None:
        """The same for a Polars or Arrow series of text, whose nulls are one label. It may
        decline."""

    def order_rows(self, codes: Array, ranks: Array, /) -> tuple[Array, Array]:
        """The `order` and `bounds` of groups sorted by ranks[code]."""


# os.environ takes longer to miss a name than a small fit to run.
backend_variable = (
    native.backend_variable if native else functools.partial(os.getenv, "LINREG_FAST_BACKEND")
)


@functools.cache
def _reference() -> Backend:
    from ..reference import backend

    return backend


@functools.cache
def _fall_back() -> Backend:
    warn(f"the native extension did not load ({native_failure}); using Numba", RuntimeWarning)
    return _reference()


def choose_backend(name: str | None) -> Backend:
    """The backend that a `backend` argument asks for."""
    chosen = backend_variable() if name is None else name
    if not chosen and name is None:
        return native or _fall_back()
    if chosen == "numba":
        return _reference()
    if chosen != "native":
        source = "LINREG_FAST_BACKEND" if name is None else "backend"
        raise ValueError(f"{source} must be 'native' or 'numba', not {chosen!r}")
    if native is None:
        raise ImportError(f"the native backend did not load: {native_failure}")
    return native  # type: ignore[no-any-return]


def backend_of_result(name: str) -> Backend:
    """The backend that made a result, unless it is unpickled where the extension is missing."""
    return choose_backend(name if native or name == "numba" else None)
