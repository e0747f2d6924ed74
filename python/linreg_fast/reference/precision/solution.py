"""What a fit is asked for, and the arrays that it fills. _core.types.Solution explains them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..._core.types import Array
from ..plumbing.compiler import driver, record
from .double_double import DOUBLE_DOUBLE


class Penalty(NamedTuple):
    """Targets from `first` to `end` that share an alpha, and so a factorisation."""

    alpha: float
    first: int
    end: int


OVERALL = record(
    step=np.int64,
    n_obs=np.int64,
    rank=np.int64,
    root_weight=np.float64,
    loose_intercept=np.bool_,
    own_constant=np.bool_,
)
# The order and the tolerance are by position in the factor.
FEATURE = record(centre=DOUBLE_DOUBLE, spread=np.float64, order=np.int64, tolerance=np.float64)
TARGET = record(
    intercept=np.float64,
    residual_rms=np.float64,
    spread=np.float64,
    centre_value=DOUBLE_DOUBLE,
    unmerged=np.bool_,
)


class Fitted(NamedTuple):
    """A solution as kernels write it. All of it starts as zeros, which is Step.NONE."""

    overall: Array  # one OVERALL
    features: Array  # a FEATURE each
    targets: Array  # a TARGET each
    coef: Array
    factor: Array


@driver
def new_fitted(features: int, targets: int) -> Fitted:
    return Fitted(
        np.zeros(1, OVERALL),
        np.zeros(features, FEATURE),
        np.zeros(targets, TARGET),
        np.zeros((targets, features)),
        np.zeros((features, features)),
    )
