"""ridge_cv: exact leave-one-out errors for a whole grid, from one factorisation.

With X's singular values s and whitened rows q, the penalty takes the share d = alpha / (s² + alpha)
from each direction. A row's residual is then its least-squares residual plus q . (d * slopes), and
its free variance, 1 - leverage, is the least-squares one plus w q² . d. Leaving the row out divides
the first by the second. Only a row of extreme leverage, for which both are lost in rounding, is
really left out.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from .._backends import Backend
from .._core.errors import NoRowsError, warn
from .._core.types import Array, Columns, Schema
from .._data.tables import Problem
from .estimate import Estimate
from .leverage import (
    LEAST_FREE_VARIANCE,
    residuals_at,
    solve_without,
    view_transposed,
    whitened_rows,
)
from .route import is_wide, solve
from .spectral import graded_svd, quiet_blas
from .statistics import norms, square
from .targets import listed, solve_sets


class Search(NamedTuple):
    """`best` and `errors` have a leading axis over the targets if y has one."""

    best: Any
    grid: Array
    errors: Array


class _Spectrum(NamedTuple):
    """Targets that share their rows. Each target is measured in its own unit."""

    sizes: Array  # singular values of the weighted, centred X
    slopes: Array  # (targets, directions): the least-squares fit on whitened rows
    units: Array
    rows: int
    # Gives blocks of row numbers, weight shares, whitened rows and least-squares residuals.
    blocks: Callable[[], Iterable[tuple[Array, Any, Array, Array]]]


def _tall_spectrum(backend: Backend, problem: Problem, intercept: bool) -> _Spectrum:
    solution = solve(backend, problem.view(backend), 0.0, intercept)
    fit, rank, p = Estimate(solution, 0.0), solution.rank, problem.x.width
    whitener, sizes, slopes = np.empty((0, p)), np.empty(0), np.empty((len(solution.coef), 0))
    with quiet_blas(p):
        if rank:
            factor = fit.whole_factor()
            _, sizes, rotation = graded_svd(factor.T)
            whitener, slopes = (
                rotation.T @ fit.whitener()[0][:rank],
                solution.coef @ factor.T @ rotation,
            )
    units = np.where(solution.target_spread > 0, solution.target_spread, 1.0)
    to_units = (solution.residual_rms / units)[:, None]

    def blocks() -> Iterable[tuple[Array, Any, Array, Array]]:
        for rows, shares, whitened, residuals in whitened_rows(
            backend, problem, solution, whitener, np.zeros(rank)
        ):
            yield rows, shares, whitened, residuals * to_units

    return _Spectrum(
        sizes * solution.root_weight, slopes / units[:, None], units, solution.n_obs, blocks
    )


def _wide_spectrum(problem: Problem, intercept: bool) -> _Spectrum:
    from .wide import Centred, row_spectrum

    data = Centred(problem, intercept)
    vectors, sizes = row_spectrum(data)
    units = norms(data.y)
    units[units == 0] = 1.0
    y = data.y.T / units[:, None]
    slopes = y @ vectors
    block = (
        data.kept,
        np.square(data.roots),
        vectors.T / data.roots,
        (y - slopes @ vectors.T) / data.roots,
    )
    return _Spectrum(sizes * data.root_weight, slopes, units, data.rows, lambda: [block])


def _multiply(backend: Backend, matrix: Array, columns: Array) -> Array:
    """Not by BLAS, whose idle threads would spin against the backend's."""
    if not columns.size:
        return np.asarray(matrix @ columns)
    table, origin = view_transposed(backend, columns), np.zeros(len(columns))
    return backend.project(table, origin, origin, matrix, np.zeros(len(matrix)))[0]


def _refitted_errors(
    backend: Backend, problem: Problem, row: int, alphas: Array, intercept: bool
) -> Array:
    """A row's errors when it is really left out: (targets, alphas)."""
    errors = []
    for target in range(problem.y.width):
        repeated = problem.with_targets([target] * len(alphas))
        others = solve_without(backend, repeated, row, alphas, intercept).solution
        errors.append(residuals_at(backend, repeated, row, others))
    return np.array(errors)


