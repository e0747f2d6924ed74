"""Results as data frames."""

from __future__ import annotations

import sys
from collections.abc import Container, Hashable
from typing import Any, NamedTuple

import numpy as np

from .._core.types import NUMBERS, Array, Kinds, Names, Table
from .._data.labels import Groups, Key
from .._data.tables import Problem
from .._methods import statistics
from .base import stores


class Labelling(NamedTuple):
    """What many fits remember of their data, to name a frame's rows and to read new ones."""

    names: Names | None
    library: str | None
    row_index: Any
    groups: Array | None = None
    keys: list[Key] | None = None  # the groups again, column by column
    from_frame: bool = False  # whether the groups were a frame's, even one of a single column
    targets: Names | None = None  # the labels of their axis, if groups or windows have one
    kinds: Kinds = NUMBERS
    drop: bool = False
    axis: int = -1  # of a batch's y

    @staticmethod
    def _of(problem: Problem, row_index: Any, has_targets: bool, **more: Any) -> Labelling:
        x, y = problem.x, problem.y
        if has_targets and len(y.shape) > 1:
            more["targets"] = y.names or tuple(range(y.width))
        library = x.library or y.library
        return Labelling(x.names, library, row_index, kinds=x.kinds, drop=problem.drop, **more)

    @staticmethod
    def of_arrays(stack: Table, axis: int) -> Labelling:
        return Labelling(None, None, None, drop=stack.drop, axis=axis)

    @staticmethod
    def of_batch(problem: Problem, axis: int, fits: tuple[int, ...]) -> Labelling:
        y, index = problem.y, None
        if y.row_index is not None and len(y.shape) == 2 and fits == (y.shape[-1 - (axis == -1)],):
            index = y.row_index if axis == -1 else sys.modules["pandas"].Index(y.names)
        return Labelling._of(problem, index, False, axis=axis)

    @staticmethod
    def of_groups(problem: Problem, groups: Groups) -> Labelling:
        keys = list(groups.keys)
        from_frame = groups.name == tuple(key.name for key in keys)
        return Labelling._of(
            problem, None, True, groups=groups.labels, keys=keys, from_frame=from_frame
        )

    @staticmethod
    def of_windows(problem: Problem) -> Labelling:
        indexes = (own.row_index for own in problem.given if own.row_index is not None)
        return Labelling._of(problem, next((own.copy(deep=True) for own in indexes), None), True)


stores(Key, Labelling)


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


def _with_targets(index: Any, targets: Names) -> Any:
    import pandas as pd

    levels = [index.get_level_values(i).repeat(len(targets)) for i in range(index.nlevels)]
    labels = pd.Index(targets, name="target", tupleize_cols=False)
    return pd.MultiIndex.from_arrays(
        [*levels, labels[np.tile(np.arange(len(targets)), len(index))]]
    )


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
    if hasattr(fits, "forecasts"):
        pairs += [("residual", fits.residuals), ("forecast", fits.forecasts)]
    columns: dict[Hashable, Array] = {}
    for name, values in pairs:
        while name in columns or name in taken:  # a feature may be called "ok"
            name = f"{name}_"
        columns[name] = values.flatten()
    return columns


def to_frame(fits: Any, labelling: Labelling) -> Any:
    library, keys, index = labelling.library, labelling.keys or [], labelling.row_index
    targets = labelling.targets
    if library in ("polars", "pyarrow"):
        from .._data.frames import build_frame, build_series

        if targets:
            title = "target" + "_" * any(key.name == "target" for key in keys)
            keys = [key._replace(values=key.values.repeat(len(targets))) for key in keys]
            keys.append(Key(title, np.tile(np.array(targets, object), len(fits.ok))))
        labels = _label_columns(keys, library)
        columns = _columns(fits, labels).items()
        return build_frame(labels | {str(name): build_series(v, library) for name, v in columns})

    import pandas as pd

    if keys:
        index = _pandas_index(keys, labelling.from_frame)
    if targets:
        index = _with_targets(pd.RangeIndex(len(fits.ok)) if index is None else index, targets)
    elif fits.ok.ndim > 1:
        index = pd.MultiIndex.from_product([range(length) for length in fits.ok.shape])
    return pd.DataFrame(_columns(fits, ()), index=index, copy=False)


def parameter_table(fit: Any, level: float) -> dict[str, Array]:
    """A Fit's figures, each as (targets, parameters)."""
    shown = fit._shown_parameters
    coef = np.column_stack([np.atleast_2d(fit.coef), np.atleast_1d(fit.intercept)])[:, :shown]
    if fit._is_penalized:
        return {"coef": coef}
    errors = np.atleast_2d(fit._errors)[:, :shown]
    t = statistics.ratio(coef, errors)
    low, high = np.moveaxis(statistics.interval(coef, errors, fit._test_freedom, level), -1, 0)
    p = statistics.two_sided_p(t, fit._test_freedom)
    return {"coef": coef, "stderr": errors, "tvalue": t, "pvalue": p, "low": low, "high": high}


def parameter_frame(fit: Any, level: float) -> Any:
    table, schema = parameter_table(fit, level), fit._schema
    targets, shown = table["coef"].shape
    names = list(schema.names or (f"x{j}" for j in range(schema.features)))
    constant = "intercept"
    while constant in names:
        constant += "_"
    labels = {"parameter": [*names, constant][:shown] * targets}
    if schema.target_shape:
        each = schema.target_names or range(targets)
        labels = {"target": [name for name in each for _ in range(shown)]} | labels
    columns = {name: values.flatten() for name, values in table.items()}
    library = (fit._module or "").partition(".")[0]
    if library in ("polars", "pyarrow"):
        from .._data.frames import build_frame, build_series

        texts = {name: np.array(list(map(str, own)), object) for name, own in labels.items()}
        return build_frame({n: build_series(v, library) for n, v in (texts | columns).items()})

    import pandas as pd

    keys = [Key(name, np.fromiter(own, object)) for name, own in labels.items()]
    return pd.DataFrame(columns, index=_pandas_index(keys, len(keys) > 1))
