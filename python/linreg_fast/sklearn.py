"""scikit-learn's LinearRegression, Ridge and RidgeCV on our solver: change only the import.

Whatever we do not speed up, and any input that is refused, goes to the parent class, so options and
errors are scikit-learn's own.
"""

from __future__ import annotations

import contextlib
import copy
import functools
from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn import get_config, linear_model
from sklearn.model_selection import check_cv
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_array, validate_data

from ._api.accumulator import Accumulator
from ._backends import Backend, choose_backend
from ._core.types import Array, Columns, Kinds, Schema, Table
from ._data import options
from ._data.arrays import is_sparse, refuse_unreadable
from ._data.columns import check_kinds, library_of, read_columns, refuse_bad_values
from ._data.kinds import TIMES, condensed, per_column
from ._data.splits import read_splits
from ._data.tables import Problem, check_table, problem_of
from ._data.wrappers import hides_values, unwrap
from ._methods.fold_scores import SCORINGS, mean_scores
from ._methods.ridge_cv import search_alphas
from ._methods.route import is_wide
from ._methods.targets import fit_targets
from ._results.single import Fit

__all__ = ["LinearRegression", "Ridge", "RidgeCV"]

# Up to this many features, `fit` keeps its summary so that `partial_fit` can go on from it.
_MOST_RESUMABLE_FEATURES = 256
_SIMPLE_TYPES = {bool, int, float, str, type(None)}
_valid_parameters: set[tuple[Any, ...]] = set()


def _is_numeric_array(data: Any, *ndims: int) -> bool:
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


class _Given(NamedTuple):
    """An argument, and what our reader makes of it."""

    data: Any = None
    columns: Columns | None = None  # None if we cannot read it
    timed: bool = False

    def read(self, checked: Any, name: str) -> Columns:
        """`checked` is scikit-learn's conversion. It rounds more, but it decides what a time is."""
        if self.columns and not self.timed:
            return self.columns
        ticks = checked.astype(np.int64) if checked.dtype.kind in "mM" else checked
        columns = read_columns(ticks, name)
        return columns._replace(kinds=self.columns.kinds) if self.columns else columns


def _inspect(data: Any, name: str) -> _Given:
    """Refuse what scikit-learn would get wrong: it fits masked values and NaT, and loads Dask."""
    if _is_numeric_array(data, 1, 2):
        return _Given(data, read_columns(data, name))
    if data is None or is_sparse(data):
        return _Given(data)
    refuse_unreadable(data, name)
    try:
        columns = read_columns(data, name)
    except (TypeError, ValueError):
        return _Given(data)
    timed = not TIMES.isdisjoint(columns.kinds)
    if timed or (not columns.library and hides_values(data)):
        refuse_bad_values([columns], drop=False)
    kinds = _kinds_in_ticks(data, columns) if timed else columns.kinds
    if kinds[0].startswith("quantities") and not isinstance(data, list | tuple):
        data = unwrap(data).values
    # scikit-learn matches by position, so labels are left behind.
    names = columns.names if name == "X" and columns.library else None
    return _Given(data, Columns(name, columns.blocks, columns.shape, names, kinds=kinds), timed)


def _kinds_in_ticks(data: Any, columns: Columns) -> Kinds:
    """scikit-learn counts a time in the ticks of its type, so the tick is its unit."""
    if columns.library:
        from ._data import frames

        units = frames.time_units(frames.wrap(data, columns.argument))
    else:
        units = [np.asarray(data).dtype.name.partition("[")[2][:-1] or "objects"] * columns.width
    pairs = zip(per_column(columns.kinds, columns.width), units, strict=True)
    return condensed([f"{kind} in {unit}" if kind in TIMES else kind for kind, unit in pairs])


def _inspect_all(X: Any, y: Any, weights: Any) -> tuple[_Given, _Given, _Given]:
    return _inspect(X, "X"), _inspect(y, "y"), _inspect(weights, "sample_weight")


def _common_type(checked: Any, x: Columns) -> Any:
    """The type of the one array that scikit-learn makes of X."""
    if isinstance(checked, np.ndarray):
        return np.dtype(np.int64) if checked.dtype.kind in "mM" else checked.dtype
    if not any(block.epsilon for block in x.blocks):
        return np.dtype(np.int64)
    return np.result_type(*{"f2" if b.epsilon > 1e-4 else b.values.dtype for b in x.blocks})


