"""What a thread does with its own rows: sample, sum, partition, and update their scores."""

from typing import Any

from rulecraft.kernels import inlined, subkernel
from rulecraft.kernels.intrinsics import add_pair, holds_bytes, ix, prefetch
from rulecraft.learners.binning import ROW_UNIT
from rulecraft.learners.boosting.workspace import BYTE_STRIDE, LOOK_AHEAD, GrowingTree, Shards
from rulecraft.learners.draws import random_share
from rulecraft.trees import LEAF, Flags, Floats

# A wide table is summed in tiles, so that the cells in use and the tile's rows both stay cached.
_TILE_ROWS, _TILE_COLUMNS = 4096, 32


@subkernel
def sample_rows(shards: Shards, shard: int, held_out: Flags, share: float, seed: int) -> None:
    """Make the root's spans. Whether a row is drawn depends on its number and the seed alone."""
    order, spare = shards.order, shards.spare
    start, stop = shards.starts[shard, 0], shards.starts[shard + 1, 0]
    middle = start
    for row in range(start, stop):
        order[ix(middle)] = spare[ix(start + row - middle)] = row
        middle += (not held_out[ix(row)]) & (share == 1.0 or random_share(seed, row) < share)
    _append(order, middle, spare, start, stop - middle)
    span = shards.spans[shard, 0]
    span[0], span[1], span[2], span[3] = start, middle, middle, stop


@subkernel
def partition_rows(
    shards: Shards, shard: int, parent: int, left: int, codes: Any, goes_left: Flags
) -> None:
    """Stable, so that rows stay in the order of memory, and free of branches."""
    order, spare, spans = shards.order, shards.spare, shards.spans[shard]
    for at in range(0, 4, 2):
        start, stop = spans[parent, at], spans[parent, at + 1]
        middle = start
        for index in range(start, stop):
            row = order[ix(index)]
            order[ix(middle)] = spare[ix(start + index - middle)] = row
            middle += goes_left[codes[row]]
        _append(order, middle, spare, start, stop - middle)
        spans[left, at], spans[left, at + 1] = start, middle
        spans[left + 1, at], spans[left + 1, at + 1] = middle, stop


@inlined
def _append(order: Any, at: int, spare: Any, start: int, count: int) -> None:
    for index in range(count):
        order[ix(at + index)] = spare[ix(start + index)]


@inlined
def clear_cells(cells: Any, offsets: Any, missing: Any) -> None:
    for column in range(len(missing)):
        first = 2 * offsets[ix(column)]
        for at in range(2 * (missing[ix(column)] + 1)):
            cells[ix(first + at)] = 0


@subkernel
def fill_histogram(
    shards: Shards,
    shard: int,
    by_row: Any,
    derivatives: Any,
    offsets: Any,
    state: Any,
    count_bits: int,
) -> None:
    """Add each row of the node `state.histogram_node` to its code's cell in every column."""
    order, cells, width = shards.order, shards.cells[shard], by_row.shape[1]
    start, stop = (
        shards.spans[shard, state.histogram_node, 0],
        shards.spans[shard, state.histogram_node, 1],
    )
    gradient_scale, hessian_scale = state.gradient_scale, state.hessian_scale
    for top in range(start, stop, _TILE_ROWS):
        for first in range(0, width, _TILE_COLUMNS):
            last = min(first + _TILE_COLUMNS, width) - 1
            for index in range(top, min(top + _TILE_ROWS, stop)):
                coming = order[ix(index + LOOK_AHEAD)]
                prefetch(by_row, coming * width + first)
                prefetch(by_row, coming * width + last)
                prefetch(derivatives, 2 * coming)
                row = order[ix(index)]
                gradient = int(derivatives[ix(2 * row)] * gradient_scale)
                packed = int(derivatives[ix(2 * row + 1)] * hessian_scale + 0.5) << count_bits | 1
                column = first
                while column < last:
                    for step in range(ROW_UNIT):
                        at = column + step
                        offset = at * BYTE_STRIDE + 1 if holds_bytes(by_row) else offsets[ix(at)]
                        add_pair(cells, 2 * (offset + by_row[row, ix(at)]), gradient, packed)
                    column += ROW_UNIT


@subkernel
def add_tree(shards: Shards, shard: int, tree: GrowingTree, n_nodes: int, scores: Floats) -> None:
    for node in range(n_nodes):
        if tree.nodes[node].feature == LEAF:
            value, span = tree.values[tree.nodes[node].left, 0], shards.spans[shard, node]
            for at in range(0, 4, 2):
                for index in range(span[at], span[at + 1]):
                    scores[shards.order[ix(index)]] += value
