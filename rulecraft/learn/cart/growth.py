"""The kernel that grows a tree.

One round has three steps. *Divide* takes the next open node and deals its rows to two children.
*Sweep* goes through the columns, partitioning each and searching both halves while they are in
cache. *Settle* opens each child that found a split. A caller may run the steps apart, to share a
large node's sweep between threads. They are one kernel because a second would be compiled anew.
"""

import math

from numba import intp

from rulecraft.kernels import inlined, lean_kernel, subkernel
from rulecraft.kernels.pointers import address, as_pointers
from rulecraft.learn.cart.layout import (
    BEST_FIRST,
    DEPTH_FIRST,
    ID_MASK,
    NO_GAIN,
    Record,
    Table,
    Worker,
)
from rulecraft.learn.cart.partition import partition
from rulecraft.learn.cart.routing import (
    mark_by_subset,
    mark_by_threshold,
    renumber,
    summarise_classes,
    summarise_numbers,
)
from rulecraft.learn.cart.search import CLOSED, is_finished, search_columns, sufficient_gain
from rulecraft.learn.criteria import ENTROPY
from rulecraft.learn.draws import draw_feature, random_share
from rulecraft.learn.queue import dequeue, enqueue

DIVIDE, SWEEP, SETTLE = 1, 2, 4
ALL_STEPS = DIVIDE | SWEEP | SETTLE
# The kernel returns after this much work, so that progress shows and Ctrl-C is heard.
_CELLS_PER_CALL = 2**27
# Columns are partitioned and then searched in blocks that fit the nearest cache.
_CELLS_PER_BLOCK = 2**11


@lean_kernel
def advance(arrays: Table, own_arrays: Worker, steps: int, first: int, last: int) -> None:
    """Run some steps once, sweeping the columns `first:last`; or all of them, round after round.

    Only this function calls `search_columns`: numba would compile it again inside any other.
    For the same reason, every call passes the same types.
    """
    table, worker = as_pointers(arrays), as_pointers(own_arrays)
    state, limits, nodes, found = worker.state, table.limits, table.nodes, worker.found
    drawing = limits.max_features < limits.n_columns
    cells = 0
    while True:
        if steps & DIVIDE:
            state.parent = -1
            if state.next_node:
                state.parent = dequeue(worker.queue, state.n_open, state.order != DEPTH_FIRST)
                state.n_open -= 1
            if state.parent >= 0 and table.n_levels[nodes[state.parent].feature]:
                # Finding the subset again is cheaper than keeping each that was briefly the best.
                column = intp(nodes[state.parent].feature)
                found[0].gain, found[0].sufficient = NO_GAIN, math.inf
                search_columns(table, worker, nodes[state.parent], intp(0), column, column + 1)
            _divide(table, worker)
        child, count = (0, 1) if state.parent < 0 else (intp(nodes[state.parent].left), 2)
        if steps & SWEEP:
            size = nodes[child + count - 1].stop - nodes[child].start
            # Children of up to two rows are done with the first column that varies.
            block = 1 + _CELLS_PER_BLOCK // size * (size > 3)
            for start in range(first, last, block):
                stop = min(start + block, last)
                if count == 2 and not _partition(table, worker, start, stop):
                    break
                for side in range(0 if drawing else count):
                    search_columns(table, worker, nodes[child + side], side, start, stop)
        if steps & SETTLE:
            for side in range(count):
                node = nodes[child + side]
                # As in scikit-learn, draw further columns if none so far can split the node.
                for drawn in range(limits.n_columns if drawing else 0):
                    enough = drawn >= limits.max_features and found[side].gain != NO_GAIN
                    if enough or found[side].gain == CLOSED:
                        break
                    column = _draw(limits, worker, node, drawn)
                    search_columns(table, worker, node, side, column, column + 1)
                _settle(limits, worker, node, child + side, found[side])
        if steps != ALL_STEPS or state.n_open == 0 or state.splits_left == 0:
            return
        following = nodes[worker.queue[state.n_open - 1 if state.order == DEPTH_FIRST else 0].node]
        size = following.stop - following.start
        cells += size * last
        if size > state.pause_rows or cells > _CELLS_PER_CALL or state.n_cuts > state.most_cuts:
            return


