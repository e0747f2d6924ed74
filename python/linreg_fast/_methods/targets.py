"""Which targets can share a solution: those with the same rows and the same rank."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias, TypeVar

import numpy as np

from .._backends import Backend
from .._core.errors import NoRowsError, RankWarning, warn
from .._core.types import Array, Names, Schema, Table, join_blocks
from .._data import options
from .._data.clusters import KNOWN
from .._data.columns import refuse_bad_values
from .._data.gaps import share_rows
from .._data.stacks import stack_targets
from .._data.tables import Problem, problem_of, view_blocks
from .estimate import Estimate, empty_solution
from .gaps import Batch, find_loners, fit_batches
from .many import evaluate_stack
from .route import is_wide, solve
from .statistics import with_known_errors

Source = TypeVar("Source")
Part: TypeAlias = Estimate | Batch  # of a fit's targets


def _alphas_of(alphas: Any, targets: Sequence[int]) -> Any:
    return alphas if type(alphas) is float else alphas[list(targets)]


def solve_sets(
    sets: Sequence[tuple[Sequence[int], Source]],
    estimate: Callable[[Source, Any], Estimate],
    take: Callable[[Source, list[int]], Source],
    alphas: Any,
    features: int,
    intercept: bool,
    has_others: bool = False,
) -> list[Estimate]:
    """An estimate for each set of targets that share their rows, or two if they differ in rank.

    `take` keeps some of a source's targets. A set without rows is an error only if all are, and
    the fit has no other targets.
    """
    estimates, without_rows = [], []
    for targets, source in sets:
        own = _alphas_of(alphas, targets)
        try:
            whole = estimate(source, own)
        except NoRowsError:
            solution = empty_solution(features, len(targets), intercept)
            without_rows.append(Estimate(solution, own, list(targets)))
            if len(without_rows) == len(sets) and not has_others:
                raise
            continue
        unmerged = whole.solution.unmerged
        if whole.rank == features or not unmerged.any() or (unmerged | (own > 0)).all():
            is_whole = len(sets) == 1 and not has_others
            estimates.append(whole if is_whole else whole._replace(targets=list(targets)))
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
    if cov == KNOWN:
        return classic._replace(solution=with_known_errors(classic.solution))
    from .covariance import with_sandwich

    return with_sandwich(classic, cov, problem_of(table), backend)


def _take(backend: Backend, table: Table, chosen: list[int]) -> Table:
    return problem_of(table).with_targets(chosen).view(backend)


def fit_targets(
    backend: Backend, table: Table, alphas: Any, intercept: bool, penalize_intercept: bool, cov: Any
) -> list[Part]:
    if table.targets == 1 and type(alphas) is float:
        return [_estimate(backend, intercept, penalize_intercept, cov, table, alphas)]
    options.check_alpha_count(alphas, table.targets)
    sets: list[tuple[Sequence[int], Table]] = [(range(table.targets), table)]
    batches: list[Batch] = []
    if not share_rows(table):
        problem = problem_of(table)
        if cov == "classic" and not penalize_intercept and not is_wide(table):
            batches = list(fit_batches(backend, problem, find_loners(problem), alphas, intercept))
            if len(batches) == 1 and len(batches[0].targets) == table.targets:
                return [*batches]
        sets = _sets_besides(batches, backend, problem)
    estimate = partial(_estimate, backend, intercept, penalize_intercept, cov)
    take = partial(_take, backend)
    return [
        *batches,
        *solve_sets(sets, estimate, take, alphas, table.features, intercept, bool(batches)),
    ]


def _sets_besides(
    batches: list[Batch], backend: Backend, problem: Problem
) -> list[tuple[Sequence[int], Table]]:
    left = np.ones(problem.y.width, bool)
    for batch in batches:
        left[batch.targets] = False
    numbers = np.flatnonzero(left)
    if not numbers.size:
        return []
    if batches:
        refuse_bad_values([problem.y], drop=True)  # here, while the columns have their own numbers
        problem = problem.with_targets(numbers)
    return [(numbers[own].tolist(), part.view(backend)) for own, part in problem.split_by_missing()]


def find_residuals(backend: Backend, table: Table, parts: Sequence[Part]) -> Array:
    """Shaped like y. A row of weight 0 has its residual too, and one with a missing value NaN."""
    given = problem_of(table)
    problem, weights = given._replace(weights=None), given.weight_values

    def of_part(part: Part) -> Array:
        own = problem if part.targets is None else problem.with_targets(part.targets)
        if isinstance(part, Batch):
            return evaluate_stack(backend, stack_targets(own).view(backend), part.solution, -1)
        fit, y = part.solution, join_blocks(own.y.blocks)
        x, slopes = view_blocks(backend, own.x.blocks), (-fit.coef, -fit.centre_value_low)
        values = backend.project(x, fit.centre, fit.centre_low, *slopes)[0]
        step = 1 + 2**15 // len(values)  # so that no temporary leaves the cache
        for rows in (slice(first, first + step) for first in range(0, own.rows, step)):
            centred = y.values[rows] - fit.centre_value
            values[:, rows] += (centred if y.low is None else centred + y.low[rows]).T
        return values

    if len(parts) == 1:
        values = of_part(parts[0])
    else:
        values = np.empty((table.targets, table.rows))
        for part in parts:
            values[part.targets] = of_part(part)
    if given.drop and weights is not None:
        values[:, np.isnan(weights)] = np.nan
    return values.T if table.target_shape else values[0]


def listed(numbers: Sequence[int] | Array, names: Names | None) -> str:
    """Columns for a message, by name if they have names."""
    more = f" and {len(numbers) - 20} more" if len(numbers) > 20 else ""
    shown = np.asarray(numbers[:20]).tolist()
    return str([names[j] for j in shown] if names else shown)[1:-1] + more


def _without_penalty(targets: Array, alphas: Any) -> Array:
    if type(alphas) is np.ndarray and alphas.size > 1:
        return np.asarray(targets[alphas == 0])
    return targets[:0] if alphas else targets


def warn_of_dependence(estimates: Sequence[Part], schema: Schema) -> None:
    """One warning for targets without rows, and one for those with dependent columns."""
    if len(estimates) == 1 and estimates[0].solution.rank == schema.features:
        return
    empty, deficient = list[int](), []
    for part in estimates:
        targets = np.arange(schema.targets) if part.targets is None else np.array(part.targets)
        if isinstance(part, Batch):
            if part.solution.rank == schema.features:
                continue
            part = next(part.separate())
        if not part.n_obs:
            empty += targets.tolist()
        elif part.rank < schema.features and (plain := _without_penalty(targets, part.alphas)).size:
            deficient.append((plain, part))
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
        f"{listed(part.undetermined_parameters()[:-1].nonzero()[0], schema.names)} "
        f"are constant{', absorbed by the effects' * bool(part.absorption)} or dependent; "
        "returning the minimum-norm solution"
    )
    if len(targets) < schema.targets:
        message = f"for target(s) {listed(targets, schema.target_names)}, {message}"
    if others:
        also = np.sort(np.concatenate([own for own, _ in others]))
        message += f", as for target(s) {listed(also, schema.target_names)}"
    warn(message, RankWarning)
