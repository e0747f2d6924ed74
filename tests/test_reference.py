"""The reference's textbook pages are the code that runs, and its rare steps wait to be needed."""

import pytest

from .subprocesses import run_python


def test_fits_go_through_the_textbook_pages():
    run_python(
        """
        def pages(fit):
            seen = set()
            sys.setprofile(lambda frame, *_: seen.add(frame.f_globals.get("__name__")))
            fit()
            sys.setprofile(None)
            return {name.removeprefix("linreg_fast.reference.") for name in seen if name}

        for rows in 40, 1500:
            X, y = rng.standard_normal((rows, 2)), rng.standard_normal(rows)
            assert "line" in pages(lambda: lf.fit_line(X[:, 0], y))
            assert "normal_equations" in pages(lambda: lf.ols(X, y))
            assert "ridge" in pages(lambda: lf.ridge(X, y, 2.0))
            assert "descent" in pages(lambda: lf.gradient_descent(X, y))
        """,
        NUMBA_DISABLE_JIT="1",
        LINREG_FAST_BACKEND="numba",
    )


@pytest.mark.slow
def test_rare_steps_are_compiled_only_when_met(tmp_path):
    run_python(
        """
        from pathlib import Path
        def compiled():
            cache = Path(os.environ["NUMBA_CACHE_DIR"])
            return {path.name.split(".")[0] for path in cache.rglob("*.nbi")}

        X, y = rng.standard_normal((100, 2)), rng.standard_normal(100)
        lf.ols(X, y)
        assert compiled() == {"tiny"}
        lf.ols(X, X[:, 0])
        assert "pivoted" in compiled()
        assert not compiled() & {"dependence", "null_space", "penalized_intercept", "refinement"}
        """,
        NUMBA_CACHE_DIR=str(tmp_path),
        LINREG_FAST_BACKEND="numba",
    )
