"""polyfit: one polynomial, or one for each member of a stack."""

from __future__ import annotations

from typing import Any, NamedTuple, NoReturn

import numpy as np

from .._backends import Backend
from .._core.errors import RankWarning, require_matrices, warn
from .._core.types import Array, Block, Columns, Solution, Table
from .._data.clusters import KNOWN, robust_kind
from .._data.columns import joined
from .._data.tables import Problem, problem_of, retry
from . import statistics
from .estimate import Estimate
from .many import Settings, allocate, blank
from .undetermined import in_chunks

_PENDING = 255


class Polynomials(NamedTuple):
    solution: Solution  # of the powers
    series: Array
    domains: Array


def _refuse_degree(degree: int, intercept: bool, cause: str) -> NoReturn:
    kind = "distinct" if intercept else "distinct, non-zero"
    raise ValueError(
        f"the points cannot determine a polynomial of degree {degree}, which needs "
        f"{degree + intercept} {kind} values of x: {cause}; lower the degree"
    )


def check_degree(degree: int, intercept: bool, rows: int) -> None:
    if degree + intercept > rows:
        _refuse_degree(degree, intercept, f"there are only {rows} point(s)")
    require_matrices(degree)


def _explain(problem: Problem, degree: int, intercept: bool) -> NoReturn:
    (values, low, _), kept = joined(problem.x), problem.row_weights() > 0
    if not kept.any():
        problem.refuse_empty()
    distinct = np.unique((values + 1j * (0 if low is None else low))[kept])
    count = len(distinct) if intercept else np.count_nonzero(distinct)
    crowded = f"the {count} that there are lie too close together or too unevenly"
    cause = crowded if count >= degree + intercept else f"the rows fitted have only {count}"
    _refuse_degree(degree, intercept, cause)


def in_basis(backend: Backend, table: Table, domain: Array, degree: int) -> Problem:
    """With the features that were fitted in place of x."""
    problem = problem_of(table, "x")
    x: Any = backend.view(problem.x, None, None, "raise")
    high, low = backend.polynomial_basis(x, domain, degree)
    return problem._replace(x=Columns("x", [Block(high.T, low.T, 0.0)], high.T.shape))


def _estimate(backend: Backend, table: Table, solution: Solution, domain: Array, cov: Any) -> Any:
    if cov == KNOWN:
        solution = statistics.with_known_errors(solution)
    estimate = Estimate(solution, 0.0, None, False, None, domain)
    if cov in ("classic", KNOWN):
        return estimate
    from .covariance import with_sandwich

    return with_sandwich(estimate, cov, in_basis(backend, table, domain, solution.rank), backend)


def fit_one(
    backend: Backend, table: Table, degree: int, intercept: bool, cov: Any
) -> tuple[Estimate, Array]:
    """The fit of the series, and the coefficients of the powers."""
    check_degree(degree, intercept, table.rows)
    solution, powers, domain = backend.fit_polynomial(table, degree, intercept) or retry(
        backend, "fit_polynomial", table, degree, intercept, x_name="x"
    )
    if solution.rank < degree:
        _explain(problem_of(table, "x"), degree, intercept)
    return _estimate(backend, table, solution, domain, cov), powers


def _fit_member(backend: Backend, member: Table, cov: Any, out: Polynomials, fit: Any) -> bool:
    fits = out.solution
    if not (found := backend.fit_polynomial(member, fits.rank, fits.has_intercept)):
        return False
    solution, powers, out.domains[fit] = found
    if solution.rank < fits.rank:
        blank(fits, fit)
        out.series[fit], fits.n_obs[fit] = np.nan, solution.n_obs
        return True
    for name in "step", "n_obs", "root_weight", "residual_rms", "target_spread":
        getattr(fits, name)[fit] = getattr(solution, name)
    fits.coef[fit], fits.intercept[fit] = powers[:-1], powers[-1]
    fits.freedom[fit] = statistics.freedom(solution)
    estimate = _estimate(backend, member, solution, out.domains[fit], cov)
    fits.stderr[fit] = estimate.standard_errors(backend)
    out.series[fit] = np.append(solution.coef, solution.intercept)
    return True


def _fit_in_backend(
    backend: Backend, table: Table, degree: int, intercept: bool, cov: Any
) -> Polynomials | None:
    """None on a value to refuse. It may leave some pending."""
    check_degree(degree, intercept, table.rows)
    shape, kind = table.leading_shape, None if cov == KNOWN else robust_kind(cov)
    fits = allocate(shape, degree, Settings(intercept, 0.0, True, centre=False))
    fits = fits._replace(known=True) if cov == KNOWN else fits
    fits.step.fill(_PENDING)
    out = Polynomials(fits, np.empty((*shape, degree + 1)), np.empty((*shape, 4)))
    return out if backend.fit_polynomials(table, kind, *out) else None


def fit_few(
    backend: Backend, table: Table, degree: int, intercept: bool, cov: Any
) -> Polynomials | None:
    """For a table from view_shared_stack. None unless all are settled at once."""
    out = _fit_in_backend(backend, table, degree, intercept, cov)
    steps = out.solution.step.tobytes() if out else b"\0"
    return None if 0 in steps or _PENDING in steps else out


def fit_many(
    backend: Backend, stack: Problem, problem: Problem, degree: int, intercept: bool, cov: Any
) -> Polynomials:
    """`problem` has the data as the caller shaped it."""
    out = _fit_in_backend(backend, stack.view(backend), degree, intercept, cov) or problem.refuse()
    fits = out.solution
    for fit in zip(*(fits.step == _PENDING).nonzero(), strict=True):
        if not _fit_member(backend, stack.with_rows(fit).view(backend), cov, out, fit):
            problem.refuse()
    if fits.step.size and not np.count_nonzero(fits.step) and not in_chunks.get():
        warn(
            f"no fit has the {degree + intercept} distinct points that a polynomial of degree "
            f"{degree} needs, so all are NaN",
            RankWarning,
        )
    return out
