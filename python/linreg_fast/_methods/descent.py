"""Gradient descent: the step and the stopping test are set here, and a backend takes the steps."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from .._backends import Backend
from .._core.types import Array, Descent, Table
from .._data.tables import problem_of, view_blocks
from .loss import evaluate
from .prediction import Projection
from .quadratic import LineLoss, Quadratic, read_quadratic
from .spectral import eigenvalues, interruptibly
from .statistics import norms

_DEFAULT_STEPS = 100_000
# The rounding error of the gradient, times this condition number of the loss, is 1e-8.
_MOST_CONDITION = 5e7
_AUTOMATIC_ACCURACY = 1e-12
_SCALE_FREE_TOLERANCE = 1e-10


class Settings(NamedTuple):
    intercept: bool
    alpha: float
    rate: float | None
    start: Array
    tol: float | None
    max_iter: int | None
    sequential: bool
    keep_history: bool


class Outcome(NamedTuple):
    projection: Projection  # its matrix is the slopes
    intercept: float
    mse: float
    steps: int
    converged: bool
    grad_norm: float
    stable_rate: float | None  # the largest, if the descent diverged


class Course(NamedTuple):
    loss: Array
    params: Array
    line: LineLoss | None  # for one feature and an intercept


class _Run(NamedTuple):
    params: Array
    steps: int
    converged: bool
    path: Array  # the parameters after each step, if a history is kept
    centre_value: float
    stable_rate: float | None = None


def _descend_at_rate(
    backend: Backend, quadratic: Quadratic, settings: Settings, rate: float
) -> _Run:
    hessian, linear = quadratic.unscaled(settings.intercept)
    gradient = hessian @ settings.start - linear
    # In units of y, so that the test's squares neither overflow nor underflow.
    unit = max(quadratic.y_spread, 1e-3 * abs(quadratic.y_mean)) or 1.0
    if settings.tol is None:  # the gradient by centred and scaled parameters
        test_scales = 1 / np.where(quadratic.sizes > 0, quadratic.sizes, np.inf) / unit
        last_scales, tolerance = -quadratic.means * test_scales, _SCALE_FREE_TOLERANCE
    else:
        last_scales, tolerance = np.zeros(len(linear)), min(settings.tol / unit, 1e150)
        test_scales = last_scales + 1 / unit
    first_test = math.hypot(*(test_scales * gradient + last_scales * gradient[-1]).tolist())
    if not first_test < 1e120:
        raise ValueError(
            "X or init is too extreme to descend on unscaled; leave learning_rate as None"
        )
    params, steps, norm, path = backend.descend(
        Descent(
            hessian,
            linear,
            settings.start,
            rate,
            0.0,
            settings.sequential,
            test_scales,
            last_scales,
            tolerance,
            blow_up=1e30 * (first_test + 1),
            most_steps=settings.max_iter or _DEFAULT_STEPS,
            keep_history=settings.keep_history,
        )
    )
    centre_value = float(quadratic.means @ params + settings.intercept * params[-1])
    run = _Run(params, steps, norm < tolerance, path, centre_value)
    if run.converged:
        return run
    limit = 2 / (hessian.diagonal().max() if settings.sequential else eigenvalues(hessian)[-1])
    return run._replace(stable_rate=float(limit)) if rate >= limit else run


def _extreme_eigenvalues(quadratic: Quadratic) -> tuple[float, float]:
    """Those of the correlation, if they allow a descent."""
    least, most = eigenvalues(quadratic.correlation)[[0, -1]].tolist()
    if not least > max(1e-14 * most, quadratic.noise):
        cause = "columns of X are constant or dependent, or nearly so"
    elif most > _MOST_CONDITION * least:
        cause = f"the condition number of X, {math.sqrt(most / least):,.0f}, is past 7,000"
    else:
        return least, most
    raise ValueError(
        f"gradient descent cannot converge, because {cause}; "
        "use ols, which solves such problems directly"
    )


def _descend_automatically(backend: Backend, quadratic: Quadratic, settings: Settings) -> _Run:
    intercept = settings.intercept
    least, most = _extreme_eigenvalues(quadratic)
    # The scaled parameters: slopes times sizes, and the fitted value at the centre less y's mean.
    unit = quadratic.y_spread or abs(quadratic.y_mean) or 1.0
    linear = quadratic.linear / unit
    start = settings.start * quadratic.sizes / unit
    if intercept:
        start[-1] += (quadratic.means @ settings.start - quadratic.y_mean) / unit
    test_scales, last_scales = (
        2 * unit * quadratic.sizes,
        2 * unit * quadratic.means,
    )  # to the caller's gradient
    hessian, size = quadratic.correlation, len(linear)
    if settings.sequential:
        # A sweep through the parameters and back, at a rate of 1 / most, is one plain step in the
        # coordinates sweep.T @ parameters. So it can take momentum, which a one-way sweep cannot.
        sweep = np.eye(size) + np.tril(hessian, -1) / most
        back = interruptibly(size**3, lambda: np.linalg.inv(sweep))
        hessian, linear, start = back @ hessian @ back.T, back @ linear, start @ sweep
        least, most = eigenvalues(hessian)[[0, -1]].tolist()
        # The caller's gradient now mixes all coordinates, so the stopping test bounds it.
        test_scales = math.sqrt(size) * norms(
            test_scales[:, None] * sweep + np.outer(last_scales, sweep[-1])
        )
        last_scales = np.zeros(size)

    # Polyak's heavy ball, with a margin that keeps the steepest direction from ringing.
    low, high = math.sqrt(least), math.sqrt(most + (most - least) / 4)
    factor = (high - low) / (high + low)
    accuracy = _AUTOMATIC_ACCURACY * max(math.hypot(*linear) / most, 1e-8)
    distance = math.hypot(*start) + math.hypot(*linear) / least + accuracy
    if not distance / accuracy < math.inf:
        raise ValueError("init is too far from the solution to descend from")
    # Rounding may keep the gradient above the tolerance, but this many steps suffice regardless.
    enough = 10 + int(1.5 * math.log(distance / accuracy) / -math.log(max(factor, 0.01)))
    tolerance = settings.tol
    if tolerance is None:
        test_scales, last_scales, tolerance = np.ones(size), np.zeros(size), accuracy * least
    scaled, steps, norm, path = backend.descend(
        Descent(
            hessian,
            linear,
            start,
            4 / (high + low) ** 2,
            factor**2,
            False,
            test_scales,
            last_scales,
            tolerance,
            blow_up=math.inf,
            most_steps=min(settings.max_iter or enough, enough),
            keep_history=settings.keep_history,
        )
    )
    if settings.sequential:
        scaled, path = scaled @ back, path @ back

    def unscaled(values: Array) -> Array:
        params = values * unit / quadratic.sizes
        if intercept:
            params[..., -1] += quadratic.y_mean - params @ quadratic.means
        return np.asarray(params)

    converged = norm < tolerance or (settings.tol is None and steps == enough)
    return _Run(
        unscaled(scaled),
        steps,
        converged,
        unscaled(path),
        quadratic.y_mean + intercept * scaled[-1] * unit,
    )


def _mse_about_centre(backend: Backend, table: Table, fitted: Projection) -> float:
    """That of `predict`, which does not go through the intercept."""
    problem = problem_of(table)
    table = view_blocks(backend, [*problem.x.blocks, *problem.y.blocks])
    weights = problem.row_weights()
    centre, low = np.append(fitted.centre, fitted.offsets), np.append(fitted.centre_low, 0)
    residuals = backend.project(table, centre, low, np.append(-fitted.matrix, 1), np.zeros(1))[0]
    kept = weights > 0
    return float(np.average(residuals[kept] ** 2, weights=weights[kept] / weights.max()))


def _course(
    quadratic: Quadratic, params: Array, known: Array, mse: float, gradient: Array, intercept: bool
) -> Course:
    """The objective along a path, expanded about a known point so that small losses keep digits."""
    moves = params - known
    scaled = moves * quadratic.sizes
    if intercept:
        scaled[:, -1] += moves @ quadratic.means
    slopes = known[: len(known) - intercept]
    loss = mse + quadratic.penalty * (slopes @ slopes) + moves @ gradient
    loss += np.einsum("ij,ij->i", scaled @ quadratic.correlation, scaled)
    line = quadratic.line_loss() if intercept and len(known) == 2 else None
    return Course(np.maximum(loss, 0), params, line)


def descend(backend: Backend, table: Table, settings: Settings) -> tuple[Outcome, Course | None]:
    with np.errstate(all="ignore"):
        return _descend(backend, table, settings)


def _descend(backend: Backend, table: Table, settings: Settings) -> tuple[Outcome, Course | None]:
    intercept, p = settings.intercept, table.features
    quadratic = read_quadratic(backend, table, intercept, settings.alpha)
    if settings.rate is None:
        run = _descend_automatically(backend, quadratic, settings)
    else:
        run = _descend_at_rate(backend, quadratic, settings, settings.rate)
    # The error and the gradient come from the data itself, at a point that is not beyond range.
    known = run.params if run.stable_rate is None else settings.start
    value = float(known[p]) if intercept else 0.0
    mse, gradient = evaluate(backend, table, known[:p], value, True)
    gradient = gradient[: p + intercept]
    if quadratic.penalty:
        gradient[:p] += 2 * quadratic.penalty * known[:p]
    centre = quadratic.means[:p], quadratic.mean_lows[:p]
    fitted = Projection(*centre, known[:p], np.array([run.centre_value]))
    # Far from the origin, the rounding of the intercept would show in the error.
    if run.stable_rate is None and np.abs(quadratic.means) @ np.abs(known) > 1e7 * math.sqrt(mse):
        mse = _mse_about_centre(backend, table, fitted)
    grad_norm = math.hypot(*gradient.tolist())
    outcome = Outcome(fitted, value, mse, run.steps, run.converged, grad_norm, run.stable_rate)
    if not settings.keep_history:
        return outcome, None
    path = np.vstack([settings.start, run.path])
    return outcome, _course(quadratic, path, known, mse, gradient, intercept)
