"""Fits along a named dimension of xarray objects. Needs the extra `linreg_fast[xarray]`."""

from __future__ import annotations

import contextvars
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import xarray as xr
from xarray.core import indexing

from ._api import line, many, polynomial
from ._data.columns import read_columns
from ._data.options import integer
from ._data.stacks import join_features
from ._methods.undetermined import in_chunks
from ._results.polynomial import power_names

__all__ = ["fit_line", "ols", "polyfit"]

_FEATURE = "feature"
_LINE_FIELDS = "slope intercept slope_stderr intercept_stderr tvalue pvalue r2 mse sigma n_obs"
_FEATURE_FIELDS = "coef stderr tvalues pvalues"
_OTHER_FIELDS = "intercept intercept_stderr intercept_tvalue intercept_pvalue r2 sigma n_obs ok"
# These take longer than the fit.
_SLOW_FIELDS = "pvalue", "pvalues", "intercept_pvalue"

_Fit: TypeAlias = Callable[..., Any]


def _without_axis(options: dict[str, Any]) -> dict[str, Any]:
    if "axis" in options:
        raise TypeError("dim names the dimension to fit along, so there is no axis to give")
    return options


def _checked(name: str, array: Any, dim: Hashable) -> xr.DataArray:
    if not isinstance(array, xr.DataArray):
        raise TypeError(f"{name} must be an xarray.DataArray, not {type(array).__name__}")
    if dim not in array.dims:
        raise ValueError(f"{name} has no dimension {dim!r}; its dimensions are {array.dims}")
    if len(array.chunksizes.get(dim, ())) > 1:
        # Each fit needs all its rows, so the other dimensions are cut to keep the chunks small.
        return array.chunk(dict.fromkeys(array.dims, "auto") | {dim: -1})
    return array


def _refuse_features(names: str, *arrays: Any) -> None:
    if any(_FEATURE in getattr(own, "dims", ()) for own in arrays):
        raise ValueError(f"only X may have a dimension {_FEATURE!r}; rename that of {names}")


class _Deferred(xr.backends.BackendArray):
    """A field that is computed when it is first read, as it is on the fit itself."""

    def __init__(self, fits: Any, name: str, shape: tuple[int, ...]) -> None:
        self.fits, self.name, self.shape, self.dtype = fits, name, shape, np.dtype(float)

    def as_data(self) -> Any:
        """Wrapped as xarray wraps a variable of a file."""
        lazy: Any = indexing.LazilyIndexedArray(self)
        return indexing.MemoryCachedArray(indexing.CopyOnWriteArray(lazy))  # type: ignore[no-untyped-call]

    def __getitem__(self, key: Any) -> Any:
        values = getattr(self.fits, self.name)[0, ...]
        return indexing.explicit_indexing_adapter(
            key, self.shape, indexing.IndexingSupport.BASIC, lambda own: np.array(values[own])
        )


def _fields_of(
    fit: _Fit,
    fields: Sequence[str],
    is_weighted: bool,
    kept: list[Any] | None,
    y: Any,
    *others: Any,
) -> tuple[Any, ...]:
    """Without a list to keep the fits in, these are only one chunk's."""

    def compute() -> tuple[Any, ...]:
        in_chunks.set(kept is None)
        fits = fit(y, *others) if is_weighted else fit(y, None, *others)
        if kept is not None:
            kept.append(fits)
        return tuple(np.array(getattr(fits, field)[0]) for field in fields)

    return contextvars.copy_context().run(compute)


def _apply(
    fit: _Fit,
    y: Any,
    weights: Any,
    features: Sequence[xr.DataArray],
    dim: Hashable,
    fields: str,
    labels: Any = None,
) -> xr.Dataset:
    """fit(y, weights, *features) takes arrays with `dim` last, or last but for `feature`."""
    y, is_weighted = _checked("y", y, dim), weights is not None
    given = [y, *([_checked("weights", weights, dim)] if is_weighted else []), *features]
    core = [[dim, _FEATURE] if labels is not None and _FEATURE in a.dims else [dim] for a in given]
    # No fits at all. That checks the options now, and shows which fields they give.
    rows = max(y.sizes[dim], 2)
    shapes = [(rows, len(labels)) if own[1:] else (rows,) for own in core[-len(features) :]]
    empty = fit(np.zeros((0, rows)), None, *(np.broadcast_to(0.0, shape) for shape in shapes))
    names = [name for name in fields.split() if hasattr(empty, name)]
    dims = {name: [_FEATURE] for name in _FEATURE_FIELDS.split()} | {"residuals": [dim]}
    kept: list[Any] | None = None if any(own.chunks for own in given) else []
    eager = [name for name in names if kept is None or name not in _SLOW_FIELDS]
    outputs = xr.apply_ufunc(
        partial(_fields_of, fit, eager, is_weighted, kept),
        *given,
        input_core_dims=core,
        output_core_dims=[dims.get(name, []) for name in eager],
        keep_attrs="drop_conflicts",  # for the sake of the coordinates
        dask="parallelized",
        output_dtypes=[getattr(empty, name).dtype for name in eager],
        dask_gufunc_kwargs={
            "allow_rechunk": True,
            "output_sizes": {} if labels is None else {_FEATURE: len(labels)},
        },
    )
    variables = {name: (own.dims, own.data) for name, own in zip(eager, outputs, strict=True)}
    for name in set(names).difference(eager):
        like_dims, like = variables[name.replace("pvalue", "tvalue")]
        variables[name] = like_dims, _Deferred(kept and kept[0], name, like.shape).as_data()
    result = xr.Dataset({name: variables[name] for name in names}, outputs[-1].coords)
    if "residuals" in names:
        result["residuals"] = result["residuals"].transpose(..., *y.dims)
    return result if labels is None else result.assign_coords({_FEATURE: labels})


