"""Dependent columns: what each is made of, and the solution of least norm."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..._core.types import Array
from ..plumbing.compiler import driver, kernel
from .double_double import (
    DOUBLE_DOUBLE,
    DoubleDouble,
    add,
    add_to,
    ldexp,
    load,
    multiply,
    precise_dot,
    store,
    subtract,
    times_power,
    widen,
)
from .null_space import factor_null_space, remove_null_space
from .pivoted import RESOLUTION, Factor, regress
from .solution import Fitted
from .summary import Sums, root_mean, square_of


class Dependence(NamedTuple):
    """An entry for each dependent column, in the factor's order."""

    multiples: Array  # its regression on the pivots
    noise: Array  # how much of what is left of it could be rounding


@kernel
def _scaled_square(summary: Sums, factor: Factor, j: int) -> float:
    return ldexp(square_of(summary.products, j).hi, -2 * factor.columns[j].exponent)


@kernel
def _regress_dependent(summary: Sums, factor: Factor, stop: Array, out: Dependence) -> None:
    count, rank = out.multiples.shape
    for d in range(count):
        if stop[0]:
            return
        j, multiples = factor.order[rank + d], out.multiples[d]
        out.noise[d] = regress(factor, j, multiples)
        tolerance = max(out.noise[d], factor.columns[j].threshold)
        for i in range(rank):
            pivot = factor.order[i]
            norm = np.sqrt(_scaled_square(summary, factor, pivot) + factor.columns[pivot].penalty)
            # A term too small to tell from the input's rounding is no part of the dependence.
            if abs(multiples[i].hi) * norm <= tolerance:
                store(multiples[i], widen(0.0))


@driver
def find_dependence(summary: Sums, factor: Factor, rank: int, stop: Array) -> Dependence:
    count = len(factor.means) - rank
    dependence = Dependence(np.zeros((count, rank), DOUBLE_DOUBLE), np.zeros(count))
    if count:
        _regress_dependent(summary, factor, stop, dependence)
    return dependence


@kernel
def _write_null_vectors(factor: Factor, multiples: Array, vectors: Array) -> None:
    """Each dependence as coefficients that change no fitted value, in the caller's units."""
    count, rank = multiples.shape
    for d in range(count):
        vectors[rank + d, d] = ldexp(-1.0, -factor.columns[factor.order[rank + d]].units)
        for i in range(rank):
            vectors[i, d] = ldexp(multiples[d, i].hi, -factor.columns[factor.order[i]].units)


@kernel
def _objective(summary: Sums, factor: Factor, target: int, slopes: Array, b: Array) -> DoubleDouble:
    """y'y - 2 b'X'y + b'X'X b about the means, plus the penalty. `b` is work space."""
    p = len(slopes)
    total = square_of(summary.products, p + target)
    for i in range(p):
        column, slope = factor.columns[factor.order[i]], load(slopes[i])
        store(b[factor.order[i]], times_power(slope, -column.exponent))
        total = add(total, multiply(multiply(slope, slope), widen(column.penalty)))
    for i in range(p):
        row = summary.products[i]
        half = subtract(precise_dot(b[i + 1 :], row[i + 1 :]), load(row[p + target]))
        total = add(
            total, multiply(load(b[i]), add(add(half, half), multiply(load(b[i]), load(row[i]))))
        )
    return total


@kernel
def _shorten(
    summary: Sums,
    factor: Factor,
    reflectors: Array,
    swaps: Array,
    coef: Array,
    work: Array,
    stop: Array,
    estimates: Array,
    slopes: Array,
) -> None:
    for t in range(len(estimates)):
        if stop[0]:
            return
        own, own_slopes = estimates[t], slopes[t]
        at_means = precise_dot(own_slopes, factor.means)
        for i in range(len(coef)):
            coef[i] = ldexp(own_slopes[i].hi, -factor.columns[factor.order[i]].units)
        remove_null_space(reflectors, swaps, coef)
        for i in range(len(coef)):
            slope = ldexp(coef[i], factor.columns[factor.order[i]].units)
            if slope != own_slopes[i].hi:  # slopes outside any dependence keep all their digits
                store(own_slopes[i], widen(slope))
        add_to(own.intercept, subtract(at_means, precise_dot(own_slopes, factor.means)))
        store(own.objective, _objective(summary, factor, factor.first_target + t, own_slopes, work))
        mean_square = multiply(load(own.mean_residual), load(own.mean_residual))
        add_to(own.objective, multiply(load(summary.totals[0].weight), mean_square))


@driver
def minimize_norm(
    summary: Sums,
    factor: Factor,
    dependence: Dependence,
    stop: Array,
    estimates: Array,
    slopes: Array,
) -> None:
    """Spread the slopes over the dependent columns, to the least norm in the caller's units."""
    p = len(factor.means)
    vectors = np.zeros((p, len(dependence.noise)))
    _write_null_vectors(factor, dependence.multiples, vectors)
    swaps = factor_null_space(vectors, stop)
    coef, work = np.zeros(p), np.zeros(p, DOUBLE_DOUBLE)
    _shorten(summary, factor, vectors, swaps, coef, work, stop, estimates, slopes)


@kernel
def _moves_intercept(summary: Sums, factor: Factor, dependence: Dependence, d: int) -> bool:
    """A dependent column is multiples of the pivots plus a constant. Unless that is 0, to within
    the input's rounding and the multiples' own error, the data do not determine the intercept."""
    means, multiples, totals = factor.means, dependence.multiples[d], summary.totals[0]
    rank = len(multiples)
    constant = subtract(load(means[rank + d]), precise_dot(multiples, means)).hi
    distance = terms = 0.0
    for i in range(rank):
        distance += abs(means[i].hi) if multiples[i].hi else 0.0
        terms += abs(multiples[i].hi * means[i].hi)
    j = factor.order[rank + d]
    left, error = factor.columns[j].remainder.hi, 0.0
    if left > RESOLUTION**2 * _scaled_square(summary, factor, j):
        error = np.sqrt(left / totals.rows) * distance
    rounding = dependence.noise[d] / np.sqrt(totals.weight.hi)
    return abs(constant) > 4 * (rounding + error) + 1e-28 * terms


@kernel
def describe_dependence(summary: Sums, factor: Factor, dependence: Dependence, out: Fitted) -> None:
    """Add the dependent columns to what describe_factor wrote."""
    count, rank = dependence.multiples.shape
    for d in range(count):
        column = factor.columns[factor.order[rank + d]]
        for i in range(rank):
            exponent = column.units - factor.columns[factor.order[i]].units
            out.factor[i, rank + d] = ldexp(dependence.multiples[d, i].hi, exponent)
        tolerance = max(dependence.noise[d], column.threshold)
        out.features[rank + d].tolerance = root_mean(summary.totals[0], tolerance**2, column.units)
        if _moves_intercept(summary, factor, dependence, d):
            out.overall[0].loose_intercept = True
