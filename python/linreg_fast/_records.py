"""What passes between the facade and a backend. Both backends use these layouts."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

Array: TypeAlias = "np.ndarray[Any, np.dtype[Any]]"

# Up to this many features, a matrix of columns by columns is the fastest way for any rows.
FEW_FEATURES = 32
# Merging columns that differ by rounding alone gives F ratios up to about 11. Real signal gives
# thousands.
MOST_FREE_RATIO = 30.0

# The status of a solution.
SOLVED, DEPENDENT, NO_ROWS, REFUSED = range(4)
# The state of one of many fits. Only a backend sees the last.
UNDETERMINED, FITTED, PENDING = range(3)
# What follows the features' unit errors in a row of ManyFits.details. A unit error is a standard
# error divided by residual_rms / sqrt(degrees of freedom). Only lines ask for the centre.
(
    UNIT_INTERCEPT_ERROR,
    RESIDUAL_RMS,
    TARGET_SPREAD,
    ROOT_WEIGHT,
    CENTRE_HI,
    CENTRE_LO,
    CENTRE_VALUE,
    DETAILS,
) = range(8)


class Block(NamedTuple):
    """Columns of one type: native float64, float32, or integers that float64 holds exactly."""

    values: Array  # (..., rows, columns); NaN is missing
    low: Array | None  # what float64 rounded off each value, with the same strides
    epsilon: float  # relative precision of the values as given; 0 if they are exact

    def viewed(self, view: Any) -> Block:
        """Apply an indexing or reshaping function to the values and their low parts."""
        return Block(view(self.values), None if self.low is None else view(self.low), self.epsilon)


Blocks: TypeAlias = Sequence[Block]


class ManyFits(NamedTuple):
    """The settings of many fits, and the arrays that a backend fills, one row per fit."""

    intercept: bool
    alpha: float
    min_rows: int
    coef: Array
    intercepts: Array
    counts: Array
    states: Array
    details: Array  # no columns unless statistics are wanted


class Windows(NamedTuple):
    """Row i's window: the rows j <= i with i - j < rows that are close enough in time."""

    rows: int
    ticks: Array  # times as int64 or as float64; the other, or both, are empty
    times: Array
    tick_span: int | np.uint64  # the shortest gap that a window does not hold
    longest_gaps: Array  # with float64 times: the longest that each row's window holds


class SolutionRecord(NamedTuple):
    """Views of one flat float64 array, in this order. Columns are the features, then targets."""

    header: Array  # status, rows, root of the total weight, rank
    coef: Array  # (targets, features); of least norm if columns are dependent
    intercept: Array
    residual_rms: Array
    centre: Array  # per column: a feature's mean, or the fitted value there; 0 without an intercept
    centre_low: Array
    spread: Array  # per column: the root mean square about the mean, or about 0
    order: Array  # the feature at each position of the factor
    # R'R = (centred X'WX + alpha) / weight. Past the rank, a column holds the multiples of the
    # pivot columns that make up that dependent one.
    factor: Array
    # Per position: how far a row may lie from that column's dependence.
    tolerance: Any = None
    # Per target: 1 if it kept columns apart that are dependent within their rounding. The factor is
    # that of the least alpha, and keeps them apart only if all targets of that alpha do.
    unmerged: Any = None
    loose_intercept: Any = None  # [1] if a dependence leaves the intercept undetermined
    # [1] if the features span a constant, in a fit without an intercept. The targets' spreads are
    # then about their means.
    own_constant: Any = None


class SummaryRecord(NamedTuple):
    """Views of one flat float64 array, in this order. A complex number is a double-double."""

    header: Array  # rows, and the power of two by which the weights are divided
    weight: Array  # complex, one entry
    exponent: Array  # per column: the power of two by which it is divided
    precision: Array  # per column: the epsilon of its input, or 0 if that was exact
    anchor: Array  # per column: the mean is anchor + offset
    offset: Array  # complex
    # Complex, (features + 1, columns): centred products from the diagonal on, then a row with the
    # targets' squares.
    products: Array


def solution_size(features: int, targets: int) -> int:
    return 6 + (features + 6) * targets + features * (features + 5)


def solution_record(data: Array, features: int, targets: int) -> SolutionRecord:
    width = features + targets
    a = 4 + targets * features
    b = a + 2 * targets
    c = b + 3 * width
    d = c + features * (features + 1)
    return SolutionRecord(
        data[:4],
        data[4:a].reshape((targets, features)),
        data[a : a + targets],
        data[a + targets : b],
        data[b : b + width],
        data[b + width : c - width],
        data[c - width : c],
        data[c : c + features],
        data[c + features : d].reshape((features, features)),
        data[d : d + features],
        data[d + features : -2],
        data[-2:-1],
        data[-1:],
    )


def summary_size(features: int, targets: int) -> int:
    return 4 + (features + targets) * (5 + 2 * (features + 1))


def summary_record(data: Array, features: int, targets: int) -> SummaryRecord:
    width = features + targets
    return SummaryRecord(
        data[:2],
        data[2:4].view(np.complex128),
        data[4 : 4 + width],
        data[4 + width : 4 + 2 * width],
        data[4 + 2 * width : 4 + 3 * width],
        data[4 + 3 * width : 4 + 5 * width].view(np.complex128),
        data[4 + 5 * width :].view(np.complex128).reshape((features + 1, width)),
    )
