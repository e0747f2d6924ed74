"""Where a call runs: short work on the caller's thread, long work on others."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..._core.types import Array
from ..._threads import get_threads, in_background

# About this many multiply-adds are worth a thread, which also leaves the caller free for Ctrl-C.
LONG_WORK = 2e7
# The flag of work that is too short to interrupt. Nothing sets it.
NEVER_STOP = np.zeros(1, bool)


def work_of_fit(rows: int, features: int, targets: int) -> float:
    return (rows + 10 * features) * (features + 8) * (features + targets + 1)


def run_tasks(work: float, stop: Array, tasks: Sequence[Callable[[], Any]]) -> list[Any]:
    """An interrupt sets `stop[0]`, at which the tasks' long loops end."""
    if work < LONG_WORK:
        return [task() for task in tasks]
    try:
        return in_background(tasks, get_threads())
    except BaseException:
        stop[0] = True
        raise


def run(work: float, function: Callable[..., Any], *arguments: Any) -> Any:
    """Call function(*arguments, stop)."""
    if work < LONG_WORK:
        return function(*arguments, NEVER_STOP)
    stop = np.zeros(1, bool)
    return run_tasks(work, stop, [functools.partial(function, *arguments, stop)])[0]
