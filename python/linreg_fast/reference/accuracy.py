"""When a float64 solution can be trusted. NaN fails every test. See docs/accuracy.md."""

from __future__ import annotations

from typing import NamedTuple

from .compiler import inlined

SUM_ERROR = 1e-15
PROMISE = 1e-12
INTERCEPT_TOLERANCE = 3e-13
RESIDUAL_TOLERANCE = 1e-11
FEW_ROWS, MANY_ROWS_SLACK = 128, 200.0
# Repeated rows round the same way each time, so their errors add up instead of cancelling.
FEW_ROWS_MARGIN, MANY_ROWS_MARGIN = 2.0, 5.0
MOST_REFINABLE_ERROR = 1e-8
MOST_CANCELLATION = 32

ACCURATE, REFINABLE, UNUSABLE = range(3)


class Evidence(NamedTuple):
    """Raw sums are about the shift, not the mean. Rounding errors are proportional to them."""

    rows: float
    weight: float
    sensitivity: float  # size of the inverse of the cross-products, scaled by the raw norms
    noise: float  # squared precision of the input, in the same scale
    lever: float  # squared distance of the origin from the centre, in standard deviations
    energy: float  # |D coef|^2 + |y - mean|^2, the yardstick of the promise
    raw_energy: float
    intercept: float
    residual_squares: float


@inlined
def in_range(square: float) -> bool:
    return 1e-100 < square < 1e100


@inlined
def judge(evidence: Evidence, features: int, needs_residuals: bool) -> int:
    error = SUM_ERROR * evidence.sensitivity
    if not (
        evidence.noise * evidence.sensitivity < 0.25
        and error <= MOST_REFINABLE_ERROR * features**0.5
    ):
        return UNUSABLE
    squared_error = error**2 * evidence.raw_energy
    slack = 1.0 if evidence.rows <= FEW_ROWS else MANY_ROWS_SLACK
    margin = FEW_ROWS_MARGIN if evidence.rows <= FEW_ROWS else MANY_ROWS_MARGIN
    coefficients_hold = squared_error * margin**2 <= PROMISE**2 * evidence.energy
    # Far from the data, the intercept magnifies the slopes' errors. That matters unless the
    # intercept itself, or the data's scatter magnified alike, dwarfs them.
    yardstick = max(
        evidence.intercept**2 * evidence.weight, evidence.residual_squares * evidence.lever
    )
    intercept_holds = (
        evidence.lever <= 1
        or squared_error * evidence.lever <= (INTERCEPT_TOLERANCE * slack) ** 2 * yardstick
    )
    residuals_hold = (
        SUM_ERROR / RESIDUAL_TOLERANCE * evidence.raw_energy <= slack * evidence.residual_squares
    )
    return (
        ACCURATE
        if coefficients_hold and intercept_holds and (residuals_hold or not needs_residuals)
        else REFINABLE
    )
