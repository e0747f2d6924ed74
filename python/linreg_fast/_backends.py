"""The interface that both backends meet, and the choice between them."""

from __future__ import annotations

import functools
import importlib
import os
from typing import Any, Protocol

from ._errors import warn
from ._records import Array, Blocks, ManyFits, Windows


class Backend(Protocol):
    """Numerical work only. A backend reports bad values; the facade finds and names them."""

    name: str

    def fit_plain(
        self, x: Any, y: Any, weights: Any, alpha: float, intercept: bool, drop: bool, /
    ) -> bytes | None:
        """`fit` on the caller's own arrays. None unless they are plain and of a usual shape."""

    def fit(
        self,
        x: Blocks,
        y: Blocks,
        weights: Array | None,
        drop: bool,
        alphas: Array,
        intercept: bool,
        penalize_intercept: bool,
        /,
    ) -> bytes:
        """A SolutionRecord. `alphas` has one entry, or one per target."""

    def summarize(
        self, x: Blocks, y: Blocks, weights: Array | None, drop: bool, intercept: bool, /
    ) -> Array | None:
        """A SummaryRecord, or None on a value to refuse."""

    def merge(self, first: Array, second: Array, features: int, targets: int, /) -> Array:
        """The summary of two summaries' rows."""

    def solve(
        self, summary: Array, features: int, targets: int, alphas: Array, intercept: bool, /
    ) -> bytes:
        """A SolutionRecord from a summary."""

    def descend(
        self,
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
    ) -> tuple[Array, int, float, Array]:
        """Descend along g = hessian @ params - pull while |gauge * g + mix * g[-1]| stays
        from `tolerance` to `blow_up`. Gives the parameters, steps, that norm and the history."""

    def residual_sums(
        self,
        x: Blocks,
        y: Blocks,
        weights: Array | None,
        drop: bool,
        params: Array,
        gradient: bool,
        /,
    ) -> Array:
        """Per target, with r = y - params @ [1, x]: sum w r^2 and, if asked, sum w r [1, x]."""

    def cross_products(self, x: Blocks, weights: Array, /) -> Array:
        """Weighted products of [1, x] in an upper triangle, above one more row."""

    def project(
        self, x: Blocks, shift: Array, matrix: Array, offsets: Array, /
    ) -> tuple[Array, bool]:
        """matrix @ (x - shift).T + offsets[:, None], and whether it is finite."""

    def fit_batch(
        self, x: Blocks, y: Blocks, weights: Array | None, drop: bool, fits: ManyFits, /
    ) -> bool:
        """Fill `fits` along the leading axes. Like the next two, False on a value to refuse."""

    def fit_groups(
        self,
        x: Blocks,
        y: Blocks,
        weights: Array | None,
        drop: bool,
        order: Array,
        bounds: Array,
        fits: ManyFits,
        /,
    ) -> bool:
        """Group g has the rows order[bounds[g]:bounds[g + 1]]."""

    def fit_rolling(
        self,
        x: Blocks,
        y: Blocks,
        weights: Array | None,
        drop: bool,
        order: Array,
        bounds: Array,
        windows: Windows,
        fits: ManyFits,
        /,
    ) -> bool:
        """One fit per row, within the same groups. An empty `order` is the rows' own."""

    def number_labels(self, keys: Array, /) -> tuple[Array, Array]:
        """Number the distinct rows of a uint64 matrix: each row's code, each code's first row."""

    def order_rows(self, codes: Array, ranks: Array, /) -> tuple[Array, Array]:
        """The `order` and `bounds` of groups sorted by ranks[code]."""


native: Any = None
native_failure = ""
try:
    native = importlib.import_module("linreg_fast._linreg_fast_native")
except ImportError as error:
    native_failure = str(error)

backend_variable = (
    native.backend_variable if native else functools.partial(os.getenv, "LINREG_FAST_BACKEND")
)


@functools.cache
def _reference() -> Backend:
    from .reference import backend

    return backend


@functools.cache
def _fall_back() -> Backend:
    warn(f"the native extension did not load ({native_failure}); using Numba", RuntimeWarning)
    return _reference()


def choose_backend(name: str | None) -> Backend:
    """The backend that a `backend` argument asks for."""
    source = "backend"
    if name is None:
        name, source = backend_variable(), "LINREG_FAST_BACKEND"
        if not name:
            return native or _fall_back()
    if name == "numba":
        return _reference()
    if name != "native":
        raise ValueError(f"{source} must be 'native' or 'numba', not {name!r}")
    if native is None:
        raise ImportError(f"the native backend did not load: {native_failure}")
    return native  # type: ignore[no-any-return]


def backend_of_result(name: str) -> Backend:
    """The backend that made a result, unless it was unpickled where the extension is missing."""
    return choose_backend(name if native or name == "numba" else None)
