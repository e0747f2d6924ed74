"""Accumulator: a fit of data that arrives in chunks."""

from __future__ import annotations

import os
import threading
from typing import Any, NamedTuple

import numpy as np

from ._backends import choose_backend
from ._errors import NoRowsError, require_matrices
from ._inputs import options
from ._inputs.columns import Names
from ._inputs.kinds import NUMBERS, PLAIN, Kinds, condensed, per_column
from ._inputs.problem import Problem, check_table, read_unchecked
from ._records import Array, summary_record, summary_size
from ._results.fit import Fit
from ._results.solution import Solution
from ._solve import MATRICES_PER_FIT, alphas_of, solve_sets, warn_of_dependence


class Contents(NamedTuple):
    """What an accumulator knows of its rows. Replaced whole, never changed in place."""

    features: int
    target_shape: tuple[int, ...]
    feature_names: Names | None
    target_names: Names | None
    summaries: tuple[
        Array, ...
    ]  # one for all targets or, once they have lost different rows, one each
    # Of each feature, each target and the weights; None for one that has had no rows yet. What
    # format version 1 began has no record of them.
    kinds: tuple[str | None, ...] | None = None
    weighted: bool = False

    @property
    def targets(self) -> int:
        return self.target_shape[0] if self.target_shape else 1

    @property
    def targets_per_summary(self) -> int:
        return self.targets // len(self.summaries)

    @property
    def feature_kinds(self) -> Kinds | None:
        if self.kinds is None:
            return None
        return condensed([kind or NUMBERS for kind in self.kinds[: self.features]])


