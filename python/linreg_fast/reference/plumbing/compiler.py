"""How the reference is compiled.

Numba optimises a function again inside each of its callers, and compiles every branch whether or
not it is taken. So a single fit runs its drivers as Python: the kernels' call trees stay shallow,
and a rare step is compiled only when some data needs it.
"""

from __future__ import annotations

import functools
import inspect
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba
import numpy as np
from numba import types
from numba.core.compiler import Compiler
from numba.core.registry import CPUDispatcher

F = TypeVar("F", bound=Callable[..., Any])

# Numba's cache notices changes to a function's own file only, so its name carries all the rest.
_REFERENCE = Path(__file__).parents[1]
_SOURCES = [*sorted(_REFERENCE.rglob("*.py")), _REFERENCE.parent / "_core" / "types.py"]
_DIGEST = zlib.crc32(b"".join(path.read_bytes() for path in _SOURCES))
# What is left unsaid is inherited from the caller, and a user's fastmath would break double-double.
_SETTINGS = {
    "nopython": True,
    "fastmath": False,
    "forceinline": False,
    "nogil": True,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}
# These modules have no loop over rows. Those that have one run half as fast if optimised only once.
_LEFT_TO_CALLERS = (".ridge", ".float64", ".accuracy")
_SCALARS = {"float": types.float64, "int": types.int64, "bool": types.boolean}


def kernel(function: F) -> F:
    """Compile a function that creates no array, and returns none to a driver.

    It then need not count references to arrays, which would cost more than its arithmetic.
    """
    return _declare(function, _entry_from_python(function, allocates=False), allocates=False)


def driver(function: F) -> F:
    """Let compiled code call a function that may create arrays. Python runs it as it stands."""
    return _declare(function, function, allocates=True)


def compiled_driver(function: F) -> F:
    """A driver that loops too often to run as Python."""
    return _declare(function, _entry_from_python(function, allocates=True), allocates=True)


def as_python(function: F) -> F:
    """A kernel that Python runs as it stands, so that it can return views of arrays."""
    return inspect.unwrap(function)


def cached_jit(function: F, *signatures: Any, allocates: bool = True) -> F:
    """numba.jit with the reference's settings, and a cache on disk if there can be one."""
    if numba.config.DISABLE_JIT:
        return _without_warnings(function)
    function.__qualname__ = f"{function.__name__}_{_DIGEST:08x}"
    try:
        return numba.jit(*signatures, cache=True, _nrt=allocates, **_SETTINGS)(function)
    except RuntimeError:  # no folder is writable
        return numba.jit(*signatures, _nrt=allocates, **_SETTINGS)(function)


def any_layout(dtype: Any, ndim: int) -> Any:
    """The Numba type that arrays of every layout convert to."""
    return types.Array(numba.from_dtype(dtype), ndim, "A", readonly=True, aligned=False)


def record(**fields: Any) -> np.dtype[Any]:
    """The type of an array whose entries have named fields, read as `array[i].name`."""
    return np.dtype((np.record, list(fields.items())), align=True)


class _Unoptimised(Compiler):  # type: ignore[misc]
    """Leaves the optimising of a function to its callers, which repeat it anyway."""

    def __init__(self, typing: Any, target: Any, _: Any, *rest: Any) -> None:
        library = target.codegen().create_library("callee")
        library._optimize_final_module = lambda: None
        super().__init__(typing, target, library, *rest)


class _Callee(CPUDispatcher):  # type: ignore[misc]
    """A function as compiled code calls it. Numba would compile it again for each literal 0."""

    def get_call_template(self, args: Any, kws: Any) -> Any:
        return super().get_call_template(tuple(map(types.unliteral, args)), kws)


def _reads_data(function: Any) -> bool:
    return function.__code__.co_varnames[0] == "data"


def _declare(function: F, from_python: Any, allocates: bool) -> F:
    if numba.config.DISABLE_JIT:
        return _without_warnings(function)
    # Code that unpacks Python objects often takes longer to compile than the function itself.
    options = _SETTINGS | {"_nrt": allocates, "no_cpython_wrapper": True}
    # Passing Data's many arrays costs as much as reading a row. Inlining more would slow compiling.
    options["forceinline"] = _reads_data(function) and not allocates
    compiler = _Unoptimised if function.__module__.endswith(_LEFT_TO_CALLERS) else Compiler
    from_python.callee = _Callee(function, targetoptions=options, pipeline_class=compiler)
    from_python._numba_type_ = types.Dispatcher(from_python.callee)  # what Numba takes it for
    return from_python


def _entry_from_python(function: Any, allocates: bool) -> Any:
    """Compile at the first call, and from then on skip Numba's slow look at the arguments' types.

    So an array argument must have the same type in every call, and be C-ordered. The exception is
    a first argument named `data`, a Data, whose arrays have any layout and either float type.
    """
    reads_data = _reads_data(function)
    entries: dict[Any, Callable[..., Any]] = {}

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        key = (arguments[0].x.itemsize, arguments[0].y.itemsize) if reads_data else None
        entry = entries.get(key)
        if entry is None:
            dispatcher = cached_jit(function, allocates=allocates)
            entry = entries[key] = dispatcher.compile(_signature(function, arguments))
        return entry(*arguments)

    return call


def _signature(function: Any, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    def type_of(parameter: inspect.Parameter, value: Any) -> Any:
        if parameter.name == "data":
            return value.numba_type()
        return _SCALARS.get(parameter.annotation) or numba.typeof(value)

    return tuple(map(type_of, inspect.signature(function).parameters.values(), arguments))


def _without_warnings(function: Any) -> Any:
    """Overflow and NaN are signals that the algorithms act on, but NumPy's scalars warn of them."""
    return np.errstate(all="ignore")(function)
