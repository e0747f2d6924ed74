import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.stats
import statsmodels.api as sm
from numpy.testing import assert_allclose

import linreg_fast as lf

from .exact import conditioned

COVARIANCES = ["classic", "HC0", "HC1", "HC2", "HC3", "cluster", "HAC"]


def both_fits(X, y, kind, backend, weights=None, intercept=True):
    labels = np.arange(len(y)) * 7 % 9
    ours, name, keywords = {
        "classic": ("classic", "nonrobust", None),
        "cluster": (lf.Cluster(labels), "cluster", {"groups": labels}),
        "HAC": (lf.HAC(3), "HAC", {"maxlags": 3}),
    }.get(kind, (kind, kind, None))
    design = np.column_stack([X, np.ones(len(y))]) if intercept else np.asarray(X)
    model = sm.WLS(np.asarray(y), design, 1.0 if weights is None else weights, hasconst=intercept)
    fit = lf.ols(X, y, cov=ours, weights=weights, intercept=intercept, backend=backend)
    return fit, model.fit(cov_type=name, cov_kwds=keywords, use_t=True), design


@pytest.mark.parametrize("name", ["stackloss", "ccard", "statecrime", "scotland", "randhie"])
@pytest.mark.parametrize("kind", COVARIANCES)
@pytest.mark.parametrize(("weighted", "intercept"), [(False, True), (True, True), (True, False)])
def test_agrees_with_statsmodels(rng, backend, name, kind, weighted, intercept):
    data = getattr(sm.datasets, name).load_pandas()
    X, p = data.exog, data.exog.shape[1]
    weights = rng.uniform(0.5, 3, len(X)) if weighted else None
    fit, theirs, design = both_fits(X, data.endog, kind, backend, weights, intercept)
    prediction = theirs.get_prediction(design[:5], weights=1.0)
    for ours, wanted in [
        (fit.coef, theirs.params[:p]),
        (fit.stderr, theirs.bse[:p]),
        (fit.intercept_stderr, theirs.bse[p] if intercept else np.nan),
        (fit.tvalues, theirs.tvalues[:p]),
        (fit.pvalues, theirs.pvalues[:p]),
        (fit.conf_int(0.9), theirs.conf_int(0.1)[:p]),
        (
            fit.cov / np.outer(theirs.bse, theirs.bse) + 2,
            theirs.cov_params() / np.outer(theirs.bse, theirs.bse) + 2,
        ),
        (
            [fit.r2, fit.adjusted_r2, fit.sigma**2],
            [theirs.rsquared, theirs.rsquared_adj, theirs.scale],
        ),
        (fit.predict_interval(X[:5], weights=1), prediction.conf_int(obs=True)),
        (fit.predict_interval(X[:5], mean=True), prediction.conf_int()),
    ]:
        assert_allclose(ours, wanted, rtol=1e-8)
    if kind != "cluster" or p < 5:  # nine clusters cannot test many slopes at once
        assert_allclose([fit.fvalue, fit.f_pvalue], [theirs.fvalue, theirs.f_pvalue], rtol=1e-8)


def test_nist_certified_statistics(nist, backend):
    fit = lf.ols(nist["X"], nist["y"], intercept=nist["intercept"], backend=backend)
    errors = np.append(fit.intercept_stderr, fit.stderr)[not nist["intercept"] :]
    wanted = np.array([*nist["stderr"], nist["residual_sd"], nist["r2"]], float)
    lost = np.abs([*errors, fit.sigma, fit.r2] - wanted) / np.where(wanted == 0, 1, wanted)
    assert lost.max() <= (1e-7 if nist["name"] == "Filip" else 1e-11)


def test_line_agrees_with_scipy_and_ols(age_weight, backend):
    x, y = age_weight
    line, theirs, fit = (
        lf.fit_line(x, y, backend=backend),
        scipy.stats.linregress(x, y),
        lf.ols(x, y),
    )
    assert_allclose(
        [line.slope_stderr, line.intercept_stderr, line.pvalue, line.r2],
        [theirs.stderr, theirs.intercept_stderr, theirs.pvalue, theirs.rvalue**2],
    )
    assert_allclose(line.conf_int(0.8), fit.conf_int(0.8)[0])
    assert_allclose(line.predict_interval(x), fit.predict_interval(x))


