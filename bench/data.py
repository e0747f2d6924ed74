"""Data to time, from easy to hard."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np


class Hardness(NamedTuple):
    condition: float = 1  # of X
    noise: float = 0.1  # beside a signal with slopes of about 1
    offset: float = 0  # of every column
    dependence: str | None = None  # "constant" or "dummies"

    def __str__(self) -> str:
        changed = [
            (name, own) for name, own in self._asdict().items() if own != getattr(EASY, name)
        ]
        words = [own if isinstance(own, str) else f"{name} {own:g}" for name, own in changed]
        return ", ".join(words) or "easy"


EASY = Hardness()
# As measurements usually are: correlated, and far from 0.
REALISTIC = Hardness(condition=30, offset=10)


def draw_hardness(rng: np.random.Generator, single: bool) -> Hardness:
    """Each trait is hard about one time in three. float32 cannot hold the extremes."""

    def sometimes(name: str, hard: list[Any]) -> Any:
        return hard[rng.integers(len(hard))] if rng.random() < 0.33 else getattr(EASY, name)

    return Hardness(
        sometimes("condition", [30, 1e3] if single else [30, 1e3, 1e5, 1e7]),
        sometimes("noise", [1e-4, 1e-8, 0]),
        sometimes("offset", [3] if single else [3, 1e4]),
        sometimes("dependence", ["constant", "dummies"]),
    )


def regression(
    n: int,
    p: int,
    dtype: Any = np.float64,
    *,
    targets: int = 1,
    hard: Hardness = EASY,
    correlation: float = 0.0,
    leading: tuple[int, ...] = (),
) -> tuple[Any, Any]:
    rng = np.random.default_rng(n + p)
    X = rng.standard_normal((*leading, n, p))
    if correlation:
        X = np.sqrt(1 - correlation) * X + np.sqrt(correlation) * rng.standard_normal(
            (*leading, n, 1)
        )
    if hard.condition > 1:
        size = min(n, p)
        mixing = (
            np.geomspace(1, 1 / hard.condition, size)[:, None]
            * np.linalg.qr(rng.standard_normal((size, size)))[0]
        )
        X = X @ mixing if p <= n else mixing.T @ X
    if hard.dependence == "constant" and p > 1:
        X[..., 0] = 1
    elif hard.dependence and p > 3:
        X[..., :3] = rng.integers(3, size=(*leading, n, 1)) == np.arange(3)
    signal = X @ rng.standard_normal((p, targets) if targets > 1 else p)
    y = signal + 1 + hard.noise * rng.standard_normal(signal.shape)
    return (X + hard.offset).astype(dtype), (y + hard.offset).astype(dtype)
