"""gradient_descent: the facade sets up a quadratic from one summary, and a backend descends it."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from ._backends import Backend, choose_backend
from ._errors import ConvergenceWarning, DivergenceError, require_matrices, warn
from ._inputs import options
from ._inputs.exact import EPSILON
from ._inputs.problem import Problem, read_problem
from ._loss import residual_means
from ._records import Array, summary_record
from ._results.descent import DescentFit, History, LineLoss
from ._results.prediction import project
from ._results.statistics import norms
from ._solve import MATRICES_PER_FIT
from ._spectral import eigenvalues, interruptibly

_DEFAULT_STEPS = 100_000
# The rounding error of the gradient, times this condition number of the loss, is 1e-8.
_MOST_CONDITION = 5e7
_AUTOMATIC_ACCURACY = 1e-12
_SCALE_FREE_TOLERANCE = 1e-10


class _Moments(NamedTuple):
    """The objective, with the intercept as one more feature: uncorrelated, of mean 0 and size 1."""

    means: Array  # of the features, and 0 for the intercept
    mean_lows: Array
    sizes: Array  # the root of each feature's variance plus the penalty
    correlation: Array
    pull: Array  # each feature's covariance with y, over its size
    y_mean: float
    y_spread: float
    weight: float
    penalty: float  # alpha / weight
    noise: float  # the squared rounding error of X as float64, relative to the sizes

    def line_loss(self) -> LineLoss:
        """For one feature and an intercept."""
        return LineLoss(self.means[0], self.sizes[0], self.pull[0], self.y_mean, self.y_spread)


class _Settings(NamedTuple):
    start: Array
    tol: float | None
    max_iter: int | None
    sequential: bool
    keep_history: bool


class _Run(NamedTuple):
    params: Array
    steps: int
    converged: bool
    path: Array  # the parameters after each step, if a history is kept
    centre_value: float


def _read_moments(backend: Backend, problem: Problem, intercept: bool, alpha: float) -> _Moments:
    p = problem.x.width
    require_matrices(p, MATRICES_PER_FIT)
    data = backend.summarize(*problem.table, intercept)
    if data is None:
        problem.refuse()
    if data[0] == 0:
        problem.refuse_empty()
    summary = summary_record(data, p, 1)
    scaled_weight = data[2]
    weight = float(scaled_weight * 2.0 ** data[1])
    units = np.exp2(summary.exponent)
    products = summary.products.real / scaled_weight
    if not intercept:  # the fit passes through 0, not through the means
        means = summary.anchor + summary.offset.real
        products[:p] += np.triu(np.outer(means[:p], means))
        products[p, p] += means[p] ** 2
        summary.anchor[:] = summary.offset[:] = 0
    spreads = np.sqrt(products.diagonal()) * units
    sizes = np.hypot(spreads, math.sqrt(alpha / weight))
    sizes[p] = 1.0
    shares = units / np.where(sizes > 0, sizes, np.inf)
    upper = products * shares * shares[:, None]
    correlation, pull = upper + upper.T, upper[:, p]
    correlation[p] = correlation[:, p] = pull[p] = 0.0
    correlation.flat[:: p + 2] = sizes > 0
    means = summary.anchor + summary.offset.real
    rounding = np.minimum(summary.precision[:p], EPSILON) @ np.abs(means * shares)[:p]
    mean_lows = ((summary.anchor - means) + summary.offset.real) * units
    means *= units
    y_mean = float(means[p])
    means[p] = mean_lows[p] = 0.0
    size = p + intercept
    return _Moments(
        means[:size],
        mean_lows[:size],
        sizes[:size],
        correlation[:size, :size],
        pull[:size],
        y_mean,
        float(spreads[p]),
        weight,
        alpha / weight,
        0.0 if alpha else float(rounding * rounding),
    )


def _unscaled_quadratic(moments: _Moments, intercept: bool) -> tuple[Array, Array]:
    """The Hessian and pull in the caller's units."""
    origin = moments.means.copy()
    hessian = moments.correlation * moments.sizes * moments.sizes[:, None]
    if intercept:
        origin[-1], hessian[-1, -1] = 1.0, 0.0
    hessian += origin * origin[:, None]
    return 2 * hessian, 2 * (moments.pull * moments.sizes + origin * moments.y_mean)


