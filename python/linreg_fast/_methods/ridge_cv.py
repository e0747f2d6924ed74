"""ridge_cv: the search over a grid of alphas, and the fits at the best."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .._backends import Backend
from .._core.errors import NoRowsError, warn
from .._core.types import Array, Columns, Schema
from .._data.splits import Splitter
from .._data.tables import Problem
from .estimate import Estimate
from .folds import HeldOut, held_out_errors
from .leave_one_out import relative_errors, spectrum_of
from .route import solve
from .statistics import square
from .targets import listed, solve_sets

_TOO_UNEVEN = "the columns of X differ too much in size for ridge_cv; rescale them"


class Search(NamedTuple):
    """`best` and `errors` have a leading axis over the targets if y has one."""

    best: Any
    grid: Array
    errors: Array
    by_folds: bool = False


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


def taken_as_exact(x: Columns) -> Columns:
    """Ridge makes no rank decision, so the columns' rounding must not merge them."""
    return x._replace(blocks=[block._replace(epsilon=0.0) for block in x.blocks])


def checked_folds(
    backend: Backend, problem: Problem, splitter: Splitter, grid: Array, intercept: bool
) -> Iterator[HeldOut]:
    """As held_out_errors, but a bad value is named by its place in all the rows."""
    try:
        for fold in held_out_errors(backend, problem, splitter(problem), grid, intercept):
            if np.isnan(fold.rms).any():
                raise ValueError(_TOO_UNEVEN)
            yield fold
    except ValueError:
        problem.check_values()
        raise


def _pooled(folds: Iterator[HeldOut]) -> Array:
    """The root mean square error over all held-out rows."""
    rms, root_weight = np.zeros(()), 0.0
    for fold in folds:
        if both := math.hypot(root_weight, fold.root_weight):
            rms = np.hypot(rms * (root_weight / both), fold.rms * (fold.root_weight / both))
            root_weight = both
    if not root_weight:
        raise ValueError("no test row of cv is left: each has a missing value or zero weight")
    return rms


def search_alphas(
    problem: Problem,
    grid: Array | None,
    intercept: bool,
    backend: Backend,
    splitter: Splitter | None = None,
    *,
    shared: bool = False,
) -> tuple[list[Estimate], Search]:
    """The fits at the best alphas. `shared` picks one alpha, by the mean error of all targets."""
    sets, parts = zip(*problem.split_by_missing(), strict=True)
    searches = {
        number: part._replace(x=taken_as_exact(part.x))
        for number, part in enumerate(parts)
        if len(parts) == 1 or np.count_nonzero(part.row_weights()) > 1
    }
    spectra = {}
    if grid is None or not splitter or not searches:
        spectra = {i: spectrum_of(backend, part, intercept) for i, part in searches.items()}
        if max((spectrum.rows for spectrum in spectra.values()), default=0) < 2:
            problem.check_values()
            raise ValueError("leaving a row out needs at least 2 rows, but X has fewer")
    if grid is None:
        grid = _default_grid(np.concatenate([spectrum.sizes for spectrum in spectra.values()]))

    best = np.full(problem.y.width, np.nan)
    errors = np.full((len(best), len(grid)), np.nan)
    for number, part in searches.items():
        with np.errstate(all="ignore"):
            if splitter:
                rms = _pooled(checked_folds(backend, part, splitter, grid, intercept))
                relative = rms
            else:
                relative = relative_errors(backend, part, spectra[number], grid, intercept)
                rms = np.sqrt(relative) * spectra[number].units[:, None]
        if np.isnan(relative).any():
            raise ValueError(_TOO_UNEVEN)
        best[sets[number]], errors[sets[number]] = grid[relative.argmin(axis=1)], square(rms)
    if shared:
        best[:] = grid[errors.mean(axis=0).argmin()]

    summary = spectra[0].summary if spectra and len(parts) == 1 and best.all() else None

    def estimate(part: Problem | None, alphas: Any) -> Estimate:
        if part is None:
            raise NoRowsError
        if summary:
            return Estimate(backend.solve(summary, alphas, intercept), alphas)
        return Estimate(solve(backend, part.view(backend), alphas, intercept), alphas)

    sources: Any = [(own, parts[i] if i in searches else None) for i, own in enumerate(sets)]
    take: Any = Problem.with_targets
    estimates = solve_sets(sources, estimate, take, best, problem.x.width, intercept)
    if len(problem.y.shape) == 1:
        return estimates, Search(float(best[0]), grid, errors[0], bool(splitter))
    return estimates, Search(best.copy(), grid, errors, bool(splitter))
