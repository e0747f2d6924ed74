"""The values of `cov`, and the groupings of rows that a Cluster stands for."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from .._backends import Backend
from .._core.types import Array
from . import options
from .labels import Groups, are_groups_of, label_columns, read_groups
from .tables import Problem

_NAME = "Cluster labels"
_NAMED = ("classic", "HC0", "HC1", "HC2", "HC3")
KNOWN = "known"
_OF_ONE_FIT = (KNOWN, *_NAMED)


class Cluster:
    """A value for `cov`: errors may be correlated among rows that share a label.

    Several arguments, or the columns of a frame or 2-D array, cluster several ways: rows may be
    correlated if they share any one of their labels.
    """

    def __init__(self, labels: Any, *more: Any) -> None:
        self.ways = [column for given in (labels, *more) for column in label_columns(given, _NAME)]
        if not self.ways:
            raise ValueError(f"{_NAME} has no columns")

    def __repr__(self) -> str:
        return f"Cluster({', '.join(['<labels>'] * len(self.ways))})"


class HAC:
    """A value for `cov`: Newey-West errors, correlated up to `lags` rows apart."""

    def __init__(self, lags: int) -> None:
        self.lags = options.integer("lags", lags, 0)

    def __repr__(self) -> str:
        return f"HAC({self.lags})"


def check_cov(cov: Any) -> None:
    if not (cov in _OF_ONE_FIT if isinstance(cov, str) else isinstance(cov, Cluster | HAC)):
        raise ValueError(
            f"cov must be {', '.join(map(repr, _OF_ONE_FIT))}, Cluster(labels) or HAC(lags), "
            f"not {cov!r:.60}"
        )


def robust_kind(cov: Any) -> tuple[int, int] | None:
    """For many fits: the number of an HC, and any lags. None for the classic covariance."""
    if isinstance(cov, HAC):
        return 0, cov.lags
    if not isinstance(cov, str) or cov not in _NAMED:
        hint = "; for clusters, call ols on each fit's rows" * isinstance(cov, Cluster)
        raise ValueError(
            f"cov must be {', '.join(map(repr, _NAMED))} or HAC(lags), not {cov!r:.60}{hint}"
        )
    return None if cov == "classic" else (int(cov[-1]), 0)


class Grouping(NamedTuple):
    codes: Array  # per row
    levels: int  # the number of codes
    clusters: int  # among the rows in the fit
    sign: int


def groupings(
    cluster: Cluster, problem: Problem, backend: Backend, known: Sequence[Groups] = ()
) -> Iterator[Grouping]:
    """Each way, then their intersections, whose signs make every pair of rows count once. Labels
    that are among the `known` ones are not read again."""
    fitted = problem.row_weights() > 0 if problem.drop or problem.weights else np.True_

    def count(codes: Array) -> int:
        return int(np.count_nonzero(np.bincount(codes if fitted.all() else codes[fitted])))

    ways = []
    for labels in cluster.ways:
        groups = next((own for own in known if are_groups_of(own, labels)), None)
        groups = groups or read_groups(labels, _NAME, problem._replace(drop=True), backend)
        has_gaps = len(groups.ranks) > len(groups.labels)
        if has_gaps and (unlabelled := (groups.codes == len(groups.labels)) & fitted).any():
            raise ValueError(
                f"{_NAME} has a missing label at row {unlabelled.argmax()}, which is in the fit"
            )
        if (clusters := len(groups.labels) if fitted.all() else count(groups.codes)) < 2:
            raise ValueError(f"{_NAME} must name at least two clusters")
        ways.append(groups.codes)
        yield Grouping(groups.codes, len(groups.ranks), clusters, 1)
    for size in range(2, len(ways) + 1):
        for crossed in combinations(ways, size):
            codes, each = backend.number_labels(np.column_stack(crossed).astype(np.uint64))
            yield Grouping(codes, len(each), count(codes), 1 if size % 2 else -1)
