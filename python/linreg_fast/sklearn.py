"""scikit-learn's LinearRegression, Ridge and RidgeCV on our solver: change only the import.

Whatever we do not speed up, and any input that is refused, goes to the parent class, so options and
errors are scikit-learn's own.
"""

from __future__ import annotations

import contextlib
import copy
import functools
from typing import Any, Self

import numpy as np
from sklearn import get_config, linear_model
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_array, validate_data

from ._accumulator import Accumulator
from ._backends import choose_backend
from ._fit import fit_problem
from ._inputs import options
from ._inputs.arrays import refuse_unreadable
from ._inputs.columns import library_of, read_columns, refuse_bad_values
from ._inputs.problem import Problem, check_table, read_unchecked
from ._records import Array
from ._results.fit import Fit
from ._ridge_cv import search_alphas
from ._solve import is_wide

__all__ = ["LinearRegression", "Ridge", "RidgeCV"]

# Up to this many features, `fit` keeps its summary so that `partial_fit` can go on from it.
_MOST_RESUMABLE_FEATURES = 256
_SIMPLE_TYPES = {bool, int, float, str, type(None)}
_valid_parameters: set[tuple[Any, ...]] = set()


def _is_plain(data: Any, *ndims: int) -> bool:
    return (
        type(data) is np.ndarray
        and data.ndim in ndims
        and data.dtype.kind in "fiub"
        and data.size > 0
    )


def _is_numeric_frame(data: Any) -> bool:
    if library_of(data) not in ("pandas", "polars") or len(getattr(data, "shape", ())) != 2:
        return False
    kinds = set(data.dtypes)
    return all(
        kind.kind in "fiub" if isinstance(kind, np.dtype) else getattr(kind, "is_float", bool)()
        for kind in kinds
    )


