"""The result of gradient_descent."""

from __future__ import annotations

from typing import Any

from .._backends import backend_of_result
from .._core.types import Array, Names, Schema
from .._data.tables import read_features
from .._methods.descent import Course, Outcome
from .._methods.prediction import Projection, predict
from .._methods.quadratic import LineLoss
from .base import BACKEND, Result, stored, stores

stores(Course, LineLoss, Outcome, Projection)


class History(Result):
    """The course of a descent: n_iter + 1 rows, the start first."""

    __slots__ = ("_course",)
    _shown = ("loss", "params")

    def __init__(self, course: Course) -> None:
        self._course, self._cache = course, {}

    loss: Array = stored("_course.loss", "The mean squared error, plus any penalty, at each step.")
    params: Array = stored("_course.params", "The slopes and, last, the intercept if there is one.")


class DescentFit(Result):
    """Where a descent stopped, and how it got there."""

    __slots__ = ("_history", "_outcome", "_schema")
    _shown = ("coef", "intercept", "mse", "n_iter", "converged", "backend")

    def __init__(
        self, outcome: Outcome, history: History | None, schema: Schema, backend_name: str
    ) -> None:
        self._outcome, self._history, self._schema = outcome, history, schema
        self._backend, self._cache = backend_name, {}

    coef: Array = stored("_outcome.projection.matrix", "The slopes, of shape (p,).")
    intercept: float = stored("_outcome.intercept", "The fitted value at the origin, or 0 if none.")
    mse: float = stored("_outcome.mse", "The weighted mean squared residual, without any penalty.")
    n_iter: int = stored("_outcome.steps", "The number of steps taken.")
    converged: bool = stored("_outcome.converged", "Whether the stopping test passed.")
    grad_norm: float = stored("_outcome.grad_norm", "The norm of the objective's last gradient.")
    history: History | None = stored("_history", "Every step, if `history=True` was passed.")
    backend: str = BACKEND
    feature_names: Names | None = stored("_schema.names", "The names of X's columns, if any.")

    def predict(self, X: Any) -> Array:
        """Fitted values for new rows, as in `Fit.predict`."""
        backend, schema = backend_of_result(self._backend), self._schema
        table = read_features(backend, X, schema)
        return predict(backend, table, self._outcome.projection, schema.drop)
