"""The float64 pass over the data: sums of products, about a shift that lies near the mean."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..._core.types import Array
from ..normal_equations import dot, multiply_columns
from ..plumbing.compiler import driver, kernel
from ..plumbing.data import BLOCK_ROWS, Data, read_block, read_row
from .accuracy import MOST_CANCELLATION, in_range

# From this many columns on, BLAS multiplies a panel faster than a plain loop.
BLAS_COLUMNS = 24
# Where in the data the shift is sampled. The steps are uneven, so as to fall in with no season.
_SAMPLE_PLACES = (0.05, 0.41, 0.73, 0.17, 0.5, 0.83, 0.29, 0.61, 0.97)
SAMPLE_ROWS = len(_SAMPLE_PLACES) + 1
_VECTORS = 10


class Moments(NamedTuple):
    """The arrays of a float64 fit. Vectors have an entry per column of [X, y]."""

    # Products of [1, X - shift, y - shift]: a row for the 1s and for each feature, from the
    # diagonal on, then a row with the targets' squares.
    sums: Array
    carries: Array  # what adding to each sum has rounded away so far
    block_sums: Array  # those of one block of rows
    factor: Array
    factored: Array  # the alpha of the factor, and its sensitivity; NaN until they are known
    samples: Array
    shift: Array
    means: Array
    squares: Array  # about the point that the fit passes through: the mean, or 0
    shifted_squares: Array  # the size of the terms that went into them
    intercepts: Array  # these three have an entry per target
    residual_squares: Array
    verdicts: Array
    norms: Array  # these two are work space
    probe: Array


@driver
def memory_shape(features: int, targets: int) -> tuple[int, int]:
    """Moments lie in one piece of memory, because an allocation costs as much as a small fit."""
    return _VECTORS + SAMPLE_ROWS + 3 * (features + 2) + features, 1 + features + targets


@driver
def new_memory(features: int, targets: int) -> Array:
    return np.empty(memory_shape(features, targets))


@kernel
def moments_in(memory: Array, features: int) -> Moments:
    size = features + 2
    matrices = memory[_VECTORS + SAMPLE_ROWS :]
    return Moments(
        sums=matrices[:size],
        carries=matrices[size : 2 * size],
        block_sums=matrices[2 * size : 3 * size],
        factor=matrices[3 * size :],
        samples=memory[_VECTORS : _VECTORS + SAMPLE_ROWS],
        shift=memory[0],
        means=memory[1],
        squares=memory[2],
        shifted_squares=memory[3],
        intercepts=memory[4],
        residual_squares=memory[5],
        verdicts=memory[6],
        norms=memory[7],
        probe=memory[8],
        factored=memory[9],
    )


@driver
def panel_shape(columns: int, rows: int) -> tuple[int, int]:
    """Room for a block of rows, padded so that vector instructions leave no remainder."""
    most = BLOCK_ROWS if columns <= 8192 else 32
    return 1 + columns, most if rows > most else (rows + 31) // 32 * 32


@kernel
def _median(a: float, b: float, c: float) -> float:
    low, high = (a, b) if a < b else (b, a)
    middle = high if high < c else c
    return low if low > middle else middle


@kernel
def sample_shift(data: Data, begin: int, end: int, memory: Array, stop: Array) -> None:
    """Shift each column by one of its own values, near its middle: a median of three medians."""
    features, wanted = data.x.shape[1], len(_SAMPLE_PLACES)
    moments = moments_in(memory, features)
    samples, found = moments.samples, 0
    # If none of the sampled rows counts, go on to look through all the rows for one that does.
    for attempt in range(wanted + end - begin if end > begin else 0):
        if attempt >= wanted and (found or stop[0]):
            break
        place = (
            int(_SAMPLE_PLACES[attempt] * (end - begin)) if attempt < wanted else attempt - wanted
        )
        found += read_row(data, begin + place, samples[found], samples[wanted]) > 0
    for j in range(features + data.y.shape[1]):
        for i in range(found, wanted):
            samples[i, j] = samples[i - found, j] if found else 0.0
        moments.shift[j] = _median(
            _median(samples[0, j], samples[1, j], samples[2, j]),
            _median(samples[3, j], samples[4, j], samples[5, j]),
            _median(samples[6, j], samples[7, j], samples[8, j]),
        )


@kernel
def add_compensated(sums: Array, carries: Array, i: int, j: int, term: float) -> None:
    """Kahan summation, whose error does not grow with the number of terms."""
    corrected = term + carries[i, j]
    total = sums[i, j] + corrected
    carries[i, j] = corrected - (total - sums[i, j])
    sums[i, j] = total


@kernel
def clear(matrix: Array) -> None:
    for i in range(matrix.shape[0]):
        for j in range(matrix.shape[1]):
            matrix[i, j] = 0.0


@kernel
def _apply_weights(panel: Array) -> None:
    """Turn a block into [1, X - shift, y - shift], each row times the root of its weight."""
    for r in range(panel.shape[1]):
        panel[0, r] = np.sqrt(panel[0, r])
    for j in range(1, len(panel)):
        for r in range(panel.shape[1]):
            panel[j, r] *= panel[0, r]


@kernel
def _add_block(
    panel: Array, block_sums: Array, is_first: bool, sums: Array, carries: Array
) -> None:
    """Add the panel's products to the sums, and the targets' squares, which they lack."""
    last = len(sums) - 1
    for j in range(last, len(panel)):
        block_sums[last, j] = dot(panel[j], panel[j])
    for i in range(last + 1):
        for j in range(i, len(panel)):
            if is_first:
                sums[i, j], carries[i, j] = block_sums[i, j], 0.0
            else:
                add_compensated(sums, carries, i, j, block_sums[i, j])


@kernel
def sum_by_loops(data: Data, begin: int, end: int, memory: Array, panel: Array, stop: Array) -> int:
    """Fill Moments.sums from at least one row, and give the number of rows that count."""
    features, rows = data.x.shape[1], 0
    moments = moments_in(memory, features)
    for start in range(begin, end, panel.shape[1]):
        if stop[0]:
            break
        rows += read_block(data, start, end, moments.shift, panel, panel)
        if data.weights.size or data.drop:
            _apply_weights(panel)
        multiply_columns(panel, features, moments.block_sums)
        _add_block(panel, moments.block_sums, start == begin, moments.sums, moments.carries)
    return rows


@kernel
def _read_shifted(data: Data, begin: int, end: int, memory: Array, panel: Array) -> int:
    rows = read_block(data, begin, end, moments_in(memory, data.x.shape[1]).shift, panel, panel)
    if data.weights.size or data.drop:
        _apply_weights(panel)
    return rows


@kernel
def _add_to_moments(panel: Array, block_sums: Array, is_first: bool, memory: Array) -> None:
    moments = moments_in(memory, len(block_sums) - 2)
    _add_block(panel, block_sums, is_first, moments.sums, moments.carries)


@driver
def _sum_by_blas(data: Data, begin: int, end: int, memory: Array, panel: Array, stop: Array) -> int:
    """As sum_by_loops. Compiled code would call SciPy's BLAS, whose idle threads spin against those
    of NumPy's, which the later steps use."""
    terms, rows = 1 + data.x.shape[1], 0
    block_sums = np.empty((terms + 1, len(panel)))
    left, right, products = panel[:terms], panel.T, block_sums[:terms]
    for start in range(begin, end, panel.shape[1]):
        if stop[0]:
            break
        rows += _read_shifted(data, start, end, memory, panel)
        np.dot(left, right, products)
        _add_to_moments(panel, block_sums, start == begin, memory)
    return rows


