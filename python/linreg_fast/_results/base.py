"""What all results share."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Generic, NoReturn, TypeVar

import numpy as np

from .._records import Array

T = TypeVar("T")


class lazy(Generic[T]):
    """An attribute computed on first use. Unlike cached_property, it takes no lock, and it makes
    an array read-only."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute = compute
        self._name = compute.__name__
        self.__doc__ = compute.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> T:
        if instance is None:
            return self  # type: ignore[return-value]
        value = instance.__dict__[self._name] = self._compute(instance)
        if isinstance(value, np.ndarray) and value.flags.writeable:
            value.flags.writeable = False
        return value


class Result:
    """Holds one tuple of state, from which every attribute is derived."""

    __slots__ = ("__dict__", "__weakref__", "_state")
    _state: tuple[Any, ...]
    _shown: tuple[str, ...] = ()

    def __init__(self, *state: Any) -> None:
        _set_state(self, state)

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return type(self), self._state

    def __setattr__(self, name: str, value: Any) -> NoReturn:
        raise AttributeError(f"{type(self).__name__} is immutable")

    def __delattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"{type(self).__name__} is immutable")

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={_brief(getattr(self, name))}" for name in self._shown)
        return f"{type(self).__name__}({fields})"


_set_state = Result.__dict__["_state"].__set__


def _brief(value: Any) -> str:
    if not isinstance(value, np.ndarray):
        return f"{value:.6g}" if isinstance(value, float) else repr(value)
    if value.ndim > 1 and value.size > 12:
        return f"<array of shape {value.shape}>"
    return " ".join(np.array2string(value, precision=6, threshold=12, separator=", ").split())


def plain(value: Array) -> Any:
    """A Python number in place of an array without axes."""
    return value.item() if value.ndim == 0 else value