def _descend_at_rate(
    backend: Backend, moments: _Moments, settings: _Settings, intercept: bool, rate: float
) -> tuple[_Run, float | None]:
    """The run, and the largest stable rate if this one is beyond it."""
    hessian, pull = _unscaled_quadratic(moments, intercept)
    gradient = hessian @ settings.start - pull
    # In units of y, so that the test's squares neither overflow nor underflow.
    unit = max(moments.y_spread, 1e-3 * abs(moments.y_mean)) or 1.0
    if settings.tol is None:
        # The gradient by centred and scaled parameters.
        gauge = 1 / np.where(moments.sizes > 0, moments.sizes, np.inf) / unit
        mix, tolerance = -moments.means * gauge, _SCALE_FREE_TOLERANCE
    else:
        gauge, mix, tolerance = (
            np.full(len(pull), 1 / unit),
            np.zeros(len(pull)),
            min(settings.tol / unit, 1e150),
        )
    blow_up = 1e30 * (math.hypot(*(gauge * gradient + mix * gradient[-1]).tolist()) + 1)
    if not blow_up < 1e150:
        raise ValueError(
            "X or init is too extreme to descend on unscaled; leave learning_rate as None"
        )
    params, steps, norm, path = backend.descend(
        hessian,
        pull,
        gauge,
        mix,
        settings.start,
        rate,
        0.0,
        tolerance,
        blow_up,
        settings.sequential,
        settings.max_iter or _DEFAULT_STEPS,
        settings.keep_history,
    )
    centre_value = float(moments.means @ params + intercept * params[-1])
    run = _Run(params, steps, norm < tolerance, path, centre_value)
    if run.converged:
        return run, None
    limit = float(
        2 / (hessian.diagonal().max() if settings.sequential else eigenvalues(hessian)[-1])
    )
    return run, limit if rate >= limit else None


def _extreme_eigenvalues(moments: _Moments) -> tuple[float, float]:
    """Those of the correlation, if they allow a descent."""
    least, most = eigenvalues(moments.correlation)[[0, -1]].tolist()
    if not least > max(1e-14 * most, moments.noise):
        cause = "columns of X are constant or dependent, or nearly so"
    elif most > _MOST_CONDITION * least:
        cause = f"the condition number of X, {math.sqrt(most / least):,.0f}, is past 7,000"
    else:
        return least, most
    raise ValueError(
        f"gradient descent cannot converge, because {cause}; "
        "use ols, which solves such problems directly"
    )