@subkernel
def _divide(table: Table, worker: Worker) -> None:
    state, limits = worker.state, table.limits
    first, count = state.next_node, 1
    if state.parent >= 0:
        parent = table.nodes[state.parent]
        words = address(table.words, parent.feature * limits.n_rows + parent.start)
        if table.n_levels[parent.feature]:
            parent.low = state.n_cuts
            n_left = mark_by_subset(words, parent, worker.levels, worker.cuts, table.new_ids)
            state.n_cuts = parent.high
        else:
            n_left = mark_by_threshold(words, parent, table.rows, table.new_ids)
        middle = parent.start + n_left
        renumber(parent, middle, table.rows, table.new_ids, worker.spare)
        left, right = table.nodes[first], table.nodes[first + 1]
        left.start, left.stop, right.start, right.stop = parent.start, middle, middle, parent.stop
        left.depth = right.depth = parent.depth + 1
        parent.left, count = first, 2
        state.splits_left -= 1
    state.next_node += count
    for side in range(count):
        node = table.nodes[first + side]
        if limits.weighted:
            for row in range(node.start, node.stop):
                table.row_weights[row] = table.weights[table.rows[row]]
        if limits.n_classes <= 2 and limits.criterion != ENTROPY:
            varies = summarise_numbers(node, table)
        else:
            varies = summarise_classes(node, table, worker, side)
        may_split = (
            varies
            and node.mass > limits.min_mass
            and node.depth < limits.max_depth
            and node.stop - node.start >= limits.min_rows_split
            and state.splits_left > 0
        )
        node.left = 0
        worker.found[side].gain, worker.found[side].margin = NO_GAIN if may_split else CLOSED, 0
        worker.found[side].sufficient = sufficient_gain(node, table)


@subkernel
def _partition(table: Table, worker: Worker, first: int, last: int) -> bool:
    """Partition the columns `first:last`, unless neither child needs them. Says if it did."""
    parent = table.nodes[worker.state.parent]
    left, right = table.nodes[parent.left], table.nodes[parent.left + 1]
    if is_finished(left, worker.found[0]) and is_finished(right, worker.found[1]):
        return False
    n, middle = parent.stop - parent.start, left.stop
    for column in range(first, last):
        words = address(table.words, column * table.limits.n_rows + parent.start)
        # A constant column is left as it is. Its ids go stale, but it looks constant below too.
        if words[n - 1] > words[0] | ID_MASK:
            partition(words, n, table.new_ids, middle, worker.spare)
    return True


@inlined
def _settle(limits: Record, worker: Worker, node: Record, index: int, found: Record) -> None:
    if found.gain < limits.min_gain:
        worker.state.rows_done += node.stop - node.start
        return
    node.gain, node.feature = found.gain, found.feature
    node.cut, node.missing_left = found.cut, found.missing_left
    state = worker.state
    priority = node.gain if state.order == BEST_FIRST else float(node.stop - node.start)
    enqueue(worker.queue, state.n_open, index, priority, state.order != DEPTH_FIRST)
    state.n_open += 1


@inlined
def _draw(limits: Record, worker: Worker, node: Record, drawn: int) -> int:
    """A random column that is not among the `drawn` that this node has had."""
    columns = worker.columns
    if drawn == 0:
        for index in range(limits.n_columns):
            columns[index] = index
    # Seeded by the node's place, so that it does not matter which thread gets here, or when.
    share = random_share(limits.seed + (node.start << 32 | node.stop), drawn)
    return intp(draw_feature(columns, limits.n_columns, drawn, share))  # type: ignore[no-any-return]
