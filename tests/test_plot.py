import io

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from matplotlib.dates import date2num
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
    if p == 3:
        assert_allclose(ax.collections[0].get_offsets()[:, 1], fit.predict(X))
    assert_allclose(
        plot.residuals(fit, X, y).collections[0].get_offsets()[:, 1], y - fit.predict(X)
    )


def test_the_plane(rng, monkeypatch):
    X, y = rng.standard_normal((30, 2)), rng.standard_normal(30)
    fit, ax, drawn = lf.ols(X, y), plt.figure().add_subplot(projection="3d"), []
    monkeypatch.setattr(ax, "plot_surface", lambda *grids, **_: drawn.extend(grids))
    plot.fit(fit, X, y, ax=ax)
    *floor, heights = np.reshape(drawn, (3, -1))
    assert_allclose(np.ptp(floor, axis=1), np.ptp(X, axis=0))
    assert_allclose(heights, fit.predict(np.transpose(floor)))


def test_curve_band_and_error_bars(rng):
    x, sigma = pd.Series(np.arange(2000.0, 2020), name="year"), rng.uniform(1, 2, 20)
    y = rng.standard_normal(20)
    fit = lf.polyfit(x, y, 3, weights=sigma**-2, cov="known")
    ax = plot.fit(fit, x, y, weights=sigma**-2, level=0.9)
    curve, bars = (line.get_xydata() for line in ax.lines)
    assert len(curve) > 100
    assert_allclose(curve[:, 1], fit.predict(curve[:, 0]))
    assert_allclose(bars.reshape(20, 3, 2)[:, :2, 1], np.c_[y - sigma, y + sigma])
    outline = ax.collections[1].get_paths()[0].vertices
    ends = fit.predict_interval(outline[:, 0], 0.9, mean=True)
    assert_allclose(np.abs(ends - outline[:, 1:]).min(axis=1), 0, atol=1e-12)
    for plain in plot.fit(lf.ridge(x, y), x, y), plot.fit(lf.ols(x, y), x, y, level=None):
        assert (len(plain.lines), len(plain.collections)) == (1, 1)


def test_loss_surface_and_history(age_weight):
    descent = lf.gradient_descent(
        *age_weight, learning_rate=0.001, init=(-20, 0), tol=0.01, history=True
    )
    path, start, end, minimum = plot.loss_surface(*age_weight, descent).lines
    assert_allclose(
        np.hstack([start.get_data_3d(), end.get_data_3d()])[:2].T,
        [(-20, 0), [*descent.coef, descent.intercept]],
    )
    assert path.get_markevery()[:5] == [0, 1, 2, 3, 4]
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


def ticks(axis):
    axis.figure.canvas.draw()
    return [label.get_text() for label in axis.get_ticklabels()]


@pytest.mark.parametrize(("draw", "p"), [(plot.residuals, 1), *((plot.fit, p) for p in (1, 2, 3))])
def test_every_point_is_drawn_in_a_small_file(rng, draw, p):
    X, y = rng.standard_normal((30_000, p)), rng.standard_normal(30_000)
    ax = draw(lf.ols(X, y), X, y)
    assert len(ax.collections[0].get_offsets()) == 30_000
    ax.figure.savefig(file := io.BytesIO(), format="svg")
    assert file.tell() < 500_000


def test_outliers_show_among_many_rows(rng):
    x, y = rng.standard_normal((2, 200_000))
    outliers = [5, 77_777, 150_001]
    y[outliers] = 100, -100, 100
    fit = lf.ols(x, y)
    ax = plot.residuals(fit, x, y)
    ax.figure.canvas.draw()
    pixels = np.asarray(ax.figure.canvas.buffer_rgba())[::-1]
    places = ax.transData.transform(np.c_[fit.predict(x), y - fit.predict(x)][outliers])
    for column, row in places.astype(int):
        assert pixels[row, column, 0] < 200


@pytest.mark.parametrize(
    "options",
    [
        {"alpha": 500},
        {"weights": np.arange(20.0) ** 2},
        {"weights": [np.nan, 0] + [3] * 18, "alpha": 90},
    ],
)
def test_the_surface_is_the_loss_that_was_descended(age_weight, options):
    options = options | {"missing": "drop"}
    descent = lf.gradient_descent(*age_weight, history=True, **options)
    with pytest.raises(lf.DivergenceError) as caught:
        lf.gradient_descent(*age_weight, learning_rate=0.01, history=True, **options)
    best = lf.ridge(*age_weight, **{"alpha": 0} | options)
    for course in descent.history, caught.value.history:
        path, *_, star = plot.loss_surface(*age_weight, course).lines
        assert_allclose(path.get_data_3d()[2], course.loss)
        assert_allclose(
            np.ravel(star.get_data_3d()), [*best.coef, best.intercept, descent.history.loss[-1]]
        )


def test_the_surface_needs_a_line(age_weight):
    x, y = age_weight
    plane = lf.gradient_descent(np.c_[x, x * x], y, intercept=False, history=True)
    for arguments in (np.c_[x, x], y), (x, y, plane):
        with pytest.raises(ValueError, match="one feature"):
            plot.loss_surface(*arguments)


HOLDERS = {
    "series": lambda column: column,
    "index": pd.Index,
    "frame": pd.DataFrame,
    "list": list,
    "polars": pl.from_pandas,
    "polars frame": lambda column: pl.from_pandas(column.to_frame()),
    "arrow": pa.array,
    "arrow table": lambda column: pa.table({column.name: column}),
}


@pytest.mark.parametrize("holder", HOLDERS)
@pytest.mark.parametrize("fitter", [lf.ols, lf.gradient_descent])
def test_zoned_times_with_a_gap(holder, fitter):
    times = pd.Series(
        pd.date_range("2026-03-02 08:00", periods=7, freq="h", tz="Asia/Tokyo"), name="t"
    )
    y = np.arange(7.0)
    fit = fitter(HOLDERS[holder](times), y)
    ax = plot.fit(fit, HOLDERS[holder](times.where(y > 0)), y)
    assert_allclose(ax.collections[0].get_offsets(), np.c_[date2num(times), y][1:], rtol=1e-12)
    assert_allclose(ax.lines[0].get_ydata(), [1, 6])
    assert {"09:00", "14:00"} <= set(ticks(ax.xaxis))


@pytest.mark.parametrize("holder", HOLDERS)
def test_durations(holder):
    waits = HOLDERS[holder](pd.Series(pd.to_timedelta(range(11), "h"), name="wait"))
    ax = plot.fit(lf.ols(waits, range(11)), waits, range(11))
    assert {"0 h", "10 h"} <= set(ticks(ax.xaxis))


def test_times_on_every_axis(rng):
    days = np.datetime64("2020-01-01") + np.arange(0, 1500, 30)
    X = pd.DataFrame({"day": days, "wait": pd.to_timedelta(rng.integers(60, size=50), "min")})
    y = days + rng.integers(-9, 9, 50)
    assert "2022" in ticks(plot.fit(lf.fit_line(days, range(50)), days, range(50)).xaxis)
    ax = plot.fit(lf.ols(X, y), X, y)
    assert "2022" in ticks(ax.xaxis) and "20 min" in ticks(ax.yaxis) and "2022" in ticks(ax.zaxis)
    ax = plot.residuals(lf.ols(X, y), X, y)
    assert "2022" in ticks(ax.xaxis) and "5 d" in ticks(ax.yaxis)
