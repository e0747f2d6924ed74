"""How many threads to use, and Python threads for work that cannot check for Ctrl-C itself."""

from __future__ import annotations

import contextlib
import math
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import threadpoolctl

from ._core.errors import warn
from ._core.extension import native
from ._version import __version__

T = TypeVar("T")
MOST_THREADS = 1024


def _read_words(path: str) -> list[str]:
    try:
        with open(path) as file:
            return file.read().split()
    except OSError:
        return []


def cgroup_quota(membership: str = "/proc/self/cgroup", root: str = "/sys/fs/cgroup") -> int:
    """The CPUs' worth of time that the tightest cgroup above this process grants."""
    quota = MOST_THREADS
    for line in _read_words(membership):
        _, controllers, group = [*line.split(":", 2), "", ""][:3]
        if controllers and "cpu" not in controllers.split(","):
            continue
        steps = group.rstrip("/").split("/")
        for depth in range(len(steps)):
            folder = "/".join([root, controllers, *steps[: depth + 1]])
            names = ["cpu.cfs_quota_us", "cpu.cfs_period_us"] if controllers else ["cpu.max"]
            words = [word for name in names for word in _read_words(f"{folder}/{name}")]
            if len(words) == 2 and words[0].isdigit():
                quota = min(quota, math.ceil(int(words[0]) / int(words[1])))
    return quota


def _default_threads() -> int:
    for name in ("LINREG_FAST_NUM_THREADS", "OMP_NUM_THREADS"):
        value = os.environ.get(name, "").split(",")[0].strip()  # OpenMP lists one per nesting level
        if value.isdecimal() and int(value) > 0:
            return int(value)
        if value and name.startswith("LINREG"):
            warn(f"{name} must be a positive integer; ignoring {value!r}", RuntimeWarning)
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cpus or 1, cgroup_quota())


class _Limits(threading.local):
    process = 1  # set on the class, so that all threads share it
    this_thread = 0


_limits = _Limits()


def get_threads() -> int:
    return _limits.this_thread or _Limits.process


def set_threads(count: int) -> None:
    _Limits.process = min(max(int(count), 1), MOST_THREADS)
    if native:
        native.set_threads(_Limits.process)


@contextlib.contextmanager
def one_thread() -> Iterator[None]:
    """Keep the calling thread's fits on that thread, because its siblings use the other CPUs."""

    def limit(count: int) -> None:
        _limits.this_thread = count
        if native:
            native.limit_this_thread(count)

    before = _limits.this_thread
    limit(1)
    try:
        yield
    finally:
        limit(before)


class _Controller(threadpoolctl.LibController):  # type: ignore[misc]
    user_api = internal_api = "linreg_fast"
    filename_prefixes = ("_linreg_fast_native",)

    def get_num_threads(self) -> int:
        return _Limits.process

    def set_num_threads(self, num_threads: int) -> None:
        set_threads(num_threads)

    def get_version(self) -> str:
        return __version__


def in_background(tasks: Sequence[Callable[[], T]], threads: int = 1) -> list[T]:
    """Run tasks that release the GIL on other threads, so that this one can answer Ctrl-C."""
    results: list[Any] = [None] * len(tasks)
    errors: list[BaseException] = []
    queue = iter(range(len(tasks)))

    def work() -> None:
        try:
            for index in queue:
                if not errors:
                    results[index] = tasks[index]()
        except BaseException as error:
            errors.append(error)

    started = []
    try:
        with contextlib.suppress(RuntimeError):  # threads that cannot start only cost speed
            for _ in range(min(threads, len(tasks))):
                thread = threading.Thread(target=work, daemon=True)
                thread.start()
                started.append(thread)
        if not started:
            work()
        for thread in started:
            while thread.is_alive():
                thread.join(0.1)
    except BaseException as interrupt:
        errors.append(interrupt)
        raise
    if errors:
        raise errors[0]
    return results


set_threads(_default_threads())
threadpoolctl.register(_Controller)
