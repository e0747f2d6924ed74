"""From a problem or a summary to a finished solution: the route, and what backends leave undone."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ._backends import Backend
from ._errors import RankWarning, require_matrices, warn
from ._inputs.problem import Problem
from ._records import DEPENDENT, NO_ROWS, REFUSED, Array
from ._results.fit import Fit
from ._results.solution import Solution
from ._spectral import minimum_norm

# With more columns than rows, a matrix of columns by columns is still the fastest way up to the
# first size, and the most accurate up to the second.
_FEW_FEATURES = 32
MOST_EXACT_FEATURES = 600
MATRICES_PER_FIT = 10


def is_wide(problem: Problem) -> bool:
    weights = problem.weight_values if problem.x.width > _FEW_FEATURES else None
    rows = problem.rows if weights is None else int(np.count_nonzero(weights))
    return problem.x.width > max(_FEW_FEATURES, rows)


def finish(
    solve: Callable[[Array], bytes],
    features: int,
    targets: int,
    alphas: Array,
    intercept: bool,
    epsilon: float,
) -> Solution:
    """Call a backend's solver, and turn a solution with dependent columns into the shortest one."""

    def solve_for(values: Array) -> Solution:
        solution = Solution.read(solve(values), features, targets, intercept, bool(alphas.any()))
        return (
            minimum_norm(solution, epsilon) if solution.record.header[0] == DEPENDENT else solution
        )

    if alphas.size == 1:
        return solve_for(alphas)
    record = solve(alphas)
    if np.frombuffer(record, count=1)[0] != DEPENDENT:
        return Solution.read(record, features, targets, intercept, bool(alphas.any()))
    # A backend reports the dependencies under one alpha only, so each is solved for separately.
    least, *others = np.unique(alphas)
    merged = solve_for(np.array([least]))
    merged = merged._replace(record=type(merged.record)(*map(np.array, merged.record)))
    for alpha in others:
        own, chosen = solve_for(np.array([alpha])).record, alphas == alpha
        for name in "coef", "intercept", "residual_rms":
            getattr(merged.record, name)[chosen] = getattr(own, name)[chosen]
        merged.record.centre[features:][chosen] = own.centre[features:][chosen]
    return merged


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
        if not (intercept and penalize_intercept):
            if solution := _solve_wide(problem, alphas, intercept):
                return solution
        elif features > MOST_EXACT_FEATURES:
            from . import _wide

            return _wide.solve_with_penalized_intercept(problem, alphas)
    require_matrices(features, MATRICES_PER_FIT)

    def solve(values: Array) -> bytes:
        return record or backend.fit(*problem.table, values, intercept, penalize_intercept)

    epsilon = max(block.epsilon for block in problem.x.blocks)
    solution = finish(solve, features, problem.y.width, alphas, intercept, epsilon)
    if solution.record.header[0] == REFUSED:
        problem.refuse()
    if solution.record.header[0] == NO_ROWS:
        problem.refuse_empty()
    return solution


def alphas_of(alphas: Array, targets: list[int]) -> Array:
    return alphas if alphas.size == 1 else alphas[targets]


def warn_of_dependence(fit: Fit, alphas: Array) -> None:
    names = fit.feature_names
    for targets, solution in fit._parts:
        if solution.rank == solution.features or alphas_of(alphas, list(targets)).all():
            continue
        assert solution.undetermined is not None
        columns = np.flatnonzero(solution.undetermined[:-1])
        listed = ", ".join(repr(names[j]) if names else str(j) for j in columns[:20])
        more = f" and {len(columns) - 20} more" if len(columns) > 20 else ""
        warn(
            f"X has rank {solution.rank} with {solution.features} column(s) and "
            f"{solution.n_obs} row(s): column(s) "
            f"{listed}{more} are constant or dependent; returning the minimum-norm solution",
            RankWarning,
        )
        return
