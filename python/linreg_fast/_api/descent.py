"""gradient_descent, and the loss that it descends."""

from __future__ import annotations

from typing import Any

from .._backends import choose_backend
from .._core.errors import ConvergenceWarning, DivergenceError, warn
from .._core.types import Array, Schema
from .._data import options
from .._data.tables import read_table
from .._methods.descent import Settings, descend
from .._methods.loss import evaluate
from .._results.descent import DescentFit, History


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
    chosen, intercept = choose_backend(backend), options.flag("intercept", intercept)
    table = read_table(chosen, X, y, weights, missing, one_target=True)
    settings = Settings(
        intercept,
        options.number("alpha", alpha),
        None if learning_rate is None else options.positive("learning_rate", learning_rate),
        options.start(init, table.features, intercept),
        None if tol is None else options.number("tol", tol),
        None if max_iter is None else options.integer("max_iter", max_iter, 1),
        options.one_of("update", update, "simultaneous", "sequential") == "sequential",
        options.flag("history", history),
    )
    outcome, course = descend(chosen, table, settings)
    steps = History(course) if course else None
    if outcome.stable_rate is not None:
        raise DivergenceError(
            f"gradient descent diverges at learning_rate={settings.rate:g}: "
            f"{update} updates are stable below {outcome.stable_rate:.4g}",
            outcome.stable_rate,
            steps,
        )
    if not outcome.converged:
        warn(
            f"gradient descent had not converged after {outcome.steps} steps "
            f"(gradient norm {outcome.grad_norm:.3g}); "
            "raise max_iter or tol, or leave them and learning_rate as None",
            ConvergenceWarning,
        )
    return DescentFit(outcome, steps, Schema.of(table), chosen.name)


def mse(
    X: Any,
    y: Any,
    coef: Any,
    intercept: Any = 0.0,
    *,
    weights: Any = None,
    missing: str = "raise",
    backend: str | None = None,
) -> float:
    """mean((X @ coef + intercept - y)**2), averaged over the targets if there are several.

    The keyword arguments are those of `ols`.
    """
    chosen = choose_backend(backend)
    return evaluate(chosen, read_table(chosen, X, y, weights, missing), coef, intercept, False)[0]


def mse_gradient(
    X: Any,
    y: Any,
    coef: Any,
    intercept: Any = 0.0,
    *,
    weights: Any = None,
    missing: str = "raise",
    backend: str | None = None,
) -> Array:
    """The gradient of `mse` for one target: by each slope and, last, by the intercept."""
    chosen = choose_backend(backend)
    table = read_table(chosen, X, y, weights, missing, one_target=True)
    return evaluate(chosen, table, coef, intercept, True)[1]
