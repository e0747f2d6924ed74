"""Groups rows by label in linear time, with a hash table and a counting sort."""

from __future__ import annotations

import numpy as np

from ..._core.types import Array
from ..plumbing.compiler import compiled_driver, kernel


@kernel
def _find_slot(keys: Array, row: int, slots: Array, first_rows: Array) -> int:
    """The slot that holds the code of this row's label, or the empty one where it belongs."""
    digest = np.uint64(0)
    for word in range(keys.shape[1]):
        digest ^= keys[row, word]
        digest = (digest ^ digest >> np.uint64(32)) * np.uint64(0x9E3779B97F4A7C15)
    slot = int(digest >> np.uint64(32)) & (len(slots) - 1)
    while slots[slot] >= 0:
        same = True
        for word in range(keys.shape[1]):
            same &= keys[row, word] == keys[first_rows[slots[slot]], word]
        if same:
            break
        slot = (slot + 1) & (len(slots) - 1)
    return slot


@compiled_driver
def number_labels(keys: Array) -> tuple[Array, Array]:
    """As Backend.number_labels. The table doubles whenever it is a third full."""
    codes, first_rows = np.empty(len(keys), np.int64), np.empty(len(keys), np.int64)
    slots, count = np.full(64, -1), 0
    for row in range(len(keys)):
        slot = _find_slot(keys, row, slots, first_rows)
        if slots[slot] < 0:
            slots[slot], first_rows[count] = count, row
            count += 1
        codes[row] = slots[slot]
        if 3 * count > len(slots):
            slots = np.full(2 * len(slots), -1)
            for code in range(count):
                slots[_find_slot(keys, first_rows[code], slots, first_rows)] = code
    return codes, first_rows[:count].copy()


@compiled_driver
def order_rows(codes: Array, ranks: Array) -> tuple[Array, Array]:
    """As Backend.order_rows: count each group's rows, then deal the rows out to their places."""
    order, bounds = np.empty(len(codes), np.int64), np.zeros(len(ranks) + 1, np.int64)
    for code in codes:
        bounds[ranks[code] + 1] += 1
    for group in range(len(ranks)):
        bounds[group + 1] += bounds[group]
    places = bounds.copy()
    for row in range(len(codes)):
        group = ranks[codes[row]]
        order[places[group]] = row
        places[group] += 1
    return order, bounds
