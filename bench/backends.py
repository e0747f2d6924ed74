"""Native against JIT: each method, small and large, on equal threads and from a cold start."""

from __future__ import annotations

import os
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

import linreg_fast as lf

from . import pages
from .data import regression
from .timing import Call, duration, median_seconds


def _predict(X: Any, y: Any, backend: str) -> Call:
    fit = lf.ols(X[:50], y[:50], backend=backend)
    return partial(fit.predict, X)


def _stream(X: Any, y: Any, backend: str) -> Any:
    return lf.Accumulator(backend=backend).update(X, y).fit()


def _batch(X: Any, y: Any, backend: str) -> Any:
    return lf.ols_batch(X.reshape(len(y) // 50, 50, -1), y.reshape(-1, 50), backend=backend)


def _calling(function: Callable[..., Any], *more: Any, **options: Any) -> Callable[..., Call]:
    return lambda X, y, backend: partial(function, X, y, *more, backend=backend, **options)


def _on_a_line(function: Callable[..., Any], *more: Any) -> Callable[..., Call]:
    return lambda X, y, backend: partial(function, X[:, 0], y, *more, backend=backend)


def _labelled(function: Callable[..., Any], name: str) -> Callable[..., Call]:
    def prepare(X: Any, y: Any, backend: str) -> Call:
        labels = np.random.default_rng(0).permutation(len(y)) // 50
        return partial(function, X, y, **{name: labels}, backend=backend)

    return prepare


# For each method: what takes X, y and a backend and gives the call, then a small and a large shape.
METHODS = {
    "`fit_line`": (_on_a_line(lf.fit_line), (20, 1), (10**7, 1)),
    "`ols`": (_calling(lf.ols), (100, 2), (10**6, 16)),
    "`ridge`": (_calling(lf.ridge), (100, 4), (20_000, 500)),
    "`Accumulator`": (_calling(_stream), (100, 4), (10**6, 16)),
    "`predict`": (_predict, (100, 4), (10**6, 16)),
    "`gradient_descent`": (_calling(lf.gradient_descent), (100, 2), (10**5, 100)),
    "`polyfit`, cubic": (_on_a_line(lf.polyfit, 3), (50, 1), (10**6, 1)),
    "`ridge_cv`": (_calling(lf.ridge_cv, np.geomspace(1e-3, 1e3, 20)), (100, 4), (20_000, 100)),
    "`ols`, HC3": (_calling(lf.ols, cov="HC3"), (100, 4), (200_000, 20)),
    "`ols`, absorbing": (_labelled(lf.ols, "absorb"), (500, 2), (10**6, 4)),
    "`ols_batch`": (_calling(_batch), (500, 2), (2 * 10**6, 3)),
    "`ols_grouped`": (_labelled(lf.ols_grouped, "groups"), (500, 2), (2 * 10**6, 3)),
    "`ols_rolling`": (_calling(lf.ols_rolling, 60), (500, 2), (500_000, 5)),
}


def print_first_call(method: str, n: int, p: int) -> None:
    """What Numba's first call takes beyond a second one, its import included."""
    data, start = regression(n, p), time.perf_counter()
    call = METHODS[method][0](*data, "numba")
    call()
    middle = time.perf_counter()
    call()
    print((middle - start) - (time.perf_counter() - middle))


def _seconds_printed(code: str, **environment: str) -> float:
    command = [sys.executable, "-W", "ignore", "-c", code]
    return float(subprocess.check_output(command, env=os.environ | environment))


def _timed(setup: str, statement: str) -> float:
    clock = "time.perf_counter()"
    return _seconds_printed(f"import time; {setup}; t = {clock}; {statement}; print({clock} - t)")


def _build_seconds() -> float:
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        options = "--quiet", "--no-deps", "--wheel-dir", folder
        subprocess.check_call([sys.executable, "-m", "pip", "wheel", *options, pages.DOCS.parent])
        return time.perf_counter() - start


def _first_calls(case: tuple[str, int, int]) -> list[float]:
    """With an empty cache, and with what that left."""
    code = f"from bench.backends import print_first_call; print_first_call(*{case!r})"
    with tempfile.TemporaryDirectory() as cache:
        return [_seconds_printed(code, NUMBA_CACHE_DIR=cache) for _ in range(2)]


def _row(method: str, n: int, p: int, compiling: float, loading: float, build: float) -> list[str]:
    data = regression(n, p)
    calls = [METHODS[method][0](*data, backend) for backend in ("native", "numba")]
    shared = [median_seconds(call) for call in calls]
    with threadpool_limits(1):
        native, numba = map(median_seconds, calls)
    repaid = f"{float(f'{(build - compiling) / (numba - native):.2g}'):,.0f}"
    return [
        f"{method}, {n:,} x {p}",
        *map(duration, (native, numba)),
        *(f"{slower / faster:.1f}x" for faster, slower in ((native, numba), shared)),
        *map(duration, (compiling, loading)),
        repaid if numba > native else "never",
    ]


def table(quick: bool) -> str:
    build, rows = _build_seconds(), []
    cases = [
        (name, *shape) for name, (_, *shapes) in METHODS.items() for shape in shapes[: 2 - quick]
    ]
    with ThreadPoolExecutor(2) as pool:  # compiling uses one thread
        firsts = list(pool.map(_first_calls, cases))
    for case, seconds in zip(cases, firsts, strict=True):
        with warnings.catch_warnings(action="ignore"):
            rows.append(_row(*case, *seconds, build))
        print(*rows[-1], sep=" | ", flush=True)
    header = ["Method", "Native", "Numba", "Gap", "On all threads", "Compiling", "From the cache"]
    importing = statistics.median(_timed("import numpy", "import linreg_fast") for _ in range(9))
    yardstick = _timed(
        "import numpy as np; X = np.eye(3)",
        "import numba; numba.njit(lambda X, y: np.linalg.lstsq(X, y)[0])(X, X[0])",
    )
    return (
        f"{pages.table([*header, 'Calls to repay'], rows)}\n\n"
        f"Building the core takes {duration(build)}, and `import linreg_fast` adds "
        f"{duration(importing)} to NumPy's import. For scale, importing Numba and compiling a call "
        f"of `np.linalg.lstsq` takes {duration(yardstick)}."
    )
