"""Between the arrays that kernels fill and the Solution and Summary of _core.types."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._core.types import Array, Summary
from ..precision.double_double import DOUBLE_DOUBLE
from ..precision.solution import Fitted, Penalty, new_fitted
from ..precision.summary import Sums, new_sums


def penalties_of(alphas: Any, targets: int) -> Sequence[Penalty]:
    """The runs of targets that share an alpha, with the least alpha last."""
    if isinstance(alphas, float):
        return [Penalty(alphas, 0, targets)]
    penalties, first = [], 0
    for alpha, run in itertools.groupby(np.broadcast_to(alphas, targets).tolist()):
        end = first + len(list(run))
        penalties.append(Penalty(alpha, first, end))
        first = end
    return sorted(penalties, key=lambda penalty: -penalty.alpha)


def _field(part: str, name: str, half: str | None = None) -> Any:
    """A property that copies out a field of Fitted.features or Fitted.targets."""

    def read(self: Solution) -> Array:
        values = getattr(self.fitted, part)[name]
        return (values if half is None else values[half]).copy()

    return property(read)


class Solution:
    """As _core.types.Solution, but its arrays are made when read. Making all would take as long as
    a small fit."""

    stderr = None
    intercept = _field("targets", "intercept")
    residual_rms = _field("targets", "residual_rms")
    target_spread = _field("targets", "spread")
    centre_value = _field("targets", "centre_value", "hi")
    centre_value_low = _field("targets", "centre_value", "lo")
    unmerged = _field("targets", "unmerged")
    centre = _field("features", "centre", "hi")
    centre_low = _field("features", "centre", "lo")
    spread = _field("features", "spread")
    order = _field("features", "order")
    tolerance = _field("features", "tolerance")

    def __init__(self, fitted: Fitted, has_intercept: bool) -> None:
        self.fitted, self.has_intercept = fitted, has_intercept
        self.coef, self.factor = fitted.coef, fitted.factor
        (
            self.step,
            self.n_obs,
            self.rank,
            self.root_weight,
            self.loose_intercept,
            self.own_constant,
        ) = fitted.overall.item()

    @property
    def slope(self) -> float:
        return self.coef.item(0)


def fitted_of(solution: Any) -> Fitted:
    """Of anyone's solution, the fields that its standard errors depend on."""
    if isinstance(solution, Solution):
        return solution.fitted
    targets, features = solution.coef.shape
    fitted = new_fitted(features, targets)
    fitted.overall["n_obs"], fitted.overall["rank"] = solution.n_obs, solution.rank
    fitted.features["order"], fitted.features["centre"]["hi"] = solution.order, solution.centre
    fitted.targets["residual_rms"] = solution.residual_rms
    fitted.factor[...] = solution.factor
    return fitted


def _as_pairs(values: Array) -> Array:
    """From DOUBLE_DOUBLE to a last axis of 2."""
    return np.ascontiguousarray(values)[..., None].view(np.float64)


def _from_pairs(pairs: Array) -> Array:
    return np.ascontiguousarray(pairs, np.float64).view(DOUBLE_DOUBLE)[..., 0]


def summary_of(sums: Sums) -> Summary:
    totals, columns = sums.totals, sums.columns
    return Summary(
        rows=totals["rows"].item(),
        error=totals["error"].item(),
        weight_exponent=totals["weight_exponent"].item(),
        weight=_as_pairs(totals["weight"])[0],
        exponent=columns["exponent"].astype(np.int32),
        precision=columns["precision"].copy(),
        anchor=columns["anchor"].copy(),
        offset=_as_pairs(columns["offset"]),
        products=_as_pairs(sums.products),
    )


def sums_of(summary: Summary) -> Sums:
    """A copy, which kernels may change."""
    products = summary.products
    features = len(products) - 1
    sums = new_sums(features, products.shape[1] - features)
    totals, columns = sums.totals, sums.columns
    totals["rows"], totals["error"] = summary.rows, summary.error
    totals["weight_exponent"], totals["weight"] = (
        summary.weight_exponent,
        _from_pairs(summary.weight),
    )
    columns["exponent"], columns["precision"] = summary.exponent, summary.precision
    columns["anchor"], columns["offset"] = summary.anchor, _from_pairs(summary.offset)
    _as_pairs(sums.products)[...] = products
    return sums