class _OurSolver:
    """What the three estimators share. It comes before the scikit-learn class in their bases."""

    coef_: Array
    intercept_: Any
    fit_intercept: bool
    n_features_in_: int
    _parameter_constraints: dict[str, Any]

    def _validate_params(self) -> None:
        # Validation takes longer than a small fit, so each set of simple values is checked once.
        values = [getattr(self, name) for name in self._parameter_constraints]
        types = tuple(map(type, values))
        key = (type(self), types, *values) if _SIMPLE_TYPES.issuperset(types) else None
        if key not in _valid_parameters:
            super()._validate_params()  # type: ignore[misc]
            if key and len(_valid_parameters) < 1000:
                _valid_parameters.add(key)

    def _checked_features(self, X: Any, *, reset: bool) -> Any:
        """X as we can read it, with scikit-learn's checks and records of its names and width."""
        if _is_plain(X, 2) and not hasattr(self, "feature_names_in_"):
            if reset:
                self.n_features_in_ = X.shape[1]
            if X.shape[1] == self.n_features_in_:
                return X
        return validate_data(
            self, X, reset=reset, ensure_all_finite=False, skip_check_array=_is_numeric_frame(X)
        )

    def _read(self, X: Any, y: Any, weights: Any, *, reset: bool) -> Problem:
        if y is None:
            raise ValueError("requires y to be passed, but the target y is None")
        X = self._checked_features(X, reset=reset)
        # scikit-learn matches rows by position, so any index is left behind.
        if not _is_plain(y, 1, 2):
            y = np.asarray(y)
            y = y if _is_plain(y, 1, 2) else check_array(y, ensure_2d=False, input_name="y")
        if weights is not None:
            weights = np.asarray(weights, np.float64)
            weights = weights if weights.ndim else np.broadcast_to(weights, len(y))
        return check_table(read_unchecked(X, y, weights, "raise"))

    def _try_fit(self, X: Any, y: Any, weights: Any) -> bool:
        """False if scikit-learn should fit, or should say in its own words what is wrong."""
        self._validate_params()
        for name in "_fit", "_accumulator", "singular_":
            self.__dict__.pop(name, None)
        _refuse_hidden_gaps(X=X, y=y, sample_weight=weights)
        if not self._is_ours() or hasattr(X, "nnz") or get_config()["array_api_dispatch"]:
            return False
        try:
            problem = self._read(X, y, weights, reset=True)
            self._adopt(self._solve(problem), problem)
        except (TypeError, ValueError):
            choose_backend(None)  # a bad LINREG_FAST_BACKEND is our error to report
            return False
        return True

    def _is_ours(self) -> bool:
        raise NotImplementedError

    def _solve(self, problem: Problem) -> Fit:
        raise NotImplementedError

    def _adopt(self, fit: Fit, problem: Problem) -> None:
        single = all(
            block.values.dtype == np.float32 and block.epsilon for block in problem.x.blocks
        )
        dtype: Any = np.float32 if single else np.float64
        if all(block.epsilon > 1e-4 for block in problem.x.blocks):
            dtype = np.float64 if isinstance(self, Ridge) else np.float16
        self._fit = fit
        self.coef_ = fit.coef.astype(dtype)
        self.intercept_ = np.array(fit.intercept, dtype)[()] if self.fit_intercept else 0.0

    def predict(self, X: Any) -> Any:
        """Predict about the training data's centre, so that large offsets cost no digits."""
        _refuse_hidden_gaps(X=X)
        fit = self.__dict__.get("_fit")
        if (
            fit is not None
            and (_is_plain(X, 2) or _is_numeric_frame(X))
            and len(X)
            and self._still_holds(fit)
        ):
            with contextlib.suppress(ValueError):
                x = read_columns(self._checked_features(X, reset=False), "X")
                dtype = np.result_type(
                    self.coef_.dtype,
                    *([X.dtype] if _is_plain(X, 2) else {block.values.dtype for block in x.blocks}),
                )
                return (
                    fit._predict(x)
                    .T.reshape(len(X), *self.coef_.shape[:-1])
                    .astype(dtype, copy=False)
                )
        return super().predict(X)  # type: ignore[misc]

    def _still_holds(self, fit: Fit) -> bool:
        """Users may overwrite the coefficients, and then expect predictions from theirs."""
        if type(self.coef_) is not np.ndarray:
            return False
        theirs = self.coef_.tobytes() + np.asarray(self.intercept_, self.coef_.dtype).tobytes()
        intercept = fit.intercept if self.fit_intercept else 0.0
        return theirs == np.append(fit.coef, intercept).astype(self.coef_.dtype).tobytes()


def _refuse_hidden_gaps(**arguments: Any) -> None:
    """scikit-learn would ignore a mask, and would load a Dask collection into memory."""
    for name, data in arguments.items():
        if type(data) is np.ndarray or data is None or hasattr(data, "nnz"):
            continue
        refuse_unreadable(data, name)
        if isinstance(data, np.ma.MaskedArray):
            refuse_bad_values([read_columns(data, name)], drop=False)


