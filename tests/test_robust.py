"""Robust errors on hard designs: clusters that cross, and tiny, zero or unknown variances."""

import warnings
from fractions import Fraction
from itertools import combinations

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.stats
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal

import linreg_fast as lf
from linreg_fast._methods import covariance

from .exact import _solve, conditioned

rational = np.frompyfunc(Fraction, 1, 1)
KINDS = ["HC0", "HC1", "HC2", "HC3", "cluster", "HAC"]


def cov_of(kind, *ways):
    return lf.Cluster(*ways) if kind == "cluster" else lf.HAC(2) if kind == "HAC" else kind


def exact_cov(X, y, kind, ways=(), weights=None, intercept=True):
    """The textbook sandwich in rational arithmetic."""
    A = rational(np.column_stack([X, np.ones((len(y), int(intercept)))]))
    (n, k), y = A.shape, rational(y)
    weighted = A.T * rational(np.ones(n) if weights is None else weights)
    gram = (weighted @ A).tolist()
    influence = np.array([_solve(gram, unit) for unit in np.eye(k, dtype=int).tolist()]) @ weighted
    scores = influence * (y - A @ (influence @ y))
    if kind == "cluster":
        total = 0
        for size in range(1, len(ways) + 1):
            for crossed in combinations(ways, size):
                codes = np.unique(np.transpose(crossed), axis=0, return_inverse=True)[1].ravel()
                count = int(codes.max()) + 1
                sums = np.array([scores[:, codes == code].sum(axis=1) for code in range(count)])
                total -= (-1) ** size * Fraction(count, count - 1) * (sums.T @ sums)
        return total * Fraction(n - 1, n - k)
    if kind == "HAC":
        ahead = sum(Fraction(3 - lag, 3) * scores[:, lag:] @ scores[:, :-lag].T for lag in (1, 2))
        return scores @ scores.T + ahead + ahead.T
    free = 1 - (A.T * influence).sum(axis=0)
    factors = Fraction(n, n - k) if kind == "HC1" else 1 / free ** {"HC2": 1, "HC3": 2}.get(kind, 0)
    return scores * factors @ scores.T


def errors_of(fit):
    return np.append(fit.stderr, fit.intercept_stderr)[: len(fit.cov)]


def assert_errors(fit, exact, rtol=1e-8):
    """Errors and covariances are the exact ones, and NaN where a variance is not positive."""
    variances = exact.diagonal().astype(float)
    wanted = np.sqrt(np.where(variances > 0, variances, np.nan))
    assert_allclose(errors_of(fit), wanted, rtol=rtol)
    scale = np.outer(wanted, wanted)
    assert_allclose(fit.cov / scale, exact.astype(float) / scale, atol=10 * rtol)
    assert_array_equal(np.isnan(fit.cov), np.isnan(scale))
    assert_array_equal(np.isnan(fit.conf_int()[:, 0]), np.isnan(wanted[: len(fit.coef)]))


@pytest.fixture
def panel(rng):
    firm, year = rng.integers(25, size=400), rng.integers(12, size=400)
    shocks = rng.standard_normal((25, 3))[firm] + rng.standard_normal((12, 3))[year]
    data = shocks + rng.standard_normal((400, 3))
    return data[:, :2], data[:, 2] + data[:, 0], firm, year


@pytest.mark.parametrize("weighted", [False, True])
def test_two_ways_agree_with_statsmodels(rng, backend, panel, weighted):
    X, y, firm, year = panel
    weights = rng.uniform(0.5, 2, 400) if weighted else np.ones(400)
    fit = lf.ols(X, y, cov=lf.Cluster(firm, year), weights=weights, backend=backend)
    theirs = sm.WLS(y, sm.add_constant(X, prepend=False), weights).fit(
        cov_type="cluster", cov_kwds={"groups": np.c_[firm, year]}, use_t=True
    )
    assert_allclose(fit.cov, theirs.cov_params(), rtol=1e-10)
    assert_allclose(fit.conf_int(), theirs.conf_int()[:2], rtol=1e-10)
    assert_allclose([fit.fvalue, fit.f_pvalue], [theirs.fvalue, theirs.f_pvalue], rtol=1e-9)
    assert "clustered (25 and 12 clusters)" in fit.summary()


