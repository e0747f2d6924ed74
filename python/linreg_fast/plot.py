"""Pictures of fits. Each function draws on `ax`, or on a new figure, and returns the Axes."""

from __future__ import annotations

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm

from ._fit import ols
from ._inputs import options
from ._inputs.problem import check_table, read_unchecked
from ._records import Array
from ._results.descent import DescentFit, History
from ._results.fit import Fit, RidgeCVFit
from ._results.line import LineFit
from ._results.table import feature_labels

__all__ = ["fit", "history", "loss_surface", "residuals", "ridge_cv"]

_MOST_POINTS = 20_000
_GRID = 120


def _axes(ax: Any, *, three_d: bool = False) -> Any:
    if ax is None:
        return plt.figure(layout="constrained").add_subplot(projection="3d" if three_d else None)
    if three_d and ax.name != "3d":
        raise ValueError("ax must be a 3-D Axes for this picture; create it with projection='3d'")
    return ax


def _label(ax: Any, *labels: str) -> None:
    for axis, label in zip("xyz", labels, strict=False):
        getattr(ax, f"set_{axis}label")(label, parse_math=False, usetex=False)  # names stay text
    if ax.name == "3d":
        ax.zaxis.labelpad = 8
        ax.set_box_aspect(None, zoom=0.88)  # or the figure's edge cuts the z label off


def _points(result: Any, X: Any, y: Any) -> tuple[Array, Array, Array, list[str]]:
    """X, y and the fitted values of the complete rows, and the labels of the features and of y."""
    if not hasattr(result, "predict"):
        raise TypeError(f"result must be one fit, not {type(result).__name__}")
    problem = check_table(
        read_unchecked(X, y, None, "drop", "X", getattr(result, "feature_names", None)),
        one_target=True,
    )
    kept = np.flatnonzero(problem.row_weights())
    if len(kept) > _MOST_POINTS:
        kept = np.sort(np.random.default_rng(0).choice(kept, _MOST_POINTS, replace=False))
    values, low, _ = problem.x.joined().viewed(lambda a: a.reshape(problem.rows, -1)[kept])
    exact = values if low is None else values.astype(np.longdouble) + low
    fitted = np.asarray(result.predict(exact[:, 0] if isinstance(result, LineFit) else exact))
    if fitted.ndim != 1:
        raise ValueError("result must be one fit of one target")
    names = feature_labels(
        problem.x.names or (["x"] if problem.x.width == 1 else None), problem.x.width
    )
    return (
        values,
        problem.y.joined().values[kept],
        fitted,
        names + feature_labels(problem.y.names or ["y"], 1),
    )


def _dots(count: int) -> dict[str, Any]:
    return {"s": 24 if count < 500 else 4, "alpha": 0.8 if count < 500 else 0.4, "linewidths": 0}


def fit(result: Fit | LineFit | DescentFit, X: Any, y: Any, *, ax: Axes | None = None) -> Axes:
    """The data with the fit. Of more than 20,000 rows, a sample is drawn.

    One feature gives a scatter and its line; two, observed and predicted points in 3-D; more,
    predicted against observed.
    """
    x, observed, fitted, names = _points(result, X, y)
    axes, dots = _axes(ax, three_d=x.shape[1] == 2), _dots(len(x))
    if x.shape[1] == 1:
        ends = [x.argmin(), x.argmax()]
        axes.scatter(x[:, 0], observed, label="observed", **dots)
        axes.plot(x[ends, 0], fitted[ends], color="C1", label="fit")
    elif x.shape[1] == 2:
        axes.scatter(*x.T, observed, label="observed", **dots)
        axes.scatter(*x.T, fitted, marker="^", label="predicted", **dots)
    else:
        ends = [observed.min(), observed.max()]
        axes.scatter(observed, fitted, label="rows", **dots)
        axes.plot(ends, ends, color="C1", label="perfect fit")
        names = [f"observed {names[-1]}", f"predicted {names[-1]}"]
    _label(axes, *names)
    axes.legend(loc="upper left")
    return axes  # type: ignore[no-any-return]


def residuals(
    result: Fit | LineFit | DescentFit, X: Any, y: Any, *, ax: Axes | None = None
) -> Axes:
    """Residuals against fitted values. A curve or a funnel there says that the model is off."""
    _, observed, fitted, names = _points(result, X, y)
    axes = _axes(ax)
    axes.scatter(fitted, observed - fitted, **_dots(len(fitted)))
    axes.axhline(0, color="C1")
    _label(axes, f"fitted {names[-1]}", "residual")
    return axes  # type: ignore[no-any-return]


