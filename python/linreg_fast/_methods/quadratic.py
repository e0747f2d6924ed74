"""The objective of a descent as a quadratic in its parameters, from one summary of the data."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from .._backends import Backend, choose_backend
from .._core.types import EPSILON, Array, Table
from .._data.tables import problem_of, read_table
from .stream import summary_of


class LineLoss(NamedTuple):
    """The objective of a descent on one feature and an intercept, weights and penalty included."""

    x_mean: float
    x_size: float  # the root of x's variance plus the penalty
    linear: float  # x's covariance with y, over its size
    y_mean: float
    y_spread: float

    def minimum(self) -> Array:
        slope = self.linear / (self.x_size or 1.0)
        return np.array([slope, self.y_mean - slope * self.x_mean])

    def at(self, slope: Any, intercept: Any) -> Any:
        least = max(self.y_spread**2 - self.linear**2, 0)
        miss = slope * self.x_mean + intercept - self.y_mean
        return least + (slope * self.x_size - self.linear) ** 2 + miss**2


class Quadratic(NamedTuple):
    """The objective, with the intercept as one more feature: uncorrelated, of mean 0 and size 1."""

    means: Array  # of the features, and 0 for the intercept
    mean_lows: Array
    sizes: Array  # the root of each feature's variance plus the penalty
    correlation: Array
    linear: Array  # each feature's covariance with y, over its size
    y_mean: float
    y_spread: float
    penalty: float  # alpha / weight
    noise: float  # the squared rounding error of X as float64, relative to the sizes

    def line_loss(self) -> LineLoss:
        """For one feature and an intercept."""
        return LineLoss(self.means[0], self.sizes[0], self.linear[0], self.y_mean, self.y_spread)

    def unscaled(self, intercept: bool) -> tuple[Array, Array]:
        """The Hessian and the linear term in the caller's units."""
        origin = self.means.copy()
        hessian = self.correlation * self.sizes * self.sizes[:, None]
        if intercept:
            origin[-1], hessian[-1, -1] = 1.0, 0.0
        hessian += origin * origin[:, None]
        return 2 * hessian, 2 * (self.linear * self.sizes + origin * self.y_mean)


def read_quadratic(backend: Backend, table: Table, intercept: bool, alpha: float) -> Quadratic:
    summary, p = summary_of(backend, table, intercept), table.features
    if not summary.rows:
        problem_of(table).refuse_empty()
    scaled_weight = float(summary.weight[0])
    penalty = alpha / scaled_weight * 2.0**-summary.weight_exponent
    units, anchor, offset = np.exp2(summary.exponent), summary.anchor, summary.offset[:, 0]
    products, means = summary.products[..., 0] / scaled_weight, anchor + offset
    mean_lows = ((anchor - means) + offset) * units
    if not intercept:  # the fit passes through 0, not through the means
        products[:p] += np.triu(np.outer(means[:p], means))
        products[p, p] += means[p] ** 2
        means[:] = mean_lows[:] = 0
    spreads = np.sqrt(products.diagonal()) * units
    sizes = np.hypot(spreads, math.sqrt(penalty))
    sizes[p] = 1.0
    shares = units / np.where(sizes > 0, sizes, np.inf)
    upper = products * shares * shares[:, None]
    correlation, linear = upper + upper.T, upper[:, p]
    correlation[p] = correlation[:, p] = linear[p] = 0.0
    correlation.flat[:: p + 2] = sizes > 0
    rounding = float(np.minimum(summary.precision[:p], EPSILON) @ np.abs(means * shares)[:p])
    means *= units
    y_mean, size = float(means[p]), p + intercept
    means[p] = mean_lows[p] = 0.0
    return Quadratic(
        means[:size],
        mean_lows[:size],
        sizes[:size],
        np.ascontiguousarray(correlation[:size, :size]),
        linear[:size],
        y_mean,
        float(spreads[p]),
        penalty,
        0.0 if alpha else rounding * rounding,
    )


def line_loss(x: Any, y: Any) -> LineLoss:
    """The mean squared error of the complete rows."""
    backend = choose_backend(None)
    table = read_table(backend, x, y, None, "drop", one_target=True)
    if table.features != 1:
        raise ValueError(f"x must be one feature, but it has {table.features} columns")
    return read_quadratic(backend, table, True, 0.0).line_loss()
