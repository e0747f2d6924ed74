"""Reduces Dask collections to one accumulator, pairing their rows by position."""

from __future__ import annotations

import bisect
import functools
import itertools
import math
import re
from typing import Any, NamedTuple

import dask
import numpy as np

from .._data.arrays import is_dask
from .._data.columns import index_of
from .._threads import one_thread
from .accumulator import Accumulator

_FAN_IN = 8
# The tasks of a data frame's shuffle or join, after which rows stand in no fixed order.
_SHUFFLE = re.compile(r"(disk|task|simple|p2p)shuffle|shuffle-transfer|hash-join")
_SHUFFLED_APART = (
    "the arguments do not share one Dask shuffle (from merge, set_index, sort_values or shuffle), "
    "so their rows may come in different orders; pass frames or series that are columns of the "
    "same Dask frame, without .values or .to_dask_array()"
)


class _MisalignedError(Exception):
    """Partitions that were paired by position have different lengths."""


class _Partitions(NamedTuple):
    pieces: list[Any]  # delayed blocks of whole rows
    lengths: list[int] | None
    counts_rows: bool = False  # its index is only a count, which may restart in each partition

    @classmethod
    def of(cls, data: Any) -> _Partitions:
        # Unoptimised, so that X and y share the tasks that they both come from.
        if hasattr(data, "divisions"):
            index = data.index
            counts = not data.known_divisions and index.name is None and index.dtype.kind == "i"
            return cls(data.to_delayed(optimize_graph=False), None, counts)
        if not hasattr(data, "numblocks") or data.ndim not in (1, 2):
            raise TypeError(
                "a Dask collection must be a data frame, a series, or an array of one or two axes"
            )
        blocks = data.to_delayed(optimize_graph=False).reshape(data.numblocks[0], -1)
        pieces = [row[0] if len(row) == 1 else dask.delayed(_join)(list(row), 1) for row in blocks]
        return cls(pieces, None if math.isnan(data.shape[0]) else list(data.chunks[0]))

    def task_names(self) -> set[str]:
        return {key[0] for key in self.pieces[0].__dask_graph__() if isinstance(key, tuple)}

    def cut_at(self, bounds: list[int]) -> list[Any]:
        """The same rows, in pieces that start at the given bounds."""
        assert self.lengths is not None
        own = [0, *itertools.accumulate(self.lengths)]
        if own == bounds:
            return self.pieces
        cut = []
        for start, stop in itertools.pairwise(bounds):
            first = min(bisect.bisect_right(own, start), len(self.pieces)) - 1
            last = max(bisect.bisect_left(own, stop), first + 1)
            parts = [
                dask.delayed(_rows)(self.pieces[i], max(start - own[i], 0), stop - own[i])
                for i in range(first, last)
            ]
            cut.append(dask.delayed(_join)(parts, 0))
        return cut


def _rows(piece: Any, start: int, stop: int) -> Any:
    return getattr(piece, "iloc", piece)[start:stop]


def _join(parts: list[Any], axis: int) -> Any:
    if hasattr(parts[0], "iloc"):
        import pandas as pd

        return pd.concat(parts)
    masked = any(isinstance(part, np.ma.MaskedArray) for part in parts)
    return (np.ma if masked else np).concatenate(parts, axis)


class _Pairing(NamedTuple):
    """What the pandas indexes of the arguments say about which rows belong together."""

    by_position: list[bool]  # for each argument, whether to disregard its index
    shuffled_apart: bool

    @classmethod
    def of(cls, given: dict[str, Any], lazy: dict[str, _Partitions]) -> _Pairing:
        tasks = [lazy[name].task_names() if name in lazy else set() for name in given]
        shuffles = {frozenset(filter(_SHUFFLE.search, names)) for names in tasks}
        # Only a real index, as from set_index, can show that separate shuffles ended alike.
        if len(shuffles) > 1 and not all(
            hasattr(data, "iloc") or hasattr(data, "divisions") for data in given.values()
        ):
            raise ValueError(_SHUFFLED_APART)
        one_source = bool(set.intersection(*tasks))  # then even a count identifies a row
        counts = [name in lazy and lazy[name].counts_rows and not one_source for name in given]
        return cls(counts, len(shuffles) > 1)

    def paired(self, chunk: tuple[Any, ...]) -> list[Any]:
        if len({piece.shape[0] if hasattr(piece, "shape") else len(piece) for piece in chunk}) > 1:
            raise _MisalignedError
        indexes = [index_of(piece) for piece in chunk]
        if self.shuffled_apart and any(i.names == [None] or not i.is_unique for i in indexes):
            raise ValueError(_SHUFFLED_APART)
        pairs = list(zip(chunk, self.by_position, strict=True))
        kept = [index_of(piece) for piece, free in pairs if not free]
        index = next((own for own in kept + indexes if own is not None), None)
        return [piece.set_axis(index) if free else piece for piece, free in pairs]


