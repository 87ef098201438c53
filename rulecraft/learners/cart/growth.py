"""The kernel that grows a tree.

One round has three steps. SPLIT_ROWS takes the next open node and sends its rows to two children.
SWEEP goes through the columns, partitioning each and searching both halves while they are in
cache. ENQUEUE opens each child that found a split. A caller may run the steps apart, to share a
large node's sweep between threads. They are one kernel because a second would be compiled anew.
"""

import math

from numba import intp

from rulecraft.kernels import inlined, lean_kernel, subkernel
from rulecraft.kernels.pointers import address, as_pointers
from rulecraft.learners.cart.constraints import bound_children
from rulecraft.learners.cart.partition import (
    mark_by_subset,
    mark_by_threshold,
    partition,
    renumber,
    summarise_classes,
    summarise_numbers,
)
from rulecraft.learners.cart.search import CLOSED, is_finished, search_columns, sufficient_gain
from rulecraft.learners.cart.workspace import (
    BEST_FIRST,
    DEPTH_FIRST,
    ID_MASK,
    NO_GAIN,
    Record,
    Worker,
    Workspace,
)
from rulecraft.learners.criteria import ENTROPY
from rulecraft.learners.draws import draw_feature, random_share
from rulecraft.learners.queue import dequeue, enqueue

SPLIT_ROWS, SWEEP, ENQUEUE = 1, 2, 4
ALL_STEPS = SPLIT_ROWS | SWEEP | ENQUEUE
# The kernel returns after this much work, so that progress shows and Ctrl-C is heard.
_CELLS_PER_CALL = 2**27
# Columns are partitioned and then searched in blocks that fit the nearest cache.
_CELLS_PER_BLOCK = 2**11


@lean_kernel
def grow_nodes(arrays: Workspace, own_arrays: Worker, steps: int, first: int, last: int) -> None:
    """Run some steps once, sweeping the columns `first:last`; or all of them, round after round.

    Only this function calls `search_columns`: numba would compile it again inside any other.
    For the same reason, every call passes the same types.
    """
    work, worker = as_pointers(arrays), as_pointers(own_arrays)
    state, limits, nodes, found = worker.state, work.limits, work.nodes, worker.found
    drawing = limits.max_features < limits.n_columns
    cells = 0
    while True:
        if steps & SPLIT_ROWS:
            state.parent = -1
            if state.next_node:
                state.parent = dequeue(worker.queue, state.n_open, state.order != DEPTH_FIRST)
                state.n_open -= 1
            if state.parent >= 0 and work.n_levels[nodes[state.parent].feature]:
                # Finding the subset again is cheaper than keeping each that was briefly the best.
                column = intp(nodes[state.parent].feature)
                found[0].gain, found[0].sufficient = NO_GAIN, math.inf
                search_columns(work, worker, nodes[state.parent], intp(0), column, column + 1)
            _split_rows(work, worker)
        child, count = (0, 1) if state.parent < 0 else (intp(nodes[state.parent].left), 2)
        if steps & SWEEP:
            size = nodes[child + count - 1].stop - nodes[child].start
            # Children of up to two rows are done with the first column that varies.
            block = 1 + _CELLS_PER_BLOCK // size if size > 3 else 1
            for start in range(first, last, block):
                stop = min(start + block, last)
                if count == 2 and not _partition(work, worker, start, stop):
                    break
                if drawing:
                    continue  # The columns are drawn and searched in the next step.
                for side in range(count):
                    search_columns(work, worker, nodes[child + side], side, start, stop)
        if steps & ENQUEUE:
            for side in range(count):
                node = nodes[child + side]
                # As in scikit-learn, draw further columns if none so far can split the node.
                drawn = intp(0)
                while drawing and drawn < limits.n_columns:
                    enough = drawn >= limits.max_features and found[side].gain != NO_GAIN
                    if enough or found[side].gain == CLOSED:
                        break
                    column = _draw(limits, worker, node, drawn)
                    search_columns(work, worker, node, side, column, column + 1)
                    drawn += 1
                _enqueue_if_worthwhile(limits, worker, node, child + side, found[side])
        if steps != ALL_STEPS or state.n_open == 0 or state.splits_left == 0:
            return
        following = nodes[worker.queue[state.n_open - 1 if state.order == DEPTH_FIRST else 0].node]
        size = following.stop - following.start
        cells += size * last
        if size > state.pause_rows or cells > _CELLS_PER_CALL or state.n_cuts > state.most_cuts:
            return


@subkernel
def _split_rows(work: Workspace, worker: Worker) -> None:
    state, limits = worker.state, work.limits
    first, count = state.next_node, 1
    if state.parent >= 0:
        parent = work.nodes[state.parent]
        words = address(work.words, parent.feature * limits.n_rows + parent.start)
        if work.n_levels[parent.feature]:
            parent.low = state.n_cuts
            n_left = mark_by_subset(words, parent, worker.levels, worker.cuts, work.new_ids)
            state.n_cuts = parent.high
        else:
            n_left = mark_by_threshold(words, parent, work.rows, work.new_ids)
        middle = parent.start + n_left
        renumber(parent, middle, work.rows, work.new_ids, worker.spare)
        left, right = work.nodes[first], work.nodes[first + 1]
        left.start, left.stop, right.start, right.stop = parent.start, middle, middle, parent.stop
        left.depth = right.depth = parent.depth + 1
        bound_children(work, parent, left, right)
        parent.left, count = first, 2
        state.splits_left -= 1
    state.next_node += count
    for side in range(count):
        node = work.nodes[first + side]
        if limits.weighted:
            for row in range(node.start, node.stop):
                work.row_weights[row] = work.weights[work.rows[row]]
        if limits.n_classes <= 2 and limits.criterion != ENTROPY:
            varies = summarise_numbers(node, work)
        else:
            varies = summarise_classes(node, work, worker, side)
        may_split = (
            varies
            and node.mass > limits.min_mass
            and node.depth < limits.max_depth
            and node.stop - node.start >= limits.min_rows_split
            and state.splits_left > 0
        )
        node.left = 0
        worker.found[side].gain, worker.found[side].margin = NO_GAIN if may_split else CLOSED, 0
        worker.found[side].sufficient = sufficient_gain(node, work)


@subkernel
def _partition(work: Workspace, worker: Worker, first: int, last: int) -> bool:
    """Partition the columns `first:last`, unless neither child needs them. Says if it did."""
    parent = work.nodes[worker.state.parent]
    left, right = work.nodes[parent.left], work.nodes[parent.left + 1]
    if is_finished(left, worker.found[0]) and is_finished(right, worker.found[1]):
        return False
    n, middle = parent.stop - parent.start, left.stop
    for column in range(first, last):
        words = address(work.words, column * work.limits.n_rows + parent.start)
        # A constant column is left as it is. Its ids go stale, but it looks constant below too.
        if words[n - 1] > words[0] | ID_MASK:
            partition(words, n, work.new_ids, middle, worker.spare)
    return True


@inlined
def _enqueue_if_worthwhile(
    limits: Record, worker: Worker, node: Record, index: int, found: Record
) -> None:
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
