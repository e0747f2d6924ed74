"""The steps for one of many fits, which has one target. steps.py describes them.

A member has the positions of the data from `begin` to `end`.
"""

from __future__ import annotations

import numpy as np

from ..._core.types import Array
from ..plumbing.compiler import driver
from ..plumbing.data import Data
from .accuracy import ACCURATE, UNUSABLE, is_tiny
from .float64 import describe_moments, find_constant_in_moments, solve_moments
from .moments import new_memory, take_moments
from .precise import solve_precisely
from .precise_pass import summarize_precisely
from .refinement import refine
from .residuals import measure_tiny_residuals
from .solution import Fitted, Penalty
from .summary import new_sums


@driver
def fit_member(
    data: Data,
    begin: int,
    end: int,
    epsilon: Array,
    alpha: float,
    intercept: bool,
    out: Fitted,
    stop: Array,
) -> bool:
    """Fill `out` from at least one position. False on a value to refuse."""
    features, penalties = len(out.features), (Penalty(alpha, 0, 1),)
    memory, verdict = new_memory(features, 1), UNUSABLE
    rows, has_blanks = take_moments(data, begin, end, intercept, memory, stop)
    if rows > 0 and not has_blanks:
        verdict = solve_moments(memory, rows, epsilon, alpha, 0, 1, intercept, True, stop, out.coef)
    if verdict == ACCURATE or (verdict != UNUSABLE and not is_tiny(end - begin, features, 1)):
        describe_moments(memory, rows, intercept, out)
        if not intercept:
            find_constant_in_moments(memory, out)
        if verdict != ACCURATE:
            refine(data, begin, end, memory, penalties, np.zeros(1, np.bool_), intercept, stop, out)
        return True
    summary = new_sums(features, 1)
    if not summarize_precisely(data, begin, end, epsilon, memory, stop, summary):
        return False
    params = solve_precisely(summary, penalties, intercept, False, out, stop)
    measure_tiny_residuals(data, begin, end, params, stop, out)
    return True
