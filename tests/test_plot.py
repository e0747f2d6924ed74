import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import linreg_fast as lf
from linreg_fast import plot


@pytest.fixture(autouse=True)
def render_and_close():
    yield
    for number in plt.get_fignums():
        plt.figure(number).canvas.draw()
    plt.close("all")


def test_line_and_names_stay_text(age_weight):
    x, y = pd.Series(age_weight[0], name=r"$\undefined{$"), age_weight[1]
    line = lf.fit_line(x, y)
    ax = plt.gca()
    assert plot.fit(line, x, y, ax=ax) is ax
    assert_allclose(ax.lines[0].get_xydata(), [[3, line.predict(3)], [24, line.predict(24)]])
    assert ax.get_xlabel() == x.name


@pytest.mark.parametrize("p", [2, 3])
def test_more_features(rng, p):
    X, y = rng.standard_normal((30, p)), rng.standard_normal(30)
    fit = lf.ols(X, y)
    ax = plot.fit(fit, X, y)
    assert (ax.name == "3d") == (p == 2)
    drawn = ax.collections[1]._offsets3d[2] if p == 2 else ax.collections[0].get_offsets()[:, 1]
    assert_allclose(drawn, fit.predict(X))
    assert_allclose(
        plot.residuals(fit, X, y).collections[0].get_offsets()[:, 1], y - fit.predict(X)
    )


def test_loss_surface_and_history(age_weight):
    descent = lf.gradient_descent(
        *age_weight, learning_rate=0.001, init=(-20, 0), tol=0.01, history=True
    )
    path, minimum = plot.loss_surface(*age_weight, descent).lines
    assert_allclose(path.get_data_3d()[2], descent.history.loss)
    assert_allclose(np.ravel(minimum.get_data_3d()), [3.009228, 3.964616, 45.1939], rtol=1e-5)
    assert_allclose(
        plot.loss_surface(*age_weight, kind="contour").lines[0].get_xydata(),
        [[3.009228, 3.964616]],
        rtol=1e-6,
    )
    assert_allclose(plot.history(descent).lines[0].get_ydata(), descent.history.loss)
    with pytest.raises(ValueError, match="history=True"):
        plot.history(lf.gradient_descent(*age_weight))


def test_ridge_cv(age_weight):
    fit = lf.ridge_cv(*age_weight)
    assert_allclose(plot.ridge_cv(fit).lines[1].get_xydata(), [[fit.alpha, fit.loo_mse.min()]])
