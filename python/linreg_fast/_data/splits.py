"""The `cv` and `groups` of ridge_cv, as splits of the rows."""

from __future__ import annotations

import heapq
import itertools
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._backends import Backend
from .._core.types import Array
from . import options
from .labels import read_groups, without_unlabelled
from .tables import Problem

Selection: TypeAlias = slice | Array  # a run of rows, or their numbers, which may repeat


class Split(NamedTuple):
    test: Selection
    train: Selection | None = None  # None for all the other rows


# Gives the splits for targets that share their rows.
Splitter: TypeAlias = Callable[[Problem], list[Split]]


def count_of(rows: Selection) -> int:
    return int(rows.stop - rows.start) if isinstance(rows, slice) else len(rows)


def multiplicities(rows: Selection, total: int) -> Array:
    return np.bincount(np.arange(total)[rows], minlength=total)


def _condensed(rows: Array) -> Selection:
    is_run = rows.size and rows[-1] - rows[0] == len(rows) - 1 and (np.diff(rows) == 1).all()
    return slice(int(rows[0]), int(rows[-1]) + 1) if is_run else rows


def _read_rows(given: Any, total: int, role: str) -> Array:
    rows = np.asarray(given)
    if rows.dtype == bool and rows.shape == (total,):
        rows = np.flatnonzero(rows)
    if rows.ndim != 1 or not rows.size or rows.dtype.kind not in "iu":
        raise ValueError(
            f"each {role} set of cv must list one or more row numbers, but one has the shape "
            f"{rows.shape} and the type {rows.dtype}"
        )
    if rows.min() < -total or rows.max() >= total:
        far = rows.max() if rows.max() >= total else rows.min()
        raise ValueError(f"a {role} set of cv has row {far}, but X has {total} rows")
    return rows.astype(np.intp) % total if rows.min() < 0 else rows.astype(np.intp)


def read_splits(pairs: Iterable[Any], total: int) -> list[Split]:
    splits = []
    for pair in pairs:
        try:
            train, test = pair
        except (TypeError, ValueError):
            raise TypeError(f"cv must give pairs of (train, test), not {pair!r:.60}") from None
        train, test = _read_rows(train, total, "training"), _read_rows(test, total, "test")
        covered = np.zeros(total, bool)
        covered[train] = covered[test] = True
        is_rest = len(train) + len(test) == total and covered.all()
        splits.append(Split(_condensed(test), None if is_rest else _condensed(train)))
    if not splits:
        raise ValueError("cv gave no splits; an iterator can be used only once")
    return splits


def _require(count: int, available: int, what: str) -> None:
    if available < count:
        raise ValueError(f"{count} folds need at least as many {what}, but there are {available}")


def _runs(count: int, problem: Problem) -> list[Split]:
    """As KFold would split the rows that count."""
    kept = np.flatnonzero(problem.row_weights())
    _require(count, len(kept), "rows")
    starts = [0, *(int(own[0]) for own in np.array_split(kept, count)[1:]), problem.rows]
    return [Split(slice(*ends)) for ends in itertools.pairwise(starts)]


def _whole_groups(count: int | None, ranks: Array, problem: Problem) -> list[Split]:
    """A fold for each group, or as in GroupKFold: the largest first, each to the lightest fold."""
    sizes = np.bincount(ranks[problem.row_weights() > 0], minlength=ranks.max() + 1)
    _require(count or 2, int(np.count_nonzero(sizes)), "groups")
    folds = (np.cumsum(sizes > 0) - 1).clip(0)
    if count:
        loads = [(0, fold) for fold in range(count)]
        for group in np.argsort(sizes, kind="stable")[::-1].tolist():
            load, fold = loads[0]
            folds[group] = fold
            heapq.heapreplace(loads, (load + int(sizes[group]), fold))
    of_rows = folds[ranks]
    tests = np.split(np.argsort(of_rows, kind="stable"), np.cumsum(np.bincount(of_rows))[:-1])
    return [Split(_condensed(rows)) for rows in tests]


def read_splitter(
    cv: Any, groups: Any, X: Any, y: Any, problem: Problem, backend: Backend
) -> tuple[Problem, Splitter]:
    """The problem comes back without the rows that have no label."""
    ranks, is_splitter = None, hasattr(cv, "get_n_splits")
    if groups is not None:
        grouping = read_groups(groups, "groups", problem, backend)
        ranks = grouping.ranks[grouping.codes]
        problem = without_unlabelled(problem, grouping)
    if is_splitter or (isinstance(cv, Iterable) and not isinstance(cv, str)):
        if ranks is not None and not is_splitter:
            raise ValueError("cv lists its splits already, so groups would have no effect")
        splits = read_splits(cv.split(X, y, ranks) if is_splitter else cv, problem.rows)
        return problem, lambda _: splits
    if cv is not None and not isinstance(cv, int | np.integer):
        raise TypeError(
            f"cv must be a number of folds, a splitter, or pairs of (train, test), not {cv!r:.60}"
        )
    count: Any = None if cv is None else options.integer("cv", cv, 2)
    return problem, partial(_runs, count) if ranks is None else partial(_whole_groups, count, ranks)
