"""Matching the columns of one chunk of a stream with those of the chunks before it."""

from __future__ import annotations

import dataclasses
from typing import Any

from .._core.types import Contents, Names, Schema
from .kinds import condensed, per_column


def listed_kinds(schema: Schema) -> list[Any] | None:
    """Of each feature, each target and the weights; None for one that has had no rows yet."""
    if schema.kinds is None:
        return None
    features = per_column(schema.kinds, schema.features)
    return [*features, *per_column(schema.target_kinds, schema.targets), *schema.weight_kinds]


def with_kinds(schema: Schema, kinds: list[Any]) -> Schema:
    """The reverse of `listed_kinds`."""
    features, targets = kinds[: schema.features], kinds[schema.features : -1]
    return dataclasses.replace(
        schema,
        kinds=condensed(features),
        target_kinds=condensed(targets),
        weight_kinds=(kinds[-1],),
    )


def without_empty_kinds(contents: Contents) -> Contents:
    """A column without values is of any kind."""
    schema, filled = contents.schema, [summary.rows > 0 for summary in contents.summaries]
    known = (
        [any(filled)] * schema.features + filled * (schema.targets // len(filled)) + [any(filled)]
    )
    pairs = zip(listed_kinds(schema) or (), known, strict=True)
    kinds = [kind if own else None for kind, own in pairs]
    return dataclasses.replace(contents, schema=with_kinds(schema, kinds))


def _positions(argument: str, wanted: Names | None, given: Names | None, count: int) -> list[int]:
    """Where each wanted column stands among those given: by name if both sides have names."""
    if wanted is None or given is None:
        return list(range(count))
    if set(wanted) != set(given):
        # Format version 1 kept only the text of some names, such as periods.
        given = tuple(n if n in wanted or isinstance(n, int | float) else str(n) for n in given)
    if set(wanted) != set(given):
        raise ValueError(
            f"{argument} has the columns {list(given)}, but the accumulator has {list(wanted)}"
        )
    places = {name: place for place, name in enumerate(given)}
    return [places[name] for name in wanted]


def align(mine: Schema, other: Schema) -> tuple[Schema, list[int], list[int]]:
    """The schema of both, and where our features and targets stand among the other's."""
    p, k = mine.features, mine.targets
    features = _positions("X", mine.names, other.names, p)
    targets = _positions("y", mine.target_names, other.target_names, k)
    for argument, found, wanted in ("X", other.features, p), ("y", other.targets, k):
        if found != wanted:
            raise ValueError(f"{argument} has {found} column(s), but the accumulator has {wanted}")
    both = dataclasses.replace(
        mine,
        names=mine.names or other.names,
        target_names=mine.target_names or other.target_names,
        weighted=mine.weighted or other.weighted,
    )
    ours, theirs = listed_kinds(mine), listed_kinds(other)
    if ours is None or theirs is None:
        return both, features, targets
    theirs = [theirs[j] for j in (*features, *(p + t for t in targets), p + k)]
    titles = [f"X column {name!r}" for name in mine.names or range(p)]
    titles += [f"y column {name!r}" for name in mine.target_names or range(k)]
    for title, own, given in zip([*titles, "weights"], ours, theirs, strict=True):
        if own and given and own != given:
            raise TypeError(
                f"{title} holds {given}, but the accumulator has {own}; convert it first"
            )
    return with_kinds(both, [a or b for a, b in zip(ours, theirs, strict=True)]), features, targets
