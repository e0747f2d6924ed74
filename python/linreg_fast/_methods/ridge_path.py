"""The residuals of ridge for a whole grid of alphas.

With X's singular values s and whitened rows q, a penalty takes the share d = alpha / (s² + alpha)
from each direction. A row's residual is then that without the penalty plus q . (d * slopes).
"""

from __future__ import annotations

import numpy as np

from .._backends import Backend
from .._core.types import Array, Path
from .leverage import MANY_TARGETS, multiply, target_groups, view_transposed
from .spectral import quiet_blas
from .statistics import square

# The pairs of a target and an alpha that one product takes.
PAIRS = 256


def damping_of(sizes: Array, alphas: Array) -> Array:
    """d, as (alphas, directions)."""
    return np.asarray(1 / (1 + square(sizes / np.sqrt(alphas)[:, None])))


def squared_errors(
    backend: Backend, damping: Array, slopes: Array, whitened: Array, residuals: Array, scale: Array
) -> Array:
    """Per target and alpha, the sum over some rows of (scale * the ridge residual)²."""
    sums = np.empty((len(slopes), len(damping)))
    for targets in target_groups(len(slopes), PAIRS // len(damping)):
        shrunk = damping * slopes[targets, None]
        count = len(shrunk)
        left_out = multiply(backend, shrunk.reshape(count * len(damping), -1), whitened)
        left_out = left_out.reshape(count, *scale.shape)
        left_out += residuals[targets, None]
        left_out *= scale
        sums[targets] = np.einsum("tar,tar->ta", left_out, left_out)
    return sums


def _few_directions(damping: Array, tolerances: Array) -> tuple[Array, Array]:
    """A basis and its mixing that give each alpha's damping to within a tolerance. Damping is
    smooth in alpha, so about ten vectors do for a grid of any length."""
    tolerances = np.maximum(tolerances, 1e-15 * np.abs(damping).max(axis=1) + 1e-300)
    with quiet_blas(min(max(damping.shape), 512)):
        _, sizes, basis = np.linalg.svd(damping / tolerances[:, None], full_matrices=False)
        basis = basis[: max(np.count_nonzero(sizes > 1), 1)]
        return basis, damping @ basis.T


def path_errors(
    backend: Backend,
    damping: Array,
    slopes: Array,
    whitened: Array,
    residuals: Array,
    scale: Array,
    tolerances: Array,
) -> Array:
    """As squared_errors, but it may overwrite `scale`, and miss each damping by its tolerance."""
    if len(slopes) < MANY_TARGETS or not np.isfinite(damping.sum()) or not damping.size:
        return squared_errors(backend, damping, slopes, whitened, residuals, scale)
    path = Path(-slopes, *_few_directions(damping, tolerances), np.square(scale, out=scale))
    return backend.path_squares(view_transposed(backend, whitened, residuals), path).T
