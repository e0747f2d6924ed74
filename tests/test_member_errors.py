"""Robust errors of batches, groups and lines."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import linreg_fast as lf

from .exact import conditioned

KINDS = ["HC0", "HC1", "HC2", "HC3", lf.HAC(0), lf.HAC(3), lf.HAC(200), lf.HAC(10**9)]


def assert_as_alone(fits, index, X, y, rtol=1e-7, **options):
    alone = lf.ols(X, y, **options)
    for name in "stderr", "intercept_stderr", "pvalues":
        assert_allclose(
            getattr(fits, name)[index], getattr(alone, name), rtol, 1e-300, err_msg=name
        )


@pytest.mark.parametrize("cov", KINDS[:-1], ids=str)
def test_against_statsmodels(rng, backend, cov):
    X = rng.standard_normal((5, 300, 3))
    y, weights = X.sum(axis=2) + X[..., 0] * rng.standard_normal((5, 300)), rng.random(300)
    fits = lf.ols_batch(X, y, cov=cov, weights=weights, backend=backend)
    kind = (
        {"cov_type": cov}
        if isinstance(cov, str)
        else {"cov_type": "HAC", "cov_kwds": {"maxlags": cov.lags}}
    )
    peer = sm.WLS(y[3], sm.add_constant(X[3], prepend=False), weights).fit(**kind, use_t=True)
    assert_allclose([*fits.stderr[3], fits.intercept_stderr[3]], peer.bse, rtol=1e-10)
    assert_allclose([*fits.tvalues[3], fits.intercept_tvalue[3]], peer.tvalues, rtol=1e-9)
    assert_allclose([*fits.pvalues[3], fits.intercept_pvalue[3]], peer.pvalues, rtol=1e-7)
    assert_allclose(fits.conf_int()[3], peer.conf_int()[:3], rtol=1e-9)


@pytest.mark.parametrize("cov", KINDS, ids=str)
@pytest.mark.parametrize("intercept", [True, False])
def test_hard_groups_with_gaps(rng, backend, cov, intercept):
    hardness = [(1, 0, 1, 0), (1e6, 0, 1, 100), (10, 1e6 * intercept, 1e-6, 0), (1e3, 0, 1, 2)]
    parts = [
        conditioned(rng, n, 3, condition, offset=offset, noise=noise, scales=scales)
        for n, (condition, offset, noise, scales) in zip([20, 45, 129, 600], hardness, strict=True)
    ]
    groups = np.repeat(np.arange(4), [len(y) for _, y in parts])
    X, y = (np.concatenate(side) for side in zip(*parts, strict=True))
    order = rng.permutation(len(y))
    X, y, groups, weights = X[order], y[order], groups[order], rng.random(len(y))
    y[::11], weights[::17] = np.nan, 0
    options = {"cov": cov, "intercept": intercept, "missing": "drop"}
    fits = lf.ols_grouped(X, y, groups, weights=weights, backend=backend, **options)
    for group in range(4):
        own = groups == group
        assert_as_alone(fits, group, X[own], y[own], 1e-6, weights=weights[own], **options)


@pytest.mark.parametrize("cov", ["HC0", "HC2", "HC3"])
@pytest.mark.parametrize("intercept", [True, False])
def test_rows_of_extreme_leverage_and_quiet_groups(rng, backend, cov, intercept):
    X, y = rng.standard_normal((6, 40, 3)), rng.standard_normal((6, 40))
    X[0, :, 1] = np.arange(40) == 7
    X[1, 3, 0], X[2, 3, 0] = 1e5, 1e9
    X[3, :, :2] = np.eye(2)[np.sign(np.arange(40))] * [1, X[3, 1, 1] if intercept else 1]
    X[3, 0, 2], X[3, 1::2, 1] = 0, X[3, 1::2, 1] * (not intercept)
    X[4] = np.eye(3)[np.arange(40) % 3] * np.where([0, 0, intercept], X[4], 1)
    y[4, ::3] *= 1e-8
    y[5] = 0
    fits = lf.ols_batch(X, y, cov=cov, intercept=intercept, backend=backend)
    assert np.isnan(fits.stderr[0]).tolist() == [False, cov != "HC0", False]
    for i in range(6):
        assert_as_alone(fits, i, X[i], y[i], 1e-6, cov=cov, intercept=intercept)


@pytest.mark.parametrize("cov", ["HC3", lf.HAC(4)], ids=str)
@pytest.mark.parametrize("intercept", [True, False])
def test_lines_and_their_intervals(rng, backend, cov, intercept):
    x = np.arange(1980.0, 2020) - 1979 * (not intercept)
    cube = rng.standard_normal((40, 3, 4)) * np.arange(1, 41)[:, None, None]
    cube[rng.random(cube.shape) < 0.1] = np.nan
    far = np.append(x[:-1], 1e9)
    options = {"cov": cov, "intercept": intercept, "missing": "drop", "backend": backend}
    for positions in x, far:
        lines = lf.fit_line(positions, cube, axis=0, **options)
        one, alone = (
            lf.fit_line(positions, cube[:, 2, 1], **options),
            lf.ols(positions, cube[:, 2, 1], **options),
        )
        assert type(one.slope_stderr) is float and type(one.n_obs) is int
        assert_allclose([lines.slope_stderr[2, 1], one.slope_stderr], alone.stderr[0], rtol=1e-7)
        assert_allclose([lines.pvalue[2, 1], one.pvalue], alone.pvalues[0], rtol=1e-6)
        for mean in True, False:
            wanted = alone.predict_interval(x, mean=mean)
            assert_allclose(lines.predict_interval(x, mean=mean)[:, 2, 1], wanted, rtol=1e-5)
            assert_allclose(one.predict_interval(x, mean=mean), wanted, rtol=1e-5)


def test_what_cannot_be_done_is_named(rng):
    X, y = rng.standard_normal((2, 9, 1)), rng.standard_normal((2, 9))
    for options, message in [
        ({"cov": "HC4"}, "cov must be 'classic'"),
        ({"cov": lf.Cluster(y[0])}, "for clusters, call ols"),
        ({"cov": "HC0", "alpha": 1}, "cov needs alpha=0"),
    ]:
        with pytest.raises(ValueError, match=message):
            lf.ols_batch(X, y, **options)
