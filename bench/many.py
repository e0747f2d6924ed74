"""Contests of batches, groups and windows."""

from __future__ import annotations

from typing import Any

import numpy as np

import linreg_fast as lf

from . import peers
from .contests import ours, ready, sampled
from .data import EASY, Hardness, regression
from .timing import Call, Contest

KEYS = "integer", "text", "date and text"


def batch(
    count: int, n: int, p: int, hard: Hardness = EASY, *, stats: bool = False, shared: bool = False
) -> Contest:
    X, y = regression(n, p, hard=hard, leading=(count,))
    X = X[0] if shared else X

    def stacked() -> Call:
        design = np.concatenate([X, np.ones((*X.shape[:-1], 1))], axis=-1)
        transposed = design.swapaxes(-1, -2)
        if shared:
            return lambda: (y @ np.linalg.solve(transposed @ design, transposed).T)[:, :-1]
        return lambda: np.linalg.solve(transposed @ design, transposed @ y[..., None])[:, :-1, 0]

    return Contest(
        ours(lambda b: lf.ols_batch(X, y, stats=stats, backend=b).coef)
        | {"numpy stacked": stacked},
        lambda: sampled(count, 0, lambda i: peers.refined_solution(X if shared else X[i], y[i])),
    )


def cube(steps: int, side: int, *, gaps: bool) -> Contest:
    rng = np.random.default_rng(0)
    t = np.arange(float(steps))
    values = rng.standard_normal((steps, side, side)) + 0.01 * t[:, None, None]
    if gaps:
        values[rng.random(values.shape) < 0.1] = np.nan
    flat = values.reshape(steps, -1)

    def vectorised() -> Any:
        if gaps:
            present = ~np.isnan(flat)
            n, st, stt = np.vander(t, 3, increasing=True).T @ present
        else:
            n, st, stt = steps, t.sum(), t @ t
        sy, sty = np.vander(t, 2, increasing=True).T @ (
            np.where(present, flat, 0) if gaps else flat
        )
        slope = (n * sty - st * sy) / (n * stt - st * st)
        _intercept = (sy - slope * st) / n
        return slope

    def one(i: int) -> Any:
        return peers.refined_solution(*peers.complete_rows(t[:, None], flat[:, i], None))

    others = {"numpy vectorised": ready(vectorised)}
    if not gaps:
        others["np.polyfit"] = ready(lambda: np.polyfit(t, flat, 1)[0])
    mine = ours(
        lambda b: (
            lf.fit_line(t, values, axis=0, missing="drop" if gaps else "raise", backend=b).slope
        )
    )
    return Contest(mine | others, lambda: sampled(side * side, 0, one))


def grouped(
    n: int,
    p: int,
    groups: int,
    hard: Hardness = EASY,
    *,
    shuffled: bool = True,
    stats: bool = False,
) -> Contest:
    X, y = regression(n, p, hard=hard)
    labels = np.arange(n) * groups // n
    if shuffled:
        np.random.default_rng(0).shuffle(labels)

    def polars_ds() -> Call:
        import polars_ds as pds

        frame, names = peers.polars_frame(X, y, label=labels)
        query = pds.lin_reg(*names, target="y", add_bias=True).alias("coef")
        return lambda: (
            frame.group_by("label")
            .agg(query)
            .sort("label")["coef"]
            .list.to_array(p + 1)
            .to_numpy()[:, :-1]
        )

    return Contest(
        ours(lambda b: lf.ols_grouped(X, y, labels, stats=stats, backend=b).coef)
        | {"polars-ds": polars_ds},
        lambda: sampled(
            groups, 0, lambda g: peers.refined_solution(X[labels == g], y[labels == g])
        ),
    )


def rolling(n: int, p: int, window: int, hard: Hardness = EASY, *, stats: bool = False) -> Contest:
    X, y = regression(n, p, hard=hard)

    def polars_ds() -> Call:
        import polars_ds as pds

        frame, names = peers.polars_frame(X, y)
        query = pds.rolling_lin_reg(
            *names, target="y", window_size=window, add_bias=True
        ).struct.field("coeffs")
        return lambda: frame.select(query).to_series().list.to_array(p + 1).to_numpy()[:, :-1]

    def one(i: int) -> Any:
        return peers.refined_solution(X[i - window + 1 : i + 1], y[i - window + 1 : i + 1])

    mine = ours(lambda b: lf.ols_rolling(X, y, window, stats=stats, backend=b).coef)
    return Contest(mine | {"polars-ds": polars_ds}, lambda: sampled(n, window, one))


