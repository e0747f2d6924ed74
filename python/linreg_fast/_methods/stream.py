"""The summaries of an accumulator: made from chunks, merged and solved."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._backends import Backend
from .._core.errors import NoRowsError, require_matrices
from .._core.types import Contents, Schema, Summary, Table, as_tuple
from .._data import options
from .._data.chunks import align, without_empty_kinds
from .._data.gaps import share_rows
from .._data.tables import problem_of, retry
from .estimate import Estimate
from .likelihood import log_weights
from .targets import solve_sets


def take(summary: Summary, targets: Sequence[int], features: Sequence[int] = ()) -> Summary:
    """Only the chosen targets, and the features in the given order."""
    old: Summary = as_tuple(Summary, summary)
    p = len(old.products) - 1
    columns = np.concatenate([features or np.arange(p), np.add(targets, p)])
    rows = columns[:p, None]
    products = np.zeros((p + 1, len(columns), 2))
    products[:p] = old.products[np.minimum(rows, columns), np.maximum(rows, columns)]
    products[np.tril_indices(p, -1)] = 0
    products[p, p:] = old.products[p, columns[p:]]
    per_column = ("exponent", "precision", "anchor", "offset")
    return old._replace(products=products, **{n: getattr(old, n)[columns] for n in per_column})


def _one_per_target(summaries: list[Summary], targets: int) -> list[Summary]:
    if len(summaries) == targets:
        return summaries
    return [take(summaries[0], [t]) for t in range(targets)]


def summary_of(backend: Backend, table: Table, intercept: bool) -> Summary:
    require_matrices(table.features)
    return backend.summarize(table, intercept) or retry(backend, "summarize", table, intercept)


def summarize(backend: Backend, table: Table, intercept: bool) -> Contents:
    sets = () if share_rows(table) else problem_of(table).split_by_missing()
    if not sets:
        summaries = [summary_of(backend, table, intercept)]
    else:
        by_target: dict[int, Summary] = {}
        for targets, part in sets:
            summary = summary_of(backend, part.view(backend), intercept)
            by_target.update(zip(targets, _one_per_target([summary], len(targets)), strict=True))
        summaries = [by_target[t] for t in range(table.targets)]
    contents = Contents(Schema.of(table), summaries)
    if table.targets == 1:  # a lone name says too little to match chunks by
        contents.schema.target_names = None
    if table.weights is not None:
        contents.log_weights = log_weights(backend, table, min(own.rows for own in summaries))
    return contents if not sets and summaries[0].rows else without_empty_kinds(contents)


def merge(backend: Backend, mine: Contents | None, other: Contents) -> Contents | None:
    if mine is None:
        return other if any(summary.rows for summary in other.summaries) else None
    schema, ours, theirs, logs = mine.schema, mine.summaries, other.summaries, other.log_weights
    if len(ours) != len(theirs) or schema != other.schema:
        schema, features, targets = align(schema, other.schema)
        logs = logs[targets] if np.ndim(logs) else logs
        if len(ours) + len(theirs) > 2:
            ours, theirs = (_one_per_target(side, len(targets)) for side in (ours, theirs))
            theirs, targets = [theirs[t] for t in targets], [0]
        if features != sorted(features) or targets != sorted(targets):
            theirs = [take(summary, targets, features) for summary in theirs]
    return Contents(schema, list(map(backend.merge, ours, theirs)), mine.log_weights + logs)


def solve(backend: Backend, contents: Contents, alphas: Any, intercept: bool) -> list[Estimate]:
    def estimate(summary: Summary, own: Any) -> Estimate:
        if not summary.rows:
            raise NoRowsError("there are no rows to fit")
        return Estimate(backend.solve(summary, own, intercept), own)

    schema, summaries = contents.schema, contents.summaries
    options.check_alpha_count(alphas, schema.targets)
    each = schema.targets // len(summaries)
    sets = [(range(i * each, (i + 1) * each), summary) for i, summary in enumerate(summaries)]
    return solve_sets(sets, estimate, take, alphas, schema.features, intercept)