@pytest.mark.parametrize("kind", COVARIANCES)
def test_targets_dropped_rows_offsets_and_units(rng, backend, kind):
    n = 70_000
    X, y = conditioned(rng, n, 2, 10)
    X = np.rint(X * 1000)
    labels, targets = np.arange(n) % 50.0, np.column_stack([y, y * X[:, 0]])
    targets[5::7, 1] = X[3, 0] = labels[3] = np.nan

    def cov(rows):
        return {"cluster": lf.Cluster(labels[rows]), "HAC": lf.HAC(4)}.get(kind, kind)

    fit = lf.ols(
        (X + 1e12) * 2.0**600, targets, cov=cov(slice(None)), missing="drop", backend=backend
    )
    for t in range(2):
        kept = ~np.isnan(targets[:, t] + X[:, 0])
        assert_allclose(
            fit.stderr[t] * 2.0**600,
            lf.ols(X[kept], targets[kept, t], cov=cov(kept)).stderr,
            rtol=1e-9,
        )


@pytest.mark.parametrize("lags", [0, 11, 12, 50])
def test_lags_up_to_and_past_the_rows(rng, backend, lags):
    x, y = rng.standard_normal((2, 12))
    fit = lf.ols(x, y, cov=lf.HAC(lags), intercept=False, backend=backend)
    scores = x * (y - fit.predict(x))
    kernel = np.maximum(1 - np.abs(np.subtract.outer(range(12), range(12))) / (lags + 1), 0)
    assert_allclose(fit.stderr, np.sqrt(scores @ kernel @ scores) / (x @ x))


def test_bad_covariances(age_weight):
    for message, labels in (
        ("two clusters", [1] * 20),
        ("length", [1, 2]),
        ("missing label at row 1", [1, None] * 10),
    ):
        with pytest.raises(ValueError, match=message):
            lf.ols(*age_weight, cov=lf.Cluster(labels))
    with pytest.raises(ValueError, match=r"'HC3', Cluster\(labels\) or HAC\(lags\), not 'cluster'"):
        lf.ols(*age_weight, cov="cluster")
    with pytest.raises(ValueError, match="lags"):
        lf.HAC(-1)


def test_ridge_says_why_it_has_no_errors(age_weight, backend):
    fit = lf.ridge(*age_weight, backend=backend)
    for ask in (
        lambda: fit.stderr,
        lambda: fit.cov,
        fit.summary,
        fit.conf_int,
        lambda: fit.predict_interval([1]),
    ):
        with pytest.raises(ValueError, match="penalised"):
            ask()


def test_summary(rng, backend):
    X = pd.DataFrame(rng.standard_normal((30, 2)), columns=["<script>&", "a\n\x1b[31m{b}"])
    fit = lf.ols(X, rng.standard_normal((30, 2)), backend=backend)
    table = fit.summary()
    for word in (
        "<script>&",
        "intercept",
        "adjusted R²",
        "F ",
        "rank 2",
        "condition",
        "target 1",
        f"{fit.coef[1, 0]:.6g}",
    ):
        assert word in repr(table)
    assert "\x1b" not in table
    assert "&lt;script&gt;&amp;" in table._repr_html_() and "<script>" not in table._repr_html_()


@pytest.mark.parametrize("outlier", [1e3, 1e7, 1e10])
def test_hc3_is_the_jackknife_even_with_an_outlier(rng, backend, outlier):
    X, y = rng.standard_normal((30, 2)), rng.standard_normal(30)
    X[0, 0] = outlier
    fit = lf.ols(X, y, cov="HC3", backend=backend)
    moves = [lf.ols(np.delete(X, i, 0), np.delete(y, i)).coef - fit.coef for i in range(30)]
    assert_allclose(fit.stderr, np.linalg.norm(moves, axis=0), rtol=1e-8)


def test_intervals_after_a_weighted_fit(rng, backend):
    x, y = rng.standard_normal((2, 40))
    weights = rng.uniform(0.5, 2, 40)
    weights /= weights.mean()
    peer = sm.WLS(y, sm.add_constant(x), weights).fit()
    wanted = peer.get_prediction(sm.add_constant(x[:5]), weights=weights[:5]).conf_int(obs=True)
    for scale in 1, 1e6:
        options = {"weights": scale * weights, "backend": backend}
        stream = lf.Accumulator(backend=backend).update(x, y, scale * weights)
        for fit in (
            lf.ols(x, y, **options),
            lf.fit_line(x, y, **options),
            lf.fit_line(x, [y, y], **options),
            pickle.loads(pickle.dumps(stream)).fit(),
        ):
            found = fit.predict_interval(x[:5], weights=scale * weights[:5])
            assert_allclose(found, np.broadcast_to(wanted, found.shape))
            assert np.isfinite(fit.predict_interval(x[:5], mean=True)).all()
            for bad in None, 0, np.nan, [1, 2]:
                with pytest.raises(ValueError, match=r"weights|broadcast"):
                    fit.predict_interval(x[:5], weights=bad)
