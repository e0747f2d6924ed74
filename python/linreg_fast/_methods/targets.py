"""Which targets can share a solution: those with the same rows and the same rank."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np

from .._backends import Backend
from .._core.errors import NoRowsError, RankWarning, warn
from .._core.types import Array, Names, Schema, Table
from .._data import options
from .._data.tables import problem_of
from .estimate import Estimate, empty_solution
from .route import solve

Source = TypeVar("Source")


def _alphas_of(alphas: Any, targets: Sequence[int]) -> Any:
    return alphas if type(alphas) is float else alphas[list(targets)]


def solve_sets(
    sets: Sequence[tuple[Sequence[int], Source]],
    estimate: Callable[[Source, Any], Estimate],
    take: Callable[[Source, list[int]], Source],
    alphas: Any,
    features: int,
    intercept: bool,
) -> list[Estimate]:
    """An estimate for each set of targets that share their rows, or two if they differ in rank.

    `take` keeps some of a source's targets. A set without rows is an error only if all are.
    """
    estimates, without_rows = [], []
    for targets, source in sets:
        own = _alphas_of(alphas, targets)
        try:
            whole = estimate(source, own)
        except NoRowsError:
            solution = empty_solution(features, len(targets), intercept)
            without_rows.append(Estimate(solution, own, list(targets)))
            if len(without_rows) == len(sets):
                raise
            continue
        unmerged = whole.solution.unmerged
        if whole.rank == features or not unmerged.any() or (unmerged | (own > 0)).all():
            estimates.append(whole._replace(targets=list(targets)) if len(sets) > 1 else whole)
            continue
        for apart in False, True:
            chosen = np.flatnonzero(unmerged == apart).tolist()
            part = estimate(take(source, chosen), _alphas_of(own, chosen))
            estimates.append(part._replace(targets=[targets[i] for i in chosen], apart=apart))
    return estimates + without_rows


def _estimate(
    backend: Backend, intercept: bool, penalize_intercept: bool, cov: Any, table: Table, alphas: Any
) -> Estimate:
    classic = Estimate(solve(backend, table, alphas, intercept, penalize_intercept), alphas)
    if cov == "classic":
        return classic
    from .covariance import with_sandwich

    return with_sandwich(classic, cov, problem_of(table), backend)


def _take(backend: Backend, table: Table, chosen: list[int]) -> Table:
    return problem_of(table).with_targets(chosen).view(backend)


def fit_targets(
    backend: Backend, table: Table, alphas: Any, intercept: bool, penalize_intercept: bool, cov: Any
) -> list[Estimate]:
    if table.targets == 1 and type(alphas) is float:
        return [_estimate(backend, intercept, penalize_intercept, cov, table, alphas)]
    options.check_alpha_count(alphas, table.targets)
    sets: list[tuple[Sequence[int], Table]] = []
    for targets, part in problem_of(table).split_by_missing() if table.drop else []:
        sets.append((targets, part.view(backend)))
    estimate = partial(_estimate, backend, intercept, penalize_intercept, cov)
    sets = sets or [(range(table.targets), table)]
    return solve_sets(sets, estimate, partial(_take, backend), alphas, table.features, intercept)


def listed(numbers: Sequence[int] | Array, names: Names | None) -> str:
    """Columns for a message, by name if they have names."""
    more = f" and {len(numbers) - 20} more" if len(numbers) > 20 else ""
    return ", ".join(repr(names[j]) if names else str(j) for j in numbers[:20]) + more


def warn_of_dependence(estimates: list[Estimate], schema: Schema) -> None:
    """One warning for targets without rows, and one for those with dependent columns."""
    if len(estimates) == 1 and estimates[0].solution.rank == schema.features:
        return
    empty, deficient = [], []
    for part in estimates:
        targets = np.array(part.targets or range(schema.targets))
        if not part.n_obs:
            empty += targets.tolist()
        elif part.rank < schema.features and not np.all(part.alphas):
            deficient.append((targets[np.broadcast_to(part.alphas == 0, len(targets))], part))
    if empty:
        warn(
            f"too few rows are left for target(s) {listed(sorted(empty), schema.target_names)}; "
            "their results are NaN",
            RankWarning,
        )
    if not deficient:
        return
    (targets, part), *others = deficient
    message = (
        f"X has rank {part.rank} with {part.features} column(s) and {part.n_obs} row(s): column(s) "
        f"{listed(np.flatnonzero(part.undetermined_parameters()[:-1]), schema.names)} "
        "are constant or dependent; returning the minimum-norm solution"
    )
    if len(targets) < schema.targets:
        message = f"for target(s) {listed(targets, schema.target_names)}, {message}"
    if others:
        also = np.sort(np.concatenate([own for own, _ in others]))
        message += f", as for target(s) {listed(also, schema.target_names)}"
    warn(message, RankWarning)
