"""Small dense problems that need LAPACK, once for both backends."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import threading
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np
import threadpoolctl

from ._records import Array
from ._results.solution import Solution
from ._results.statistics import norms
from ._threads import in_background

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
    if not 32 < size <= 256 or not _limiting_blas.acquire(blocking=False):
        yield
        return
    try:
        with _blas().limit(limits=1):
            yield
    finally:
        _limiting_blas.release()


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


def _jacobi_svd(matrix: Array) -> tuple[Array, Array, Array]:
    """LAPACK's dgejsv, by its address: SciPy's own wrapper holds the GIL, and so blocks Ctrl-C."""
    import scipy.linalg.cython_lapack

    capsule = scipy.LowLevelCallable.from_cython(scipy.linalg.cython_lapack, "dgejsv")
    unwrap = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    address = unwrap(("PyCapsule_GetPointer", ctypes.pythonapi))(
        capsule.function, capsule.signature.encode()
    )
    m, n = matrix.shape
    u, s, v = np.empty((m, n), order="F"), np.empty(n), np.empty((n, n), order="F")
    work, failed = np.empty(2 * m + 2 * n * n + 70 * n + 7), np.zeros(1, np.intc)
    rows, columns, room = np.array([[m], [n], [len(work)]], np.intc)
    # Full pivoting; U and V; no limit on the range, no transposing, no perturbation.
    arguments = [
        *np.frombuffer(b"FUVNNN", np.uint8)[:, None],
        rows,
        columns,
        np.array(matrix, order="F"),
        rows,
    ]
    arguments += [s, u, rows, v, columns, work, room, np.empty(m + 3 * n + 3, np.intc), failed]
    ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * len(arguments))(address)(
        *(a.ctypes.data for a in arguments)
    )
    if failed[0]:
        raise np.linalg.LinAlgError("the Jacobi SVD did not converge")
    return u, s * (work[0] / work[1]), v


def graded_svd(matrix: Array) -> tuple[Array, Array, Array]:
    """U, s and V of a matrix with at least as many rows as columns, whatever the rows' sizes."""
    size = 20 * matrix.size * matrix.shape[1]
    u, s, vt = interruptibly(size, lambda: np.linalg.svd(matrix, full_matrices=False))
    if s[-1] > 1e-4 * s[0]:
        return u, s, vt.T
    # Only Jacobi's method finds small singular values to full relative accuracy.
    return interruptibly(size, lambda: _jacobi_svd(matrix))


def eigenvalues(symmetric: Array) -> Array:
    return interruptibly(2 * len(symmetric) ** 3, lambda: np.linalg.eigvalsh(symmetric))


def shortest_solution(equations: Array, right_sides: Array) -> Array:
    """The minimum-norm solutions of independent equations."""
    from scipy.linalg import solve_triangular

    q, r, pivots = graded_qr(equations.T)
    solution = np.zeros((equations.shape[1], right_sides.shape[1]))
    for _ in range(2):  # the second round makes small equations hold beside large ones
        misfit = right_sides - equations @ solution
        solution += q @ solve_triangular(r, misfit[pivots], trans="T", check_finite=False)
    return solution


def _linked_sets(links: Array) -> list[tuple[Array, Array]]:
    """The rows and columns of each connected part of a boolean matrix."""
    sets, left = [], np.asarray(links.any(axis=0))
    while left.any():
        columns = np.arange(len(left)) == left.argmax()
        while True:
            rows = links[:, columns].any(axis=1)
            reached = links[rows].any(axis=0)
            if (reached == columns).all():
                break
            columns = reached
        sets.append((np.flatnonzero(rows), np.flatnonzero(columns)))
        left &= ~columns
    return sets


def minimum_norm(basic: Solution, epsilon: float) -> Solution:
    """Spread a solution that gives dependent columns no weight over them, to the least norm."""
    record, rank, p = basic.record, basic.rank, basic.features
    pivots, dependent = basic.pivots, record.order[rank:].astype(np.intp)
    multiples = record.factor[:rank, rank:]
    coef = record.coef.copy()
    undetermined = np.zeros(p + 1, bool)
    undetermined[dependent] = True
    # Separately, so that one set's rounding errors cannot swamp another's coefficients.
    for rows, columns in _linked_sets(multiples != 0):
        involved = np.concatenate([pivots[rows], dependent[columns]])
        equations = np.hstack([np.eye(len(rows)), multiples[np.ix_(rows, columns)]])
        coef[:, involved] = shortest_solution(equations, record.coef[:, pivots[rows]].T).T
        undetermined[involved] = True

    # A dependent column is its multiples of the pivots plus a constant, which the intercept takes.
    terms = np.vstack([record.centre[dependent], -multiples * record.centre[pivots, None]])
    constants = terms.sum(axis=0)
    sizes = norms(terms) + record.spread[dependent]
    undetermined[p] = (np.abs(constants) > 4 * max(epsilon, 2.0**-52) * sizes).any()
    intercept = record.intercept - coef[:, dependent] @ constants
    return basic._replace(
        record=record._replace(coef=coef, intercept=intercept), undetermined=undetermined
    )