def _descend_automatically(
    backend: Backend, moments: _Moments, settings: _Settings, intercept: bool
) -> _Run:
    least, most = _extreme_eigenvalues(moments)
    # The scaled parameters: slopes times sizes, and the fitted value at the centre less y's mean.
    unit = moments.y_spread or abs(moments.y_mean) or 1.0
    pull = moments.pull / unit
    start = settings.start * moments.sizes / unit
    if intercept:
        start[-1] += (moments.means @ settings.start - moments.y_mean) / unit
    gauge, mix = 2 * unit * moments.sizes, 2 * unit * moments.means  # to the caller's gradient
    hessian, size = moments.correlation, len(pull)
    if settings.sequential:
        # A sweep through the parameters and back, at a rate of 1 / most, is one plain step in the
        # coordinates sweep.T @ parameters. So it can take momentum, which a one-way sweep cannot.
        sweep = np.eye(size) + np.tril(hessian, -1) / most
        back = interruptibly(size**3, lambda: np.linalg.inv(sweep))
        hessian, pull, start = back @ hessian @ back.T, back @ pull, start @ sweep
        least, most = eigenvalues(hessian)[[0, -1]].tolist()
        # The caller's gradient now mixes all coordinates, so the stopping test bounds it.
        gauge = math.sqrt(size) * norms(gauge[:, None] * sweep + np.outer(mix, sweep[-1]))
        mix = np.zeros(size)

    # Polyak's heavy ball, with a margin that keeps the steepest direction from ringing.
    low, high = math.sqrt(least), math.sqrt(most + (most - least) / 4)
    factor = (high - low) / (high + low)
    accuracy = _AUTOMATIC_ACCURACY * max(math.hypot(*pull) / most, 1e-8)
    distance = math.hypot(*start) + math.hypot(*pull) / least + accuracy
    if not distance / accuracy < math.inf:
        raise ValueError("init is too far from the solution to descend from")
    # Rounding may keep the gradient above the tolerance, but this many steps suffice regardless.
    enough = 10 + int(1.5 * math.log(distance / accuracy) / -math.log(max(factor, 0.01)))
    tolerance = settings.tol
    if tolerance is None:
        gauge, mix, tolerance = np.ones(size), np.zeros(size), accuracy * least
    scaled, steps, norm, path = backend.descend(
        hessian,
        pull,
        gauge,
        mix,
        start,
        4 / (high + low) ** 2,
        factor**2,
        tolerance,
        math.inf,
        False,
        min(settings.max_iter or enough, enough),
        settings.keep_history,
    )
    if settings.sequential:
        scaled, path = scaled @ back, path @ back

    def unscaled(values: Array) -> Array:
        params = values * unit / moments.sizes
        if intercept:
            params[..., -1] += moments.y_mean - params @ moments.means
        return np.asarray(params)

    converged = norm < tolerance or (settings.tol is None and steps == enough)
    return _Run(
        unscaled(scaled),
        steps,
        converged,
        unscaled(path),
        moments.y_mean + intercept * scaled[-1] * unit,
    )


def _evaluate(
    backend: Backend, problem: Problem, moments: _Moments, params: Array, intercept: bool
) -> tuple[float, Array]:
    """The mean squared error and the objective's gradient, from the data itself."""
    p = problem.x.width
    ordered = np.zeros((1, p + 1))
    ordered[0, 1:] = params[:p]
    if intercept:
        ordered[0, 0] = params[p]
    means = residual_means(backend, problem, ordered, True, moments.weight)[0]
    gradient = -2 * means[[*range(2, p + 2), *[1] * intercept]]
    if moments.penalty:
        gradient[:p] += 2 * moments.penalty * params[:p]
    return float(means[0]), gradient


def _mse_about_centre(backend: Backend, problem: Problem, moments: _Moments, run: _Run) -> float:
    """That of `predict`, which does not go through the intercept."""
    p, weights = problem.x.width, problem.row_weights()
    residuals = project(
        backend,
        [*problem.x.blocks, *problem.y.blocks],
        np.append(moments.means[:p], run.centre_value),
        np.append(moments.mean_lows[:p], 0),
        np.append(-run.params[:p], 1)[None],
        np.zeros(1),
    )[0][0]
    kept = weights > 0
    return float(np.average(residuals[kept] ** 2, weights=weights[kept] / weights.max()))


def line_loss(x: Any, y: Any) -> LineLoss:
    """The plain mean squared error of the complete rows."""
    problem = read_problem(x, y, None, "drop", one_target=True)
    if problem.x.width != 1:
        raise ValueError(f"x must be one feature, but its shape is {problem.x.shape}")
    return _read_moments(choose_backend(None), problem, True, 0.0).line_loss()


def _history(
    moments: _Moments, params: Array, known: Array, mse: float, gradient: Array, intercept: bool
) -> History:
    """The objective along a path, expanded about a known point so that small losses keep digits."""
    moves = params - known
    scaled = moves * moments.sizes
    if intercept:
        scaled[:, -1] += moves @ moments.means
    slopes = known[: len(known) - intercept]
    loss = mse + moments.penalty * (slopes @ slopes) + moves @ gradient
    loss += np.einsum("ij,ij->i", scaled @ moments.correlation, scaled)
    line = moments.line_loss() if intercept and len(known) == 2 else None
    return History(np.maximum(loss, 0), params, line)


