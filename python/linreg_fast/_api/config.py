"""The instruction set in use, and the report of the build."""

from __future__ import annotations

import os

from .._backends import backend_variable
from .._core.extension import native, native_failure
from .._threads import get_threads
from .._version import __version__


def _apply_instruction_set(name: str) -> None:
    if name not in native.instruction_sets():
        raise ValueError(
            f"LINREG_FAST_ISA is {name!r}, but this CPU and build run only "
            + ", ".join(native.instruction_sets())
        )
    native.use_instruction_set(name)


def show_config() -> None:
    """Print the version, the backends, the instruction set and the number of threads."""
    from importlib.metadata import version

    print(f"linreg_fast {__version__}")
    print(f"default backend: {backend_variable() or ('native' if native else 'numba')}")
    print(f"native backend:  {'loaded' if native else f'not loaded ({native_failure})'}")
    print(f"numba backend:   Numba {version('numba')}")
    if native:
        print(
            f"instruction set: {native.instruction_set()} "
            f"(of {', '.join(native.instruction_sets())})"
        )
    print(f"threads:         {get_threads()}")


if native and os.environ.get("LINREG_FAST_ISA"):
    _apply_instruction_set(os.environ["LINREG_FAST_ISA"])
