"""Checks too large for the test suite: over 2^31 elements, and a million calls without a leak."""

import contextlib
import resource

import numpy as np

import linreg_fast as lf

# Pages of zeros that are only read take no memory.
ROWS = 2**31 + 1000
x, y = np.zeros((2, ROWS), np.float32)
x[-3:], y[-3:] = [1, 2, 3], [2, 4, 7]
wanted = (31 - 6 * 13 / ROWS) / (14 - 36 / ROWS)
for backend in "native", "numba":
    line = lf.fit_line(x, y, backend=backend)
    assert line.n_obs == ROWS and abs(line.slope / wanted - 1) < 1e-12, line
    print(backend, "fitted", f"{ROWS:,} rows")
del x, y

rng = np.random.default_rng(0)
X, y = rng.standard_normal((12, 2)), rng.standard_normal(12)
labels, bad = np.arange(12) % 2, np.full(12, np.nan)


def calls(backend: str, rounds: int) -> int:
    """Ten calls a round. Gives the resident memory afterwards, in KiB."""
    for _ in range(rounds):
        lf.fit_line(X[:, 0], y, backend=None if backend == "native" else backend)
        lf.ols(X, y, backend=backend).predict(X)
        lf.Accumulator(backend=backend).update(X, y).fit()
        lf.mse(X, y, [1, 2], backend=backend)
        lf.ols_grouped(X, y, labels, backend=backend)
        lf.ols_rolling(X, y, 5, backend=backend)
        lf.gradient_descent(X, y, backend=backend)
        with contextlib.suppress(ValueError):
            lf.ols(X, bad, backend=backend)
    with open("/proc/self/statm") as file:
        return int(file.read().split()[1]) * resource.getpagesize() // 1024


for backend in "native", "numba":
    before = calls(backend, 2000)
    growth = calls(backend, 100_000) - before
    print(backend, f"grew by {growth} KiB over a million calls")
    assert growth < 1024
