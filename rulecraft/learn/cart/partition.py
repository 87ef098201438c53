"""Dividing a node's sorted words between its children, so that both stay sorted.

`partition` renumbers `words[:n]`, and moves those with ids below `middle` to the front.
"""

from rulecraft.kernels import inlined
from rulecraft.kernels.pointers import Pointer
from rulecraft.kernels.vectors import CAN_APPEND, LANES, append, lane_numbers, load, look_up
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
    n_left = n_right = 0
    for index in range(0, n, LANES):
        ids = look_up(new_ids, words, index)
        renumbered = load(words, index) & ~ID_MASK | ids
        inside = lane_numbers() < n - index
        n_left = append(words, n_left, renumbered, inside & (ids < middle))
        if index + LANES >= n and n_right == 0:
            append(words, n_left, renumbered, inside & (ids >= middle))
            return
        n_right = append(spare, n_right, renumbered, inside & (ids >= middle))
    for index in range(0, n_right, LANES):
        append(words, n_left + index, load(spare, index), lane_numbers() < n_right - index)


partition = inlined(_by_vector if CAN_APPEND else _by_word)