def _as_batch(y: Any, axes: int) -> Any:
    """One more axis than any argument has makes even one fit a batch, whose fields are arrays."""
    return y[(None,) * (1 + max(axes - y.ndim, 0))]


def _fit_curves(fit: _Fit, options: dict[str, Any], y: Any, weights: Any, x: Any) -> Any:
    return fit(x, _as_batch(y, max(np.ndim(weights), x.ndim)), weights=weights, **options)


def _fit_batch(
    options: dict[str, Any], names: Any, is_joined: bool, y: Any, weights: Any, *features: Any
) -> Any:
    X = (
        read_columns(features[0], "X")._replace(names=names)
        if is_joined
        else join_features(features, names)
    )
    y = _as_batch(y, max(np.ndim(weights), len(X.shape) - 1))
    return many.ols_batch(X, y, weights=weights, **options)


def fit_line(x: Any, y: Any, dim: Hashable, *, weights: Any = None, **options: Any) -> xr.Dataset:
    """A line along `dim` for each place on the other dimensions.

    The arguments are matched by dimension name, and their coordinates must agree. If any is backed
    by Dask, so is the result.

    Args:
        x: A DataArray of positions, such as `y["time"]`.
        y: A DataArray of values.
        dim: The dimension to fit along.
        weights: A DataArray of relative precisions.
        **options: Those of `linreg_fast.fit_line`, but for `axis`.

    Returns:
        A variable for each field of a `LineFit`, with the remaining coordinates.
    """
    fit = partial(_fit_curves, line.fit_line, _without_axis(options))
    return _apply(fit, y, weights, [_checked("x", x, dim)], dim, _LINE_FIELDS)


def polyfit(
    x: Any, y: Any, degree: int, dim: Hashable, *, weights: Any = None, **options: Any
) -> xr.Dataset:
    """A polynomial along `dim` for each place on the other dimensions.

    The arguments are those of `fit_line` and of `linreg_fast.polyfit`. The result is that of `ols`,
    with the features "x", "x^2" and so on.
    """
    _refuse_features("x, y or weights", x, y, weights)
    fit = partial(_fit_curves, polynomial.polyfit, _without_axis(options) | {"degree": degree})
    most = _checked("y", y, dim).sizes[dim]  # the fit refuses more, and names the cause
    labels = np.array(power_names(min(integer("degree", degree, 1), most)), object)
    fields = f"{_FEATURE_FIELDS} {_OTHER_FIELDS}"
    return _apply(fit, y, weights, [_checked("x", x, dim)], dim, fields, labels)


def ols(X: Any, y: Any, dim: Hashable, *, weights: Any = None, **options: Any) -> xr.Dataset:
    """A regression along `dim` for each place on the other dimensions.

    Args:
        X: A Dataset with a variable for each feature, or a DataArray with a dimension `feature`.
        **options: Those of `linreg_fast.ols_batch`, but for `axis`.

    The other arguments are those of `fit_line`.

    Returns:
        A variable for each field of a `Fits` that the options give, with the remaining coordinates,
        and with `feature` where there is a value for each.
    """
    _refuse_features("y or weights", y, weights)
    if isinstance(X, xr.Dataset):
        features = [_checked(f"X[{name!r}]", own, dim) for name, own in X.data_vars.items()]
        labels, is_joined = np.fromiter(X.data_vars, object), False
        if not features or any(_FEATURE in own.dims for own in features):
            raise ValueError(
                f"a Dataset X needs a variable for each feature, none along {_FEATURE!r}"
            )
    elif _FEATURE in _checked("X", X, dim).dims:
        features, labels, is_joined = [_checked("X", X, dim)], X[_FEATURE].variable, True
    else:
        raise ValueError(
            f"X has no dimension {_FEATURE!r}; rename the one that lists the features, or pass "
            f"a Dataset with a variable for each. Its dimensions are {X.dims}"
        )
    fit = partial(_fit_batch, _without_axis(options), tuple(np.asarray(labels).tolist()), is_joined)
    return _apply(
        fit, y, weights, features, dim, f"{_FEATURE_FIELDS} {_OTHER_FIELDS} residuals", labels
    )
