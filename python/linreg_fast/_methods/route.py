"""From a problem or a summary to solutions: the route, and which targets can share one."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from ._backends import Backend
from ._errors import NoRowsError, RankWarning, require_matrices, warn
from ._inputs.columns import Names
from ._inputs.problem import Problem
from ._records import FEW_FEATURES, NO_ROWS, REFUSED, Array
from ._results.fit import Fit, Parts
from ._results.solution import Solution

# With more columns than rows, a matrix of columns by columns is the most accurate way up to here.
MOST_EXACT_FEATURES = 600
MATRICES_PER_FIT = 10


def is_wide(problem: Problem) -> bool:
    weights = problem.weight_values if problem.x.width > FEW_FEATURES else None
    rows = problem.rows if weights is None else int(np.count_nonzero(weights))
    return problem.x.width > max(FEW_FEATURES, rows)


def _solve_wide(problem: Problem, alphas: Array, intercept: bool) -> Solution | None:
    from . import _wide

    data = _wide.Centred(problem, intercept)
    solution = _wide.solve_by_products(data, alphas)
    if solution is None and problem.x.width > MOST_EXACT_FEATURES:
        return _wide.solve_by_qr(data, alphas)
    return solution


def solve_problem(
    backend: Backend,
    problem: Problem,
    alphas: Array,
    intercept: bool,
    penalize_intercept: bool = False,
    record: bytes | None = None,
) -> Solution:
    """Solve for targets that share their rows. `record` is the backend's answer, if known."""
    features = problem.x.width
    if record is None and is_wide(problem):
        if not (intercept and penalize_intercept and alphas.any()):
            if solution := _solve_wide(problem, alphas, intercept):
                return solution
        elif features > MOST_EXACT_FEATURES:
            from . import _wide

            return _wide.solve_with_penalized_intercept(problem, alphas)
    require_matrices(features, MATRICES_PER_FIT)
    record = record or backend.fit(*problem.table, alphas, intercept, penalize_intercept)
    status = memoryview(record).cast("d")[0]
    if status == REFUSED:
        problem.refuse()
    if status == NO_ROWS:
        problem.refuse_empty()
    return Solution.read(record, features, problem.y.width, intercept, alphas)


def alphas_of(alphas: Array, targets: Sequence[int]) -> Array:
    return alphas if alphas.size == 1 else alphas[list(targets)]


def solve_sets(
    sets: Sequence[Sequence[int]],
    solve: Callable[[int, list[int] | None], Solution],
    features: int,
    intercept: bool,
    alphas: Array,
) -> Parts:
    """A solution for each set of targets that share their rows, or two if they differ in rank.

    `solve(number, chosen)` solves that set, or only the chosen places in it. A set without rows is
    an error only if all are.
    """
    parts, without_rows = [], []
    for number, targets in enumerate(sets):
        try:
            solution = solve(number, None)
        except NoRowsError:
            own = alphas_of(alphas, targets)
            empty = Solution.without_factor(features, len(targets), intercept, own)
            without_rows.append((targets, empty))
            if len(without_rows) == len(sets):
                raise
            continue
        unmerged = solution.record.unmerged > 0
        if unmerged.any() and not (unmerged | (solution.alphas > 0)).all():
            rest, apart = np.flatnonzero(~unmerged).tolist(), np.flatnonzero(unmerged).tolist()
            parts.append(([targets[i] for i in rest], solve(number, rest)))
            parts.append(([targets[i] for i in apart], solve(number, apart)._replace(apart=True)))
        else:
            parts.append((list(targets), solution))
    return [*parts, *without_rows]


def listed(numbers: Sequence[int] | Array, names: Names | None) -> str:
    """Columns for a message, by name if they have names."""
    more = f" and {len(numbers) - 20} more" if len(numbers) > 20 else ""
    return ", ".join(repr(names[j]) if names else str(j) for j in numbers[:20]) + more


def warn_of_dependence(fit: Fit, target_names: Names | None) -> None:
    """One warning for targets without rows, and one for those with dependent columns."""
    empty = sorted(t for targets, part in fit._parts if not part.n_obs for t in targets)
    if empty:
        warn(
            f"too few rows are left for target(s) {listed(empty, target_names)}; "
            "their results are NaN",
            RankWarning,
        )
    deficient = [
        (np.array(targets)[np.broadcast_to(part.alphas == 0, len(targets))], part)
        for targets, part in fit._parts
        if part.n_obs and part.rank < part.features and not part.alphas.all()
    ]
    if not deficient:
        return
    (targets, part), *others = deficient
    message = (
        f"X has rank {part.rank} with {part.features} column(s) and {part.n_obs} row(s): column(s) "
        f"{listed(np.flatnonzero(part.undetermined_parameters()[:-1]), fit.feature_names)} "
        "are constant or dependent; returning the minimum-norm solution"
    )
    if len(targets) < np.size(fit.intercept):
        message = f"for target(s) {listed(targets, target_names)}, {message}"
    if others:
        also = np.sort(np.concatenate([own for own, _ in others]))
        message += f", as for target(s) {listed(also, target_names)}"
    warn(message, RankWarning)
