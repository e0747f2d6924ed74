"""Statistics of fits that are kept as rows of ManyFits.details: lines, batches, groups, windows."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._records import RESIDUAL_RMS, ROOT_WEIGHT, TARGET_SPREAD, UNIT_INTERCEPT_ERROR, Array
from . import statistics


class Members(NamedTuple):
    details: Array
    n_obs: Array
    features: int
    has_intercept: bool

    def detail(self, which: int) -> Array:
        return self.details[..., self.features + which]

    def freedom(self) -> Array:
        return np.asarray(self.n_obs - self.features - self.has_intercept)

    def error_scale(self) -> Array:
        return statistics.error_scale(self.detail(RESIDUAL_RMS), self.freedom())

    def stderr(self) -> Array:
        return np.asarray(self.details[..., : self.features] * self.error_scale()[..., None])

    def intercept_stderr(self) -> Array:
        unit = self.detail(UNIT_INTERCEPT_ERROR) if self.has_intercept else np.nan
        return np.asarray(unit * self.error_scale())

    def r2(self) -> Array:
        return statistics.r_squared(self.detail(RESIDUAL_RMS), self.detail(TARGET_SPREAD))

    def sigma(self) -> Array:
        return np.asarray(self.error_scale() * self.detail(ROOT_WEIGHT))
