"""Classic standard errors.

That of a combination v of the parameters is |inverse(R') v| times the residuals' rms, divided by
the root of the degrees of freedom. For a slope v picks that feature. For the intercept it is the
features' centre, and a 1 for the fitted value there.
"""

from __future__ import annotations

import numpy as np

from ..._core.types import Array
from ..plumbing.compiler import kernel
from .solution import Fitted


@kernel
def _hypot(a: float, b: float) -> float:
    """sqrt(a² + b²) for a >= 0, without overflow. Most sizes need no such care, which is slow."""
    return np.sqrt(a * a + b * b) if 1e-150 < a + abs(b) < 1e150 else np.hypot(a, b)


@kernel
def _whitened_norm(factor: Array, vector: Array, norm: float) -> float:
    """The length of [norm, inverse(R') vector]. Columns may be in any units, so this divides before
    it multiplies."""
    for j in range(len(vector)):
        vector[j] /= factor[j, j]
        for i in range(j):
            vector[j] -= vector[i] * (factor[i, j] / factor[j, j])
        norm = _hypot(norm, vector[j])
    return norm


@kernel
def find_standard_errors(
    fitted: Fitted, intercept: bool, vector: Array, errors: Array, stop: Array
) -> None:
    """As Backend.standard_errors. `vector` is work space, with an entry for each pivot."""
    features, overall, p = fitted.features, fitted.overall[0], len(fitted.features)
    freedom = overall.n_obs - overall.rank - intercept
    root_freedom = np.sqrt(freedom) if freedom > 0 else np.nan
    for position in range(p + 1):
        if stop[0]:
            return
        norm = np.nan
        if position < overall.rank:
            for j in range(len(vector)):
                vector[j] = j == position
            norm = _whitened_norm(fitted.factor, vector, 0.0)
        elif position == p and intercept:
            for j in range(len(vector)):
                vector[j] = features[features[j].order].centre.hi
            norm = _whitened_norm(fitted.factor, vector, 1.0)
        parameter = features[position].order if position < p else p
        for t in range(len(errors)):
            errors[t, parameter] = fitted.targets[t].residual_rms / root_freedom * norm
