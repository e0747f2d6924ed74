"""The result of ols with absorbed effects."""

from __future__ import annotations

import functools
from collections.abc import Hashable, Mapping
from types import MappingProxyType
from typing import Any, NamedTuple, NoReturn

import numpy as np

from .._backends import backend_of_result
from .._core.errors import NoStatisticError
from .._core.types import Array
from .._data.columns import refuse_bad_values
from .._data.effects import Levels, read_new_levels
from .._data.tables import Problem, read_new_rows
from .._methods import statistics
from .._methods.absorbing import Absorption, fitted_values
from .._methods.estimate import Estimate
from .base import lazy, stores, unboxed
from .single import Fit
from .summary import feature_labels

stores(Absorption, Levels)


class Effect(NamedTuple):
    """One absorbed effect."""

    labels: Array  # sorted
    values: Array  # one for each label, or (k, labels) for k targets


class EffectsFit(Fit):
    """The result of `ols` with `absorb`: that of the fit with a dummy for every level.

    Its errors, `cov` and tests are of the slopes alone.
    """

    __slots__ = ("_has_intercept", "_levels")

    def __init__(self, levels: list[Levels], intercept: bool, *of_fit: Any) -> None:
        super().__init__(*of_fit)
        self._levels, self._has_intercept = levels, intercept

    @property
    def _shown_parameters(self) -> int:
        return self._schema.features + self._has_intercept

    def _centred(self, effect: int, part: Estimate) -> Array:
        """(targets, levels + 1): an effect's values about their mean, and then that mean."""
        taken, codes = part.absorption, self._levels[effect].codes
        if taken is None:
            return np.full((len(part.coef), len(codes) + 1), np.nan)
        columns, weights = taken.values[effect][:, codes], taken.weights[effect][codes]
        mean = np.average(columns[0], 0, weights)
        rows = np.vstack([columns[0] - mean + columns[1:].sum(axis=0), mean]).T
        values = rows[part.features :] - part.coef @ rows[: part.features]
        values[:, :-1][:, weights == 0] = np.nan
        return np.asarray(values)

    @lazy
    def _values(self) -> list[Array]:
        effects = range(len(self._levels))
        return [self._per_target(functools.partial(self._centred, own)) for own in effects]

    @lazy
    def intercept(self) -> Any:
        """What the effects leave of the constant. With `intercept=False`, the first holds it."""
        return unboxed(np.asarray(sum(own[..., -1] for own in self._values) * self._has_intercept))

    @lazy
    def _effects(self) -> dict[Hashable, Effect]:
        effects = {}
        for place, (levels, values) in enumerate(zip(self._levels, self._values, strict=True)):
            holds_rest = place == 0 and not self._has_intercept
            own = values[..., :-1] + (sum(v[..., -1:] for v in self._values) if holds_rest else 0)
            fitted = ~np.isnan(np.atleast_2d(own)).all(axis=0)
            effects[levels.name] = effect = Effect(levels.labels[fitted], own[..., fitted])
            effect.labels.flags.writeable = effect.values.flags.writeable = False
        return effects

    @lazy
    def effects(self) -> Mapping[Hashable, Effect]:
        """Each effect by its name, or else its position. Its values have a weighted mean of 0."""
        return MappingProxyType(self._effects)

    @lazy
    def within_r2(self) -> Any:
        """The share that X explains of the variance that the effects leave in y."""

        def compute(part: Estimate) -> Array:
            spread = part.absorption.within_spread if part.absorption else np.nan
            return statistics.r_squared(part.solution._replace(target_spread=np.asarray(spread)))

        return self._per_target(compute)

    def predict(self, X: Any, absorb: Any = None) -> Array:
        """Fitted values for new rows with the labels `absorb`; NaN for a level that is unseen.

        The rest is as in `Fit.predict`.
        """
        if absorb is None:
            raise TypeError(
                "this fit has absorbed effects, so predict needs their labels in absorb"
            )
        backend, schema = backend_of_result(self._backend), self._schema
        x = read_new_rows(X, schema.features, schema.names, schema.kinds)
        if not x.shape[0] and not len(absorb):
            return np.empty((0, *schema.target_shape))
        codes = read_new_levels(absorb, self._levels, Problem(x, x, None, schema.drop), backend)
        values = np.asarray(self._per_target(lambda part: fitted_values(backend, part, x, codes)))
        if not np.isfinite(values).all():
            refuse_bad_values([x], schema.drop)
        return values.T

    def _read_rows(self, backend: Any, X: Any) -> NoReturn:
        raise NoStatisticError(
            "leverages and prediction intervals need the effects' own errors, which absorbing "
            "does not give; fit their dummies as features"
        )

    def _notes(self, target: int) -> list[str]:
        names = feature_labels([own.name for own in self._levels], 0)
        counts = (np.isfinite(np.atleast_2d(own)[target, :-1]).sum() for own in self._values)
        listed = ", ".join(
            f"{n} ({count:,} levels)" for n, count in zip(names, counts, strict=True)
        )
        within = np.atleast_1d(self.within_r2)[target]
        return [*super()._notes(target), f"absorbed: {listed}   within R² {within:.6g}"]
