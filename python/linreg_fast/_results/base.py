"""What all results share: attributes that cannot change, and a pickle of plain data."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from operator import attrgetter
from typing import Any, NoReturn, TypeVar

import numpy as np

from .._core.types import Array, Schema, Solution, Step

T = TypeVar("T")
_PICKLE_VERSION = 1
_RECORDS: dict[str, Any] = {"Schema": Schema, "Solution": Solution}


def stores(*records: type) -> None:
    """Let results hold these named tuples. Pickles have their names, and those of their fields."""
    _RECORDS.update({record.__name__: record for record in records})


def _refuse_change(result: Any, *_: Any) -> NoReturn:
    raise AttributeError(f"{type(result).__name__} is immutable")


def fixed(compute: Callable[[Any], T], doc: str | None = None) -> T:
    """An attribute that cannot be set."""
    return property(compute, _refuse_change, _refuse_change, doc)  # type: ignore[return-value]


def lazy(compute: Callable[[Any], T], doc: str | None = None) -> T:
    """Likewise, but computed only once, and read-only if it is an array."""

    def get(result: Result) -> Any:
        cache = result._cache
        if compute in cache:
            return cache[compute]
        value = cache[compute] = compute(result)
        if isinstance(value, np.ndarray):
            value.setflags(write=False)
        return value

    return fixed(get, doc or compute.__doc__)  # type: ignore[no-any-return]


def stored(path: str, doc: str) -> Any:
    """An attribute that stands in the result's state as it is."""
    return lazy(attrgetter(path), doc)


def _to_data(value: Any) -> Any:
    cls = type(value)
    if cls.__module__.startswith("linreg_fast.") and (record := _RECORDS.get(cls.__name__)):
        names = getattr(record, "_fields", None) or [f.name for f in dataclasses.fields(record)]
        # A backend's own record of one fit lacks the fields of many.
        fields = {name: _to_data(getattr(value, name)) for name in names if hasattr(value, name)}
        return {"record": cls.__name__} | fields
    return list(map(_to_data, value)) if cls is list else int(value) if cls is Step else value


def _from_data(value: Any) -> Any:
    if type(value) is dict:
        fields = {name: _from_data(own) for name, own in value.items() if name != "record"}
        return _RECORDS[value["record"]](**fields)
    return list(map(_from_data, value)) if type(value) is list else value


class Result:
    """Its slots are its state, from which every attribute is derived."""

    __slots__ = ("__weakref__", "_backend", "_cache")
    _backend: str
    _cache: dict[Any, Any]
    _shown: tuple[str, ...] = ()

    def __getstate__(self) -> dict[str, Any]:
        slots = [name for cls in type(self).__mro__[:-1] for name in vars(cls).get("__slots__", ())]
        names = [n for n in slots if n not in ("__weakref__", "_cache") and hasattr(self, n)]
        return {"version": _PICKLE_VERSION} | {n[1:]: _to_data(getattr(self, n)) for n in names}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["version"] > _PICKLE_VERSION:
            raise ValueError("this pickle is of a later version; upgrade linreg_fast")
        self._cache = {}
        for name in state.keys() - {"version"}:
            setattr(self, f"_{name}", _from_data(state[name]))

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={_brief(getattr(self, name))}" for name in self._shown)
        return f"{type(self).__name__}({fields})"


def _brief(value: Any) -> str:
    if not isinstance(value, np.ndarray):
        return f"{value:.6g}" if isinstance(value, float) else repr(value)
    if value.ndim > 1 and value.size > 12:
        return f"<array of shape {value.shape}>"
    return " ".join(np.array2string(value, precision=6, threshold=12, separator=", ").split())


def unboxed(value: Array) -> Any:
    """A Python number in place of an array without axes."""
    return value.item() if value.ndim == 0 else value


BACKEND = stored("_backend", 'The backend that made the fit: "native" or "numba".')
