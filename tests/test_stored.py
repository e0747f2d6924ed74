"""What released versions pickled opens whole, and goes on as a new object would."""

import importlib
import io
import pickle
import warnings
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import InconsistentVersionWarning

import linreg_fast as lf

from . import stored

PICKLES = sorted(Path(stored.__file__).parent.glob("*.pickle"))
ACCUMULATORS = ["accumulator", "through the origin"]


@pytest.fixture(params=PICKLES, ids=lambda path: path.stem)
def old_and_new(request, backend, monkeypatch):
    monkeypatch.setenv("LINREG_FAST_BACKEND", backend)
    with warnings.catch_warnings(action="ignore", category=InconsistentVersionWarning):
        return pickle.loads(request.param.read_bytes()), stored.make()


@pytest.mark.parametrize("name", ACCUMULATORS)
def test_accumulators(old_and_new, name):
    old, new = (models[name] for models in old_and_new)
    for first in 20, 40:
        mine, theirs = old.fit(), new.fit()
        assert (mine.n_obs, mine.feature_names) == (first, theirs.feature_names)
        assert_allclose(mine.coef, theirs.coef, rtol=1e-11)
        assert_allclose(mine.cov, theirs.cov, rtol=1e-11)
        for accumulator in old, new:
            accumulator.update(*stored.chunk(name, first))


@pytest.mark.parametrize("name", [name for name in stored.CASES if name not in ACCUMULATORS])
def test_estimators(old_and_new, name):
    old, new = (models[name] for models in old_and_new)
    X, y = stored.chunk(name, 20)

    def compare(old):
        assert old.get_params() == new.get_params()
        assert_allclose(old.predict(X), new.predict(X), rtol=1e-6 if name == "float32" else 1e-11)
        for attribute in "coef_", "intercept_", "rank_", "singular_", "alpha_", "best_score_":
            mine, theirs = (np.asarray(getattr(own, attribute, 0)) for own in (old, new))
            assert mine.dtype == theirs.dtype
            assert_allclose(mine, theirs, rtol=1e-6, atol=1e-12)
        assert_array_equal(*(getattr(own, "feature_names_in_", []) for own in (old, new)))

    compare(pickle.loads(pickle.dumps(old)))
    compare(old)
    if name not in ("wide", "ridge cv"):
        new.partial_fit(X, y)
        compare(old.partial_fit(X, y))


class PublicOnly(pickle.Unpickler):
    def find_class(self, module, name):
        if module.startswith("linreg_fast"):
            assert name in importlib.import_module(module).__all__ and "._" not in module
        return super().find_class(module, name)


def test_pickles_hold_only_public_names(backend, monkeypatch):
    monkeypatch.setenv("LINREG_FAST_BACKEND", backend)
    X, Y = stored.sample(30, 2)
    y, labels = Y[:, 0], np.arange(30) % 5
    results = [
        lf.fit_line(X[:, 0], y),
        lf.fit_line(X.T, y),
        lf.ols(X, Y, cov=lf.Cluster(labels)),
        lf.ridge_cv(X, y),
        lf.gradient_descent(X[:, 0], y, history=True),
        lf.ols_grouped(X, y, labels, stats=True),
    ]
    everything = [*results, *stored.make().values(), lf.HAC(2), lf.Cluster(labels)]
    copies = PublicOnly(io.BytesIO(pickle.dumps(everything))).load()
    assert list(map(repr, copies)) == list(map(repr, everything))
    assert_array_equal(copies[2].pvalues, results[2].pvalues)


def test_a_later_pickle_is_refused():
    for own in lf.ols([1, 2, 4], [1, 3, 2]), lf.Accumulator():
        with pytest.raises(ValueError, match="upgrade"):
            own.__setstate__(own.__getstate__() | {"version": np.array(99)})
