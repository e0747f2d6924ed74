"""What holds of every method on hard data: see hard.py."""

import functools

import pytest

from . import hard

SEEDS = range(150)


@functools.cache
def outcomes(method, backend):
    cases = [hard.draw(seed) for seed in SEEDS]
    return [(case, hard.fit_by(method, case, backend)) for case in cases]


@pytest.mark.parametrize("method", hard.METHODS)
def test_statistics_describe_the_returned_fit(method, backend):
    fitted = [(case, outcome) for case, outcome in outcomes(method, backend) if outcome]
    assert len(fitted) > 5
    for case, outcome in fitted:
        hard.check_statistics(case, outcome)
        hard.check_merging_is_free(method, case, outcome)


@pytest.mark.parametrize("method", [name for name in hard.METHODS if name != "descent"])
def test_against_rational_arithmetic(method, backend):
    checked = [
        hard.check_against_rationals(method, case, outcome)
        for case, outcome in outcomes(method, backend)
        if outcome
    ]
    assert sum(checked) > 5


@pytest.mark.parametrize("method", hard.METHODS)
def test_native_and_numba_agree(method):
    pairs = zip(outcomes(method, "native"), outcomes(method, "numba"), strict=True)
    for (case, first), (_, second) in pairs:
        hard.check_agreement(method, case, first, second)