def _history_of(descent: DescentFit | History) -> History:
    course = descent if isinstance(descent, History) else descent.history
    if course is None:
        raise ValueError("the descent has no history; run gradient_descent with history=True")
    return course


def loss_surface(
    x: Any,
    y: Any,
    descent: DescentFit | History | None = None,
    *,
    kind: str = "surface",
    ax: Axes | None = None,
) -> Axes:
    """The MSE of y = a x + b over (a, b), with its minimum and the path of a descent.

    `kind` is "surface", in 3-D, or "contour".
    """
    surface = options.one_of("kind", kind, "surface", "contour") == "surface"
    best = ols(x, y, missing="drop")
    path = np.empty((0, 2)) if descent is None else _history_of(descent).params
    if best.coef.shape != (1,) or path.shape[1] != 2:
        raise ValueError("loss_surface needs one feature, one target and an intercept")
    record = best._parts[0][1].record
    minimum, centre, spread = (
        np.array([best.coef[0], best.intercept]),
        record.centre[0],
        record.spread[0],
    )

    def loss(a: Any, b: Any) -> Any:
        return (
            best.mse
            + (spread * (a - minimum[0])) ** 2
            + (centre * (a - minimum[0]) + b - minimum[1]) ** 2
        )

    reach = (record.spread[1] or 1.0) / (spread or 1.0) * np.array([1, np.hypot(centre, spread)])
    corners = np.vstack([minimum - reach, minimum + reach, path])
    low, high = corners.min(axis=0), corners.max(axis=0)
    a, b = np.meshgrid(*np.linspace(low - (high - low) / 10, high + (high - low) / 10, _GRID).T)
    heights = loss(a, b)
    axes = _axes(ax, three_d=surface)
    if surface:
        axes.computed_zorder = False
        axes.ticklabel_format(axis="z", scilimits=(-2, 3))
        axes.plot_surface(a, b, heights, cmap="viridis", alpha=0.6, linewidth=0)
    else:
        levels = np.geomspace(
            max(1.5 * best.mse, 1e-5 * heights.max()), max(heights.max(), 2 * best.mse), 12
        )
        lines = axes.contour(a, b, heights, levels, norm=LogNorm(), cmap="viridis", linewidths=0.9)
        axes.clabel(lines, levels[1::2], fmt="%.3g", fontsize=8)
    for points, style in (
        (path, {"color": "C3", "marker": "o", "markevery": [0], "label": "descent"}),
        (
            minimum[None],
            {"color": "k", "marker": "*", "markersize": 12, "linestyle": "", "label": "minimum"},
        ),
    ):
        if len(points):
            axes.plot(*points.T, *([loss(*points.T)] if surface else []), zorder=5, **style)
    _label(axes, "slope a", "intercept b", *["MSE"] * surface)
    axes.legend(loc="upper left")
    return axes  # type: ignore[no-any-return]


def history(descent: DescentFit | History, *, ax: Axes | None = None) -> Axes:
    """The loss by step. It also takes the `history` of a `DivergenceError`."""
    loss = _history_of(descent).loss
    axes = _axes(ax)
    axes.plot(loss)
    if loss.min() > 0:
        axes.set_yscale("log")
    if len(loss) > 1000:
        axes.set_xscale("symlog", linthresh=1)
        axes.set_xlim(left=0)
    _label(axes, "step", "loss")
    return axes  # type: ignore[no-any-return]


def ridge_cv(result: RidgeCVFit, *, ax: Axes | None = None) -> Axes:
    """The leave-one-out error by alpha, a curve per target, with the best alpha marked."""
    if not isinstance(result, RidgeCVFit):
        raise TypeError("result must come from ridge_cv")
    axes, order = _axes(ax), np.argsort(result.alphas)
    errors = np.atleast_2d(result.loo_mse)
    axes.plot(result.alphas[order], errors.T[order])
    axes.plot(np.atleast_1d(result.alpha), errors.min(axis=1), "k*", markersize=10, label="best")
    axes.set_xscale("log")
    if errors.max() > 10 * errors.min() > 0:
        axes.set_yscale("log")
    _label(axes, "alpha", "leave-one-out MSE")
    axes.legend(loc="upper left")
    return axes  # type: ignore[no-any-return]
