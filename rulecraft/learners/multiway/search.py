"""Kernels that find each column's best split of each node.

A node's rows are first reduced to *cells*: entries in order of code, with the code in place of
the row. Counting gives them where the column has few codes, and sorting where it has many.
"""

import math
from typing import Any

import numpy as np

from rulecraft.kernels import inlined, lean_kernel, subkernel
from rulecraft.kernels.intrinsics import variable
from rulecraft.learners.criteria import xlog2x
from rulecraft.learners.multiway.partition import HALF, LOWER_HALF, new_scratch, sort_by_code
from rulecraft.learners.multiway.table import CodedTable
from rulecraft.learners.multiway.workspace import (
    ADMISSIBLE,
    BY_CATEGORY,
    NOT_WORTH_A_CUT,
    TOLERANCE,
    Limits,
    Records,
)
from rulecraft.trees import Floats

# Counting beats sorting until the histogram has this many cells for each row of the node.
_CELLS_PER_ROW = 4
# C4.5 wants a tenth of the mean class weight on each side of a cut, but never more than this.
_MOST_REQUIRED = 25.0


def xlog2x_table(n_rows: int) -> Floats:
    """x log2 x for whole x. Most weights are whole, and looking up is faster than a logarithm."""
    whole = np.arange(n_rows + 1, dtype=np.float64)
    return whole * np.log2(np.maximum(whole, 1.0))


def search_scratch(n_entries: int, n_classes: int) -> tuple[Any, ...]:
    """What one thread needs to score nodes of up to this size."""
    return *new_scratch(n_entries), np.empty(_CELLS_PER_ROW * n_entries), np.empty((3, n_classes))


@inlined
def _xlog2x(x: float, known: Floats) -> float:
    if 0.0 <= x < len(known) and np.int64(x) == x:
        return float(known[np.uint64(np.int64(x))])
    return xlog2x(x)


@lean_kernel
def score_columns(
    table: CodedTable,
    limits: Limits,
    entries: Records,
    parts: Records,
    counts: Floats,
    logs: Floats,
    scratch: Any,
    scores: Records,
    first: int,
    last: int,
) -> None:
    """Fill `scores[column, node]`, which start as zeros, for the columns from first to last."""
    n_classes = counts.shape[1]
    cells, words, tally, histogram, sums = scratch
    for feature in range(first, last):
        column, n_codes = table.codes[feature], table.n_codes[feature]
        values = table.values[table.first_value[feature] :]
        for node in range(len(parts)):
            start, stop = parts[node]["start"], parts[node]["stop"]
            if (n_codes + 1) * n_classes <= _CELLS_PER_ROW * (stop - start):
                n_cells = _count(column, n_codes, n_classes, entries, start, stop, histogram, cells)
            else:
                n_cells = _sort(column, entries, start, stop, words, tally, cells)
            weight = 0.0
            for label in range(n_classes):
                sums[0, label] = counts[node, label]
                weight += counts[node, label]
            while n_cells > 0 and cells[n_cells - 1]["row"] == n_codes:
                n_cells -= 1
                sums[0, cells[n_cells]["label"]] -= cells[n_cells]["weight"]
            if n_cells == 0 or cells[0]["row"] == cells[n_cells - 1]["row"]:
                continue
            score = scores[feature, node]
            if table.nominal[feature]:
                _score_categories(limits, cells, n_cells, weight, sums, logs, score)
            else:
                gap = table.least_gap[feature]
                _score_cuts(limits, cells, n_cells, weight, sums, logs, values, gap, score)


@inlined
def _count(
    column: Any,
    n_codes: int,
    n_classes: int,
    entries: Records,
    start: int,
    stop: int,
    histogram: Floats,
    cells: Records,
) -> int:
    for slot in range((n_codes + 1) * n_classes):
        histogram[slot] = 0.0
    for index in range(start, stop):
        entry = entries[np.uint64(index)]
        histogram[np.uint64(column[entry["row"]] * n_classes + entry["label"])] += entry["weight"]
    n_cells = 0
    for code in range(n_codes + 1):
        for label in range(n_classes):
            weight = histogram[np.uint64(code * n_classes + label)]
            if weight > 0.0:
                cell = cells[np.uint64(n_cells)]
                cell["row"], cell["label"], cell["weight"] = code, label, weight
                n_cells += 1
    return n_cells


@inlined
def _sort(
    column: Any, entries: Records, start: int, stop: int, words: Any, tally: Any, cells: Records
) -> int:
    begin = sort_by_code(column, entries, start, stop, words, tally)
    for index in range(stop - start):
        word = words[np.uint64(begin + index)]
        cells[np.uint64(index)] = entries[np.uint64(start + (word & LOWER_HALF))]
        cells[np.uint64(index)]["row"] = word >> HALF
    return stop - start


