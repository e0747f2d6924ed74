"""Exactly dependent features, without a pass in double-double.

Each is regressed on the other features, and one pass over its residuals refines that and confirms
it. Its products then follow from its slopes. So they share the rounding errors of the others, and
the dependence holds in double-double, where precise.py finds it.
"""

from __future__ import annotations

import numpy as np

from ..._core.types import Array
from ..plumbing.compiler import kernel
from ..plumbing.data import NO_MATRIX, Data
from .accuracy import ACCURATE, Evidence, judge
from .double_double import DOUBLE_DOUBLE, add_to, load, multiply, store, widen
from .many_residuals import params_of
from .residuals import sum_residuals
from .summary import Sums

# A feature of whose square less than this is left may be dependent.
_SUSPECT_SHARE = 1e-10
# What refinement leaves of an exactly dependent feature is below this share of its spread.
_NOTHING_LEFT = 1e-20


def _find_suspects(products: Array, shifted_squares: Array) -> Array:
    """Cholesky's method, which passes over the columns of which too little is left."""
    factor = np.zeros(products.shape)
    for i, row in enumerate(products):
        left = row[i:] - factor[:i, i] @ factor[:i, i:]
        if left[0] > _SUSPECT_SHARE * shifted_squares[i]:
            factor[i, i:] = left / np.sqrt(left[0])
    return np.asarray(factor.diagonal() == 0)


@kernel
def _write_products(slopes: Array, is_suspect: Array, products: Array) -> None:
    """`slopes` has a row for each feature, with zeros for the suspects' columns."""
    p = len(slopes)
    for between_suspects in range(2):
        for s in range(p):
            for j in range(len(is_suspect) if is_suspect[s] else 0):
                if is_suspect[j] != between_suspects:
                    continue
                entry = products[s, j] if s < j else products[j, s]
                store(entry, widen(0.0))
                for i in range(p):
                    if not is_suspect[i]:
                        other = products[i, j] if i < j else products[j, i]
                        add_to(entry, multiply(load(slopes[s, i]), load(other)))


@kernel
def _are_all_accurate(
    rows: int, p: int, weight: float, noise: float, leverage: float, sensitivity: float, rest: Array
) -> bool:
    """`rest` has a row for each target, with the last four fields of its Evidence."""
    for own in rest:
        evidence = Evidence(rows, p, weight, noise, leverage, own[0], own[1], own[2], own[3])
        if judge(evidence, sensitivity, True) != ACCURATE:
            return False
    return True


def _are_accurate(
    summary: Sums, kept: Array, inverse: Array, shifted_squares: Array, epsilon: Array
) -> bool:
    """Whether step 1 would do for the targets, on the kept features alone."""
    totals, columns, products = summary.totals[0], summary.columns, summary.products["hi"]
    p, weight = len(products) - 1, float(totals.weight.hi)
    means, squares = columns["anchor"] + columns["offset"]["hi"], products.diagonal()[kept]
    distances, norms = means[kept] ** 2 * weight / squares, np.sqrt(shifted_squares[kept])
    shared = (
        int(totals.rows),
        len(kept),
        weight,
        float(epsilon[kept] ** 2 @ (distances + 1)),
        float(distances.sum()),
    )
    sensitivity = float(np.linalg.norm(inverse * norms * norms[:, None]))
    slopes = inverse @ products[kept, p:]
    targets = [
        products[p, p:] + squares @ slopes**2,
        shifted_squares[p:] + shifted_squares[kept] @ slopes**2,
        means[p:] - means[kept] @ slopes,
        products[p, p:] - (slopes * products[kept, p:]).sum(axis=0),
    ]
    return bool(_are_all_accurate(*shared, sensitivity, np.column_stack(targets)))


@np.errstate(all="ignore")
def confirm_dependence(data: Data, epsilon: Array, summary: Sums, stop: Array) -> bool:
    """Make a float64 summary of all the rows exact in its dependent features. False unless it has a
    few, and is accurate in the rest."""
    (n, p), columns, weight = data.x.shape, summary.columns, summary.totals[0].weight.hi
    upper, offsets = summary.products["hi"], columns["offset"]["hi"]
    products = upper[:p, :p] + np.triu(upper[:p, :p], 1).T
    shifted_squares = np.append(products.diagonal(), upper[p, p:]) + weight * offsets**2
    is_suspect = _find_suspects(products, shifted_squares)
    suspects, kept = np.flatnonzero(is_suspect), np.flatnonzero(~is_suspect)
    # The pass below does not read the targets, so it would not see their gaps.
    has_gaps = data.drop and summary.totals[0].rows < n
    if has_gaps or not kept.size or not 0 < len(suspects) <= 4 + len(kept) // 4:
        return False
    norms = np.sqrt(products.diagonal()[kept])
    inverse = (
        np.linalg.inv(products[np.ix_(kept, kept)] / norms / norms[:, None])
        / norms
        / norms[:, None]
    )
    if not _are_accurate(summary, kept, inverse, shifted_squares, epsilon):
        return False

    # A suspect's residuals are those of a target of zeros, with a slope of -1 for the suspect.
    coef, count = np.zeros((len(suspects), p)), len(suspects)
    coef[:, kept], coef[np.arange(count), suspects] = products[np.ix_(suspects, kept)] @ inverse, -1
    means = columns["anchor"][:p] + offsets[:p]
    means_low = (columns["anchor"][:p] - means) + offsets[:p]
    params = params_of(coef, *(np.append(own, np.zeros(count)) for own in (means, means_low)))
    zeros = data._replace(y=np.broadcast_to(0.0, (n, count)), y_low=NO_MATRIX)
    _, squares, sums = sum_residuals(zeros, 0, n, params, np.zeros(count, np.bool_), count, stop)
    totals = sums["hi"][:, 0]
    gradients = sums["hi"][:, 1 + kept] - np.outer(totals, means[kept])
    steps = gradients @ inverse
    left = squares["hi"] - totals**2 / weight - (steps * gradients).sum(axis=1)
    if not (left <= _NOTHING_LEFT**2 * products.diagonal()[suspects]).all():
        return False

    slopes, refined = np.zeros((p, p), DOUBLE_DOUBLE), coef[:, kept] + steps
    slopes["hi"][np.ix_(suspects, kept)] = refined
    slopes["lo"][np.ix_(suspects, kept)] = (coef[:, kept] - refined) + steps
    _write_products(
        slopes, np.append(is_suspect, np.zeros(len(columns) - p, bool)), summary.products
    )
    columns["offset"]["lo"][suspects] = totals / weight
    # An anchor is one of a column's own values, and tells whether it holds whole numbers.
    sizes = np.abs(columns["anchor"])
    columns["precision"] = epsilon * ((sizes != np.floor(sizes)) | (sizes * epsilon > 2))
    return True
