"""The basis in which polynomials are fitted and evaluated, because powers of x cancel.

A domain is an array with a last axis of (centre, centre_low, scale, unit). The rows that count have
t = (x - centre - centre_low) * scale within [-1, 1]. With Chebyshev's polynomials T, the features
are T₁(t) to T_d(t). Without an intercept they are unit * x times T₀(t) to T_(d-1)(t); with one,
the unit is 0. A series has a coefficient for each of those features, and then the intercept.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.polynomial import chebyshev

from .._core.types import Array


def conversion(domain: Array, degree: int) -> Array:
    """The matrix that takes a series to the coefficients of x to x^degree, and of any constant."""
    centre, centre_low, scale, unit = domain.tolist()
    size = degree if unit else degree + 1
    terms = np.zeros((size, size + 1))  # a row of coefficients for each, after a padding of 0
    terms[0, 1] = unit or 1
    for k in range(1, size):
        times_t = (terms[k - 1, :-1] - (centre + centre_low) * terms[k - 1, 1:]) * scale
        terms[k, 1:] = times_t if k == 1 else 2 * times_t - terms[k - 2, 1:]
    matrix = terms[:, 1:].T
    return matrix if unit else np.roll(matrix, -1, axis=(0, 1))


def features_at(domain: Array, degree: int, distances: Array) -> Array:
    """(rows, degree), given x less the centre."""
    centre, centre_low, scale, unit = domain.tolist()
    terms = chebyshev.chebvander(distances * scale, degree)
    factors = ((distances + centre_low + centre) * unit)[:, None]
    return np.asarray(terms[:, :-1] * factors if unit else terms[:, 1:])


def values_at(series: Any, domain: Any, distances: Array, intercept: bool) -> Array:
    """The first two have their last axis first, and then broadcast with x less the centre."""
    centre, centre_low, scale, unit = domain
    terms = np.roll(series, 1, axis=0) if intercept else series[:-1]
    values = chebyshev.chebval(distances * scale, terms, tensor=False)
    return np.asarray(values if intercept else values * ((distances + centre_low + centre) * unit))