@driver
def sum_products(data: Data, begin: int, end: int, memory: Array, panel: Array, stop: Array) -> int:
    if len(panel) < BLAS_COLUMNS:
        return sum_by_loops(data, begin, end, memory, panel, stop)
    return _sum_by_blas(data, begin, end, memory, panel, stop)


@kernel
def centred_square(sums: Array, j: int) -> float:
    last = len(sums) - 1
    return sums[1 + j if j < last else last, 1 + j] - sums[0, 1 + j] * (sums[0, 1 + j] / sums[0, 0])


@kernel
def measure_columns(memory: Array, features: int, intercept: bool) -> tuple[bool, bool, bool]:
    """Fill the means and the squares from the sums.

    Gives whether they are sound, which they are not after an overflow, an underflow or a value to
    refuse; whether the shifts were close enough to the means; and whether any squares are blank.
    Those are 0, either as a constant's are or from underflow.
    """
    moments = moments_in(memory, features)
    sums, weight = moments.sums, moments.sums[0, 0]
    sound, close, has_blanks = in_range(weight), True, False
    moments.factored[0] = np.nan
    for j in range(sums.shape[1] - 1):
        mean = moments.means[j] = moments.shift[j] + sums[0, 1 + j] / weight
        centred, shifted = (
            centred_square(sums, j),
            sums[1 + (j if j < features else features), 1 + j],
        )
        to_origin = 0.0 if intercept else weight * mean * mean
        moments.squares[j], moments.shifted_squares[j] = centred + to_origin, shifted + to_origin
        has_blanks |= shifted + to_origin == 0
        sound &= (in_range(shifted + to_origin) or shifted + to_origin == 0) and centred >= 0
        close &= shifted <= MOST_CANCELLATION * centred
    return sound, close, has_blanks


@kernel
def _shift_to_means(memory: Array, features: int) -> None:
    moments = moments_in(memory, features)
    for j in range(memory.shape[1] - 1):
        moments.shift[j] = moments.means[j]


@driver
def take_moments(
    data: Data, begin: int, end: int, intercept: bool, memory: Array, stop: Array
) -> tuple[int, bool]:
    """Fill the Moments. Gives the number of rows that count, or 0 if the sums are not sound, and
    whether any squares are blank."""
    features = data.x.shape[1]
    panel = np.empty(panel_shape(memory.shape[1] - 1, end - begin))
    sample_shift(data, begin, end, memory, stop)
    rows = sum_products(data, begin, end, memory, panel, stop)
    sound, close, has_blanks = measure_columns(memory, features, intercept)
    if sound and not close:  # the sample missed the middle, so go again about the mean
        _shift_to_means(memory, features)
        sum_products(data, begin, end, memory, panel, stop)
        sound, _, has_blanks = measure_columns(memory, features, intercept)
    return (rows if sound else 0), has_blanks


@kernel
def _copy_products(memory: Array, out: Array) -> None:
    sums = moments_in(memory, len(out)).sums
    for i in range(len(out)):
        for j in range(i, len(out)):
            out[i, j] = sums[1 + i, 1 + j]


@driver
def products_about_origin(data: Data, stop: Array) -> Array:
    """The upper triangle of X'WX."""
    (rows, features), targets = data.x.shape, data.y.shape[1]
    memory, products = new_memory(features, targets), np.zeros((features, features))
    memory[:_VECTORS] = 0.0  # the shifts are among them
    sum_products(data, 0, rows, memory, np.empty(panel_shape(features + targets, rows)), stop)
    _copy_products(memory, products)
    return products
