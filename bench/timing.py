"""Cases, and the method that times them."""

from __future__ import annotations

import re
import statistics
import time
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from tqdm import tqdm

# A contender puts the data in its own format, untimed, and returns the call to time. The call
# gives the numbers to compare with the case's reference.
Call = Callable[[], Any]
Contender = Callable[[], Call]
# The last is native on easy data of the same shape, so its numbers mean nothing.
OURS = ("native", "numba", "easy data")
# OpenBLAS threads spin for about 0.1 s after a call, and would steal the next contender's CPUs.
_SETTLE_SECONDS = 0.15
_SAMPLE_SECONDS = 0.04


@dataclass
class Contest:
    contenders: dict[str, Contender]
    reference: Callable[[], Any]
    # If set, a peer counts only when its error is below this.
    peers_need: float | None = None


@dataclass
class Case:
    name: str
    target: float
    build: Callable[[], Contest]


@dataclass
class Outcome:
    case: str
    target: float
    seconds: dict[str, float] = field(default_factory=dict)
    errors: dict[str, float] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)
    fastest_peer: str | None = None

    @property
    def ours(self) -> str:
        """Our first backend in this case."""
        return "native" if "native" in self.errors | self.failures else "numba"

    def ratio(self, contender: str | None = None) -> float:
        """How many times as fast as the fastest peer; by default, of our first backend."""
        theirs = self.seconds.get(self.fastest_peer or "", np.nan)
        return theirs / self.seconds.get(contender or self.ours, np.nan)

    def cliff(self) -> float:
        """How many times as long native takes as on easy data."""
        native = self.seconds.get(self.ours, np.nan)
        return native / self.seconds.get("easy data", native)


def relative_error(result: Any, reference: Any) -> float:
    """The largest error, over the largest reference value. NaN in the reference is not compared."""
    result, reference = np.asarray(result, float), np.asarray(reference, float)
    known = np.isfinite(reference)
    errors = np.abs(result.reshape(reference.shape) - reference)[known]
    return float(np.nan_to_num(errors, nan=np.inf).max() / np.abs(reference[known]).max())


def sample(call: Call, estimate: float) -> list[float]:
    """Seconds per call, measured a few times. Short calls are timed in batches."""
    batch = max(1, int(2e-4 / estimate))
    times = []
    for _ in range(max(1, min(25, int(_SAMPLE_SECONDS / (batch * estimate))))):
        start = time.perf_counter()
        for _ in range(batch):
            call()
        times.append((time.perf_counter() - start) / batch)
    return times


def settle(call: Call, estimate: float) -> None:
    time.sleep(_SETTLE_SECONDS)
    # The pause also lets the CPU slow down, so every contender wakes it first.
    warm = time.perf_counter() + _SAMPLE_SECONDS
    while estimate < 0.1 and time.perf_counter() < warm:
        call()


def median_seconds(call: Call) -> float:
    call()  # it may compile
    (estimate,) = sample(call, 1.0)
    settle(call, estimate)
    return statistics.median(own for _ in range(3) for own in sample(call, estimate))


def seconds_in_turns(*calls: Call) -> list[float]:
    """The median of each. They take turns, so that a change in the machine's speed hits all."""
    estimates = [min(sample(call, 1.0) + sample(call, 1.0)) for call in calls]
    settle(calls[0], estimates[0])
    rounds = [list(map(sample, calls, estimates)) for _ in range(3)]
    return [float(np.median(own)) for own in zip(*rounds, strict=True)]


def run_case(case: Case, rounds: int, only: Iterable[str] = ()) -> Outcome:
    """Warm up, then let the contenders take turns, and keep each one's median."""
    contest, outcome = case.build(), Outcome(case.name, case.target)
    reference = contest.reference()
    calls: dict[str, tuple[Call, float]] = {}
    times: dict[str, list[float]] = {}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for name, prepare in contest.contenders.items():
            if only and not any(word in name for word in only):
                continue
            try:
                call = prepare()
                outcome.errors[name] = relative_error(call(), reference)
            except Exception as error:
                outcome.failures[name] = f"{type(error).__name__}: {error}".splitlines()[0][:100]
                continue
            times[name] = sample(call, 1.0)
            calls[name] = call, times[name][0]
        for _ in range(rounds):
            best = min(
                (min(own) for name, own in times.items() if name not in OURS), default=np.inf
            )
            for name, (call, estimate) in calls.items():
                if estimate > 0.3 and min(times[name]) > 3 * best:
                    continue  # slow and out of the running: one timing will do
                settle(call, estimate)
                times[name] += sample(call, estimate)
    outcome.seconds = {name: statistics.median(own[1:] or own) for name, own in times.items()}
    peers = [
        name
        for name in times
        if name not in OURS and outcome.errors[name] <= (contest.peers_need or np.inf)
    ]
    outcome.fastest_peer = min(peers, key=outcome.seconds.__getitem__, default=None)
    return outcome


def duration(seconds: float) -> str:
    for unit, size in ("s", 1.0), ("ms", 1e-3), ("µs", 1e-6):
        if seconds >= 0.9995 * size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds * 1e9:.3g} ns"


def describe(outcome: Outcome) -> str:
    verdict = "met" if outcome.ratio() >= outcome.target else "MISSED"
    lines = [
        f"{outcome.case}: {outcome.ratio():.2f}x {outcome.fastest_peer}, "
        f"target {outcome.target:g}x {verdict}"
    ]
    for name, seconds in sorted(outcome.seconds.items(), key=lambda item: item[1]):
        lines.append(
            f"    {name:<22}{duration(seconds):>10}{outcome.ratio(name):>9.2f}x"
            + f"   error {outcome.errors[name]:.0e}" * (name != "easy data")
        )
    lines += [f"    {name:<22}failed: {why}" for name, why in outcome.failures.items()]
    return "\n".join(lines)


def run_cases(
    cases: list[Case], rounds: int, pattern: str = "", only: Iterable[str] = ()
) -> list[Outcome]:
    """Run the cases whose names match, and print each as it ends."""
    outcomes = []
    for case in tqdm(
        [case for case in cases if re.search(pattern, case.name)], unit="case", disable=None
    ):
        outcomes.append(run_case(case, rounds, only))
        tqdm.write(describe(outcomes[-1]))
    return outcomes