class _OurSolver:
    """What the three estimators share. It comes before the scikit-learn class in their bases."""

    coef_: Array
    intercept_: Any
    fit_intercept: bool
    n_features_in_: int
    _kinds: Kinds | None = None
    _parameter_constraints: dict[str, Any]

    def __getstate__(self) -> dict[str, Any]:
        state: dict[str, Any] = super().__getstate__()  # type: ignore[assignment]
        if "_fit" not in state or "_accumulator" in state:
            return state
        # The factor is features by features, and only `singular_` needs it.
        kept = {"singular_": self.singular_} if hasattr(self, "singular_") else {}
        return state | kept | {"_fit": state["_fit"]._without_factors()}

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
        if _is_numeric_array(X, 2) and not hasattr(self, "feature_names_in_"):
            if reset:
                self.n_features_in_ = X.shape[1]
            if X.shape[1] == self.n_features_in_:
                return X
        return validate_data(
            self, X, reset=reset, ensure_all_finite=False, skip_check_array=_is_numeric_frame(X)
        )

    def _read(self, X: _Given, y: _Given, weights: _Given, *, reset: bool) -> tuple[Problem, Any]:
        """The problem, and the type that scikit-learn would give its coefficients."""
        if y.data is None:
            raise ValueError("requires y to be passed, but the target y is None")
        checked = self._checked_features(X.data, reset=reset)
        x, targets, weight_column = X.read(checked, "X"), np.asarray(y.data), None
        if not _is_numeric_array(targets, 1, 2):
            targets = check_array(targets, ensure_2d=False, input_name="y")
        if weights.data is not None:
            values = np.asarray(weights.data, np.float64)
            values = values if values.ndim else np.broadcast_to(values, len(targets))
            weight_column = weights.read(values, "weights")._replace(argument="weights")
        problem = check_table(Problem(x, y.read(targets, "y"), weight_column, False))
        return problem, self._coef_type(X.data, _common_type(checked, x))

    def _coef_type(self, X: Any, common: Any) -> Any:
        return common if common in (np.float16, np.float32) else np.float64

    def _try_fit(self, X: Any, y: Any, weights: Any) -> bool:
        """False if scikit-learn should fit, or should say in its own words what is wrong."""
        self._validate_params()
        given = x, _, _ = _inspect_all(X, y, weights)
        for name in "_fit", "_accumulator", "singular_":
            self.__dict__.pop(name, None)
        # After a fit to times, scikit-learn's own predict needs them as numbers.
        self._kinds = x.columns.kinds if x.columns and not x.timed else None
        if not self._is_ours() or is_sparse(X) or get_config()["array_api_dispatch"]:
            return False
        backend = choose_backend(None)
        try:
            problem, dtype = self._read(*given, reset=True)
            self._adopt(self._solve(backend, problem.view(backend), X, y), problem, dtype)
        except (TypeError, ValueError):
            return False
        return True

    def _is_ours(self) -> bool:
        raise NotImplementedError

    def _solve(self, backend: Backend, table: Table, X: Any, y: Any) -> Fit:
        """X and y are the caller's own, for a splitter."""
        raise NotImplementedError

    def _adopt(self, fit: Fit, problem: Problem, dtype: Any) -> None:
        self._fit, self._kinds = fit, fit._schema.kinds
        self.coef_ = fit.coef.astype(dtype)
        self.intercept_ = np.array(fit.intercept, dtype)[()] if self.fit_intercept else 0.0

    def predict(self, X: Any) -> Any:
        """Predict about the training data's centre, so that large offsets cost no digits."""
        given, fit = _inspect(X, "X"), self.__dict__.get("_fit")
        columns = given.columns
        if columns and columns.shape[1:] == (getattr(self, "n_features_in_", None),):
            check_kinds(columns, self._kinds)
            # Older releases counted times in seconds, and kept no kinds.
            known = self._kinds is not None or not given.timed
            if fit is not None and known and columns.shape[0] and self._still_holds(fit):
                with contextlib.suppress(TypeError, ValueError):
                    checked = self._checked_features(given.data, reset=False)
                    x = given.read(checked, "X")
                    dtype = np.result_type(self.coef_.dtype, _common_type(checked, x))
                    values = fit.predict(x._replace(names=None)).reshape(
                        x.shape[0], *self.coef_.shape[:-1]
                    )
                    return values.astype(dtype, copy=False)
        return super().predict(X)  # type: ignore[misc]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        """R² of the predictions, as scikit-learn's."""
        _inspect_all(None, y, sample_weight)
        return super().score(X, y, sample_weight)  # type: ignore[misc]

    def _still_holds(self, fit: Fit) -> bool:
        """Users may overwrite the coefficients, and then expect predictions from theirs."""
        if type(self.coef_) is not np.ndarray:
            return False
        theirs = self.coef_.tobytes() + np.asarray(self.intercept_, self.coef_.dtype).tobytes()
        intercept = fit.intercept if self.fit_intercept else 0.0
        return theirs == np.append(fit.coef, intercept).astype(self.coef_.dtype).tobytes()


