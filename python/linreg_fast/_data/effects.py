"""The `absorb` of ols: a column of labels for each effect."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from .._backends import Backend
from .._core.types import Array
from .labels import Groups, label_columns, ranks_among, read_groups, without_unlabelled
from .tables import Problem


class Levels(NamedTuple):
    """What a fit remembers of an effect's labels."""

    name: Hashable  # that of its column, or else its position
    labels: Array  # sorted
    codes: Array  # of each label


def _read_columns(absorb: Any, problem: Problem, backend: Backend) -> list[Groups]:
    if not (columns := label_columns(absorb, "absorb")):
        raise ValueError("absorb has no columns")
    return [read_groups(labels, "absorb", problem, backend) for labels in columns]


def read_effects(
    absorb: Any, problem: Problem, backend: Backend
) -> tuple[Problem, list[Groups], list[Levels]]:
    """The problem comes back without the rows that lack a label."""
    effects, levels = _read_columns(absorb, problem, backend), []
    for place, groups in enumerate(effects):
        codes = np.empty_like(groups.ranks)
        codes[groups.ranks] = np.arange(len(codes))
        name = place if groups.name is None else groups.name
        levels.append(Levels(name, groups.labels, codes[: len(groups.labels)]))
        problem = without_unlabelled(problem, groups)
    if len({own.name for own in levels}) < len(levels):
        raise ValueError(f"absorb must have unique names, but has {[own.name for own in levels]}")
    return problem, effects, levels


def read_new_levels(
    absorb: Any, fitted: list[Levels], problem: Problem, backend: Backend
) -> list[Array]:
    """For each effect of a fit, the code of each new row's label there, or -1."""
    names = [own.name for own in fitted]
    given = _read_columns(absorb, problem, backend)
    by_name = {groups.name: groups for groups in given}
    if set(names) <= set(by_name):
        given = [by_name[name] for name in names]
    elif len(given) != len(names) or (None not in by_name and names != [*range(len(names))]):
        found = len(given) if None in by_name else list(by_name)
        raise ValueError(f"absorb must have the effects {names}, as in the fit, but has {found}")
    return [
        np.append(own.codes, -1)[ranks_among(groups, own.labels)][groups.codes]
        for groups, own in zip(given, fitted, strict=True)
    ]