def labelled_cube(steps: int, side: int) -> Contest:
    import xarray as xr

    from linreg_fast import xarray as lx

    rng = np.random.default_rng(0)
    values = rng.standard_normal((steps, side, side))
    values[rng.random(values.shape) < 0.1] = np.nan
    cube = xr.DataArray(values, {"time": np.arange(steps) / 12}, ("time", "lat", "lon"))

    def by_xarray() -> Any:
        return cube.polyfit("time", 1).polyfit_coefficients.sel(degree=1)

    mine = ours(lambda b: lx.fit_line(cube["time"], cube, "time", missing="drop", backend=b).slope)
    return Contest(mine | {"xarray": ready(by_xarray)}, by_xarray)


def grouped_beta(n: int, groups: int, keys: str, library: str = "Polars") -> Contest:
    """The peers always get a Polars frame, since pandas and Arrow group more slowly."""
    import polars as pl

    X, y = regression(n, 1)
    x, codes = X[:, 0].copy(), np.random.default_rng(0).integers(groups, size=n)
    text = pl.Series(codes if keys == "text" else codes % 10).cast(pl.String)
    labels = {
        "integer": {"key": codes},
        "text": {"key": text},
        "date and text": {"day": (codes // 10).astype("M8[D]"), "site": text},
    }[keys]
    frame, by = pl.DataFrame({"x": x, "y": y} | labels), list(labels)
    convert = {"Polars": frame.clone, "pandas": frame.to_pandas, "Arrow": frame.to_arrow}[library]
    held = convert()
    held_keys = held[by[0]] if len(by) == 1 else held.select(by) if library == "Arrow" else held[by]

    def by_polars() -> Any:
        return frame.group_by(by).agg(pl.cov("x", "y") / pl.col("x").var()).sort(by)[:, -1]

    def by_counting() -> Any:
        count, sx, sy, sxx, sxy = (np.bincount(codes, own) for own in (None, x, y, x * x, x * y))
        return (count * sxy - sx * sy) / (count * sxx - sx * sx)

    others = {"polars": ready(by_polars)}
    if keys == "integer":
        others["numpy bincount"] = ready(by_counting)
    mine = ours(lambda b: lf.ols_grouped(held["x"], held["y"], held_keys, backend=b).coef)
    return Contest(mine | others, by_polars)


def grouped_residuals(n: int, p: int, groups: int) -> Contest:
    import polars_ds as pds

    X, y = regression(n, p)
    labels = np.random.default_rng(0).integers(groups, size=n)
    frame, names = peers.polars_frame(X, y, label=labels)
    query = pds.lin_reg(*names, target="y", add_bias=True, return_pred=True).over("label")

    def by_polars_ds() -> Any:
        return frame.select(query).to_series().struct.field("resid")

    mine = ours(lambda b: lf.ols_grouped(X, y, labels, residuals=True, backend=b).residuals)
    return Contest(mine | {"polars-ds": ready(by_polars_ds)}, by_polars_ds)


def rolling_beta(n: int, window: int, *, prices: bool = False, decays: bool = False) -> Contest:
    """With decay, `window` is the half-life."""
    import numbagg

    x, y = np.random.default_rng(0).standard_normal((2, n))
    if prices:
        x = 1000 + 0.1 * x.cumsum()
        y = 1.3 * x + 0.002 * y
    reach, rate = (60 * window, 1 - 0.5 ** (1 / window)) if decays else (window, 0)

    def by_numbagg() -> Any:
        if decays:
            return numbagg.move_exp_nancov(x, y, alpha=rate) / numbagg.move_exp_nanvar(
                x, alpha=rate
            )
        return numbagg.move_cov(x, y, window=window) / numbagg.move_var(x, window=window)

    def one(i: int) -> Any:
        rows = slice(i - reach + 1, i + 1)
        return peers.refined_solution(x[rows, None], y[rows], (1 - rate) ** np.arange(reach)[::-1])

    span = {"halflife" if decays else "window": window}
    mine = ours(lambda b: lf.ols_rolling(x, y, **span, backend=b).coef)
    return Contest(mine | {"numbagg": ready(by_numbagg)}, lambda: sampled(n, reach, one))


def rolling_assets(n: int, p: int, k: int, window: int) -> Contest:
    X, Y = regression(n, p, targets=k)
    design = peers.with_ones(X)

    def by_cumulative_sums() -> Any:
        totals = ((design[:, :, None] * own[:, None]).cumsum(axis=0) for own in (design, Y))
        gram, products = (own[window:] - own[:-window] for own in totals)
        return (np.linalg.inv(gram) @ products)[-1, :p].T

    mine = ours(lambda b: lf.ols_rolling(X, Y, window, backend=b).coef[-1])
    return Contest(
        mine | {"numpy cumsum": ready(by_cumulative_sums)},
        lambda: peers.refined_solution(X[-window:], Y[-window:]),
    )
