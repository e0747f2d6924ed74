"""Memory and the machine's limits, measured in fresh processes on Linux."""

from __future__ import annotations

import os
import subprocess
import sys
import textwrap
import time

import numpy as np

from . import pages
from .timing import duration

_PRELUDE = """
import time, numpy as np
def resident(field):
    lines = open("/proc/self/status")
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024
rng = np.random.default_rng(0)
"""


def _measure(code: str, **environment: str) -> list[float]:
    command = [sys.executable, "-c", _PRELUDE + textwrap.dedent(code)]
    return list(
        map(
            float, subprocess.check_output(command, env=os.environ | environment, text=True).split()
        )
    )


def stream(rows: int) -> str:
    """Each chunk is drawn afresh; only the updates are timed."""
    seconds, peak, error = _measure(f"""
        import linreg_fast as lf
        accumulator, coef, seconds = lf.Accumulator(), np.array([1.0, 2, 3, 4]), 0
        for _ in range({rows} // 10**6):
            X = rng.random((10**6, 4))
            y = X @ coef + rng.random(10**6)
            start = time.perf_counter()
            accumulator.update(X, y)
            seconds += time.perf_counter() - start
        fit = accumulator.fit()
        print(seconds, resident("VmHWM"), np.abs((fit.coef - coef) / fit.stderr).max())
    """, OPENBLAS_NUM_THREADS="1")  # fmt: skip
    return (
        f"{rows:,} generated rows of 4 features, in chunks of 40 MB: {duration(seconds)} in "
        f"`update`, a peak of {peak:.0f} MB for the whole process, and every slope within "
        f"{error:.1f} standard errors of the truth."
    )


def memory(rows: int) -> str:
    calls = {
        "native": "lf.ols(X, y)",
        "Numba": "lf.ols(X, y, backend='numba')",
        "normal equations": "peers.normal_equations(X, y)",
        "lstsq": "np.linalg.lstsq(X, y, rcond=None)",
        "scikit-learn": "LinearRegression().fit(X, y)",
    }
    inputs = {
        f"{rows:,} x 16": f"rng.random(({rows}, 16))",
        "the same, float32, Fortran order": f"rng.random((16, {rows}), np.float32).T",
        "the same, every other column": f"rng.random(({rows}, 32))[:, ::2]",
        f"{rows // 50:,} x 500": f"rng.random(({rows // 50}, 500))",
    }

    def added(data: str, call: str) -> str:
        return _added(f"X = {data}; y = rng.random(len(X)).astype(X.dtype)", call)[0]

    return pages.table(
        ["MB added by one fit", *calls],
        [[name, *(added(data, call) for call in calls.values())] for name, data in inputs.items()],
    )


def _added(setup: str, call: str) -> list[str]:
    """The MB that a call adds at its peak, and those of its result."""
    megabytes = _measure(f"""
        import pickle, warnings
        import linreg_fast as lf
        from bench import peers
        from sklearn.linear_model import LinearRegression
        warnings.simplefilter("ignore")
        {setup}
        (lambda X, y: {call})(X[:999], y[:999, :200] if y.ndim > 1 else y[:999])
        open("/proc/self/clear_refs", "w").write("5")  # resets the peak
        before = resident("VmRSS")
        result = {call}
        print(resident("VmHWM") - before, len(pickle.dumps(result)) / 2**20)
    """)
    return [f"{max(own, 0):.1f}" for own in megabytes]


def memory_at_scale(divisor: int) -> str:
    """At ten times the targets, alphas or rows of the timed cases."""
    gaps, clean = (
        "y[::7, ::3] = y[1::5, ::2] = np.nan; y[np.arange(k) % n, np.arange(k)] = np.nan",
        "y *= 1e-5; y += X[:, :1]",
    )
    alphas = "np.resize(np.geomspace(1, 1e3, 100), y.shape[1])"
    jobs = [
        ("ols", 240, 6, 500_000, "lf.ols(X, y, backend=b)", ""),
        ("ols, nearly exact", 240, 6, 500_000, "lf.ols(X, y, backend=b)", clean),
        ("ols with gaps", 240, 6, 50_000, "lf.ols(X, y, missing='drop', backend=b)", gaps),
        ("ridge, 100 alphas", 5000, 200, 20_000, f"lf.ridge(X, y, {alphas}, backend=b)", ""),
        ("ridge", 300, 200_000, 1, "lf.ridge(X, y, backend=b)", ""),
        ("HC3 errors", 200, 5, 80_000, "lf.ols(X, y, cov='HC3', backend=b)", ""),
        ("HC3 errors", 2_000_000, 20, 1, "lf.ols(X, y, cov='HC3', backend=b)", ""),
        (
            "ridge_cv, 10 alphas",
            200,
            5,
            80_000,
            "lf.ridge_cv(X, y, np.geomspace(1, 1e3, 10), backend=b)",
            "",
        ),
        (
            "ridge_cv, 10,000 alphas",
            200_000,
            1,
            1,
            "lf.ridge_cv(X, y, np.geomspace(1, 1e3, 10_000), backend=b)",
            "",
        ),
    ]
    rows = []
    for name, n, p, k, call, change in jobs:
        n, p, k = (size // divisor if size == max(n, p, k) else size for size in (n, p, k))
        setup = (
            f"n, k = {n}, {k}; X, y = rng.random((n, {p})), rng.random((n, k)); {change or 'pass'}"
        )
        (native, result), (numba, _) = (
            _added(f"b = {b!r}; {setup}", call) for b in ("native", "numba")
        )
        rows.append(
            [f"{name}, {n:,} x {p:,}" + f", {k:,} targets" * (k > 1), native, numba, result]
        )
    return pages.table(["MB added", "Native", "Numba", "Of which the result"], rows)


def machine_limits() -> tuple[float, float]:
    """The best rates that BLAS reaches on all CPUs: bytes read, and operations, per second."""

    def best(call: object, amount: float) -> float:
        times = []
        for _ in range(9):
            start = time.perf_counter()
            call()  # type: ignore[operator]
            times.append(time.perf_counter() - start)
        return amount / min(times)

    long, square = np.ones(10**8), np.ones((3000, 3000))
    return best(lambda: long @ long, long.nbytes), best(lambda: square @ square, 2 * 3000**3)
