"""How the reference is compiled."""

from __future__ import annotations

import functools
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba
import numpy as np

F = TypeVar("F", bound=Callable[..., Any])

# Numba's cache notices changes to a function's own file only, so the name carries all the rest.
_HERE = Path(__file__).parent
_SOURCES = [*sorted(_HERE.glob("*.py")), _HERE.parent / "_records.py"]
_DIGEST = zlib.crc32(b"".join(path.read_bytes() for path in _SOURCES))
# What is left unsaid is inherited from the caller, and a user's fastmath would break double-double.
_SETTINGS = {
    "fastmath": False,
    "forceinline": False,
    "_nrt": True,
    "nogil": True,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}


def _without_warnings(function: Any) -> Any:
    """Overflow and NaN are signals that the algorithms act on, but NumPy's scalars warn of them."""

    @functools.wraps(function)
    def quiet(*arguments: Any, **keywords: Any) -> Any:
        with np.errstate(all="ignore"):
            return function(*arguments, **keywords)

    return quiet


def compiled_with(*signatures: Any, **options: Any) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        if numba.config.DISABLE_JIT:
            return _without_warnings(function) if options.get("_nrt", True) else function
        function.__qualname__ += f"_{_DIGEST:08x}"
        settings = _SETTINGS | options
        try:
            return numba.njit(*signatures, cache=True, **settings)(function)
        except RuntimeError:  # no folder is writable
            return numba.njit(*signatures, **settings)(function)

    return decorate


# Arguments in place of 0, True and False, for each of which Numba would compile the callee again.
ZERO: Any = np.int64(0)
TRUE: Any = np.True_
FALSE: Any = np.False_

allocating = compiled_with()
# For functions that create no array. Counting references to their arguments would cost more than
# their arithmetic.
compiled = compiled_with(_nrt=False)
inlined = compiled_with(_nrt=False, forceinline=True)
# For loops whose own sums may be reordered into vectors. What they call keeps its exact order.
vectorized = compiled_with(_nrt=False, fastmath={"reassoc", "contract"})
