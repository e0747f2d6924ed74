"""The cases with a speed target: how many times faster than the fastest peer."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from . import contests as c
from . import many, models, small, targets
from .data import REALISTIC
from .timing import Case, Contest


def realistic_cases(quick: bool) -> list[Case]:
    """The headline. Each has the general target, of twice the fastest peer."""
    million = 10**5 if quick else 10**6

    def case(name: str, build: Callable[..., Contest], *sizes: int) -> Case:
        return Case(name.format(*sizes), 2, partial(build, *sizes, hard=REALISTIC))

    return [
        case("ols {:,} x {}", c.fit, 100, 3),
        case("ols {:,} x {}", c.fit, 10_000, 10),
        case("ols {:,} x {}", c.fit, million, 16),
        case("ols {:,} x {}", c.fit, million // 5, 100),
        case("ols {:,} x {}", c.fit, million // 20, 500),
        case("ols {:,} x {}, {:,} targets", targets.fit, 2000, 20, million // 500),
        case("LinearRegression {:,} x {}", c.estimator, million // 10, 16),
        case("Accumulator {:,} x {}, {} chunks", c.stream, million, 16, 20),
        case("HC3 errors {:,} x {}", c.robust, million // 5, 20),
        case("ridge_cv {:,} x {}, {} alphas", c.ridge_cv, million // 50, 100, 50),
        case("ols_batch {:,} of {} x {}", many.batch, million // 10, 50, 3),
        case("ols_grouped {:,} x {}, {:,} groups", many.grouped, million, 3, million // 50),
        case("ols_rolling {:,} x {}, window {}", many.rolling, million, 5, 250),
    ]


def _many_fits(size: Callable[[int], int]) -> list[Case]:
    members, million, rows, groups = map(size, (10**5, 10**6, 2 * 10**6, 40_000))
    side = round(size(90_000) ** 0.5)
    batch = partial(many.batch, members, 50, 3)
    grouped = partial(many.grouped, rows, 3, groups)
    rolling = partial(many.rolling, million, 5, 250)
    beta = partial(many.rolling_beta, million, 60)
    return [
        Case(f"ols_batch {members:,} of 50 x 3", 6, batch),
        Case("ols_batch, the same with stats", 4, partial(batch, stats=True)),
        Case(
            f"ols_batch {members // 2:,} of one 240 x 6",
            2,
            partial(many.batch, members // 2, 240, 6, shared=True),
        ),
        Case(f"fit_line cube 240 x {side} x {side}", 2, partial(many.cube, 240, side, gaps=False)),
        Case("fit_line cube, the same with gaps", 2, partial(many.cube, 240, side, gaps=True)),
        Case("fit_line cube 40 x 500 x 500", 1, partial(many.cube, 40, 500, gaps=False)),
        Case("xarray.fit_line 120 x 128 x 128, gaps", 100, partial(many.labelled_cube, 120, 128)),
        Case(f"ols_grouped {rows:,} x 3, {groups:,} shuffled groups", 25, grouped),
        Case("ols_grouped, the same sorted", 8, partial(grouped, shuffled=False)),
        Case("ols_grouped, shuffled with stats", 8, partial(grouped, stats=True)),
        Case(
            f"ols_grouped {million:,} x 6, 500 groups, residuals",
            4,
            partial(many.grouped_residuals, million, 6, 500),
        ),
        *(
            Case(
                f"ols_grouped {3 * million:,} x 1, by {keys}, {library}",
                target,
                partial(many.grouped_beta, 3 * million, 3000, keys, library),
            )
            for keys, library, target in (
                ("integer", "Polars", 3),
                ("text", "Polars", 1.5),
                ("text", "pandas", 1.5),
                ("date and text", "Polars", 2),
                ("date and text", "pandas", 2),
                ("date and text", "Arrow", 2),
            )
        ),
        Case(f"ols_rolling {million:,} x 1, window 60", 2, beta),
        Case("ols_rolling, the same of prices", 1.5, partial(beta, prices=True)),
        Case("ols_rolling, the same with a half-life", 2, partial(beta, decays=True)),
        Case(
            f"ols_rolling {million:,} x 1, window 10", 1.5, partial(many.rolling_beta, million, 10)
        ),
        Case(f"ols_rolling {million:,} x 5, window 250", 50, rolling),
        Case("ols_rolling, the same with stats", 8, partial(rolling, stats=True)),
        Case(
            "ols_rolling 2,500 x 3, 500 targets", 2, partial(many.rolling_assets, 2500, 3, 500, 250)
        ),
    ]


def all_cases(quick: bool) -> list[Case]:
    """Quick mode cuts the large cases to a tenth, so its ratios are only a guide."""

    def size(n: int) -> int:
        return n // 10 if quick and n > 10_000 else n

    def ols(n: int, p: int, target: float) -> Case:
        return Case(f"ols {size(n):,} x {p:,}", target, partial(c.fit, size(n), p))

    million, rows = size(10**6), size(2 * 10**6)
    return [
        Case("fit_line 20", 4, partial(c.line, 20)),
        Case(f"fit_line {size(10**7):,}", 2.5, partial(c.line, size(10**7))),
        ols(100, 2, 3),
        ols(1000, 10, 3),
        ols(10**5, 10, 4),
        ols(777_777, 1, 2),
        ols(2 * 10**6, 4, 4),
        ols(10**6, 16, 4),
        Case(f"ols {million:,} x 16, float32", 3, partial(c.fit, million, 16, np.float32)),
        ols(500_000, 50, 4),
        ols(200_000, 100, 4),
        ols(60_000, 171, 2.3),
        ols(50_000, 500, 1.6),
        ols(20_000, 2000, 1.1),
        Case(f"ridge {million:,} x 16", 4, partial(c.fit, million, 16, alpha=1.0)),
        Case("ols 5,000 x 200, 2,000 targets", 1.15, partial(targets.fit, 5000, 200, 2000)),
        Case("ols 240 x 6, 50,000 targets", 2, partial(targets.fit, 240, 6, 50_000)),
        Case("ols 240 x 6, 5,000 targets with gaps", 2, partial(targets.gaps, 240, 6, 5000)),
        Case(
            "ridge 3,000 x 1,000, 1,000 targets, float32",
            1.2,
            partial(targets.fit, 3000, 1000, 1000, 100.0, np.float32),
        ),
        Case(
            "ridge 3,000 x 1,000, 50 targets, 10 alphas",
            3,
            partial(targets.alpha_each, 3000, 1000, 50),
        ),
        Case("ridge 60 x 400", 1.5, partial(targets.fit, 60, 400, 1, 1.0)),
        Case("ridge 300 x 20,000", 1.5, partial(targets.fit, 300, 20_000, 1, 1.0)),
        Case("gradient_descent, 12,593 steps", 3, c.descent),
        Case(
            f"ols {million:,} x 16, correlated at 0.9999",
            2,
            partial(c.fit, million, 16, correlation=0.9999),
        ),
        Case(
            f"ols {size(200_000):,} x 50, dependent dummies",
            5,
            partial(c.dummies, size(200_000), 50),
        ),
        *_many_fits(size),
        Case("jit.fit_line, 10,000 of 20", 2, partial(c.inside_njit, 10_000, 20, 1)),
        Case("jit.ols, 10,000 of 50 x 3", 1.5, partial(c.inside_njit, 10_000, 50, 3)),
        Case(f"HC3 errors {size(200_000):,} x 20", 20, partial(c.robust, size(200_000), 20)),
        Case(
            f"ridge_cv {size(20_000):,} x 100, 50 alphas",
            15,
            partial(c.ridge_cv, size(20_000), 100, 50),
        ),
        Case(
            f"ridge_cv {size(20_000):,} x 100, 25 alphas, 5 folds",
            100,
            partial(models.folds, size(20_000), 100, 1, 25),
        ),
        Case(
            "ridge_cv 3,000 x 500, 1,000 targets, 5 folds",
            6,
            partial(models.folds, 3000, 500, 1000, 10),
        ),
        *(
            Case(
                f"ols {size(900_000):,} x 4, effects of {' and '.join(('worker', *others))}",
                target,
                partial(models.panel, size(900_000), others),
            )
            for others, target in (((), 2), (("year",), 2), (("firm",), 0.7))
        ),
        Case("polyfit 50, degree 3", 2, partial(models.polynomial, 50, 3)),
        Case(f"polyfit {million:,}, degree 5", 10, partial(models.polynomial, million, 5)),
        Case("polyfit 90,000 of 40, degree 2", 2, partial(models.polynomial, 40, 2, 90_000)),
        Case("HC0 errors 2,500 x 3, 3,000 targets", 1.5, partial(targets.robust, 2500, 3, 3000)),
        Case(
            "ridge_cv 2,000 x 300, 500 targets", 2, partial(targets.leave_one_out, 2000, 300, 500)
        ),
        Case(
            "ridge_cv 2,000 x 120, 100 levels of one row",
            2,
            partial(targets.leave_one_out, 2000, 120, 1, rare=100),
        ),
        Case(f"LinearRegression {million:,} x 16", 3, partial(c.estimator, million, 16)),
        Case("LinearRegression 1,000 x 10", 5, partial(c.estimator, 1000, 10)),
        Case(f"Accumulator {million:,} x 16, 20 chunks", 3, partial(c.stream, million, 16, 20)),
        Case(
            f"Dask array {2 * rows:,} x 16, 20 chunks", 3, partial(c.dask_array, 2 * rows, 16, 20)
        ),
        Case("predict, 1 x 10", 1.5, partial(small.predict, 1, 10)),
        Case("predict, 30 x 4", 1.5, partial(small.predict, 30, 4)),
        Case("mse, 20 x 1", 3, partial(small.mse, 20, 1)),
        Case("mse_gradient, 100 x 4", 3, partial(small.mse_gradient, 100, 4)),
        *(
            Case(
                f"ols, {library}{' of mixed types' * mixed}, 250 x 5",
                1.5 if library == "pandas" else 3,
                partial(small.frame, library, 250, 5, mixed=mixed),
            )
            for library in ("pandas", "Polars", "Arrow")
            for mixed in (False, True)
        ),
        Case("HC3 errors 250 x 5", 2, partial(c.robust, 250, 5)),
        Case("stderr, 250 x 5", 1.5, partial(small.tests, 250, 5, "stderr")),
        Case("pvalues, 250 x 5", 1.5, partial(small.tests, 250, 5, "pvalues")),
        Case("ridge, NumPy alpha, 100 x 4", 3, partial(small.ridge_with_numpy_alpha, 100, 4)),
        Case("fit_line, lists of 20", 1, partial(small.line_from_lists, 20)),
        Case("Accumulator, 200 chunks of 100 x 8", 1.5, partial(small.chunks, 200, 100, 8)),
        Case("ols_batch, 24 of 30 x 2", 2, partial(many.batch, 24, 30, 2)),
    ]