@inlined
def _open_scan(sums: Floats, logs: Floats) -> tuple[float, float]:
    """The known weight, and the sum of its classes' x log2 x.

    The rows of `sums` hold, per class: the known weight, the weight passed so far, and the
    x log2 x of what has been passed plus that of what has not.
    """
    known = terms = 0.0
    for label in range(sums.shape[1]):
        sums[1, label] = 0.0
        sums[2, label] = _xlog2x(sums[0, label], logs)
        known += sums[0, label]
        terms += sums[2, label]
    return known, terms


@inlined
def _gain_ratio(gain: float, branch_terms: float, known: float, weight: float) -> float:
    """The rows with a missing value count as one more branch."""
    information = xlog2x(weight) - branch_terms - xlog2x(weight - known)
    return gain * weight / information if information > TOLERANCE else 0.0


@subkernel
def _score_categories(
    limits: Limits,
    cells: Records,
    n_cells: int,
    weight: float,
    sums: Floats,
    logs: Floats,
    score: Any,
) -> None:
    known, terms_before = _open_scan(sums, logs)
    class_terms = branch_terms = 0.0
    large_branches = start = 0
    while start < n_cells:
        stop, branch_weight = start, 0.0
        while stop < n_cells and cells[stop]["row"] == cells[start]["row"]:
            sums[1, cells[stop]["label"]] += cells[stop]["weight"]
            branch_weight += cells[stop]["weight"]
            stop += 1
        for index in range(start, stop):
            class_terms += _xlog2x(sums[1, cells[index]["label"]], logs)
            sums[1, cells[index]["label"]] = 0.0
        branch_terms += _xlog2x(branch_weight, logs)
        large_branches += branch_weight > limits.min_weight - TOLERANCE
        start = stop
    if large_branches >= 2:
        saved = (_xlog2x(known, logs) - terms_before) - (branch_terms - class_terms)
        gain = saved / weight if saved * known / weight > TOLERANCE else 0.0
        score["gain"], score["ratio"] = gain, _gain_ratio(gain, branch_terms, known, weight)
        score["cut"], score["verdict"] = BY_CATEGORY, ADMISSIBLE


@subkernel
def _score_cuts(
    limits: Limits,
    cells: Records,
    n_cells: int,
    weight: float,
    sums: Floats,
    logs: Floats,
    values: Floats,
    gap: float,
    score: Any,
) -> None:
    known, terms = _open_scan(sums, logs)
    mass = _xlog2x(known, logs) - terms
    required = limits.min_weight
    if limits.c45 and 0.1 * known / sums.shape[1] > required:
        required = min(0.1 * known / sums.shape[1], _MOST_REQUIRED)
    required -= TOLERANCE
    margin = TOLERANCE * weight
    left = best_left = best_saved = 0.0
    n_cuts, best = 0, -1
    for index in range(n_cells - 1):
        cell = cells[np.uint64(index)]
        label = cell["label"]
        passed = sums[1, label] + cell["weight"]
        term = _xlog2x(passed, logs) + _xlog2x(sums[0, label] - passed, logs)
        terms += term - sums[2, label]
        sums[1, label], sums[2, label] = passed, term
        left += cell["weight"]
        apart = values[cell["row"]] + gap < values[cells[np.uint64(index + 1)]["row"]]
        if apart and left > required and known - left > required:
            n_cuts += 1
            saved = mass - (_xlog2x(left, logs) + _xlog2x(known - left, logs) - terms)
            if saved > best_saved + margin:
                best, best_left, best_saved = index, left, saved
    if best < 0:
        return
    cut, above = variable(cells[best]["row"]), variable(cells[best + 1]["row"])
    gain = best_saved / weight
    if limits.c45:
        gain -= math.log2(n_cuts) / weight
        cut = _last_code_up_to_middle(values, cut, above)
    branch_terms = xlog2x(best_left) + xlog2x(known - best_left)
    score["gain"], score["ratio"] = gain, _gain_ratio(gain, branch_terms, known, weight)
    score["cut"], score["above"] = cut, above
    score["verdict"] = ADMISSIBLE if gain > TOLERANCE else NOT_WORTH_A_CUT


@inlined
def _last_code_up_to_middle(values: Floats, low: int, high: int) -> int:
    """C4.5's thresholds are values from the training set, though not always from the node."""
    middle = values[low] / 2 + values[high] / 2
    while high - low > 1:
        probe = (low + high) // 2
        if values[probe] <= middle:
            low = probe
        else:
            high = probe
    return low
