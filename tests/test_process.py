"""Inside someone else's process: forks, threads, signals, limits and exit."""

import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import threadpoolctl
from numpy.testing import assert_array_equal

import linreg_fast as lf
from linreg_fast import _threads

from .exact import conditioned
from .subprocesses import run_python

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="uses fork, /proc or rlimits")
LARGE = "X, y = rng.standard_normal((200_000, 8)), rng.standard_normal(200_000)\n"


def run(backend, *code, **environment):
    import textwrap

    return run_python(
        "".join(map(textwrap.dedent, code)),
        **{"LINREG_FAST_BACKEND": backend, "LINREG_FAST_NUM_THREADS": "3"} | environment,
    )


@linux_only
def test_fork_while_another_thread_fits(backend):
    run(backend, LARGE, """
        import signal
        wanted = lf.ols(X, y).coef
        def keep_fitting():
            while True:
                lf.ols(X, y)
        threading.Thread(target=keep_fitting, daemon=True).start()
        for _ in range(25):
            child = os.fork()
            if child == 0:
                signal.alarm(30)
                os._exit(0 if (lf.ols(X, y).coef == wanted).all() else 1)
            assert os.waitpid(child, 0)[1] == 0
    """)  # fmt: skip


@linux_only
@pytest.mark.slow
def test_multiprocessing_and_joblib(backend):
    run(backend, LARGE, """
        import multiprocessing, joblib
        wanted = lf.ols(X, y).coef
        for method in "fork", "spawn":
            with multiprocessing.get_context(method).Pool(2) as pool:
                assert all((fit.coef == wanted).all() for fit in pool.starmap(lf.ols, [(X, y)] * 3))
        fits = joblib.Parallel(2)(joblib.delayed(lf.ols)(X, y) for _ in range(3))
        assert all((fit.coef == wanted).all() for fit in fits)
    """)  # fmt: skip


def test_exit_while_daemon_threads_fit(backend):
    assert run(backend, LARGE, """
        import atexit
        lf.ols(X, y)
        atexit.register(lambda: print(lf.ols(X, y).n_obs))
        def keep_fitting():
            while True:
                lf.ols(X, y)
        for _ in range(3):
            threading.Thread(target=keep_fitting, daemon=True).start()
        time.sleep(0.2)
    """) == "200000\n"  # fmt: skip


@pytest.mark.parametrize("condition", [1, 1e3, 1e7])
def test_same_bits_from_any_number_of_threads_and_callers(rng, backend, condition):
    X, y = conditioned(rng, 100_000, 6, condition, offset=3)
    labels = rng.integers(900, size=len(y))

    def everything(_=None):
        fits = [
            lf.ols(X, y, backend=backend),
            lf.ols_grouped(X, y, labels, backend=backend),
            lf.ols_rolling(X[:10_000], y[:10_000], 50, backend=backend),
            lf.ols_batch(X.reshape(-1, 100, 6), y.reshape(-1, 100), backend=backend),
        ]
        return np.concatenate([fit.coef.ravel() for fit in fits] + [fits[0].predict(X)])

    with threadpoolctl.threadpool_limits(1, "linreg_fast"):
        wanted = everything()
    with threadpoolctl.threadpool_limits(5, "linreg_fast"), ThreadPoolExecutor(3) as pool:
        for found in everything(), *pool.map(everything, range(3)):
            assert_array_equal(found, wanted)


@linux_only
@pytest.mark.parametrize(("own", "openmp", "threads"), [("3", "5", 3), ("", "5,2", 5)])
def test_thread_settings_and_idle_workers(own, openmp, threads):
    run("native", LARGE, f"""
        import threadpoolctl
        def started():
            before = len(os.listdir("/proc/self/task"))
            lf.ols(X, y)
            return len(os.listdir("/proc/self/task")) - before
        (ours,) = [p for p in threadpoolctl.threadpool_info() if p["user_api"] == "linreg_fast"]
        assert (ours["internal_api"], ours["num_threads"]) == ("linreg_fast", {threads})
        with threadpoolctl.threadpool_limits(1):
            assert started() == 0
        assert started() == {threads - 1}
        time.sleep(0.5)
        before = time.process_time()
        time.sleep(0.5)
        assert time.process_time() - before < 0.05
    """, LINREG_FAST_NUM_THREADS=own, OMP_NUM_THREADS=openmp)  # fmt: skip


