"""Pictures of fits. Each function draws on `ax`, or on a new figure, and returns the Axes."""

from __future__ import annotations

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm

from ._core.types import Array
from ._data import options
from ._methods.quadratic import line_loss
from ._results.descent import DescentFit, History
from ._results.line import LineFit
from ._results.points import Variable, as_features, read_points
from ._results.polynomial import PolynomialFit
from ._results.ridge_cv import RidgeCVFit
from ._results.single import Fit

__all__ = ["fit", "history", "loss_surface", "residuals", "ridge_cv"]

_MOST_VECTOR_POINTS = 2000
_GRID, _CURVE_POINTS, _PLANE_LINES = 120, 400, 9
_MOST_MARKED_STEPS = 60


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


def _describe(ax: Any, *variables: Variable) -> None:
    for axis, variable in zip("xyz", variables, strict=False):
        variable.set_ticks(getattr(ax, f"{axis}axis"))
    _label(ax, *(variable.name for variable in variables))


def _scatter(ax: Any, *variables: Variable, **style: Any) -> None:
    """Every point. Many become one image, in vector files too."""
    count = len(variables[0].values)
    if count > _MOST_VECTOR_POINTS and ax.name == "3d":
        style["depthshade"] = False  # a colour for each point is slow, and fades the far ones
    ax.scatter(
        *(variable.coordinates() for variable in variables),
        s=24 if count < 500 else 6,
        alpha=0.8 if count < 500 else 0.6,
        linewidths=0,
        rasterized=count > _MOST_VECTOR_POINTS,
        **style,
    )


def _span(variable: Variable, count: int) -> Variable:
    return variable._replace(
        values=np.linspace(variable.values.min(), variable.values.max(), count)
    )


def _draw_curve(ax: Any, result: Any, x: Variable, y: Variable, level: float | None) -> None:
    along = _span(x, _CURVE_POINTS if isinstance(result, PolynomialFit) else 2)
    curve = y._replace(values=result.predict(as_features([along])))
    ax.plot(along.coordinates(), curve.coordinates(), color="C1", label="fit")
    if level is None or not hasattr(result, "intercept_stderr"):
        return
    along = _span(x, _CURVE_POINTS)
    band = y._replace(values=result.predict_interval(as_features([along]), level, mean=True))
    if np.isfinite(band.values).any():
        style = {"color": "C1", "alpha": 0.25, "linewidth": 0, "zorder": 0.9}
        label = f"{100 * level:g}% confidence"
        ax.fill_between(along.coordinates(), *band.coordinates().T, label=label, **style)


def _draw_plane(ax: Any, result: Any, features: list[Variable], y: Variable, turn: bool) -> None:
    grids = np.meshgrid(*(_span(own, _PLANE_LINES).values for own in features))
    floor = [own._replace(values=grid) for own, grid in zip(features, grids, strict=True)]
    plane = y._replace(values=result.predict(as_features(floor)).reshape(grids[0].shape))
    style = {"color": "C1", "edgecolor": "C1", "alpha": 0.25, "linewidth": 0.4, "shade": False}
    ax.plot_surface(
        *(own.coordinates() for own in (*floor, plane)), label="fit", zorder=0.9, **style
    )
    ax.computed_zorder = False  # or the plane could cover an outlier
    if turn:  # to the lowest corner's side, from where a plane is never seen edge on
        rises = plane.values[0, -1] - plane.values[0, 0], plane.values[-1, 0] - plane.values[0, 0]
        ax.view_init(25, (-120 if rises[0] > 0 else -60) * (1 if rises[1] > 0 else -1))


def _draw_error_bars(ax: Any, variables: list[Variable], along: int, weights: Array) -> None:
    """One standard deviation each way, as one line with gaps."""
    y, lines = variables[along], [own.coordinates().repeat(3) for own in variables]
    ends = y._replace(values=y.values[:, None] + np.outer(weights**-0.5, [-1, 1, np.nan]))
    lines[along] = ends.coordinates().ravel()
    is_many = len(weights) > _MOST_VECTOR_POINTS
    ax.plot(*lines, color="C0", alpha=0.6, linewidth=0.9, label="known error", rasterized=is_many)


def fit(
    result: Fit | LineFit | DescentFit,
    X: Any,
    y: Any,
    *,
    weights: Any = None,
    level: float | None = 0.95,
    ax: Axes | None = None,
) -> Axes:
    """Every complete row of the data, with the fit.

    One feature gives a scatter with its line or polynomial; two, a plane in 3-D; more, predicted
    against observed.

    Args:
        weights: Those of the fit. With `cov="known"` they give error bars of one sigma.
        level: That of the confidence band about a least-squares line or polynomial; None for none.
    """
    features, observed, fitted, given = read_points(result, X, y, weights)
    axes = _axes(ax, three_d=len(features) == 2)
    if len(features) > 2:
        variables = [
            observed._replace(name=f"observed {observed.name}"),
            fitted._replace(name=f"predicted {observed.name}"),
        ]
        _scatter(axes, *variables, label="rows")
        ends = _span(observed, 2).coordinates()
        axes.plot(ends, ends, color="C1", label="perfect fit")
    else:
        variables = [*features, observed]
        _scatter(axes, *variables, label="observed")
        if len(features) == 2:
            _draw_plane(axes, result, features, observed, turn=ax is None)
        else:
            _draw_curve(axes, result, features[0], observed, level)
    if given is not None and getattr(result, "_has_known_errors", False):
        _draw_error_bars(axes, variables, 0 if len(features) > 2 else -1, given)
    _describe(axes, *variables)
    axes.legend(loc="upper left", facecolor="none")  # so that it hides no point
    return axes  # type: ignore[no-any-return]


