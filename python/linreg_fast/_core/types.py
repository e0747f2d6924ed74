"""The types of the pipeline: Columns -> Table -> Summary -> Solution.

The native backend has its own classes for the last three, with the same attributes.
"""

from __future__ import annotations

import dataclasses
import enum
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]
Names: TypeAlias = tuple[Hashable, ...]
# What each column measures, or one entry for all. A kind is worded to follow "holds".
Kinds: TypeAlias = tuple[Any, ...]
# For each axis of an xarray object: its name, its length, and its coordinate as a pandas index.
Dimensions: TypeAlias = tuple[tuple[Hashable, int, Any], ...]

NUMBERS: Kinds = ("numbers",)
EPSILON = 2.0**-52
# Up to this many features, a matrix of columns by columns is the fastest way for any rows.
FEW_FEATURES = 32
# Merging columns that differ by rounding alone gives F ratios up to about 11. Real signal gives
# thousands.
MOST_FREE_RATIO = 30.0
# Under decay, time is cut into epochs of this many half-lives, and a window holds no row from
# before the previous epoch. Squared weights then stay within float64's range.
EPOCH = 192.0
# Bounds on the error of a summary's products, relative to the norms of their two columns.
FLOAT64_ERROR, DOUBLE_DOUBLE_ERROR = 5e-15, 1e-31


class Block(NamedTuple):
    """Columns of one type: native float64, float32, or int64 or int32 that float64 holds."""

    values: Array  # (..., rows, columns); NaN is missing
    low: Array | None  # what float64 rounded off each value, with the same strides
    epsilon: float  # relative precision of the values as given; 0 if they are exact

    def viewed(self, view: Any) -> Block:
        """Apply an indexing or reshaping function to the values and their low parts."""
        return Block(view(self.values), None if self.low is None else view(self.low), self.epsilon)


class Columns(NamedTuple):
    """One data argument, whatever held it. Its blocks add a last axis of 1 to a 1-D shape."""

    argument: str
    blocks: Sequence[Block]
    shape: tuple[int, ...]
    names: Names | None = None
    row_index: Any = None  # of a pandas object
    library: str | None = None  # of a frame or series
    kinds: Kinds = NUMBERS
    dimensions: Dimensions = ()

    @property
    def width(self) -> int:
        return 1 if len(self.shape) == 1 else self.shape[-1]


class Table(Protocol):
    """A backend's view of X, y and the weights, which all its primitives take."""

    x: Any  # these three are the objects that were viewed: the caller's own, or Columns
    y: Any
    weights: Any
    drop: bool  # whether rows with a missing value are left out
    rows: int
    features: int
    targets: int
    leading_shape: tuple[int, ...]  # of a stack of fits: X is (..., n, p), and y (..., n)
    is_line: bool  # whether x and y have one axis each
    target_shape: tuple[int, ...]  # that of y past its rows
    names: Names | None
    target_names: Names | None
    kinds: Kinds
    target_kinds: Kinds
    weight_kinds: Kinds | None  # None without weights


@dataclasses.dataclass(slots=True)
class Schema:
    """What a result or an accumulator remembers of its table. It is never changed in place."""

    features: int
    target_shape: tuple[int, ...]
    names: Names | None
    target_names: Names | None = None
    kinds: Kinds | None = None  # None in what version 0.1.0 stored, which accepts any
    target_kinds: Kinds = NUMBERS
    weight_kinds: Kinds = NUMBERS
    weighted: bool = False
    drop: bool = False

    @staticmethod
    def of(table: Table) -> Schema:
        weight_kinds = table.weight_kinds
        return Schema(
            table.features,
            table.target_shape,
            table.names,
            table.target_names,
            table.kinds,
            table.target_kinds,
            weight_kinds or NUMBERS,
            weight_kinds is not None,
            table.drop,
        )

    @property
    def targets(self) -> int:
        return self.target_shape[0] if self.target_shape else 1


class Rows(NamedTuple):
    """Which rows make each of many fits. By default, a fit for each place on the leading axes."""

    # Row r is in the group ranks[codes[r]].
    codes: Array | None = None
    ranks: Array | None = None
    # Or group g has the rows order[bounds[g]:bounds[g + 1]]. Without an order, they are in place.
    bounds: Array | None = None
    order: Array | None = None
    # With a window, each row has a fit: of the rows of its group that are fewer than this many
    # before it, and within the span of whichever times are given.
    window: int | None = None
    ticks: Array | None = None  # int64, modulo 2**64; the span excludes its end
    tick_span: int = 0  # 0 for no limit
    times: Array | None = None  # float64; each row's span includes its end
    time_spans: Array | None = None
    halflife: float = 0.0  # in ticks, times or else rows; 0 without decay


class Summary(NamedTuple):
    """All that least squares needs to know about some rows. Columns are the features, then the
    targets. A last axis of 2 is a double-double number: its high part, then its low one."""

    rows: int
    error: float  # FLOAT64_ERROR if any of the rows were summed in float64
    weight_exponent: int  # the power of two by which the weights are divided
    weight: Array  # (2,)
    exponent: Array  # int32, per column: the power of two by which it is divided
    precision: Array  # per column: the epsilon of its input, or 0 if that can hide no dependence
    anchor: Array  # per column: the mean is anchor + offset
    offset: Array  # (columns, 2)
    # (features + 1, columns, 2): centred products from the diagonal on, with zeros before it; then
    # a row with the targets' squares.
    products: Array


@dataclasses.dataclass(slots=True)
class Contents:
    """What an accumulator knows of its rows. It is never changed in place."""

    schema: Schema
    summaries: list[Summary]  # one for all targets or, once they have lost different rows, one each
    # The sum of log(weight): a float, or one per target. NaN if version 0.1.0 saved weighted rows.
    log_weights: Any = 0.0

    def changed(self, **fields: Any) -> Contents:
        return dataclasses.replace(self, schema=dataclasses.replace(self.schema, **fields))