def test_every_holder_of_two_ways(panel):
    X, y, firm, year = panel
    columns = {"firm": [f"f{label}" for label in firm], "year": year}
    frame = pd.DataFrame(columns)
    wanted = lf.ols(X, y, cov=lf.Cluster(firm, year)).stderr
    for ways in [
        [frame],
        [frame.set_index(["firm", "year"]).index],
        [frame[["firm"]], frame.year],
        [frame.to_numpy()],
        [frame.to_numpy().tolist()],
        [pl.DataFrame(columns)],
        [pa.table(columns)],
        [pa.record_batch(columns)],
        [np.c_[firm, year]],
        [firm, year, firm],
    ]:
        assert_allclose(lf.ols(X, y, cov=lf.Cluster(*ways)).stderr, wanted, rtol=1e-12)
    with pytest.raises(ValueError, match="index of Cluster labels differs"):
        lf.ols(pd.DataFrame(X), y, cov=lf.Cluster(frame[::-1]))
    with pytest.raises(ValueError, match="two clusters"):
        lf.ols(X, y, cov=lf.Cluster(firm, 0 * year))
    with pytest.raises(ValueError, match="no columns"):
        lf.Cluster(frame[[]])


def test_three_ways_with_dropped_rows_and_targets(rng, backend, panel):
    X, y, firm, year = panel
    ways = np.array([firm, year, np.arange(400) % 31], float)
    targets, weights = np.c_[y, y + X[:, 1] ** 2], rng.integers(4, size=400) * 1.0
    targets[year == 3, 1] = ways[0, weights == 0] = np.nan
    fit = lf.ols(
        X, targets, cov=lf.Cluster(ways.T), weights=weights, missing="drop", backend=backend
    )
    for t, freedom in enumerate([11, 10]):
        kept = (weights > 0) & ~np.isnan(targets[:, t])
        exact = exact_cov(X[kept], targets[kept, t], "cluster", ways[:, kept], weights[kept])
        assert_allclose(fit.cov[t], exact.astype(float), rtol=1e-10)
        assert_allclose(fit.pvalues[t], 2 * scipy.stats.t.sf(abs(fit.tvalues[t]), freedom))


def test_a_negative_variance_is_nan_with_one_warning(rng, backend):
    rows, columns = np.divmod(np.arange(36), 6)
    x = (rows - 2.5) * (1 + rng.random(36) / 9)
    y = (-1.0) ** (rows + columns) + rng.random(36) / 9  # sums to little along either way
    with pytest.warns(RuntimeWarning, match="negative variance") as caught:
        fit = lf.ols(x, y, cov=lf.Cluster(rows, columns), backend=backend)
        assert_errors(fit, exact_cov(x, y, "cluster", [rows, columns]))
        assert np.isnan([*fit.stderr, fit.fvalue]).all() and "nan" in fit.summary()
    assert [warning.filename for warning in caught] == [__file__]
    with pytest.warns(RuntimeWarning, match="negative variance"):
        assert np.isnan(fit.predict_interval([0.0], mean=True)).all()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(8))
def test_a_quiet_group_keeps_its_digits(backend, kind, seed):
    rng = np.random.default_rng(seed)
    loud = np.arange(60) >= 25 if seed % 3 else rng.random(60) < 0.5
    x = rng.standard_normal(60)
    intercept, weights = seed % 4 < 3, rng.uniform(1, 3, 60) if seed % 2 else None
    # Each group has its own level and, in half of the cases, its own slope.
    X = np.c_[loud, ~loud, x * loud, x * ~loud][
        :, [0, *[1] * (not intercept), *[2, 3] * (seed > 3)]
    ]
    y = 3 + X.sum(axis=1) + np.where(loud, 1, 1e-9) * rng.standard_normal(60)
    labels = np.arange(60) // 5
    options = {"weights": weights, "intercept": intercept}
    fit = lf.ols(X, y, cov=cov_of(kind, labels), backend=backend, **options)
    exact = exact_cov(X, y, kind, [labels], **options)
    assert_errors(fit, exact, 1e-9)
    point = rational(np.append(X[0], 1)[: len(exact)])
    # Ends near 3 show a width of 1e-9 to six digits.
    half_width = np.ptp(fit.predict_interval(X[:1], mean=True)) / 2
    wanted = scipy.stats.t.ppf(0.975, 60 - len(exact)) * float(point @ exact @ point) ** 0.5
    assert_allclose(half_width, wanted, rtol=1e-5)
    tested = np.eye(len(exact), dtype=int)[: len(fit.coef)].astype(object)
    if not intercept:  # the two levels hold a constant, so only their difference is tested
        tested = np.vstack([tested[0] - tested[1], tested[2:]])
    slopes = tested[:, : len(fit.coef)] @ rational(fit.coef)
    wald = slopes @ _solve((tested @ exact @ tested.T).tolist(), slopes) / len(tested)
    assert_allclose(fit.fvalue, float(wald), rtol=1e-6)


@pytest.mark.parametrize("kind", KINDS)
def test_a_nearly_perfect_fit_keeps_its_digits(rng, backend, kind):
    X, y = conditioned(rng, 40, 2, 10, noise=1e-12, offset=5)
    labels = np.arange(40) % 8
    fit = lf.ols(X, y, cov=cov_of(kind, labels), backend=backend)
    assert_errors(fit, exact_cov(X, y, kind, [labels]))


