"""Dividing a node's sorted words between its children, so that both stay sorted.

`partition` renumbers `words[:n]`, and moves those with ids below `middle` to the front.
"""

from rulecraft.kernels import inlined
from rulecraft.kernels.gathers import look_up
from rulecraft.kernels.pointers import Pointer
from rulecraft.kernels.vectors import (
    CAN_PACK,
    LANES,
    count_lanes,
    lane_numbers,
    load,
    packed,
    store,
    store_where,
)
from rulecraft.learn.cart.layout import ID_MASK


def _by_word(words: Pointer, n: int, new_ids: Pointer, middle: int, spare: Pointer) -> None:
    n_left = 0
    for index in range(n):
        new_id = new_ids[words[index] & ID_MASK]
        # Writing to both sides and advancing one leaves no branch to mispredict.
        words[n_left] = spare[index - n_left] = words[index] & ~ID_MASK | new_id
        n_left += new_id < middle
    for index in range(n - n_left):
        words[n_left + index] = spare[index]


def _by_vector(words: Pointer, n: int, new_ids: Pointer, middle: int, spare: Pointer) -> None:
    n_left = n_right = index = 0
    # Whole vectors are stored, since the spare lanes fall on words that have been read.
    while index + LANES < n:
        ids = look_up(new_ids, words, index)
        renumbered, is_left = load(words, index) & ~ID_MASK | ids, ids < middle
        store(words, n_left, packed(renumbered, is_left))
        store(spare, n_right, packed(renumbered, ids >= middle))
        index += LANES
        n_left += count_lanes(is_left)
        n_right = index - n_left
    ids, inside = look_up(new_ids, words, index), lane_numbers() < n - index
    renumbered, is_left = load(words, index) & ~ID_MASK | ids, inside & (ids < middle)
    store_where(words, n_left, packed(renumbered, is_left), inside)
    n_left += count_lanes(is_left)
    for index in range(0, n_right, LANES):
        store_where(words, n_left + index, load(spare, index), lane_numbers() < n_right - index)
    last = n_left + n_right
    store_where(words, last, packed(renumbered, ids >= middle), lane_numbers() < n - last)


partition = inlined(_by_vector if CAN_PACK else _by_word)