class Step(enum.IntEnum):
    """The precision step that gave a solution. docs/accuracy.md describes them."""

    NONE = 0  # there were no rows, or fewer than `min_obs`
    FLOAT64 = 1
    REFINED = 2
    DOUBLE_DOUBLE = 3
    ROW_PRODUCTS = 4  # these two are for more columns than rows
    PIVOTED_QR = 5
    PARTIAL = 6  # one of many fits, by any step, whose columns are dependent


class Solution(NamedTuple):
    """Targets that share their rows. For many fits, each array has leading axes over them, `step`
    (uint8), `n_obs` (int64) and `root_weight` are arrays of those axes, and a field that was not
    asked for is None. Each target of many fits is a fit of its own, and whatever its data do not
    determine is NaN."""

    step: Any
    has_intercept: bool
    n_obs: Any
    rank: int
    coef: Array  # (targets, features); of least norm if columns are dependent
    intercept: Array  # (targets,)
    root_weight: Any = None  # the root of the total weight
    residual_rms: Any = None  # (targets,), weighted
    target_spread: Any = None  # (targets,): the rms about the mean, or about 0 without a constant
    # The fit passes through the features' centre, which is their mean, or 0 without an intercept.
    # Each has a low part, as a double-double number.
    centre: Any = None  # (features,)
    centre_low: Any = None
    centre_value: Any = None  # (targets,): the fitted value there
    centre_value_low: Any = None  # of a single fit only
    stderr: Any = None  # of many fits only: as Backend.standard_errors gives them

    # The rest is of a single fit, but many can be asked for `order`, `factor` and `own_constant`.
    # The factor is that of the least alpha.
    spread: Any = None  # (features,): the rms about the centre
    order: Any = None  # int64: the feature at each position of the factor
    # R'R = (X'WX about the centre + alpha) / weight. Past the rank, a column holds the multiples of
    # the pivot columns that make up that dependent one. None if solved among the rows.
    factor: Any = None
    tolerance: Any = None  # per position: how far a row may lie from that column's dependence
    # bool, per target: whether it kept columns apart that are dependent within their rounding. The
    # factor keeps them apart only if all targets of its alpha do.
    unmerged: Any = None
    loose_intercept: bool = False  # whether a dependence leaves the intercept undetermined
    own_constant: Any = False  # whether the features span a constant, without an intercept
    absorbed: Any = 0  # the parameters of fixed effects, of which this fit is what they leave
    known: Any = False  # of one fit or many: whether the weights are 1 / variance, not only ratios

    # The rest is of many fits only.
    freedom: Any = None  # of their tests, or NaN; with `stderr`. Decay also changes root_weight.
    # (2, features), where the step is PARTIAL: slopes that fit as well as any, then a vector z.
    # With d = x - centre, a row has a fitted value if |z @ d| <= 1 + 1e-12 * |z| @ |d|.
    partial: Any = None
    # Of robust lines, (2,): the parts of centre_value's error with the slope's, and apart from it.
    centre_errors: Any = None
    # Where all share X and its rows, what depends on those alone is broadcast. This then stands for
    # stderr: (features + 1,), per unit of residual_rms.
    unit_errors: Any = None
    residuals: Any = None  # a backend fills these two for windows, which keep no centre
    forecasts: Any = None

    @property
    def slope(self) -> Any:
        """Of a line: a float, or for many lines a read-only array."""
        slopes = self.coef[..., 0, 0]
        slopes.flags.writeable = False
        return slopes if slopes.ndim else float(slopes)


class Residuals(NamedTuple):
    """Per target, scales * (y - centre_value - coef @ (x - centre)), as a Solution names them."""

    coef: Array
    centre: Array
    centre_low: Array
    centre_value: Array
    centre_value_low: Array
    scales: Array


class Path(NamedTuple):
    """Fits for several penalties. The i-th has the coefficients slopes * (mixing[i] @ basis)."""

    slopes: Array  # (targets, features)
    basis: Array  # (rank, features)
    mixing: Array  # (penalties, rank)
    weights: Array  # (penalties, rows), of the squared residuals


class Descent(NamedTuple):
    """Steps against the gradient g = hessian @ params - linear. After each, the stopping test
    measures the norm of test_scales * g + last_scales * g[-1]. All arrays are C-ordered float64."""

    hessian: Array
    linear: Array
    start: Array
    rate: float
    momentum: float
    sequential: bool  # one parameter at a time, each from a fresh gradient; without momentum
    test_scales: Array
    last_scales: Array
    tolerance: float  # it stops below this
    blow_up: float  # or above this
    most_steps: int
    keep_history: bool


def as_tuple(cls: Any, record: Any) -> Any:
    """A native Summary or Solution as the class above, which can be changed and stored."""
    return cls(*(getattr(record, name, None) for name in cls._fields))


def with_low_parts(values: Array, low: Array, epsilon: float = 0.0) -> Block:
    if not low.any():
        return Block(values, None, epsilon)
    return Block(np.asarray(values, order="C"), np.asarray(low, order="C"), epsilon)


def join_blocks(blocks: Sequence[Block]) -> Block:
    """One block, which is a copy if there are several."""
    if len(blocks) == 1:
        return blocks[0]
    values = np.concatenate([block.values.T for block in blocks], dtype=np.float64).T
    epsilon = max(block.epsilon for block in blocks)
    if all(block.low is None for block in blocks):
        return Block(values, None, epsilon)
    low = [np.zeros(block.values.shape) if block.low is None else block.low for block in blocks]
    return with_low_parts(values, np.concatenate(low, axis=-1), epsilon)
