"""Sorts every column once, into the words that `workspace` describes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulecraft.kernels import inlined, lean_kernel
from rulecraft.kernels.intrinsics import from_bits
from rulecraft.kernels.pointers import Pointer, address, as_floats
from rulecraft.learners.cart.workspace import (
    FIRST_MISSING_WORD,
    ID_MASK,
    MISSING_RANK,
    RANK_SHIFT,
    Words,
    new_words,
)
from rulecraft.support.threads import parallel_map
from rulecraft.trees import Flags, Floats

_HIGHEST = 2**63 - 1
_INFINITY_BITS = 0x7FF << 52
# Columns of a row-major array share lines of cache, so they are copied a block of rows at a time.
_BLOCK_ROWS = 2**14
_BATCH_CELLS = 2**16


def presort(columns: Sequence[NDArray[Any]], is_text: Flags, threads: int) -> Words:
    n_rows = len(columns[0])
    words = new_words(len(columns), n_rows)
    values = words.view(np.float64)
    row_mask = 2 ** n_rows.bit_length() - 1
    block = _BLOCK_ROWS if not columns[0].flags.contiguous else -(-n_rows // threads)
    batch = max(1, _BATCH_CELLS // n_rows)

    def copy_rows(start: int) -> None:
        for target, column in zip(values[:, start : start + block], columns, strict=True):
            target[:] = column[start : start + block]

    def sort_columns(first: int) -> None:
        # NumPy sorts plain integers many times faster than it argsorts doubles. So each row's
        # number replaces the last bits of its value, and the few misplaced rows are fixed after.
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
    selected = new_words(len(words), int(np.count_nonzero(kept)))
    _select(words, new_ids, selected)
    return selected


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

    Returns the number of columns, or the first column that has too many misplaced rows to fix.
    """
    n_columns, n_rows = keys.shape
    for column in range(first, n_columns):
        source, target = address(keys, column * n_rows), address(words, column * n_rows)
        if not is_text[column]:
            present = n_rows
            while present > 0 and source[present - 1] | row_mask == _HIGHEST:
                present -= 1
                source[present] = FIRST_MISSING_WORD | source[present] & row_mask
            if not _fix_misplaced(source, present, row_mask, as_floats(target)):
                return column
            _spread_ranks(source, present, row_mask, as_floats(target))
        for index in range(n_rows):
            target[index] = source[index]
    return int(n_columns)


@inlined
def _fix_misplaced(keys: Pointer, n: int, row_mask: int, values: Pointer) -> bool:
    """Sort by insertion where keys differ only in the row. Gives up if that would take long."""
    moves_left = 8 * n
    for index in range(1, n):
        key, at = keys[index], index
        while (
            at > 0
            and keys[at - 1] | row_mask == key | row_mask
            and values[keys[at - 1] & row_mask] > values[key & row_mask]
        ):
            keys[at], keys[at - 1] = keys[at - 1], key
            at -= 1
        moves_left -= index - at
        if moves_left < 0:
            return False
    return True


@inlined
def _spread_ranks(keys: Pointer, n: int, row_mask: int, values: Pointer) -> None:
    """Turn sorted keys into words. A key's leading bits tell well enough where its value lies."""
    lowest = _half_value(keys[0], row_mask)
    stretch = (MISSING_RANK - 1) / max(_half_value(keys[max(n - 1, 0)], row_mask) - lowest, 1e-290)
    rank, before = 0, keys[0]
    for index in range(n):
        key = keys[index]
        if (
            key | row_mask != before | row_mask
            or values[key & row_mask] != values[before & row_mask]
        ):
            place = int((_half_value(key, row_mask) - lowest) * stretch)
            rank = max(rank + 1, min(place, MISSING_RANK - n + index))
        keys[index], before = rank << RANK_SHIFT | key & row_mask, key


@inlined
def _half_value(key: int, row_mask: int) -> float:
    """Halved, so that a difference of two cannot overflow."""
    size = from_bits(min(abs(key & ~row_mask), _INFINITY_BITS - 1))
    return float(size * (-0.5 if key < 0 else 0.5))


@lean_kernel
def _select(words: Words, new_ids: NDArray[np.int32], selected: Words) -> None:
    source, target, ids = address(words, 0), address(selected, 0), address(new_ids, 0)
    count = 0
    for index in range(words.size):
        new_id = ids[source[index] & ID_MASK]
        target[count] = source[index] & ~ID_MASK | new_id
        count += new_id >= 0
    target[count] = 0  # Restores the padding.