def _kinds_of(problem: Problem, summaries: tuple[Array, ...]) -> tuple[str | None, ...]:
    x, y, weights, _ = problem
    kinds = per_column(x.kinds, x.width) + per_column(y.kinds, y.width)
    kinds += weights.kinds if weights else PLAIN
    filled = [bool(summary[0]) for summary in summaries]
    if all(filled):
        return kinds
    known = [any(filled)] * x.width + filled * (y.width // len(filled)) + [any(filled)]
    return tuple(kind if own else None for kind, own in zip(kinds, known, strict=True))


def _merged_kinds(
    mine: Contents, other: Contents, order: list[int]
) -> tuple[str | None, ...] | None:
    """`order` says where each of our columns stands among the other's."""
    if mine.kinds is None or other.kinds is None:
        return mine.kinds
    theirs = tuple(other.kinds[j] for j in order)
    if theirs == mine.kinds:
        return theirs
    titles = [f"X column {name!r}" for name in mine.feature_names or range(mine.features)]
    titles += [f"y column {name!r}" for name in mine.target_names or range(mine.targets)]
    for title, wanted, found in zip([*titles, "weights"], mine.kinds, theirs, strict=True):
        if wanted and found and wanted != found:
            raise TypeError(
                f"{title} holds {found}, but the accumulator has {wanted}; convert it first"
            )
    return tuple(wanted or found for wanted, found in zip(mine.kinds, theirs, strict=True))


def _take_columns(
    data: Array, features: int, targets: int, feature_order: Any, chosen_targets: Any
) -> Array:
    """A summary with its features reordered and only the chosen targets."""
    old = summary_record(data, features, targets)
    result = np.zeros(summary_size(features, len(chosen_targets)))
    new = summary_record(result, features, len(chosen_targets))
    columns = np.concatenate([feature_order, features + np.asarray(chosen_targets)])
    result[:4] = data[:4]
    for source, destination in zip(old[2:-1], new[2:-1], strict=True):
        destination[:] = source[columns]
    rows = columns[:features, None]
    new.products[:features] = np.triu(
        old.products[np.minimum(rows, columns), np.maximum(rows, columns)]
    )
    new.products[features, features:] = old.products[features, columns[features:]]
    return result


def _one_per_target(summary: Array, features: int, targets: int) -> list[Array]:
    return [
        _take_columns(summary, features, targets, np.arange(features), [t]) for t in range(targets)
    ]


def _positions(argument: str, wanted: Names | None, given: Names | None, count: int) -> list[int]:
    """Where each wanted column stands among those given: by name if both sides have names."""
    if wanted is None or given is None:
        return list(range(count))
    if set(wanted) != set(given):
        # Format version 1 kept only the text of some names, such as periods.
        given = tuple(n if n in wanted or isinstance(n, int | float) else str(n) for n in given)
    if set(wanted) != set(given):
        raise ValueError(
            f"{argument} has the columns {list(given)}, but the accumulator has {list(wanted)}"
        )
    places = {name: place for place, name in enumerate(given)}
    return [places[name] for name in wanted]


def _aligned(mine: Contents, other: Contents) -> tuple[list[Array], list[Array], Any]:
    """Both sides' summaries, with the same columns in the same order, and those columns' kinds."""
    p, k = mine.features, mine.targets
    feature_order = _positions("X", mine.feature_names, other.feature_names, p)
    target_order = _positions("y", mine.target_names, other.target_names, k)
    if other.features != p:
        raise ValueError(f"X has {other.features} column(s), but the accumulator has {p}")
    if other.targets != k:
        raise ValueError(f"y has {other.targets} column(s), but the accumulator has {k}")
    kinds = _merged_kinds(mine, other, [*feature_order, *(p + t for t in target_order), p + k])
    ours, theirs = list(mine.summaries), list(other.summaries)
    if len(ours) != len(theirs):
        ours, theirs = (
            side if len(side) == k else _one_per_target(side[0], p, k) for side in (ours, theirs)
        )
    if len(theirs) > 1:
        theirs, target_order = [theirs[t] for t in target_order], [0]
    if feature_order != sorted(feature_order) or target_order != sorted(target_order):
        theirs = [
            _take_columns(summary, p, len(target_order), feature_order, target_order)
            for summary in theirs
        ]
    return ours, theirs, kinds


class Accumulator:
    """Collects chunks of rows in memory of order p², and fits all of them at any time.

    It may be updated from several threads, pickled, and merged in any order. A call that is refused
    changes nothing. The arguments are those of `ols`.
    """

    def __init__(
        self, *, intercept: bool = True, missing: str = "raise", backend: str | None = None
    ) -> None:
        options.drops_missing(missing)
        choose_backend(backend)
        self._intercept = options.flag("intercept", intercept)
        self._missing, self._backend = missing, backend
        self._contents: Contents | None = None
        self._lock = threading.Lock()

    @property
    def n_obs(self) -> int:
        """The number of rows so far; the most of any target, if they differ."""
        contents = self._contents
        return max(int(summary[0]) for summary in contents.summaries) if contents else 0

    def update(self, X: Any, y: Any, weights: Any = None) -> Accumulator:
        """Add a chunk, and return this accumulator. A frame's columns are matched by name.

        Each column must be of the kind, and in the unit, that it had in earlier chunks.
        """
        problem = check_table(read_unchecked(X, y, weights, self._missing), allow_empty=True)
        return self._add(problem) if problem.rows else self

    def _add(self, problem: Problem) -> Accumulator:
        backend = choose_backend(self._backend)
        p = problem.x.width
        require_matrices(p, MATRICES_PER_FIT)
        parts = problem.split_by_missing()
        summaries: dict[int, Array] = {}
        for targets, part in parts:
            summary = backend.summarize(*part.table, self._intercept)
            if summary is None:
                problem.refuse()
            own = [summary] if len(parts) == 1 else _one_per_target(summary, p, len(targets))
            summaries.update(zip(targets, own, strict=False))
        # The name of a lone series says too little to refuse a chunk over.
        target_names = problem.y.names if problem.y.width > 1 else None
        ordered = tuple(summaries[target] for target in sorted(summaries))
        kinds = _kinds_of(problem, ordered)
        return self._absorb(
            Contents(
                p,
                problem.y.shape[1:],
                problem.x.names,
                target_names,
                ordered,
                kinds,
                problem.weights is not None,
            )
        )

    def merge(self, other: Accumulator) -> Accumulator:
        """Add the rows of another accumulator, which stays as it was, and return this one."""
        if not isinstance(other, Accumulator):
            raise TypeError(f"other must be an Accumulator, not {type(other).__name__}")
        if other._intercept != self._intercept:
            raise ValueError("other and this accumulator differ in their intercept setting")
        contents = other._contents
        return self._absorb(contents) if contents else self

    def _absorb(self, other: Contents) -> Accumulator:
        backend = choose_backend(self._backend)
        with self._lock:
            mine = self._contents
            if mine is None:
                self._contents = other if any(summary[0] for summary in other.summaries) else None
                return self
            ours, theirs, kinds = _aligned(mine, other)
            targets = mine.targets // len(ours)
            merged = tuple(
                backend.merge(a, b, mine.features, targets)
                for a, b in zip(ours, theirs, strict=True)
            )
            self._contents = Contents(
                mine.features,
                mine.target_shape,
                mine.feature_names or other.feature_names,
                mine.target_names or other.target_names,
                merged,
                kinds,
                mine.weighted or other.weighted,
            )
        return self

    def fit(self, alpha: Any = 0.0) -> Fit:
        """Least squares, or ridge with `alpha` > 0, of all the rows so far."""
        alphas = options.penalty_per_target(
            alpha, self._contents.targets if self._contents else np.size(alpha)
        )
        fit = self._solve(alphas)
        warn_of_dependence(fit, self._contents.target_names if self._contents else None)
        return fit

    def _solve(self, alphas: Array) -> Fit:
        contents = self._contents
        if contents is None:
            raise ValueError(
                "there are no rows to fit: the data so far is empty, missing or of zero weights"
            )
        backend = choose_backend(self._backend)
        p, k = contents.features, contents.targets_per_summary
        sets = [range(first, first + k) for first in range(0, contents.targets, k)]

        def solve(number: int, chosen: list[int] | None) -> Solution:
            summary, own, count = contents.summaries[number], alphas_of(alphas, sets[number]), k
            if not summary[0]:
                raise NoRowsError("there are no rows to fit")
            if chosen:
                summary = _take_columns(summary, p, k, np.arange(p), chosen)
                own, count = alphas_of(own, chosen), len(chosen)
            record = backend.solve(summary, p, count, own, self._intercept)
            return Solution.read(record, p, count, self._intercept, own)

        parts = solve_sets(sets, solve, p, self._intercept, alphas)
        return Fit(
            parts,
            p,
            contents.target_shape,
            self._intercept,
            None,
            backend.name,
            contents.feature_names,
            self._missing == "drop",
            contents.feature_kinds,
            contents.weighted,
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write an .npz archive to exactly this path, replacing an earlier file only when done.

        A column name that the format cannot hold, such as an object of your own, is a TypeError.
        """
        from ._storage import to_fields, write_archive

        write_archive(path, to_fields(self._intercept, self._missing, self._contents))

    @classmethod
    def load(cls, path: str | os.PathLike[str], *, backend: str | None = None) -> Accumulator:
        """Read what `save` wrote. A damaged file, or one of a later version, is a ValueError."""
        from ._storage import read_archive

        return _restore(read_archive(path), backend, source=f"the file {os.fspath(path)!r}")

    def __reduce__(self) -> tuple[Any, ...]:
        # Through the saved format, so that a pickle stays readable as long as a file does. Only
        # the names go beside it, because pickle can hold them whatever their type.
        from ._storage import to_fields

        contents, names = self._contents, None
        if contents:
            names = contents.feature_names, contents.target_names
            contents = contents._replace(feature_names=None, target_names=None)
        return _restore, (to_fields(self._intercept, self._missing, contents), self._backend, names)

    def __repr__(self) -> str:
        features = self._contents.features if self._contents else None
        return f"Accumulator(n_obs={self.n_obs}, features={features}, intercept={self._intercept})"


def _restore(
    fields: dict[str, Array],
    backend: str | None,
    names: tuple[Names | None, Names | None] | None = None,
    source: str = "the pickle",
) -> Accumulator:
    from ._storage import from_fields

    intercept, missing, contents = from_fields(fields, source)
    if contents and names:
        contents = contents._replace(feature_names=names[0], target_names=names[1])
    accumulator = Accumulator(intercept=intercept, missing=missing, backend=backend)
    accumulator._contents = contents
    return accumulator
