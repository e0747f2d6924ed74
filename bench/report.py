"""Writes the tables and charts of the pages on performance."""

from __future__ import annotations

import platform
import re
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from threadpoolctl import threadpool_info, threadpool_limits

from linreg_fast._core.extension import native

from . import backends, cases, cliffs, contests, pages, resources, sweep
from .timing import Case, Contest, Outcome, duration, run_cases

_PEERS = ["numpy", "scipy", "numba", "scikit-learn", "statsmodels", "polars-ds", "numbagg"]
_SWEEP_SEED = 106


def _cell(outcome: Outcome, contender: str | None) -> str:
    if contender not in outcome.seconds:
        return "fails" if contender in outcome.failures else "-"
    return f"{duration(outcome.seconds[contender])} ({outcome.errors[contender]:.0e})"


def _table(outcomes: list[Outcome]) -> str:
    rows = [
        [
            o.case,
            _cell(o, "native"),
            _cell(o, "numba"),
            f"{o.fastest_peer}: {_cell(o, o.fastest_peer)}",
            f"{o.ratio():.2f}x",
            f"{o.target:g}x" + ("" if o.ratio() >= o.target else " **missed**"),
        ]
        for o in outcomes
    ]
    return pages.table(["Case", "Native", "Numba", "Fastest peer", "Ratio", "Target"], rows)


def _save(figure: plt.Figure, name: str) -> None:
    figure.savefig(pages.DOCS / "images" / name, dpi=90)


def machine(quick: bool) -> str:
    cpu = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    threads = next(
        pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "linreg_fast"
    )
    versions = ", ".join(f"{name} {version(name)}" for name in _PEERS)
    return (
        f"{cpu[1] if cpu else platform.machine()}, {threads} threads, "
        f"{native.instruction_set()} kernels. "
        f"Python {platform.python_version()}, {versions}."
    )


def targets(quick: bool) -> str:
    return _table(run_cases(cases.all_cases(quick), 1 if quick else 3))


def realistic(quick: bool) -> str:
    outcomes = run_cases(cases.realistic_cases(quick), 1 if quick else 3)
    shown = outcomes[::-1]
    figure, axes = plt.subplots(figsize=(8, 4.2), layout="constrained")
    bars = axes.barh(
        [o.case for o in shown],
        np.array([o.ratio() for o in shown]) - 1,
        left=1,
        color=["C0" if o.ratio() > 1 else "C3" for o in shown],
    )
    axes.bar_label(bars, [f"{o.ratio():.1f}x" for o in shown], padding=2, fontsize=8)
    axes.axvline(1, color="k", linewidth=0.8)
    axes.set(xscale="log", xlabel="times as fast as the fastest peer")
    axes.set_xticks([1, 2, 5, 10, 20, 50])
    axes.xaxis.set_major_formatter("{x:g}")
    axes.margins(x=0.12, y=0.01)
    _save(figure, "ratios.png")
    return _table(outcomes)


def sizes(quick: bool) -> str:
    counts = [30 * 10**power for power in range(4 if quick else 6)]
    chosen = ["native", "numba", "numpy normal", "lstsq", "scikit-learn", "sklearnex"]
    outcomes = run_cases(
        [Case(f"{n:,}", 2, partial(contests.fit, n, 8)) for n in counts], 3, only=chosen
    )
    figure, axes = plt.subplots(layout="constrained")
    for name in chosen:
        axes.loglog(counts, [o.seconds.get(name, np.nan) for o in outcomes], "o-", label=name)
    axes.set(xlabel="rows, with 8 features", ylabel="seconds per fit")
    axes.legend()
    _save(figure, "sizes.png")
    return pages.table(
        ["Rows", *chosen],
        [[o.case, *(_cell(o, name).split(" (")[0] for name in chosen)] for o in outcomes],
    )


def limits(quick: bool) -> str:
    bandwidth, peak = resources.machine_limits()
    rows = []
    for n, p in (
        (10**7, 1),
        (10**8, 1),
        (2 * 10**6, 4),
        (10**6, 16),
        (10**7, 16),
        (200_000, 100),
        (50_000, 500),
    ):
        n //= 10 if quick else 1
        X, y = contests.regression(n, p)
        contest = contests.fit_of(X, y)
        contest.reference = contest.contenders["numpy normal"]()
        case = Case(f"{n:,} x {p}", 1, lambda contest=contest: contest)
        (outcome,) = run_cases([case], 3, only=["native", "numba"])
        with threadpool_limits(1):
            (alone,) = run_cases([case], 3, only=["native"])
        seconds, work = outcome.seconds["native"], n * (p + 2) * (p + 3)
        shares = [
            f"{amount / seconds:.0%}" for amount in ((X.nbytes + y.nbytes) / bandwidth, work / peak)
        ]
        rows.append(
            [
                case.name,
                duration(seconds),
                *shares,
                duration(alone.seconds["native"]),
                duration(outcome.seconds["numba"]),
            ]
        )
    header = ["`ols`", "Native", "Of bandwidth", "Of FMA peak", "Native, 1 thread", "Numba"]
    rates = f"BLAS reads {bandwidth / 1e9:.0f} GB/s here and peaks at {peak / 1e9:.0f} GFLOP/s."
    return f"{rates}\n\n{pages.table(header, rows)}"


def _without_numba(build: Callable[[], Contest]) -> Contest:
    contest = build()
    if "native" in contest.contenders:
        contest.contenders.pop("numba", None)
    return contest


def random_cases(quick: bool) -> str:
    drawn = sweep.draw_cases(_SWEEP_SEED, 33 if quick else 100, quick)
    for case in drawn:
        case.build = partial(_without_numba, case.build)
    outcomes = run_cases(drawn, 2)
    jobs: dict[str, list[Outcome]] = {}
    # A case that no peer gets right has no ratio.
    for outcome in sorted((o for o in outcomes if o.fastest_peer), key=Outcome.ratio):
        jobs.setdefault(outcome.case.split()[0], []).append(outcome)
    rows = [
        [
            job,
            len(own),
            sum(o.ratio() >= o.target for o in own),
            sum(o.ratio() < 1 for o in own),
            f"{np.median([o.ratio() for o in own]):.1f}x",
            f"{own[0].ratio():.2f}x, {duration(own[0].seconds[own[0].ours])}: "
            + own[0].case.partition(" ")[2],
            f"{max(o.cliff() for o in own):.1f}x",
        ]
        for job, own in jobs.items()
    ]
    rows.append(["All", *(sum(row[column] for row in rows) for column in (1, 2, 3)), "", "", ""])
    return pages.table(
        [
            "Job",
            "Cases",
            "Reach the floor",
            "Slower than a peer",
            "Median",
            "Worst",
            "Steepest cliff",
        ],
        rows,
    )


# By page, and by the name of its markers there.
SECTIONS: dict[str, dict[str, Callable[[bool], str]]] = {
    "performance.md": {"machine": machine, "realistic": realistic, "sweep": random_cases},
    "native-and-jit.md": {"backends": backends.table},
    "benchmarks.md": {
        "targets": targets,
        "cliffs": cliffs.table,
        "sizes": sizes,
        "limits": limits,
        "memory": lambda quick: resources.memory(10**5 if quick else 2 * 10**6),
        "memory-at-scale": lambda quick: resources.memory_at_scale(10 if quick else 1),
        "stream": lambda quick: resources.stream(10**7 if quick else 10**9),
    },
}


def main(quick: bool, pattern: str) -> None:
    for page, sections in SECTIONS.items():
        for name, measure in sections.items():
            if re.search(pattern, name):
                pages.fill(page, name, measure(quick))
