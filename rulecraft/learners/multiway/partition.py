"""Kernels that sort a node's rows and partition them among its branches."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulecraft.kernels import inlined, subkernel
from rulecraft.kernels.intrinsics import variable
from rulecraft.learners.multiway.table import CodedTable
from rulecraft.learners.multiway.workspace import BY_CATEGORY, ENTRY, Records

_INSERTION_SORT_UP_TO = 24
_DIGIT_BITS = 11
# A word holds a code in its upper half and a position in its lower half.
HALF = 32
LOWER_HALF = (1 << HALF) - 1


Scratch = tuple[Records, NDArray[np.int64], NDArray[np.int64]]


def new_scratch(count: int) -> Scratch:
    """Spare entries, words and a tally per digit: enough to partition a node of this size."""
    return (
        np.empty(count, ENTRY),
        np.empty(2 * count, np.int64),
        np.empty(1 << _DIGIT_BITS, np.int64),
    )


@inlined
def _bit_length(value: int) -> int:
    bits = 0
    while value >> bits:
        bits += 1
    return bits


@subkernel
def _sort_words(words: Any, count: int, lowest: int, highest: int, tally: Any) -> int:
    """Sort `words[:count]` by code, stably. Returns where they then begin: 0 or `count`."""
    if count <= _INSERTION_SORT_UP_TO:
        for index in range(1, count):
            word, at = words[index], index
            while at > 0 and words[at - 1] > word:
                words[at] = words[at - 1]
                at -= 1
            words[at] = word
        return 0
    bits = _bit_length(highest - lowest)
    widest = min(_DIGIT_BITS, _bit_length(count))
    passes = (bits + widest - 1) // widest
    source, target = 0, count
    for step in range(passes):
        width = (bits + passes - 1) // passes
        shift, mask = step * width, (1 << width) - 1
        for digit in range(mask + 1):
            tally[digit] = 0
        for index in range(source, source + count):
            tally[np.uint64(((words[np.uint64(index)] >> HALF) - lowest) >> shift & mask)] += 1
        position = target
        for digit in range(mask + 1):
            position, tally[digit] = position + tally[digit], position
        for index in range(source, source + count):
            word = words[np.uint64(index)]
            slot = np.uint64(((word >> HALF) - lowest) >> shift & mask)
            words[np.uint64(tally[slot])] = word
            tally[slot] += 1
        source, target = target, source
    return source


@subkernel
def sort_by_code(
    column: Any, entries: Records, start: int, stop: int, words: Any, tally: Any
) -> int:
    """Put a word per entry into `words`, in order of code. Returns where they begin."""
    lowest, highest = LOWER_HALF, 0
    for index in range(start, stop):
        code = variable(column[entries[np.uint64(index)]["row"]])
        words[np.uint64(index - start)] = code << HALF | index - start
        lowest, highest = min(lowest, code), max(highest, code)
    return _sort_words(words, stop - start, lowest, highest, tally)


@inlined
def most_branches(table: CodedTable, node: Any, n_entries: int) -> int:
    """The room that `partition` needs in `parts`."""
    return min(n_entries, table.n_codes[node["feature"]]) if node["cut"] == BY_CATEGORY else 2


@subkernel
def _move_up_front(
    column: Any, highest: int, entries: Records, start: int, stop: int, spare: Records
) -> int:
    """Put the entries whose code is at most `highest` first. Returns where the others begin."""
    front, back = start, 0
    for index in range(start, stop):
        entry = entries[np.uint64(index)]
        fits = variable(column[entry["row"]] <= highest)
        # Writing to both places costs less than a branch that cannot be predicted.
        spare[np.uint64(back)] = entry
        entries[np.uint64(front)] = entry
        front += fits
        back += 1 - fits
    for index in range(back):
        entries[np.uint64(front + index)] = spare[np.uint64(index)]
    return front


@subkernel
def partition(
    table: CodedTable,
    node: Any,
    entries: Records,
    start: int,
    stop: int,
    scratch: Scratch,
    parts: Records,
    at: int,
) -> int:
    """Group a node's entries by branch, and describe each branch that has rows in `parts[at:]`.

    Returns the number of such branches.
    """
    spare, words, tally = scratch
    feature, first = node["feature"], at
    column = table.codes[feature]
    known = stop
    if table.has_missing[feature]:
        known = _move_up_front(column, table.n_codes[feature] - 1, entries, start, stop, spare)
    if node["cut"] == BY_CATEGORY:
        begin = sort_by_code(column, entries, start, known, words, tally)
        previous = -1
        for index in range(known - start):
            word = words[np.uint64(begin + index)]
            spare[np.uint64(index)] = entries[np.uint64(start + (word & LOWER_HALF))]
            if word >> HALF != previous:
                previous = word >> HALF
                parts[at]["branch"], parts[at]["start"] = previous, start + index
                at += 1
        for index in range(known - start):
            entries[np.uint64(start + index)] = spare[np.uint64(index)]
    else:
        middle = _move_up_front(column, variable(node["cut"]), entries, start, known, spare)
        parts[at]["branch"], parts[at]["start"] = 0, start
        at += middle > start
        parts[at]["branch"], parts[at]["start"] = 1, middle
        at += known > middle
    _share_missing(entries, known, stop, parts, first, at)
    return at - first


@inlined
def _share_missing(
    entries: Records, known: int, stop: int, parts: Records, first: int, last: int
) -> None:
    """Give each part its share of the rows with a missing value, `entries[known:stop]`."""
    total = 0.0
    for at in range(first, last):
        part = parts[at]
        part["stop"] = parts[at + 1]["start"] if at + 1 < last else known
        part["missing_start"], part["missing_stop"], part["opened"] = known, stop, False
        weight = 0.0
        if known < stop:
            for index in range(part["start"], part["stop"]):
                weight += entries[np.uint64(index)]["weight"]
        part["share"] = weight
        total += weight
    if total > 0.0:
        for at in range(first, last):
            parts[at]["share"] /= total


@inlined
def size_of(part: Any) -> int:
    return int(part["stop"] - part["start"] + part["missing_stop"] - part["missing_start"])


@subkernel
def copy_part(part: Any, entries: Records, target: Records, at: int) -> None:
    """Write a part's rows, whole and fractional, to `target[at:]`."""
    for index in range(part["start"], part["stop"]):
        target[np.uint64(at)] = entries[np.uint64(index)]
        at += 1
    share = part["share"]
    for index in range(part["missing_start"], part["missing_stop"]):
        target[np.uint64(at)] = entries[np.uint64(index)]
        target[np.uint64(at)]["weight"] *= share
        at += 1


@subkernel
def count_part(part: Any, entries: Records, counts: Any) -> None:
    """Fill `counts` with the weight of each class in a part."""
    for label in range(len(counts)):
        counts[label] = 0.0
    for index in range(part["start"], part["stop"]):
        entry = entries[np.uint64(index)]
        counts[entry["label"]] += entry["weight"]
    share = part["share"]
    for index in range(part["missing_start"], part["missing_stop"]):
        entry = entries[np.uint64(index)]
        counts[entry["label"]] += entry["weight"] * share


@inlined
def weight_and_errors(counts: Any) -> tuple[float, float]:
    """The total of these class weights, and the part of it outside the heaviest class."""
    weight = heaviest = 0.0
    for label in range(len(counts)):
        weight += counts[label]
        heaviest = max(heaviest, counts[label])
    return weight, weight - heaviest
