"""Opens the pickles of version 0.1.0, which name private modules that are gone."""

from __future__ import annotations

import collections
import sys
import types
from typing import Any

import numpy as np

from ._api.accumulator import Accumulator
from ._core.types import Schema, Solution, Step
from ._methods.estimate import Estimate
from ._results.single import Fit

_Record = collections.namedtuple(
    "_Record", "header coef intercept residual_rms centre centre_low spread order factor"
)
_Part = collections.namedtuple(
    "_Part", "record has_intercept penalized undetermined sandwich known_condition"
)


def _accumulator(fields: dict[str, Any], backend: str | None) -> Accumulator:
    accumulator = Accumulator()
    accumulator.__setstate__(fields | {"backend": backend, "names": None})
    return accumulator


def _estimators_fit(parts: Any, p: int, target_shape: Any, *state: Any) -> Fit:
    """An estimator asks its fit for predictions and singular values only."""
    intercept, penalized, backend, names, *_ = state
    ((_, (old, *_)),) = parts
    _, n_obs, root_weight, rank = old.header
    solution = Solution(
        Step.NONE,
        intercept,
        int(n_obs),
        int(rank),
        old.coef,
        old.intercept,
        root_weight,
        centre=old.centre[:p],
        centre_low=old.centre_low[:p],
        centre_value=old.centre[p:],
        order=old.order.astype(np.int64),
        factor=old.factor if old.factor.size else None,
    )
    return Fit([Estimate(solution, float(penalized))], Schema(p, target_shape, names), backend)


_GONE: dict[str, dict[str, Any]] = {
    "_accumulator": {"_restore": _accumulator},
    "_records": {"SolutionRecord": _Record},
    "_results.solution": {"Solution": _Part},
    "_results.fit": {"Fit": _estimators_fit, "RidgeCVFit": _estimators_fit},
}
for _name, _contents in _GONE.items():
    _module = sys.modules[f"linreg_fast.{_name}"] = types.ModuleType(f"linreg_fast.{_name}")
    vars(_module).update(_contents)
