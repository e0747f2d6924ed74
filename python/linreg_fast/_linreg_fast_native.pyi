# The functions that both backends share are documented in _backends.Backend.
from typing import Any

from ._records import Array, Blocks, ManyFits, Windows
from ._results.line import LineFit

name: str

def fit_plain(
    x: Any, y: Any, weights: Any, alpha: float, intercept: bool, drop: bool, /
) -> bytes | None: ...
def fit(
    x: Blocks,
    y: Blocks,
    weights: Array | None,
    drop: bool,
    alphas: Array,
    intercept: bool,
    penalize_intercept: bool,
    /,
) -> bytes: ...
def summarize(
    x: Blocks, y: Blocks, weights: Array | None, drop: bool, intercept: bool, /
) -> Array | None: ...
def merge(first: Array, second: Array, features: int, targets: int, /) -> Array: ...
def solve(
    summary: Array, features: int, targets: int, alphas: Array, intercept: bool, /
) -> bytes: ...
def descend(
    hessian: Array,
    pull: Array,
    gauge: Array,
    mix: Array,
    start: Array,
    rate: float,
    momentum: float,
    tolerance: float,
    blow_up: float,
    sequential: bool,
    most_steps: int,
    keep_history: bool,
    /,
) -> tuple[Array, int, float, Array]: ...
def residual_sums(
    x: Blocks, y: Blocks, weights: Array | None, drop: bool, params: Array, gradient: bool, /
) -> Array: ...
def cross_products(x: Blocks, weights: Array, /) -> Array: ...
def fit_default_line(x: Any, y: Any, line_fit: type[LineFit], /) -> LineFit | None: ...
def project(x: Blocks, shift: Array, matrix: Array, offsets: Array, /) -> tuple[Array, bool]: ...
def fit_batch(
    x: Blocks, y: Blocks, weights: Array | None, drop: bool, fits: ManyFits, /
) -> bool: ...
def fit_groups(
    x: Blocks,
    y: Blocks,
    weights: Array | None,
    drop: bool,
    order: Array,
    bounds: Array,
    fits: ManyFits,
    /,
) -> bool: ...
def fit_rolling(
    x: Blocks,
    y: Blocks,
    weights: Array | None,
    drop: bool,
    order: Array,
    bounds: Array,
    windows: Windows,
    fits: ManyFits,
    /,
) -> bool: ...
def number_labels(keys: Array, /) -> tuple[Array, Array]: ...
def order_rows(codes: Array, ranks: Array, /) -> tuple[Array, Array]: ...
def set_threads(threads: int, /) -> None: ...
def limit_this_thread(threads: int, /) -> None: ...
def instruction_set() -> str: ...
def instruction_sets() -> list[str]: ...
def use_instruction_set(name: str, /) -> None: ...
def backend_variable() -> str | None: ...
