"""Dividing a node's sorted words between its children, so that both stay sorted."""

from rulecraft.kernels import inlined
from rulecraft.learn.cart.layout import ID_MASK, Pointer


@inlined
def partition(words: Pointer, n: int, new_ids: Pointer, middle: int, spare: Pointer) -> None:
    """Renumber `words[:n]`, and move those with ids below `middle` to the front."""
    n_left = 0
    for index in range(n):
        new_id = new_ids[words[index] & ID_MASK]
        # Writing to both sides and advancing one leaves no branch to mispredict.
        words[n_left] = spare[index - n_left] = words[index] & ~ID_MASK | new_id
        n_left += new_id < middle
    for index in range(n - n_left):
        words[n_left + index] = spare[index]