class _Resumable(_OurSolver):
    def _penalty(self) -> Any:
        return 0.0

    def _solve(self, backend: Backend, table: Table, X: Any, y: Any) -> Fit:
        if is_wide(table) or table.features > _MOST_RESUMABLE_FEATURES:
            intercept = bool(self.fit_intercept)
            estimates = fit_targets(backend, table, self._penalty(), intercept, False, "classic")
            return Fit(estimates, Schema.of(table), backend.name)
        return self._extend(Accumulator(intercept=self.fit_intercept), backend, table)

    def _extend(self, accumulator: Accumulator, backend: Backend, table: Table) -> Fit:
        fit = accumulator._add(backend, table)._solve(self._penalty())
        self._accumulator = accumulator
        return fit

    @available_if(lambda self: self._is_ours())  # type: ignore[untyped-decorator]
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add rows. The result is the exact fit of all rows since `fit` or the first call."""
        self._validate_params()
        given = _inspect_all(X, y, sample_weight)
        earlier, fitted = self.__dict__.get("_accumulator"), hasattr(self, "coef_")
        if fitted and earlier is None:
            raise ValueError(
                "partial_fit cannot go on from this fit, which was sparse, wide, or of more than "
                f"{_MOST_RESUMABLE_FEATURES} features; use partial_fit from the first chunk"
            )
        draft = copy.copy(self)  # a refused chunk must change nothing
        problem, dtype = draft._read(*given, reset=not fitted)
        accumulator = Accumulator(intercept=self.fit_intercept)
        if earlier:
            accumulator.merge(earlier)
        draft.__dict__.pop("singular_", None)
        backend = choose_backend(None)
        draft._adopt(draft._extend(accumulator, backend, problem.view(backend)), problem, dtype)
        self.__dict__ = draft.__dict__
        return self


class LinearRegression(_Resumable, linear_model.LinearRegression):  # type: ignore[misc]
    """`sklearn.linear_model.LinearRegression`, with `partial_fit`.

    The default `tol` does not drop columns whose units are small, and X is never overwritten.
    """

    def _is_ours(self) -> bool:
        return not self.positive and self.tol == 1e-6

    def _adopt(self, fit: Fit, problem: Problem, dtype: Any) -> None:
        super()._adopt(fit, problem, dtype)
        self.rank_ = int(np.min(fit.rank))
        if fit._estimates[0].solution.factor is None:
            from ._methods.wide import Centred, row_spectrum

            data = Centred(problem, self.fit_intercept)
            self.singular_ = self._padded(np.sort(row_spectrum(data)[1])[::-1] * data.root_weight)

    def _padded(self, values: Array) -> Array:
        count = min(self._fit.n_obs, self.n_features_in_)
        return np.append(values, np.zeros(count))[:count].astype(self.coef_.dtype)

    @functools.cached_property
    def singular_(self) -> Array:
        """The singular values of the centred, weighted X, computed on first use."""
        first = self._fit._separate[0]
        sizes = np.linalg.svd(first.whole_factor(), compute_uv=False)
        return self._padded(sizes * first.solution.root_weight)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit, as scikit-learn's does."""
        return self if self._try_fit(X, y, sample_weight) else super().fit(X, y, sample_weight)


