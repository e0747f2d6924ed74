"""The result of batches, groups and rolling windows."""

from __future__ import annotations

from collections.abc import Container, Hashable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .._errors import NoStatisticError
from .._records import Array
from . import statistics
from .base import Result, lazy
from .members import Members

if TYPE_CHECKING:
    from .._inputs.labels import Key


class Labelling(NamedTuple):
    """How to_frame names its columns and rows."""

    feature_names: tuple[Hashable, ...] | None = None
    library: str | None = None
    groups: Array | None = None
    keys: tuple[Key, ...] = ()  # the groups again, column by column
    row_index: Any = None
    from_frame: bool = False  # whether the groups were a frame's, even one of a single column


def _pandas_index(keys: tuple[Key, ...], from_frame: bool) -> Any:
    import pandas as pd

    levels = []
    for name, values, zone in keys:
        level = pd.Index(
            values.tolist() if values.dtype.kind == "O" else values,
            name="group" if name is None else name,
            tupleize_cols=False,
        )
        levels.append(level.tz_localize("UTC").tz_convert(zone) if zone else level)
    return pd.MultiIndex.from_arrays(levels) if from_frame else levels[0]


def _label_columns(keys: tuple[Key, ...], library: str) -> dict[str, Any]:
    """The groups as Polars and Arrow can hold them: a column for each part of a tuple."""
    from .._inputs.frames import build_series

    columns = {}
    for name, values, zone in keys:
        title = "group" if name is None else str(name)
        if len(values) and isinstance(values[0], tuple):
            for i, part in enumerate(zip(*values, strict=True)):
                columns[f"{title}_{i}"] = build_series(np.array(part, object), library)
        else:
            columns[title] = build_series(values, library, zone)
    return columns


class Fits(Result):
    """Many regressions. Each attribute has one entry per fit, and NaN where `ok` is False."""

    # The state: coef, intercept, ok, Members, penalized, backend, Labelling.
    _shown = ("coef", "intercept", "ok", "backend")

    @lazy
    def coef(self) -> Array:
        """The slopes, with a last axis over the features."""
        return np.asarray(self._state[0])

    @lazy
    def intercept(self) -> Array:
        """The intercepts; 0 with `intercept=False`."""
        return np.asarray(self._state[1])

    @lazy
    def ok(self) -> Array:
        """Whether the data determine each fit."""
        return np.asarray(self._state[2])

    @lazy
    def n_obs(self) -> Array:
        """The number of rows in each fit."""
        return np.asarray(self._state[3].n_obs)

    @property
    def backend(self) -> str:
        """The backend that made the fits: "native" or "numba"."""
        return str(self._state[5])

    @property
    def feature_names(self) -> tuple[Hashable, ...] | None:
        """The names of X's columns, if it had any."""
        return self._labelling.feature_names

    @property
    def _labelling(self) -> Labelling:
        return self._state[6]  # type: ignore[no-any-return]

    @lazy
    def groups(self) -> Array | None:
        """The sorted labels, from `ols_grouped`; otherwise None."""
        return self._labelling.groups

    def _members(self, *, for_errors: bool = False) -> Members:
        members: Members = self._state[3]
        statistics.refuse_if_penalized(for_errors and self._state[4])
        if not members.details.shape[-1]:
            raise NoStatisticError("statistics were not computed; fit with stats=True")
        return members

    @lazy
    def stderr(self) -> Array:
        """Standard errors of `coef`. This and the statistics below need `stats=True`."""
        return self._members(for_errors=True).stderr()

    @lazy
    def intercept_stderr(self) -> Array:
        """Standard errors of the intercepts."""
        return self._members(for_errors=True).intercept_stderr()

    @lazy
    def tvalues(self) -> Array:
        """`coef / stderr`."""
        return statistics.ratio(self.coef, self.stderr)

    @lazy
    def pvalues(self) -> Array:
        """Two-sided p-values of `tvalues`."""
        return statistics.two_sided_p(self.tvalues, self._members().freedom()[..., None])

    @lazy
    def r2(self) -> Array:
        """The share of y's variance explained."""
        return self._members().r2()

    @lazy
    def sigma(self) -> Array:
        """The residual standard deviations."""
        return self._members().sigma()

    def _columns(self, taken: Container[Hashable]) -> dict[Hashable, Array]:
        features = self.coef.shape[-1]
        names = self.feature_names or [f"x{j}" for j in range(features)]
        pairs = [(name, self.coef[..., j]) for j, name in enumerate(names)]
        pairs += [(name, getattr(self, name)) for name in ("intercept", "n_obs", "ok")]
        if hasattr(self, "stderr"):
            for suffix, values in ("stderr", self.stderr), ("t", self.tvalues), ("p", self.pvalues):
                pairs += [(f"{name}_{suffix}", values[..., j]) for j, name in enumerate(names)]
        pairs += [
            (name, getattr(self, name))
            for name in ("intercept_stderr", "r2", "sigma")
            if hasattr(self, name)
        ]
        columns: dict[Hashable, Array] = {}
        for name, values in pairs:
            while name in columns or name in taken:  # a feature may be called "ok"
                name = f"{name}_"
            columns[name] = values.flatten()
        return columns

    def to_frame(self) -> Any:
        """One row per fit, in the data-frame library that X came from, or else pandas.

        pandas rows are indexed by group, by the input's index, or by position in the batch. Polars
        and Arrow have no index, so they get the groups as a first column, and null for NaN.
        """
        _, library, _, keys, index, from_frame = self._labelling
        if library in ("polars", "pyarrow"):
            from .._inputs.frames import build_frame, build_series

            labels = _label_columns(keys, library)
            columns = self._columns(labels).items()
            return build_frame(
                labels | {str(name): build_series(v, library) for name, v in columns}
            )

        import pandas as pd

        if keys:
            index = _pandas_index(keys, from_frame)
        elif self.ok.ndim > 1:
            index = pd.MultiIndex.from_product([range(length) for length in self.ok.shape])
        return pd.DataFrame(self._columns(()), index=index, copy=False)
