"""Small dense problems that need LAPACK, once for both backends."""

from __future__ import annotations

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np
import threadpoolctl

from .._core.types import Array
from .._threads import in_background

T = TypeVar("T")


def interruptibly(size: float, compute: Callable[[], T]) -> T:
    """Run a LAPACK call of about `size` multiply-adds, so that Ctrl-C need not wait for it."""
    return in_background([compute])[0] if size > 1e9 else compute()


@functools.cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401  # so that its own BLAS is found too

    return threadpoolctl.ThreadpoolController().select(user_api="blas")


_limiting_blas = threading.Lock()


@contextlib.contextmanager
def quiet_blas(size: int) -> Iterator[None]:
    """Keep small factorisations on one thread. Once woken, BLAS's others spin for a tenth of a
    second, and halve the speed of the backend's passes."""
    if not 32 < size <= 1000 or not _limiting_blas.acquire(blocking=False):
        yield
        return
    try:
        with _blas().limit(limits=1):
            yield
    finally:
        _limiting_blas.release()


def tall_qr(matrix: Array) -> tuple[Any, Array]:
    """Q as an operator, because forming it would take as long again, and R."""
    from scipy.linalg.lapack import dgemqrt, dgeqrt
    from scipy.sparse.linalg import LinearOperator

    rows, size = matrix.shape
    reflectors, blocks, _ = dgeqrt(min(32, size), matrix)

    def times(vectors: Array) -> Array:
        padded = np.pad(vectors.reshape(size, -1), [(0, rows - size), (0, 0)])
        return np.asarray(dgemqrt(reflectors, blocks, padded)[0])

    def transposed_times(vectors: Array) -> Array:
        return np.asarray(
            dgemqrt(reflectors, blocks, vectors.reshape(rows, -1), trans="T")[0][:size]
        )

    q = LinearOperator(matrix.shape, times, transposed_times, times, np.float64)
    return q, np.triu(reflectors[:size])


def graded_qr(matrix: Array) -> tuple[Array, Array, Array]:
    """Q, R and pivots with matrix[:, pivots] = Q @ R, accurate in each row whatever its size."""
    from scipy.linalg import qr

    by_size = np.argsort(-np.abs(matrix).max(axis=1), kind="stable")
    q, r, pivots = interruptibly(
        4 * matrix.size * matrix.shape[1],
        lambda: qr(
            matrix[by_size], mode="economic", pivoting=True, overwrite_a=True, check_finite=False
        ),
    )
    return q[np.argsort(by_size)], r, pivots


def graded_svd(matrix: Array) -> tuple[Array, Array, Array]:
    """U, s and V of a matrix with at least as many rows as columns, whatever the rows' sizes.

    An ordinary SVD loses the small singular values in the rounding of the large ones. But turned
    by its V, the large columns are orthogonal, so QR leaves the rest as a smaller such problem.
    """
    size = 20 * matrix.size * matrix.shape[1]
    u, s, vt = interruptibly(size, lambda: np.linalg.svd(matrix, full_matrices=False))
    large = int(np.count_nonzero(s >= 1e-4 * s[0]))
    if large == len(s):
        return u, s, vt.T
    u, r, pivots = graded_qr(matrix @ vt.T)
    s, v = r.diagonal().copy(), vt.T[:, pivots]
    left, s[large:], right = graded_svd(r[large:, large:])
    u[:, large:], v[:, large:] = u[:, large:] @ left, v[:, large:] @ right
    return u * np.copysign(1, s), np.abs(s), v


def quick_svd(matrix: Array) -> tuple[Array, Array, Array]:
    """The same, but U and s need keep only 10 digits. V is orthogonal to full precision."""
    if matrix.shape[1] > 32 and 1e-100 < np.abs(matrix).max() < 1e100:
        squares, v = interruptibly(6 * len(matrix) ** 3, lambda: np.linalg.eigh(matrix.T @ matrix))
        if squares[0] > 1e-6 * squares[-1]:
            return matrix @ v / np.sqrt(squares), np.sqrt(squares), v
    return graded_svd(matrix)


def eigenvalues(symmetric: Array) -> Array:
    return interruptibly(2 * len(symmetric) ** 3, lambda: np.linalg.eigvalsh(symmetric))