def _relative_errors(
    backend: Backend, problem: Problem, spectrum: _Spectrum, alphas: Array, intercept: bool
) -> Array:
    """Weighted mean squared leave-one-out errors in each target's unit: (targets, alphas)."""
    damping = 1 / (1 + square(spectrum.sizes / np.sqrt(alphas)[:, None]))
    rank = len(spectrum.sizes)
    errors = np.zeros((len(spectrum.slopes), len(alphas)))
    for rows, shares, whitened, residuals in spectrum.blocks():
        shares, squares = np.broadcast_to(shares, rows.shape), np.square(whitened)
        free = 1 - shares * (squares.sum(axis=0) + intercept)
        scale = _multiply(backend, damping, squares)
        scale *= shares

        extreme = np.flatnonzero(free < LEAST_FREE_VARIANCE)
        least = np.full(len(alphas), LEAST_FREE_VARIANCE)
        # Rows that each determine a coefficient alone are fitted exactly, so nothing has cancelled.
        if extreme.size and (
            rank + intercept == spectrum.rows
            or solve_without(backend, problem, rows[extreme], 0.0, intercept).rank
            == rank - extreme.size
        ):
            free[extreme] = residuals[:, extreme] = 0
            least *= damping.max(axis=1, initial=0)
        scale += free
        for i in extreme[(scale[:, extreme] <= least[:, None]).any(axis=0)]:
            refitted = _refitted_errors(backend, problem, rows[i], alphas, intercept)
            errors += shares[i] * square(refitted / spectrum.units[:, None])
            scale[:, i] = np.inf

        np.divide(np.sqrt(shares), scale, out=scale)
        for target, slopes in enumerate(spectrum.slopes):
            left_out = _multiply(backend, damping * slopes, whitened)
            left_out += residuals[target]
            left_out *= scale
            errors[target] += np.einsum("ij,ij->i", left_out, left_out)
    return errors


def _default_grid(sizes: Array) -> Array:
    """From hardly shrinking the weakest direction to all but removing the strongest."""
    if not sizes.size:
        return np.ones(1)
    if not 1e-150 < sizes.min() <= sizes.max() < 1e150:
        raise ValueError("X is too large or too small for any alpha that float64 holds; rescale it")
    low, high = 2 * np.log10([sizes.min(), sizes.max()]) + [-6, 3]
    return np.logspace(low, high, int(np.clip(5 * (high - low), 50, 200)))


def warn_at_edge(search: Search, schema: Schema) -> None:
    least, most = search.grid.min(), search.grid.max()
    for end, value in [("smallest", least), ("largest", most)] if least < most else []:
        targets = np.flatnonzero(search.best == value)
        if value > 0 and targets.size:
            whose = f" for target(s) {listed(targets, schema.target_names)}" * (schema.targets > 1)
            warn(
                f"the best alpha{whose}, {value:g}, is the {end} in alphas, "
                "at the edge of the grid; widen it",
                UserWarning,
            )


def _taken_as_exact(x: Columns) -> Columns:
    """Ridge makes no rank decision, so the columns' rounding must not merge them."""
    return x._replace(blocks=[block._replace(epsilon=0.0) for block in x.blocks])


def search_alphas(
    problem: Problem, grid: Array | None, intercept: bool, backend: Backend, *, shared: bool = False
) -> tuple[list[Estimate], Search]:
    """The fits at the best alphas. `shared` picks one alpha, by the mean error of all targets."""
    sets, parts = zip(*problem.split_by_missing(), strict=True)
    searches = {}
    for number, part in enumerate(parts):
        if len(parts) == 1 or np.count_nonzero(part.row_weights()) > 1:
            part = part._replace(x=_taken_as_exact(part.x))
            searches[number] = (
                part,
                _wide_spectrum(part, intercept)
                if is_wide(part.view(backend))
                else _tall_spectrum(backend, part, intercept),
            )
    spectra = [spectrum for _, spectrum in searches.values()]
    if max((spectrum.rows for spectrum in spectra), default=0) < 2:
        problem.check_values()
        raise ValueError("leaving a row out needs at least 2 rows, but X has fewer")
    if grid is None:
        grid = _default_grid(np.concatenate([spectrum.sizes for spectrum in spectra]))

    best = np.full(problem.y.width, np.nan)
    errors = np.full((len(best), len(grid)), np.nan)
    for number, (part, spectrum) in searches.items():
        targets = sets[number]
        with np.errstate(all="ignore"):
            relative = _relative_errors(backend, part, spectrum, grid, intercept)
        if np.isnan(relative).any():
            raise ValueError("the columns of X differ too much in size for ridge_cv; rescale them")
        best[targets] = grid[relative.argmin(axis=1)]
        errors[targets] = square(np.sqrt(relative) * spectrum.units[:, None])
    if shared:
        best[:] = grid[errors.mean(axis=0).argmin()]

    def estimate(part: Problem | None, alphas: Any) -> Estimate:
        if part is None:
            raise NoRowsError
        return Estimate(solve(backend, part.view(backend), alphas, intercept), alphas)

    sources: Any = [(own, parts[i] if i in searches else None) for i, own in enumerate(sets)]
    take: Any = Problem.with_targets
    estimates = solve_sets(sources, estimate, take, best, problem.x.width, intercept)
    if len(problem.y.shape) == 1:
        return estimates, Search(float(best[0]), grid, errors[0])
    return estimates, Search(best.copy(), grid, errors)
