"""Sorts every column once, into the words that `layout` describes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulecraft.kernels import lean_kernel, parallel_map
from rulecraft.learn.cart.layout import (
    FIRST_MISSING_WORD,
    ID_MASK,
    MISSING_RANK,
    RANK_SHIFT,
    Words,
    address,
    as_floats,
)
from rulecraft.trees import Flags, Floats

_HIGHEST = 2**63 - 1
_INFINITY_BITS = 0x7FF << 52
# Columns of a row-major array share lines of cache, so they are copied a block of rows at a time.
_BLOCK_ROWS = 2**14
_BATCH_CELLS = 2**16


def presort(columns: Sequence[NDArray[Any]], is_text: Flags, threads: int) -> Words:
    n_rows = len(columns[0])
    words = np.empty((len(columns), n_rows), np.int64)
    values = words.view(np.float64)
    row_mask = 2 ** n_rows.bit_length() - 1
    block = _BLOCK_ROWS if not columns[0].flags.contiguous else -(-n_rows // threads)
    batch = max(1, _BATCH_CELLS // n_rows)

    def copy_rows(start: int) -> None:
        for target, column in zip(values[:, start : start + block], columns, strict=True):
            target[:] = column[start : start + block]

    def sort_columns(first: int) -> None:
        # NumPy sorts plain integers many times faster than it argsorts doubles. So each row's
        # number replaces the last bits of its value, and the few misplaced rows are mended after.
        part, text = words[first : first + batch], is_text[first : first + batch]
        keys = np.empty_like(part)
        _make_keys(part, text, row_mask, keys)
        keys.sort(axis=1)
        done = 0
        while (done := _rank(keys, text, row_mask, part, done)) < len(part):
            part[done] = _ranked_exactly(values[first + done])
            done += 1

    parallel_map(copy_rows, range(0, n_rows, block), threads)
    parallel_map(sort_columns, range(0, len(columns), batch), threads)
    return words


def select_rows(words: Words, kept: Flags) -> Words:
    """The words of some rows, still sorted, with those rows numbered from 0."""
    new_ids = np.where(kept, np.cumsum(kept, dtype=np.int32) - 1, -1)
    shape = len(words), int(np.count_nonzero(kept))
    selected = np.empty(shape[0] * shape[1] + 1, np.int64)  # The kernel writes one word ahead.
    _select(words, new_ids, selected)
    return selected[:-1].reshape(shape)


def _ranked_exactly(values: Floats) -> Words:
    """For a column whose values mostly differ only in their last bits."""
    ranks = np.unique(values, return_inverse=True)[1].astype(np.int64)
    ranks[np.isnan(values)] = MISSING_RANK
    return np.sort(ranks << RANK_SHIFT | np.arange(len(values)))


@lean_kernel
def _make_keys(bits: Words, is_text: Flags, row_mask: int, keys: Words) -> None:
    """From doubles, make integers in the same order that end in the row. Text gets its words."""
    n_columns, n_rows = bits.shape
    for column in range(n_columns):
        source, target = address(bits, column * n_rows), address(keys, column * n_rows)
        if is_text[column]:
            codes = as_floats(source)
            for row in range(n_rows):
                code = codes[row]
                target[row] = int(code if code == code else MISSING_RANK) << RANK_SHIFT | row
        else:
            for row in range(n_rows):
                size = source[row] & _HIGHEST
                key = -size if source[row] < 0 else size
                target[row] = (_HIGHEST if size > _INFINITY_BITS else key) & ~row_mask | row


@lean_kernel
def _rank(keys: Words, is_text: Flags, row_mask: int, words: Words, first: int) -> int:
    """Replace the doubles in `words` with words, from column `first` on, using sorted keys.

    Returns the number of columns, or the first column that has too many misplaced rows to mend.
    """
    n_columns, n_rows = keys.shape
    for column in range(first, n_columns):
        source, target = address(keys, column * n_rows), address(words, column * n_rows)
        values = as_floats(target)
        if not is_text[column]:
            present = n_rows
            while present > 0 and source[present - 1] | row_mask == _HIGHEST:
                present -= 1
                source[present] = FIRST_MISSING_WORD | source[present] & row_mask
            moves_left = 8 * n_rows
            for index in range(1, present):
                key, at = source[index], index
                while (
                    at > 0
                    and source[at - 1] | row_mask == key | row_mask
                    and values[source[at - 1] & row_mask] > values[key & row_mask]
                ):
                    source[at] = source[at - 1]
                    at -= 1
                    source[at] = key
                moves_left -= index - at
                if moves_left < 0:
                    return column
            lowest = before = values[source[0] & row_mask]
            half_range = values[source[max(present - 1, 0)] & row_mask] / 2 - lowest / 2
            stretch = (MISSING_RANK - 1) / max(half_range, 1e-290)
            rank = 0
            for index in range(present):
                row = source[index] & row_mask
                value = values[row]
                place = min(int((value / 2 - lowest / 2) * stretch), MISSING_RANK - present + index)
                rank = max(rank + 1, place) if value != before else rank
                source[index] = rank << RANK_SHIFT | row
                before = value
        for index in range(n_rows):
            target[index] = source[index]
    return int(n_columns)


@lean_kernel
def _select(words: Words, new_ids: NDArray[np.int32], selected: Words) -> None:
    source, target, ids = address(words, 0), address(selected, 0), address(new_ids, 0)
    count = 0
    for index in range(words.size):
        new_id = ids[source[index] & ID_MASK]
        target[count] = source[index] & ~ID_MASK | new_id
        count += new_id >= 0
