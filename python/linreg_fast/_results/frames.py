"""Fits.to_frame()."""

from __future__ import annotations

from collections.abc import Container, Hashable
from typing import Any, NamedTuple

import numpy as np

from .._core.types import Array, Names
from .._data.labels import Groups, Key
from .._data.tables import Problem
from .base import stores


class Labelling(NamedTuple):
    """How the frame names its columns and rows."""

    names: Names | None
    library: str | None
    row_index: Any
    groups: Array | None = None
    keys: list[Key] | None = None  # the groups again, column by column
    from_frame: bool = False  # whether the groups were a frame's, even one of a single column

    @staticmethod
    def of(problem: Problem, row_index: Any, groups: Groups | None = None) -> Labelling:
        names, library = problem.x.names, problem.x.library or problem.y.library
        if groups is None:
            return Labelling(names, library, row_index)
        from_frame = groups.name == tuple(key.name for key in groups.keys)
        return Labelling(names, library, row_index, groups.labels, list(groups.keys), from_frame)


stores(Key, Labelling)
UNLABELLED = Labelling(None, None, None)


def _pandas_index(keys: list[Key], from_frame: bool) -> Any:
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


def _label_columns(keys: list[Key], library: str) -> dict[str, Any]:
    """The groups as Polars and Arrow can hold them: a column for each part of a tuple."""
    from .._data.frames import build_series

    columns = {}
    for name, values, zone in keys:
        title = "group" if name is None else str(name)
        if len(values) and isinstance(values[0], tuple):
            for i, part in enumerate(zip(*values, strict=True)):
                columns[f"{title}_{i}"] = build_series(np.array(part, object), library)
        else:
            columns[title] = build_series(values, library, zone)
    return columns


def _columns(fits: Any, taken: Container[Hashable]) -> dict[Hashable, Array]:
    features = fits.coef.shape[-1]
    names = fits.feature_names or [f"x{j}" for j in range(features)]
    pairs = [(name, fits.coef[..., j]) for j, name in enumerate(names)]
    pairs += [(name, getattr(fits, name)) for name in ("intercept", "n_obs", "ok")]
    if hasattr(fits, "stderr"):
        for suffix, values in ("stderr", fits.stderr), ("t", fits.tvalues), ("p", fits.pvalues):
            pairs += [(f"{name}_{suffix}", values[..., j]) for j, name in enumerate(names)]
    pairs += [
        (name, getattr(fits, name))
        for name in ("intercept_stderr", "r2", "sigma")
        if hasattr(fits, name)
    ]
    columns: dict[Hashable, Array] = {}
    for name, values in pairs:
        while name in columns or name in taken:  # a feature may be called "ok"
            name = f"{name}_"
        columns[name] = values.flatten()
    return columns


def to_frame(fits: Any, labelling: Labelling) -> Any:
    library, keys, index = labelling.library, labelling.keys or [], labelling.row_index
    if library in ("polars", "pyarrow"):
        from .._data.frames import build_frame, build_series

        labels = _label_columns(keys, library)
        columns = _columns(fits, labels).items()
        return build_frame(labels | {str(name): build_series(v, library) for name, v in columns})

    import pandas as pd

    if keys:
        index = _pandas_index(keys, labelling.from_frame)
    elif fits.ok.ndim > 1:
        index = pd.MultiIndex.from_product([range(length) for length in fits.ok.shape])
    return pd.DataFrame(_columns(fits, ()), index=index, copy=False)