class _Resumable(_OurSolver):
    def _penalty(self) -> Any:
        return 0.0

    def _solve(self, problem: Problem) -> Fit:
        if is_wide(problem) or problem.x.width > _MOST_RESUMABLE_FEATURES:
            return fit_problem(
                problem, self._penalty(), bool(self.fit_intercept), choose_backend(None)
            )
        return self._extend(Accumulator(intercept=self.fit_intercept), problem)

    def _extend(self, accumulator: Accumulator, problem: Problem) -> Fit:
        fit = accumulator._add(problem)._solve(
            options.penalty_per_target(self._penalty(), problem.y.width)
        )
        self._accumulator = accumulator
        return fit

    @available_if(lambda self: self._is_ours())  # type: ignore[untyped-decorator]
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add rows. The result is the exact fit of all rows since `fit` or the first call."""
        self._validate_params()
        _refuse_hidden_gaps(X=X, y=y, sample_weight=sample_weight)
        earlier, fitted = self.__dict__.get("_accumulator"), hasattr(self, "coef_")
        if fitted and earlier is None:
            raise ValueError(
                "partial_fit cannot go on from this fit, which was sparse, wide, or of more than "
                f"{_MOST_RESUMABLE_FEATURES} features; use partial_fit from the first chunk"
            )
        draft = copy.copy(self)  # a refused chunk must change nothing
        problem = draft._read(X, y, sample_weight, reset=not fitted)
        accumulator = Accumulator(intercept=self.fit_intercept)
        draft.__dict__.pop("singular_", None)
        draft._adopt(
            draft._extend(accumulator.merge(earlier) if earlier else accumulator, problem), problem
        )
        self.__dict__ = draft.__dict__
        return self


class LinearRegression(_Resumable, linear_model.LinearRegression):  # type: ignore[misc]
    """`sklearn.linear_model.LinearRegression`, with `partial_fit`.

    The default `tol` does not drop columns whose units are small, and X is never overwritten.
    """

    def _is_ours(self) -> bool:
        return not self.positive and self.tol == 1e-6

    def _adopt(self, fit: Fit, problem: Problem) -> None:
        super()._adopt(fit, problem)
        self.rank_ = fit.rank
        if not fit._parts[0][1].record.factor.size:
            from ._wide import Centred, row_spectrum

            data = Centred(problem, self.fit_intercept)
            self.singular_ = self._padded(np.sort(row_spectrum(data)[1])[::-1] * data.root_weight)

    def _padded(self, values: Array) -> Array:
        count = min(self._fit.n_obs, self.n_features_in_)
        return np.append(values, np.zeros(count))[:count].astype(self.coef_.dtype)

    @functools.cached_property
    def singular_(self) -> Array:
        """The singular values of the centred, weighted X, computed on first use."""
        solution = self._fit._parts[0][1]
        return self._padded(
            np.linalg.svd(solution.whole_factor(), compute_uv=False) * solution.root_weight
        )

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit, as scikit-learn's does."""
        return self if self._try_fit(X, y, sample_weight) else super().fit(X, y, sample_weight)


class Ridge(_Resumable, linear_model.Ridge):  # type: ignore[misc]
    """`sklearn.linear_model.Ridge`, with `partial_fit`. X is never overwritten."""

    def _is_ours(self) -> bool:
        return not self.positive and self.solver in ("auto", "cholesky", "svd")

    def _penalty(self) -> Any:
        return self.alpha

    def _adopt(self, fit: Fit, problem: Problem) -> None:
        super()._adopt(fit, problem)
        self.coef_ = self.coef_.ravel() if problem.y.width == 1 else self.coef_
        self.solver_ = "cholesky" if self.solver == "auto" else self.solver
        self.n_iter_ = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit, as scikit-learn's does."""
        return self if self._try_fit(X, y, sample_weight) else super().fit(X, y, sample_weight)


class RidgeCV(_OurSolver, linear_model.RidgeCV):  # type: ignore[misc]
    """`sklearn.linear_model.RidgeCV`. Its default, leave-one-out search runs on our solver."""

    def _is_ours(self) -> bool:
        return self.cv is None and self.scoring is None and not self.store_cv_results

    def _solve(self, problem: Problem) -> Fit:
        grid = options.penalties("alphas", self.alphas)
        options.number("alphas", float(grid.min()), positive=True)
        each = self.alpha_per_target and problem.y.width > 1
        fit = search_alphas(
            problem, grid, bool(self.fit_intercept), choose_backend(None), shared=not each
        )
        # scikit-learn divides the weighted errors by the number of rows, not by their weight.
        scores = -np.atleast_2d(fit.loo_mse) * problem.row_weights().mean()
        self.alpha_ = fit.alpha.copy() if each else float(np.ravel(fit.alpha)[0])
        self.best_score_ = (
            scores.max(axis=1)
            if self.alpha_per_target and fit.coef.ndim > 1
            else scores.mean(axis=0).max()
        )
        return fit

    def _adopt(self, fit: Fit, problem: Problem) -> None:
        super()._adopt(fit, problem)
        self.coef_ = self.coef_.ravel() if problem.y.width == 1 else self.coef_

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        """Fit, as scikit-learn's does."""
        if params:
            self.__dict__.pop("_fit", None)
        elif self._try_fit(X, y, sample_weight):
            return self
        return super().fit(X, y, sample_weight, **params)  # type: ignore[no-any-return]
