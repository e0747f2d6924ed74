"""What released versions pickled opens whole, and goes on as a new object would."""

import pickle
import warnings
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import InconsistentVersionWarning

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