class Ridge(_Resumable, linear_model.Ridge):  # type: ignore[misc]
    """`sklearn.linear_model.Ridge`, with `partial_fit`. X is never overwritten."""

    def _is_ours(self) -> bool:
        return not self.positive and self.solver in ("auto", "cholesky", "svd")

    def _penalty(self) -> Any:
        return options.penalties("alpha", self.alpha)

    def _coef_type(self, X: Any, common: Any) -> Any:
        return np.float32 if common == np.float32 and hasattr(X, "shape") else np.float64

    def _adopt(self, fit: Fit, problem: Problem, dtype: Any) -> None:
        super()._adopt(fit, problem, dtype)
        self.coef_ = self.coef_.ravel() if problem.y.width == 1 else self.coef_
        self.solver_ = "cholesky" if self.solver == "auto" else self.solver
        self.n_iter_ = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit, as scikit-learn's does."""
        return self if self._try_fit(X, y, sample_weight) else super().fit(X, y, sample_weight)


class RidgeCV(_OurSolver, linear_model.RidgeCV):  # type: ignore[misc]
    """`sklearn.linear_model.RidgeCV`. Our solver runs its default search, and one by `cv` that is
    scored by R² or by squared errors."""

    cv: Any

    def _is_ours(self) -> bool:
        if self.cv is None:
            return self.scoring is None and not self.store_cv_results
        is_plain = not (self.store_cv_results or self.alpha_per_target)
        return is_plain and self.scoring in SCORINGS and not get_config()["enable_metadata_routing"]

    def _coef_type(self, X: Any, common: Any) -> Any:
        return super()._coef_type(X, common) if hasattr(X, "dtype") else np.float64

    def _solve(self, backend: Backend, table: Table, X: Any, y: Any) -> Fit:
        grid, problem = options.grid("alphas", self.alphas), problem_of(table)
        if self.cv is not None:
            return self._solve_by_folds(backend, problem, grid, X, y)
        options.positive("alphas", float(grid.min()))
        each, intercept = self.alpha_per_target and table.targets > 1, bool(self.fit_intercept)
        estimates, search = search_alphas(problem, grid, intercept, backend, shared=not each)
        # scikit-learn divides the weighted errors by the number of rows, not by their weight.
        scores = -np.atleast_2d(search.errors) * problem.row_weights().mean()
        self.alpha_ = search.best if each else float(np.ravel(search.best)[0])
        per_target = self.alpha_per_target and table.target_shape
        self.best_score_ = scores.max(axis=1) if per_target else scores.mean(axis=0).max()
        return Fit(estimates, Schema.of(table), backend.name)

    def _solve_by_folds(
        self, backend: Backend, problem: Problem, grid: Array, X: Any, y: Any
    ) -> Fit:
        splits = read_splits(check_cv(self.cv).split(X, y), problem.rows)
        intercept, table = bool(self.fit_intercept), problem.view(backend)
        scores = mean_scores(backend, problem, splits, grid, intercept, self.scoring)
        self.alpha_, self.best_score_ = grid[scores.argmax()], scores.max()
        estimates = fit_targets(backend, table, float(self.alpha_), intercept, False, "classic")
        return Fit(estimates, Schema.of(table), backend.name)

    def _adopt(self, fit: Fit, problem: Problem, dtype: Any) -> None:
        super()._adopt(fit, problem, dtype)
        self.coef_ = self.coef_.ravel() if problem.y.width == 1 else self.coef_

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        """Fit, as scikit-learn's does."""
        if isinstance(once := self.cv, Iterator):  # scikit-learn's own search may need it after us
            self.cv = list(once)
            try:
                return self.fit(X, y, sample_weight, **params)
            finally:
                self.cv = once
        if params:
            _inspect_all(X, y, sample_weight)
            for name in "_fit", "_kinds":
                self.__dict__.pop(name, None)
        elif self._try_fit(X, y, sample_weight):
            return self
        return super().fit(X, y, sample_weight, **params)  # type: ignore[no-any-return]