def gradient_descent(
    X: Any,
    y: Any,
    *,
    learning_rate: float | None = None,
    init: Any = None,
    tol: float | None = None,
    max_iter: int | None = None,
    update: str = "simultaneous",
    alpha: float = 0.0,
    history: bool = False,
    intercept: bool = True,
    weights: Any = None,
    missing: str = "raise",
    backend: str | None = None,
) -> DescentFit:
    """Minimise mse + alpha * |coef|**2 / sum(weights) by gradient descent.

    Args:
        X: Features, (n, p), or (n,) for one.
        y: The target, (n,).
        learning_rate: The step of plain steepest descent on the unscaled loss. None scales the
            columns, chooses a step and momentum, and reaches the direct solution to about 1e-8.
        init: The starting slopes, then the intercept if there is one. Zeros by default.
        tol: Stop once the gradient's norm is below this. None is a scale-free test.
        max_iter: The most steps. None allows 100,000 at a given rate, and all that are needed
            without one. Running out gives a `ConvergenceWarning`.
        update: "simultaneous" moves all parameters from one gradient. "sequential" moves them one
            at a time, the intercept last, each from a fresh gradient; without a
            `learning_rate`, it then sweeps back.
        alpha: The ridge penalty, as in `ridge`.
        history: Keep the parameters and the loss of every step.

    The other arguments are those of `ols`.

    Raises:
        DivergenceError: If `learning_rate` is too large. It names the limit.
    """
    chosen = choose_backend(backend)
    intercept = options.flag("intercept", intercept)
    rate = (
        None
        if learning_rate is None
        else options.number("learning_rate", learning_rate, positive=True)
    )
    problem = read_problem(X, y, weights, missing, one_target=True)
    p = problem.x.width
    settings = _Settings(
        np.zeros(p + intercept)
        if init is None
        else np.atleast_1d(options.finite_array("init", init)),
        None if tol is None else options.number("tol", tol),
        None if max_iter is None else options.integer("max_iter", max_iter, 1),
        options.one_of("update", update, "simultaneous", "sequential") == "sequential",
        options.flag("history", history),
    )
    if settings.start.shape != (p + intercept,):
        order = " and then the intercept" if intercept else ""
        raise ValueError(
            f"init must hold {p} slope(s){order}, but its shape is {settings.start.shape}"
        )

    with np.errstate(all="ignore"):
        moments = _read_moments(chosen, problem, intercept, options.number("alpha", alpha))
        if rate is None:
            run, limit = _descend_automatically(chosen, moments, settings, intercept), None
        else:
            run, limit = _descend_at_rate(chosen, moments, settings, intercept, rate)
        known = run.params if limit is None else settings.start
        mse, gradient = _evaluate(chosen, problem, moments, known, intercept)
        # Far from the origin, the rounding of the intercept would show in the error.
        if limit is None and np.abs(moments.means) @ np.abs(known) > 1e7 * math.sqrt(mse):
            mse = _mse_about_centre(chosen, problem, moments, run)
        course = (
            _history(
                moments, np.vstack([settings.start, run.path]), known, mse, gradient, intercept
            )
            if history
            else None
        )
    if limit is not None:
        raise DivergenceError(
            f"gradient descent diverges at learning_rate={rate:g}: "
            f"{update} updates are stable below {limit:.4g}",
            limit,
            course,
        )
    grad_norm = math.hypot(*gradient.tolist())
    if not run.converged:
        warn(
            f"gradient descent had not converged after {run.steps} steps "
            f"(gradient norm {grad_norm:.3g}); "
            "raise max_iter or tol, or leave them and learning_rate as None",
            ConvergenceWarning,
        )
    attributes = {
        "coef": run.params[:p],
        "intercept": run.params[p] if intercept else 0.0,
        "mse": mse,
        "n_iter": run.steps,
        "converged": run.converged,
        "grad_norm": grad_norm,
        "history": course,
        "backend": chosen.name,
        "feature_names": problem.x.names,
        "kinds": problem.x.kinds,
    }
    return DescentFit(
        attributes, moments.means[:p], moments.mean_lows[:p], run.centre_value, problem.drop
    )