@pytest.mark.parametrize("kind", KINDS)
def test_a_perfect_fit_has_errors_of_zero(rng, backend, kind):
    x = np.arange(30.0)
    targets = np.c_[x + 1, rng.standard_normal(30)]
    fit = lf.ols(3 * x, targets, cov=cov_of(kind, x % 5), backend=backend)
    assert fit.stderr[0] == fit.intercept_stderr[0] == 0 and not fit.cov[0].any()
    assert_allclose(fit.cov[1], exact_cov(3 * x, targets[:, 1], kind, [x % 5]).astype(float))


@pytest.mark.parametrize("seed", range(24))
def test_variances_of_zero_by_construction_are_nan(backend, seed):
    """Dummies for the clusters, mixed with each other, alone or beside a feature."""
    rng = np.random.default_rng(seed)
    count, intercept = 2 + seed % 3, seed % 4 > 0
    labels = rng.permutation(48) % count
    dummies = np.eye(count)[labels, intercept:]
    X = dummies @ np.triu(rng.integers(1, 10 ** rng.integers(1, 4), (count - intercept,) * 2))
    X = X + intercept * rng.choice([0, 1e9])
    X = np.c_[X, rng.standard_normal((48, int(seed % 5 == 0)))]
    y = X[:, 0] + rng.choice([0, 1e6]) + rng.choice([1, 1e-6]) * rng.standard_normal(48)
    ways = [labels, labels * 4 + np.arange(48) % 4][: 1 + seed % 2]  # the second is nested
    options = {"weights": rng.uniform(1, 9, 48) if seed > 11 else None, "intercept": intercept}
    fit = lf.ols(X, y, cov=lf.Cluster(*ways), backend=backend, **options)
    assert_errors(fit, exact_cov(X, y, "cluster", ways, **options), 1e-6)
    assert np.isnan(fit.fvalue)
    assert np.isnan(fit.predict_interval(X[:3], mean=True)).all() == (seed % 5 > 0)


def test_zero_by_construction_with_many_sorted_rows(backend):
    treated = np.arange(600_000) >= 250_000
    y = np.arange(600_000) % 250_000 < 70_001
    fit = lf.ols(treated, y, cov=lf.Cluster(treated), backend=backend)
    assert np.isnan([*fit.stderr, *fit.pvalues, fit.intercept_stderr, fit.fvalue]).all()


@pytest.mark.parametrize("kind", ["HC0", "HC1", "cluster", "HAC"])
def test_a_level_with_one_row_has_no_variance(rng, backend, kind):
    others, y, labels = np.arange(20.0) != 4, rng.standard_normal(20), np.arange(20) % 5
    fit = lf.ols(others, y, cov=cov_of(kind, labels), backend=backend)
    assert np.isnan(fit.intercept_stderr)
    assert_errors(fit, exact_cov(1.0 * others, y, kind, [labels]))


@pytest.mark.parametrize("kind", ["HC2", "HC3"])
@pytest.mark.parametrize("singles", [1, 3])
@pytest.mark.parametrize("outlier", [1, 1e6])
@pytest.mark.parametrize("intercept", [True, False])
def test_only_what_rests_on_a_single_row_is_nan(rng, backend, kind, singles, outlier, intercept):
    X, y = conditioned(rng, 30, 2, 300, offset=100)
    X[-1, 0] *= outlier
    weights, rest = rng.uniform(1, 3, 30), np.s_[singles:]
    design = np.c_[X, np.eye(30, singles), X[:, 1]]  # the last is dependent
    with warnings.catch_warnings(action="ignore", category=lf.RankWarning):
        fit = lf.ols(design, y, cov=kind, weights=weights, intercept=intercept, backend=backend)
    exact = exact_cov(X[rest], y[rest], kind, (), weights[rest], intercept).astype(float)
    wanted = np.sqrt(exact.diagonal())
    assert_allclose(errors_of(fit), [wanted[0], *[np.nan] * (singles + 2), *wanted[2:]], rtol=1e-8)
    assert_allclose(fit.cov[0, 0], exact[0, 0], rtol=1e-8)
    assert np.isnan(fit.fvalue)
    ends = fit.predict_interval(design, mean=True)
    assert_array_equal(np.isnan(ends[:, 0]), np.arange(30) < singles)


def test_the_mean_at_the_origin_is_certain_without_an_intercept(age_weight):
    fit = lf.ols(*age_weight, cov="HC1", intercept=False)
    assert_array_equal(fit.predict_interval([0], mean=True), [[0, 0]])


