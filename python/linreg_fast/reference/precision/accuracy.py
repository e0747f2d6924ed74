"""When a float64 solution can be trusted. NaN fails every test. See docs/accuracy.md."""

from __future__ import annotations

from typing import NamedTuple

from ..plumbing.compiler import driver, kernel

SUM_ERROR = 1e-15  # of a sum of products, relative to the norms of its two columns
PROMISE = 1e-12
INTERCEPT_TOLERANCE = 3e-13
RESIDUAL_TOLERANCE = 1e-11
# Past this many rows a second pass is not free, so the last two tolerances widen.
FEW_ROWS, MANY_ROWS_SLACK = 128, 200.0
# Repeated rows round the same way each time, so their errors add up instead of cancelling.
FEW_ROWS_MARGIN, MANY_ROWS_MARGIN = 2.0, 5.0
MOST_REFINABLE_ERROR = 1e-8
# Up to here, the coefficients of a usual target need no refinement.
MOST_SENSITIVITY = PROMISE / (SUM_ERROR * MANY_ROWS_MARGIN)
# Squares about a shift may be this many times those about the mean before it is chosen again.
MOST_CANCELLATION = 32

# Verdicts, from the best to the worst. The coefficients of a blurred fit are accurate, and its
# residuals would be, if they were formed in float64.
ACCURATE, BLURRED, REFINABLE, UNUSABLE = range(4)


class Evidence(NamedTuple):
    """What a solution says about its own error, apart from the conditioning of X."""

    rows: int
    features: int
    weight: float
    noise: float  # the squared rounding of the input, relative to the columns' spreads
    origin_leverage: float  # squared distance of x = 0 from the centre, in standard deviations
    squared_size: float  # |D coef|² + |y - mean|², by which the promise measures errors
    # The same with norms about the shifts, to which the rounding of the sums is proportional.
    shifted_squared_size: float
    intercept: float
    residual_squares: float


@driver
def is_tiny(rows: int, features: int, targets: int) -> bool:
    """Whether double-double costs no more than trying anything else."""
    return rows * (features + 2) * (features + targets + 1) <= 20_000


@kernel
def in_range(square: float) -> bool:
    """Whether a sum of squares is safe from overflow and underflow, also when multiplied."""
    return 1e-100 < square < 1e100


@kernel
def judge(evidence: Evidence, sensitivity: float, needs_residuals: bool) -> int:
    """`sensitivity` is the norm of inverse(X'X), with columns scaled by their shifted norms."""
    error = SUM_ERROR * sensitivity
    rank_is_full = evidence.noise * sensitivity < 0.25
    if not (rank_is_full and error * error <= MOST_REFINABLE_ERROR**2 * evidence.features):
        return UNUSABLE
    squared_error = error * error * evidence.shifted_squared_size
    slack = 1.0 if evidence.rows <= FEW_ROWS else MANY_ROWS_SLACK
    margin = FEW_ROWS_MARGIN if evidence.rows <= FEW_ROWS else MANY_ROWS_MARGIN
    if not squared_error * margin**2 <= PROMISE**2 * evidence.squared_size:
        return REFINABLE

    # Far from the data, the intercept magnifies the slopes' errors. That matters unless the
    # intercept itself, or the data's scatter magnified alike, dwarfs them.
    leverage, tolerance = evidence.origin_leverage, (INTERCEPT_TOLERANCE * slack) ** 2
    if not (
        leverage <= 1
        or squared_error * leverage <= tolerance * evidence.intercept**2 * evidence.weight
        or squared_error <= tolerance * evidence.residual_squares
    ):
        return REFINABLE

    # The residuals' squares are a difference, which loses digits as the fit nears perfection.
    least_squares = SUM_ERROR / RESIDUAL_TOLERANCE * evidence.shifted_squared_size
    if needs_residuals and not least_squares <= slack * evidence.residual_squares:
        # Rounding must then leave each of them as many digits as their squares need.
        return (
            BLURRED if least_squares * 1e-3 <= slack**2 * evidence.residual_squares else REFINABLE
        )
    return ACCURATE
