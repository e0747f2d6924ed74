"""Accumulator: a fit of data that arrives in chunks."""

from __future__ import annotations

import dataclasses
import os
import threading
from typing import Any

from .._backends import Backend, choose_backend
from .._core.types import Contents, Table
from .._data import options
from .._data.tables import read_table
from .._methods import stream
from .._methods.targets import warn_of_dependence
from .._results.single import Fit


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
        return max(summary.rows for summary in contents.summaries) if contents else 0

    def update(self, X: Any, y: Any, weights: Any = None) -> Accumulator:
        """Add a chunk, and return this accumulator. A frame's columns are matched by name.

        Each column must be of the kind, and in the unit, that it had in earlier chunks.
        """
        backend = choose_backend(self._backend)
        table = read_table(backend, X, y, weights, self._missing, allow_empty=True)
        return self._add(backend, table) if table.rows else self

    def _add(self, backend: Backend, table: Table) -> Accumulator:
        chunk = stream.summarize(backend, table, self._intercept)
        with self._lock:
            self._contents = stream.merge(backend, self._contents, chunk)
        return self

    def merge(self, other: Accumulator) -> Accumulator:
        """Add the rows of another accumulator, which stays as it was, and return this one."""
        if not isinstance(other, Accumulator):
            raise TypeError(f"other must be an Accumulator, not {type(other).__name__}")
        if other._intercept != self._intercept:
            raise ValueError("other and this accumulator differ in their intercept setting")
        if contents := other._contents:
            backend = choose_backend(self._backend)
            with self._lock:
                self._contents = stream.merge(backend, self._contents, contents)
        return self

    def fit(self, alpha: Any = 0.0) -> Fit:
        """Least squares, or ridge with `alpha` > 0, of all the rows so far."""
        fit = self._solve(options.penalties("alpha", alpha))
        warn_of_dependence(fit._estimates, fit._schema)
        return fit

    def _solve(self, alphas: Any) -> Fit:
        backend, contents = choose_backend(self._backend), self._contents
        if contents is None:
            raise ValueError(
                "there are no rows to fit: the data so far is empty, missing or of zero weights"
            )
        schema = dataclasses.replace(contents.schema, drop=self._missing == "drop")
        estimates = stream.solve(backend, contents, alphas, self._intercept)
        return Fit(estimates, schema, backend.name, contents.log_weights)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write an .npz archive to exactly this path, replacing an earlier file only when done.

        A column name that the format cannot hold, such as an object of your own, is a TypeError.
        """
        from .._data import storage

        storage.write_archive(
            path, storage.to_fields(self._intercept, self._missing, self._contents)
        )

    @classmethod
    def load(cls, path: str | os.PathLike[str], *, backend: str | None = None) -> Accumulator:
        """Read what `save` wrote. A damaged file, or one of a later version, is a ValueError."""
        from .._data import storage

        accumulator = cls()
        state = storage.read_archive(path) | {"backend": backend, "names": None}
        accumulator.__setstate__(state, f"the file {os.fspath(path)!r}")
        return accumulator

    def __getstate__(self) -> dict[str, Any]:
        # The saved format, so that a pickle stays readable as long as a file does. Only the names
        # go beside it, because pickle can hold them whatever their type.
        from .._data import storage

        contents, names = self._contents, None
        if contents:
            names = {"names": contents.schema.names, "target_names": contents.schema.target_names}
            contents = contents.changed(names=None, target_names=None)
        fields = storage.to_fields(self._intercept, self._missing, contents)
        return fields | {"backend": self._backend, "names": names}

    def __setstate__(self, state: dict[str, Any], source: str = "the pickle") -> None:
        from .._data import storage

        intercept, missing, contents = storage.from_fields(state, source)
        Accumulator.__init__(self, intercept=intercept, missing=missing, backend=state["backend"])
        self._contents = contents and contents.changed(**(state["names"] or {}))

    def __repr__(self) -> str:
        features = self._contents.schema.features if self._contents else None
        return f"Accumulator(n_obs={self.n_obs}, features={features}, intercept={self._intercept})"
