"""The residuals of many targets, a block of rows and a group of targets at a time."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ..._core.types import Array, Path, Residuals
from ..plumbing.compiler import kernel
from ..plumbing.data import Data, part_of, read_columns
from .double_double import DOUBLE_DOUBLE, DoubleDouble, store, subtract_product, two_sum, widen
from .residuals import add_squares, read_exactly

_BLOCK_ROWS, _GROUP_TARGETS = 512, 512


def pieces(count: int, step: int, stop: Array) -> Iterator[slice]:
    return (slice(i, min(i + step, count)) for i in range(0, count, step) if not stop[0])


@np.errstate(all="ignore")
def weigh_squares(
    data: Data, residuals: Residuals, weights: Array, wanted: Array, stop: Array
) -> Array:
    """weights @ r², for weights of shape (count, rows) and float64 residuals r, of which those that
    are not finite count as 0. Groups without a `wanted` target keep sums of 0."""
    (targets, p), sums = residuals.coef.shape, np.zeros((len(weights), len(wanted)))
    offsets = residuals.centre_value_low - residuals.coef @ residuals.centre_low
    for rows in pieces(len(data.x), _BLOCK_ROWS, stop):
        x = read_columns(data, rows, slice(0, p), residuals.centre)
        for own in pieces(targets, _GROUP_TARGETS, stop):
            if wanted[own].any():
                columns = slice(p + own.start, p + own.stop)
                values = read_columns(data, rows, columns, residuals.centre_value[own])
                values -= residuals.coef[own] @ x + offsets[own, None]
                values *= residuals.scales[own, None]
                values *= values
                values[~(values < np.inf)] = 0
                sums[:, own] += weights[:, rows] @ values.T
    return sums


@np.errstate(all="ignore")
def path_squares(data: Data, path: Path, stop: Array) -> Array:
    """As Backend.path_squares."""
    (targets, p), sums = path.slopes.shape, np.zeros((len(path.mixing), len(path.slopes)))
    for rows in pieces(len(data.x), _BLOCK_ROWS, stop):
        x = read_columns(data, rows, slice(0, p), np.zeros(p))
        for own in pieces(targets, 1 + _GROUP_TARGETS // len(sums), stop):
            count = own.stop - own.start
            fits = (path.basis[:, None] * path.slopes[own]).reshape(-1, p) @ x
            residuals = (path.mixing @ fits.reshape(len(path.basis), -1)).reshape(
                len(sums), count, -1
            )
            residuals -= read_columns(
                data, rows, slice(p + own.start, p + own.stop), np.zeros(count)
            )
            residuals *= residuals
            sums[:, own] += (residuals @ path.weights[:, rows, None])[..., 0]
    return sums


@kernel
def _write_params(coef: Array, centre: Array, centre_low: Array, params: Array) -> None:
    """`centre` and its low parts have an entry for each column of [X, y]."""
    targets, p = coef.shape
    for t in range(targets):
        store(params[t, 0], two_sum(centre[p + t], centre_low[p + t]))
        for j in range(p):
            store(params[t, 1 + j], widen(coef[t, j]))
            subtract_product(
                params[t, 0], widen(coef[t, j]), DoubleDouble(centre[j], centre_low[j])
            )


def params_of(coef: Array, centre: Array, centre_low: Array) -> Array:
    """As residuals.py takes them, of fits through a centre."""
    params = np.empty((len(coef), 1 + coef.shape[1]), DOUBLE_DOUBLE)
    coef, centre, centre_low = (np.array(own, order="C") for own in (coef, centre, centre_low))
    _write_params(coef, centre, centre_low, params)
    return params


@np.errstate(all="ignore")
def exact_residuals(data: Data, residuals: Residuals, stop: Array) -> Array:
    """As Backend.residuals, transposed."""
    (targets, p), out = residuals.coef.shape, np.empty(data.y.shape[::-1])
    centre = np.concatenate([residuals.centre, residuals.centre_value])
    centre_low = np.concatenate([residuals.centre_low, residuals.centre_value_low])
    params = params_of(residuals.coef, centre, centre_low)
    for own in pieces(targets, _GROUP_TARGETS, stop):
        for rows in pieces(len(data.x), _BLOCK_ROWS, stop):
            count, size = own.stop - own.start, rows.stop - rows.start
            (hi, lo), weights = np.empty((2, 1 + p + count, size)), np.empty(size)
            read_exactly(
                part_of(data, rows, slice(None), own), 0, size, np.zeros(len(hi)), hi, lo, weights
            )
            squares, none = np.zeros(count, DOUBLE_DOUBLE), np.zeros(count, np.bool_)
            add_squares(hi, lo, np.ones(size), params[own], none, squares)
            blank = np.nan if data.drop else 0.0
            out[own, rows] = np.where(weights > 0, hi[1 + p :] * residuals.scales[own, None], blank)
    return out