@pytest.mark.parametrize("clusters", [2, 3, 5, 6])
def test_no_more_clusters_than_parameters(rng, backend, clusters):
    X, y = conditioned(rng, 40, 4, 10)
    labels = np.arange(40) % clusters
    fit = lf.ols(X, y, cov=lf.Cluster(labels), backend=backend)
    assert_errors(fit, exact_cov(X, y, "cluster", [labels]))
    assert np.isnan(fit.fvalue) == (clusters <= 4)


@pytest.mark.filterwarnings("ignore:clustering several ways")
@pytest.mark.parametrize("kind", ["HC0", "cluster", "HAC"])
def test_small_sparse_designs_are_nan_just_where_exact_variances_are(rng, backend, kind):
    for _ in range(150):
        p, intercept = rng.integers(1, 4), bool(rng.integers(2))
        X, y = (rng.random((10, p)) < 0.25) * 3.0, rng.standard_normal(10)
        ways = [rng.permutation(10) % rng.integers(2, 6) for _ in range(rng.integers(1, 3))]
        try:
            exact = exact_cov(X, y, kind, ways, intercept=intercept)
        except ZeroDivisionError:  # dependent columns
            continue
        fit = lf.ols(X, y, cov=cov_of(kind, *ways), intercept=intercept, backend=backend)
        assert_errors(fit, exact)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("count", [15, 16, 300])
def test_hard_targets_among_many(rng, backend, kind, count):
    loud, labels = np.arange(40) >= 20, np.arange(40) // 4
    X, weights = np.c_[loud, rng.standard_normal(40) * loud], rng.uniform(1, 3, 40)
    targets = rng.standard_normal((40, count))
    targets[:, 1] = 3 + np.where(loud, 1, 1e-9) * targets[:, 1]
    targets[:, -2] = X.sum(axis=1) + 1e-12 * targets[:, -2]
    fit = lf.ols(X, targets, weights=weights, cov=cov_of(kind, labels), backend=backend)
    errors = np.c_[fit.stderr, fit.intercept_stderr]
    for target in 0, 1, 2, -2, -1:
        exact = exact_cov(X, targets[:, target], kind, [labels], weights).astype(float)
        wanted = np.sqrt(exact.diagonal())
        scale = np.outer(wanted, wanted)
        assert_allclose(errors[target], wanted, rtol=1e-8)
        assert_allclose(fit.cov[target] / scale, exact / scale, atol=1e-7)


@pytest.mark.parametrize("kind", ["HC0", "HC3"])
@pytest.mark.parametrize("gaps", [False, True])
def test_many_targets_need_no_care_for_clean_fits_or_single_rows(
    rng, backend, monkeypatch, kind, gaps
):
    X = np.c_[np.eye(60, 2), rng.integers(-99, 99, (60, 2))]
    noise = rng.integers(-99, 99, (60, 1)).astype(float)
    noise[30] = np.nan if gaps else 0
    options = {"cov": kind, "missing": "drop", "backend": backend}
    with monkeypatch.context() as patch:  # the careful way, as the reference
        patch.setattr(covariance, "quickly", lambda unknown, *_: unknown)
        wanted = lf.ols(X, noise[:, 0], **options).stderr
    monkeypatch.setattr(covariance, "carefully", None)
    sizes = np.resize([1, 2.0**-36, 0], 30)
    errors = lf.ols(X, X @ rng.integers(-9, 9, (4, 30)) + noise * sizes, **options).stderr
    assert np.isnan(wanted).tolist() == [kind == "HC3"] * 2 + [False] * 2
    assert_allclose(errors, np.outer(sizes, wanted), rtol=1e-8)


@pytest.mark.parametrize("kind", ["HC1", "HC2", "HC3"])
@pytest.mark.parametrize(("n", "p", "k"), [(2500, 30, 17), (700, 40, 35), (500, 140, 1)])
def test_sums_over_several_stretches_of_rows_and_targets(rng, backend, kind, n, p, k):
    X, Y, weights = rng.standard_normal((n, p)) + 5, rng.standard_normal((n, k)), rng.random(n)
    X[:, 3] = np.arange(n) == n - 9  # a row of leverage 1, in the last stretch
    X[5, 0] = Y[n // 2] = np.nan
    weights[n - 3], X[n - 3] = 0, 1e100
    fit = lf.ols(X, Y, cov=kind, weights=weights, missing="drop", backend=backend)
    rows, others = np.setdiff1d(range(n), [5, n // 2, n - 3, n - 9]), np.arange(p) != 3
    design = sm.add_constant(X[rows][:, others], prepend=False)
    for t in 0, k - 1:
        wanted = sm.WLS(Y[rows, t], design, weights[rows]).fit(cov_type=kind).bse[:-1]
        counted = np.sqrt((len(rows) + 1) / len(rows)) if kind == "HC1" else 1
        assert_allclose(fit.stderr[t, others], wanted * counted, rtol=1e-9)
    assert np.isnan(fit.stderr[:, 3]).all() == (kind != "HC1")