@linux_only
def test_default_threads_follow_affinity():
    code = """
        import os
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        import linreg_fast
        linreg_fast.show_config()
    """
    assert "threads:         1\n" in run_python(
        code, prelude="", LINREG_FAST_NUM_THREADS="", OMP_NUM_THREADS=""
    )


@pytest.mark.parametrize(
    ("membership", "files", "quota"),
    [
        ("0::/a/b", {"a/cpu.max": "250000 100000", "a/b/cpu.max": "max 100000"}, 3),
        ("0::/", {"cpu.max": "50000 100000"}, 1),
        (
            "3:cpu,cpuacct:/job",
            {"cpu,cpuacct/cpu.cfs_quota_us": "400000", "cpu,cpuacct/cpu.cfs_period_us": "100000"},
            4,
        ),
        (
            "3:cpu:/",
            {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"},
            _threads.MOST_THREADS,
        ),
    ],
)
def test_cgroup_quota(tmp_path, membership, files, quota):
    for name, text in (files | {"membership": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert _threads.cgroup_quota(str(tmp_path / "membership"), str(tmp_path)) == quota


@linux_only
def test_ctrl_c_stops_long_calls(backend):
    """Each call would take minutes. The limit is loose, because this is no speed test."""
    run(backend, """
        import signal
        def endless(*shape):
            values = rng.standard_normal(sum(shape))
            return np.lib.stride_tricks.as_strided(values, shape, (8,) * len(shape))
        calls = [
            lambda n: lf.ols(endless(3000 * n, 700), endless(3000 * n)),
            lambda n: lf.ridge(*[np.broadcast_to(1.0, n**4)] * 2),
            lambda n: lf.mse(*[np.broadcast_to(1.0, n**4)] * 2, 1.0),
            lambda n: lf.ols_batch(endless(10 * n, 9000, 50), endless(10 * n, 9000)),
            lambda n: lf.ols_grouped(
                endless(2000 * n, 400), endless(2000 * n), np.arange(2000 * n) // 1000),
            lambda n: lf.ols_rolling(endless(100 * n, 200), endless(100 * n), 400),
            lambda n: lf.gradient_descent(
                [1, 2, 4], [1, 3, 2], learning_rate=1e-3, tol=1 / n**99, max_iter=n**5 * 999),
        ]
        for number, call in enumerate(calls):
            call(1)
            threading.Timer(0.4, os.kill, (os.getpid(), signal.SIGINT)).start()
            start = time.monotonic()
            try:
                call(1000)
            except KeyboardInterrupt:
                print(number, time.monotonic() - start - 0.4)
                assert time.monotonic() - start < 5, number
            else:
                raise AssertionError(number)
            assert lf.fit_line([1, 2], [1, 3]).slope == 2
    """)  # fmt: skip


LIMIT = """
    import resource
    def leave(megabytes):
        used = int(open("/proc/self/statm").read().split()[0]) * 4096
        resource.setrlimit(resource.RLIMIT_AS, (used + megabytes * 2**20, -1))
"""


@linux_only
def test_failed_allocation_is_a_memory_error(backend):
    run(backend, LIMIT, """
        X, y = rng.standard_normal((100_000, 40)), rng.standard_normal(100_000)
        wanted = lf.ols_rolling(X[:100], y[:100], 50).coef[-1]
        leave(200)
        try:
            lf.ols_rolling(X, y, 50_000)  # needs some 400 MB for its windows' sums
        except MemoryError:
            assert (lf.ols_rolling(X[:100], y[:100], 50).coef[-1] == wanted).all()
        else:
            raise AssertionError
    """)  # fmt: skip


@linux_only
def test_threads_that_cannot_start_only_cost_speed(backend):
    run(backend, LIMIT, LARGE, """
        import threadpoolctl
        lf.ols(X[:99], y[:99])
        leave(3)  # less than one thread's stack
        before = len(os.listdir("/proc/self/task"))
        found = lf.ols(X, y).coef
        assert len(os.listdir("/proc/self/task")) == before
        leave(10_000)
        assert (lf.ols(X, y).coef == found).all()
    """)  # fmt: skip
