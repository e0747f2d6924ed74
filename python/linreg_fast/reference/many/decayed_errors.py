"""Standard errors under decay.

With G the features' products under the decay, and H under its square, the covariance is
inverse(G) H inverse(G) times the noise. Both come as factors, which keep their digits in float64.
"""

from __future__ import annotations

import numpy as np

from ..._core.types import Array
from ..plumbing.compiler import driver
from ..precision.double_double import load, subtract
from ..precision.solution import Fitted
from .results import Results

# Less than this share of the total weight is no degree of freedom but rounding.
_LEAST_FREEDOM = 1e-9


@driver
def _root_of(squared: Fitted, fitted: Fitted, intercept: bool) -> Array:
    """Rows whose products are H's, per unit of weight, of [X - the fit's centre, 1]."""
    p, rank = len(fitted.features), squared.overall[0].rank
    root = np.zeros((rank + 1, p + 1))
    for position in range(p):
        j = squared.features[position].order
        root[rank, j] = subtract(
            load(squared.features[j].centre), load(fitted.features[j].centre)
        ).hi
        for i in range(rank):
            if position < rank:
                root[i, j] = squared.factor[i, position] if i <= position else 0.0
            for pivot in range(i if position >= rank else rank, rank):
                root[i, j] += squared.factor[i, pivot] * squared.factor[pivot, position]
    root[rank, p] = intercept
    return root


@driver
def store_decayed_errors(
    fitted: Fitted,
    squared: Fitted,
    decay: float,
    squared_decay: float,
    intercept: bool,
    results: Results,
    slot: int,
) -> None:
    """In place of the classic ones. The two numbers are the sums of the decay and of its square."""
    p, rank, factor = len(fitted.features), fitted.overall[0].rank, fitted.factor
    root, whitened, errors = _root_of(squared, fitted, intercept), np.empty(p), np.zeros(p + 1)
    ratio, left = squared.overall[0].root_weight / fitted.overall[0].root_weight, decay
    for row in root:
        left -= (ratio * row[p]) ** 2
        for i in range(rank):
            whitened[i] = row[fitted.features[i].order]
            for j in range(i):
                whitened[i] -= whitened[j] * factor[j, i]
            whitened[i] /= factor[i, i]
            left -= (ratio * whitened[i]) ** 2
        for i in range(rank - 1, -1, -1):
            feature = fitted.features[i].order
            for j in range(i + 1, rank):
                whitened[i] -= factor[i, j] * whitened[j]
            whitened[i] /= factor[i, i]
            row[p] -= whitened[i] * fitted.features[feature].centre.hi
            errors[feature] = np.hypot(errors[feature], whitened[i])
        errors[p] = np.hypot(errors[p], row[p])
    left = left if left > _LEAST_FREEDOM * decay else np.nan
    scale = fitted.targets[0].residual_rms * (ratio / np.sqrt(left))
    for j in range(p + 1):
        value = results.coef[slot, j] if j < p else results.intercept[slot] if intercept else np.nan
        results.stderr[slot, j] = errors[j] * scale if value == value else np.nan
    results.freedom[slot] = left * decay / squared_decay
    results.root_weight[slot] *= np.sqrt(decay / squared_decay)