def _summarize(
    settings: dict[str, Any], pairing: _Pairing, number: int, *chunk: Any
) -> Accumulator:
    pieces = pairing.paired(chunk)
    try:
        with one_thread():  # Dask already runs a task on every CPU
            return Accumulator(**settings).update(*pieces)
    except (TypeError, ValueError) as error:
        raise type(error)(f"in partition {number}, counting rows from its start: {error}") from None


def _merge(settings: dict[str, Any], *parts: Accumulator) -> Accumulator:
    total = Accumulator(**settings)  # a task may run again, so its inputs stay as they are
    for part in parts:
        total.merge(part)
    return total


def _reduce(settings: dict[str, Any], pairing: _Pairing, arguments: list[list[Any]]) -> Accumulator:
    chunks = enumerate(zip(*arguments, strict=True))
    summarize = dask.delayed(functools.partial(_summarize, settings, pairing))
    level = [summarize(number, *chunk) for number, chunk in chunks]
    while len(level) > 1:
        level = [
            dask.delayed(_merge)(settings, *level[i : i + _FAN_IN])
            for i in range(0, len(level), _FAN_IN)
        ]
    return level[0].compute()  # type: ignore[no-any-return]


def accumulate(
    X: Any,
    y: Any,
    weights: Any = None,
    *,
    intercept: bool = True,
    missing: str = "raise",
    backend: str | None = None,
) -> Accumulator:
    """Summarise Dask collections on the current scheduler. Call `.fit()` on the result.

    Rows are matched by position, whatever the chunking; an argument may also be in memory. If
    partitions differ and their lengths are unknown, finding those costs one more pass. Arguments
    that Dask would shuffle separately are refused.
    The keyword arguments are those of `ols`.
    """
    settings: dict[str, Any] = {"intercept": intercept, "missing": missing, "backend": backend}
    empty = Accumulator(**settings)
    given = {"X": X, "y": y} | ({} if weights is None else {"weights": weights})
    lazy = {name: _Partitions.of(data) for name, data in given.items() if is_dask(data)}
    if not lazy:
        return empty.update(X, y, weights)

    for name in given.keys() - lazy.keys():
        if not hasattr(given[name], "__len__"):
            raise TypeError(f"{name} must have one value per row, not be {given[name]!r:.40}")
    pairing = _Pairing.of(given, lazy)
    unknown = [name for name, own in lazy.items() if own.lengths is None]
    if unknown and len(lazy) == len(given) and len({len(own.pieces) for own in lazy.values()}) == 1:
        try:  # columns of one frame line up, and that is by far the usual case
            return _reduce(settings, pairing, [own.pieces for own in lazy.values()])
        except _MisalignedError:
            pass
    found = dask.compute(
        *([dask.delayed(len)(piece) for piece in lazy[name].pieces] for name in unknown)
    )
    lazy |= {
        name: lazy[name]._replace(lengths=lengths)
        for name, lengths in zip(unknown, found, strict=True)
    }

    rows = {
        name: sum(lazy[name].lengths or []) if name in lazy else len(data)
        for name, data in given.items()
    }
    if len(set(rows.values())) > 1:
        raise ValueError(
            "the lengths differ: "
            + ", ".join(f"{name} has {count} rows" for name, count in rows.items())
        )
    bounds = [0, *itertools.accumulate(next(iter(lazy.values())).lengths or [])]
    arguments = [
        lazy[name].cut_at(bounds)
        if name in lazy
        else [
            dask.delayed(_rows(data, *span), traverse=False) for span in itertools.pairwise(bounds)
        ]
        for name, data in given.items()
    ]
    return _reduce(settings, pairing, arguments)
