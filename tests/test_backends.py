"""The choice of backend and instruction set, and what importing costs."""

import subprocess
import sys

import pytest

import linreg_fast as lf
from linreg_fast import _linreg_fast_native

from .conftest import ROOT
from .subprocesses import run_python


def run_tests(*selection, **environment):
    arguments = ["-q", "-x", "-p", "no:cacheprovider", "-m", "", *selection]
    return run_python(
        f"import pytest; raise SystemExit(pytest.main({arguments}))",
        prelude="",
        cwd=ROOT,
        **environment,
    )


@pytest.mark.slow
@pytest.mark.parametrize("name", ["baseline", "avx2", "avx512"])
def test_each_instruction_set(name):
    if name not in _linreg_fast_native.instruction_sets():
        pytest.skip(f"this CPU does not run {name}")
    assert f"instruction set: {name} " in run_python("lf.show_config()", LINREG_FAST_ISA=name)
    if name != _linreg_fast_native.instruction_set():  # the rest of the suite covers that one
        topics = "accuracy borders textbook descent accumulator many shared rolling decay partial"
        topics += " gaps robust"
        files = [f"tests/test_{topic}.py" for topic in f"{topics} fitted_values".split()]
        run_tests(*files, "-k", "native", LINREG_FAST_ISA=name)


def test_unknown_instruction_set(monkeypatch):
    monkeypatch.setenv("LINREG_FAST_ISA", "mmx")
    done = subprocess.run(
        [sys.executable, "-c", "import linreg_fast"], capture_output=True, text=True
    )
    assert "LINREG_FAST_ISA is 'mmx'" in done.stderr


@pytest.mark.slow
def test_reference_runs_as_plain_python():
    hard = "nist and not test_nist_as or celsius or other_types or spike_leaves or extreme_units"
    selection = f"agree and plain and True or not native and ({hard})"
    files = [f"tests/test_{topic}.py" for topic in ("parity", "accuracy", "rank", "jit", "rolling")]
    run_tests(*files, "-k", selection, NUMBA_DISABLE_JIT="1")


def test_environment_chooses_the_backend(age_weight, monkeypatch):
    monkeypatch.delenv("LINREG_FAST_BACKEND", raising=False)
    assert lf.fit_line(*age_weight).backend == "native"
    monkeypatch.setenv("LINREG_FAST_BACKEND", "numba")
    assert (lf.fit_line(*age_weight).backend, lf.ols(*age_weight, backend="native").backend) == (
        "numba",
        "native",
    )
    monkeypatch.setenv("LINREG_FAST_BACKEND", "gpu")
    with pytest.raises(ValueError, match="LINREG_FAST_BACKEND"):
        lf.fit_line(*age_weight)


def test_numba_takes_over_when_the_extension_cannot_load():
    run_python(
        """
        import sys, warnings, pytest
        sys.modules["linreg_fast._linreg_fast_native"] = None
        import linreg_fast as lf
        with pytest.warns(RuntimeWarning, match="_linreg_fast_native.*using Numba") as caught:
            fits = lf.fit_line([1, 2, 4], [1, 3, 2]), lf.ols([1, 2, 4], [1, 3, 2])
        assert len(caught) == 1 and {fit.backend for fit in fits} == {"numba"}
        with pytest.raises(ImportError, match="native"):
            lf.ols([1, 2], [1, 3], backend="native")
        lf.show_config()
        """,
        prelude="",
    )


def test_a_plain_fit_imports_nothing_slow():
    run_python("""
        lf.ols(rng.standard_normal((9, 2)), rng.standard_normal(9)).predict([[1, 2]])
        slow = {"numba", "scipy", "narwhals", "pandas", "matplotlib", "sklearn", "dask"}
        assert not slow & set(sys.modules)
    """)
