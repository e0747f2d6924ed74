"""Cases drawn at random, to find what nobody tuned for."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from . import contests, layouts, many, models, small, targets
from .data import EASY, Hardness, draw_hardness
from .timing import Case, Contest

# For each function that is not among the main draws, one case is added to so many of those.
_DRAWS_PER_EXTRA = 33


def _case(name: str, floor: float, build: Callable[[Hardness], Contest], hard: Hardness) -> Case:
    def beside_easy_data() -> Contest:
        contest = build(hard)
        if hard != EASY:
            contest.contenders["easy data"] = lambda: build(EASY).contenders["native"]()
        return contest

    return Case(f"{name}, {hard}", floor, beside_easy_data)


def _size(rng: np.random.Generator, low: float, high: float) -> int:
    return round(np.exp(rng.uniform(np.log(low), np.log(max(low, high)))))


def _other_functions(rng: np.random.Generator, most: float) -> list[Case]:
    """One case of each. The floor is 1 where the peer is one read of memory."""
    size = partial(_size, rng)

    def case(name: str, build: Callable[..., Contest], *sizes: int, floor: float = 2) -> Case:
        return Case(name.format(*sizes), floor, partial(build, *sizes))

    def table(features: int, values: float) -> tuple[int, int]:
        p = size(1, features)
        return size(10 * p + 20, values / p), p

    def cube() -> tuple[int, int]:
        steps = size(12, 1000)
        return steps, size(3, (most / 4 / steps) ** 0.5)

    def gradient(n: int, p: int) -> Contest:
        return layouts.evaluate("mse_gradient", n, p, 1, "float64", "C", EASY)

    library, keys = str(rng.choice(["pandas", "Polars", "Arrow"])), str(rng.choice(many.KEYS))
    grouped = partial(many.grouped_beta, keys=keys, library=library)
    panel = partial(models.panel, others=("year",) * rng.integers(2))
    rows, series = size(10_000, most / 10), size(300, most / 1000)
    return [
        case("fit_line {}", contests.line, size(5, most / 2)),
        case("fit_line lists of {}", small.line_from_lists, size(5, 10_000)),
        case("cube {0} x {1} x {1}", partial(many.cube, gaps=False), *cube(), floor=1),
        case("cube {0} x {1} x {1}, gaps", partial(many.cube, gaps=True), *cube()),
        case("xarray {0} x {1} x {1}, gaps", many.labelled_cube, *cube()),
        case("polyfit {}, degree {}", models.polynomial, size(20, most / 10), size(1, 8)),
        case("polyfit {}, degree {}, {} of them", models.polynomial, *table(5, 2000), size(2, 1e4)),
        case("folds {} x {}, {} target(s), {} alphas", models.folds, *table(100, most / 40), 1, 8),
        case("effects {} x 4", panel, rows),
        case("gradient_descent {} x {}, {} steps", models.descent, *table(50, 1e5), size(10, 1000)),
        case("mse_gradient {} x {}", gradient, *table(200, most), floor=1),
        case("pvalues {} x {}", partial(small.tests, name="pvalues"), *table(50, most / 10)),
        case("HC3 {} x {}", contests.robust, *table(50, most / 10)),
        case(
            "clustered {} x {}, {} clusters", models.clustered, *table(30, most / 10), size(4, 20)
        ),
        case("HAC {} x {}, {} lags", models.lagged, *table(30, most / 10), size(1, 12)),
        case("Ridge.predict {} x {}", contests.estimator_predict, *table(100, most), floor=1),
        case(f"beta {{}} in {{}} groups, by {keys}, {library}", grouped, rows, size(5, rows / 50)),
        case("beta {}, window {}", many.rolling_beta, size(1000, most / 10), size(5, 250)),
        case(
            "assets {} x {}, {} of them, window {}",
            many.rolling_assets,
            series,
            3,
            size(2, 300),
            60,
        ),
        case("jit {} of {} x {}", contests.inside_njit, size(100, 5000), *table(8, 500)),
        case("Dask {} x {}, {} chunks", contests.dask_array, rows, size(1, 20), size(2, 30)),
    ]


def draw_cases(seed: int, count: int, quick: bool) -> list[Case]:
    """`count` main draws, and then the other functions. The targets are floors: 2x up to 200
    columns, 4x for batches, 8x for groups and windows, and 1x for the rest."""
    rng = np.random.default_rng(seed)
    most_values, size = 2e6 if quick else 2e7, partial(_size, rng)

    def many_fits(job: str) -> Case:
        # A dependence would leave these without coefficients.
        p, hard = size(1, 20), draw_hardness(rng, False)._replace(dependence=None)
        rows = size(2 * p + 4, 2000)
        members = size(10, most_values / 10 / (rows * p))
        if job == "batch":
            return _case(
                f"batch {members} of {rows} x {p}",
                4,
                partial(many.batch, members, rows, p),
                hard,
            )
        build = partial(
            getattr(many, job), members * rows, p, members if job == "grouped" else rows
        )
        return _case(f"{job} {members * rows} x {p}, {rows} rows each", 8, build, hard)

    def inference(job: str) -> Case:
        p = size(1, 100 if job == "ridge_cv" else 16)
        n = size(4 * p + 20, most_values / 100 / p)
        k = size(8 if job == "gaps" else 1, most_values / 10 / max(n, p * p))
        build = {"ridge_cv": targets.leave_one_out, "robust": targets.robust, "gaps": targets.gaps}[
            job
        ]
        hard = draw_hardness(rng, False)
        return _case(f"{job} {n} x {p}, {k} target(s)", 2, partial(build, n, p, k), hard)

    def draw() -> Case:
        others = ["wide", "estimator", "Accumulator", "predict", "mse"]
        several, inferring = ["batch", "grouped", "rolling"], ["ridge_cv", "robust", "gaps"]
        job = str(rng.choice(["ols"] * 5 + ["ridge"] * 2 + others + several + inferring))
        if job in several + inferring:
            return many_fits(job) if job in several else inference(job)
        p = size(1, 2000 if job in ("ols", "ridge") else 200)
        n = size(max(5, 2 * p + 4), min(1e7, most_values / p))
        if job == "wide":
            n = size(5, 1000)
            p = size(2 * n, most_values / n)
        k = 1 if rng.random() < 0.6 else size(1, min(20_000, most_values / max(n, 10 * p)))
        dtype = str(rng.choice(["float64", "float64", "float32", "int64"]))
        layout = str(rng.choice(["C", "C", "F", "strided"] + ["pandas", "polars"] * (p <= 200)))
        name, hard = (
            f"{job} {n} x {p}, {k} target(s), {dtype}, {layout}",
            draw_hardness(rng, dtype != "float64"),
        )
        if job in ("predict", "mse"):
            return _case(name, 1, partial(layouts.evaluate, job, n, p, k, dtype, layout), hard)
        twist = str(rng.choice(["plain", "plain", "weights"] + ["drop"] * (job != "estimator")))
        build = partial(layouts.fit, job, n, p, k, dtype, layout, twist)
        return _case(f"{name}, {twist}", 2 if p <= 200 else 1, build, hard)

    cases = [draw() for _ in range(count)]
    for _ in range(count // _DRAWS_PER_EXTRA):
        cases += _other_functions(rng, most_values)
    return cases