def residuals(
    result: Fit | LineFit | DescentFit, X: Any, y: Any, *, ax: Axes | None = None
) -> Axes:
    """Residuals against fitted values. A curve or a funnel there says that the model is off."""
    _, observed, fitted, _ = read_points(result, X, y)
    variables = fitted._replace(name=f"fitted {fitted.name}"), observed.minus(fitted, "residual")
    axes = _axes(ax)
    _scatter(axes, *variables)
    axes.axhline(0, color="C1")
    _describe(axes, *variables)
    return axes  # type: ignore[no-any-return]


def _history_of(descent: DescentFit | History) -> History:
    course = descent if isinstance(descent, History) else descent.history
    if course is None:
        raise ValueError("the descent has no history; run gradient_descent with history=True")
    return course


def _path_marks(path: Array) -> list[tuple[Array, dict[str, Any]]]:
    """The line of a descent with a dot at its steps, its start and its end."""
    if not len(path):
        return []
    # Steps shrink, so the later dots stand for more and more of them.
    every = np.unique(np.geomspace(1, len(path), _MOST_MARKED_STEPS).astype(int) - 1).tolist()
    every = list(range(len(path))) if len(path) <= _MOST_MARKED_STEPS else every
    line = {"color": "C3", "marker": ".", "markevery": every, "linewidth": 1, "label": "descent"}
    point = {"color": "C3", "linestyle": "", "zorder": 6}
    ring = {"marker": "s", "markersize": 11, "markerfacecolor": "none", "markeredgewidth": 1.5}
    return [
        (path, line),
        (path[:1], point | {"marker": "o", "label": "start"}),
        (path[-1:], point | ring | {"label": f"end, step {len(path) - 1:,}"}),
    ]


def loss_surface(
    x: Any,
    y: Any,
    descent: DescentFit | History | None = None,
    *,
    kind: str = "surface",
    ax: Axes | None = None,
) -> Axes:
    """The loss of y = a x + b over (a, b), with its minimum and the path of a descent.

    With a descent, or the `history` of a `DivergenceError`, this is the loss that it descended,
    weights and penalty included. Without one, it is the MSE. `kind` is "surface", in 3-D, or
    "contour".
    """
    surface = options.one_of("kind", kind, "surface", "contour") == "surface"
    loss, path = line_loss(x, y), np.empty((0, 2))
    if descent is not None:
        course = _history_of(descent)._course
        if course.line is None:
            raise ValueError("loss_surface needs a descent with one feature and an intercept")
        loss, path = course.line, course.params
    minimum, size = loss.minimum(), loss.x_size or 1.0
    least = loss.at(*minimum)
    reach = (loss.y_spread or 1.0) / size * np.array([1, np.hypot(loss.x_mean, size)])
    corners = np.vstack([minimum - reach, minimum + reach, path])
    low, high = corners.min(axis=0), corners.max(axis=0)
    a, b = np.meshgrid(*np.linspace(low - (high - low) / 10, high + (high - low) / 10, _GRID).T)
    heights = loss.at(a, b)
    axes = _axes(ax, three_d=surface)
    if surface:
        axes.computed_zorder = False
        axes.ticklabel_format(axis="z", scilimits=(-2, 3))
        axes.plot_surface(a, b, heights, cmap="viridis", alpha=0.6, linewidth=0)
    else:
        levels = np.geomspace(
            max(1.5 * least, 1e-5 * heights.max()), max(heights.max(), 2 * least), 12
        )
        lines = axes.contour(a, b, heights, levels, norm=LogNorm(), cmap="viridis", linewidths=0.9)
        axes.clabel(lines, levels[1::2], fmt="%.3g", fontsize=8)
    star = {"color": "k", "marker": "*", "markersize": 12, "linestyle": ""}
    for points, style in [*_path_marks(path), (minimum[None], star | {"label": "minimum"})]:
        axes.plot(*points.T, *([loss.at(*points.T)] if surface else []), **{"zorder": 5} | style)
    _label(axes, "slope a", "intercept b", *["MSE" if descent is None else "loss"] * surface)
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
    """The held-out error by alpha, a curve per target, with the best alpha marked."""
    if not isinstance(result, RidgeCVFit):
        raise TypeError("result must come from ridge_cv")
    axes, order = _axes(ax), np.argsort(result.alphas)
    errors = np.atleast_2d(result.cv_mse)
    axes.plot(result.alphas[order], errors.T[order])
    axes.plot(np.atleast_1d(result.alpha), errors.min(axis=1), "k*", markersize=10, label="best")
    axes.set_xscale("log")
    if errors.max() > 10 * errors.min() > 0:
        axes.set_yscale("log")
    _label(axes, "alpha", "held-out MSE" if result._search.by_folds else "leave-one-out MSE")
    axes.legend(loc="upper left")
    return axes  # type: ignore[no-any-return]
