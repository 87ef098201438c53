"""The kernel that grows a tree.

One round has three steps. *Divide* takes the next open node and deals its rows to two children.
*Sweep* goes through the columns, partitioning each and searching both halves while they are in
cache. *Settle* opens each child that found a split. A caller may run the steps apart, to share a
large node's sweep between threads. They are one kernel because a second would be compiled anew.
"""

from rulecraft.kernels import inlined, lean_kernel, subkernel
from rulecraft.learn.cart.layout import (
    BEST_FIRST,
    DEPTH_FIRST,
    ID_MASK,
    MISSING_RANK,
    NO_GAIN,
    RANK_SHIFT,
    Pointer,
    Record,
    Table,
    Worker,
    address,
    as_floats,
    below_ties,
)
from rulecraft.learn.cart.partition import partition
from rulecraft.learn.cart.routing import (
    count_present,
    mark_by_subset,
    mark_by_threshold,
    renumber,
    summarise_classes,
    summarise_numbers,
)
from rulecraft.learn.cart.scans import scan_counts, scan_residuals, scan_weights
from rulecraft.learn.cart.subsets import search_subsets
from rulecraft.learn.criteria import ENTROPY, GINI

DIVIDE, SWEEP, SETTLE = 1, 2, 4
ALL_STEPS = DIVIDE | SWEEP | SETTLE
# The gain in `Worker.found` of a child that may not be split.
_CLOSED = -2.0
# The kernel returns after this much work, so that progress shows and Ctrl-C is heard.
_CELLS_PER_CALL = 2**27


@lean_kernel
def advance(table: Table, worker: Worker, steps: int, first: int, last: int) -> None:
    """Run some steps once, sweeping the columns `first:last`; or all of them, round after round."""
    state = worker.state[0]
    cells = 0
    while True:
        if steps & DIVIDE:
            state.parent = _pop(worker) if state.next_node else -1
            _divide(table, worker)
        if steps & SWEEP:
            _sweep(table, worker, first, last)
        if steps & SETTLE:
            _settle(table, worker)
        if steps != ALL_STEPS or state.n_open == 0 or state.splits_left == 0:
            return
        following = table.nodes[worker.open_nodes[0]]
        cells += (following.stop - following.start) * last
        if (
            following.stop - following.start > state.pause_rows
            or cells > _CELLS_PER_CALL
            or state.n_cuts + 2 * len(worker.levels.order) >= len(worker.cuts)
        ):
            return


@inlined
def _children(table: Table, parent: int) -> tuple[int, int]:
    """The first of the nodes being searched, and how many there are."""
    return (0, 1) if parent < 0 else (int(table.nodes[parent].left), 2)


@inlined
def _divide(table: Table, worker: Worker) -> None:
    state, limits = worker.state[0], table.limits[0]
    if state.parent >= 0:
        parent = table.nodes[state.parent]
        middle = parent.start + _mark(table, worker, parent)
        spare = address(worker.spare, 0)
        renumber(parent, middle, address(table.rows, 0), address(table.new_ids, 0), spare)
        parent.left = state.next_node
        left, right = table.nodes[parent.left], table.nodes[parent.left + 1]
        left.start, left.stop, right.start, right.stop = parent.start, middle, middle, parent.stop
        left.depth = right.depth = parent.depth + 1
        state.splits_left -= 1
    first, count = _children(table, state.parent)
    state.next_node += count
    for side in range(count):
        node = table.nodes[first + side]
        varies = _summarise(table, worker, node, side)
        may_split = (
            varies
            and node.mass > limits.min_mass
            and node.depth < limits.max_depth
            and node.stop - node.start >= limits.min_rows_split
            and state.splits_left > 0
        )
        node.left = 0
        worker.found[side].gain = NO_GAIN if may_split else _CLOSED
        worker.found[side].margin = 0


@inlined
def _mark(table: Table, worker: Worker, node: Record) -> int:
    """Mark the rows that the node's split sends left, and count them."""
    words = address(table.words, node.feature * len(table.rows) + node.start)
    marks = address(table.new_ids, 0)
    if table.n_levels[node.feature] == 0:
        return mark_by_threshold(words, node, address(table.rows, 0), marks)
    # Searching one column again is cheaper than keeping every subset that was briefly the best.
    count = search_subsets(
        words,
        node,
        table.limits[0],
        NO_GAIN,
        address(table.residuals, 0),
        address(table.labels, 0),
        address(table.row_weights, 0),
        len(table.weights) > 0,
        worker.levels,
    )[1]
    node.low = worker.state[0].n_cuts
    n_left = mark_by_subset(words, node, worker.levels, count, address(worker.cuts, 0), marks)
    worker.state[0].n_cuts = node.high
    return n_left


@inlined
def _summarise(table: Table, worker: Worker, node: Record, side: int) -> bool:
    limits = table.limits[0]
    rows, y, residuals = address(table.rows, 0), address(table.y, 0), address(table.residuals, 0)
    weights, weighted = address(table.row_weights, 0), len(table.weights) > 0
    if weighted:
        for row in range(node.start, node.stop):
            weights[row] = address(table.weights, 0)[rows[row]]
    if limits.n_classes <= 2 and limits.criterion != ENTROPY:
        return summarise_numbers(node, limits, rows, y, weights, weighted, residuals)
    return summarise_classes(
        node,
        limits,
        rows,
        y,
        weights,
        weighted,
        residuals,
        address(table.labels, 0),
        address(worker.totals, side * limits.n_classes),
        address(worker.by_class, 2 * limits.n_classes),
        address(worker.by_class, 0),
    )


@inlined
def _sweep(table: Table, worker: Worker, first: int, last: int) -> None:
    # With `max_features`, each child draws its own columns once all are partitioned.
    searching = table.limits[0].max_features == len(table.n_levels)
    parent = worker.state[0].parent
    _visit(table, worker, first, last, parent >= 0, 0, _children(table, parent)[1] * searching)


@subkernel
def _visit(
    table: Table,
    worker: Worker,
    first: int,
    last: int,
    partitioning: bool,
    first_side: int,
    last_side: int,
) -> None:
    """Partition the columns `first:last` if asked, and search them for a range of the children."""
    child, count = _children(table, worker.state[0].parent)
    start, middle = table.nodes[child].start, table.nodes[child].stop
    n = table.nodes[child + count - 1].stop - start
    for column in range(first, last):
        if _finished(worker.found[0], middle - start) and (
            count == 1 or _finished(worker.found[1], start + n - middle)
        ):
            return
        words = address(table.words, column * len(table.rows) + start)
        # A constant column is left as it is. Its ids go stale, but it looks constant below too.
        if partitioning and words[n - 1] > words[0] | ID_MASK:
            partition(words, n, address(table.new_ids, 0), middle, address(worker.spare, 0))
        for side in range(first_side, last_side):
            node = table.nodes[child + side]
            if not _finished(worker.found[side], node.stop - node.start):
                _search(table, worker, node, side, column)


@inlined
def _finished(found: Record, n: int) -> bool:
    """Whether a child has no more use for the columns. All splits of two rows are alike."""
    return bool(found.gain == _CLOSED or (n == 2 and found.gain != NO_GAIN))


@inlined
def _search(table: Table, worker: Worker, node: Record, side: int, column: int) -> None:
    """Improve on a child's best split, using one column."""
    found, n = worker.found[side], node.stop - node.start
    words = address(table.words, column * len(table.rows) + node.start)
    if words[n - 1] <= words[0] | ID_MASK:
        return
    best = below_ties(found.gain, node.mass)
    if table.n_levels[column]:
        gain = search_subsets(
            words,
            node,
            table.limits[0],
            best,
            address(table.residuals, 0),
            address(table.labels, 0),
            address(table.row_weights, 0),
            len(table.weights) > 0,
            worker.levels,
        )[0]
        # The margin that the levels would have as evenly spaced numbers.
        _offer(found, n, gain, MISSING_RANK // max(table.n_levels[column] - 1, 1), column)
        return
    # Missing values go right in a first scan, which ends by splitting them off, then left.
    present = count_present(words, n)
    for missing_left in range(1 + (present < n)):
        end = present if missing_left else n
        gain, cut = _scan(table, worker, node, side, words, end, best)
        if cut:
            margin = (words[cut] >> RANK_SHIFT) - (words[cut - 1] >> RANK_SHIFT)
            if _offer(found, n, gain, margin * (cut < present), column):
                found.cut, found.missing_left = cut, end < n


@inlined
def _offer(found: Record, n: int, gain: float, margin: int, column: int) -> bool:
    """Keep a split if it is the best so far. A wider gap is less likely to be chance."""
    margin *= n > 2
    better = gain > found.gain or (gain == found.gain and margin > found.margin)
    if better:
        found.gain, found.margin, found.feature = gain, margin, column
    return bool(better)


@inlined
def _scan(
    table: Table, worker: Worker, node: Record, side: int, words: Pointer, end: int, best: float
) -> tuple[float, int]:
    # The constant flags make each call compile to a loop of its own.
    limits = table.limits[0]
    weights, weighted = address(table.row_weights, 0), len(table.weights) > 0
    if node.n_classes == 0:
        residuals = address(table.residuals, 0)
        if weighted:
            return scan_residuals(words, end, node, limits, best, residuals, weights, weighted)
        return scan_residuals(words, end, node, limits, best, residuals, weights, weighted)
    labels = address(table.labels, 0)
    left, right = address(worker.by_class, 0), address(worker.by_class, limits.n_classes)
    if weighted:
        sums, terms, masses = as_floats(left), as_floats(right), as_floats(address(worker.spare, 0))
        return scan_weights(words, end, node, limits, best, labels, weights, sums, terms, masses)
    totals, entropies = address(worker.totals, side * limits.n_classes), address(table.entropies, 0)
    gini = limits.criterion == GINI
    if gini:
        return scan_counts(
            words, end, node, limits, best, labels, totals, left, right, entropies, gini
        )
    return scan_counts(words, end, node, limits, best, labels, totals, left, right, entropies, gini)


@inlined
def _settle(table: Table, worker: Worker) -> None:
    state, limits = worker.state[0], table.limits[0]
    first, count = _children(table, state.parent)
    for side in range(count):
        node, found = table.nodes[first + side], worker.found[side]
        if limits.max_features < len(table.n_levels) and found.gain != _CLOSED:
            _search_drawn(table, worker, node, side)
        if found.gain < limits.min_gain:
            state.rows_done += node.stop - node.start
            continue
        node.gain, node.feature = found.gain, found.feature
        node.cut, node.missing_left = found.cut, found.missing_left
        if state.order == DEPTH_FIRST:
            priority = float(first + side)
        else:
            priority = node.gain if state.order == BEST_FIRST else float(node.stop - node.start)
        _push(worker, first + side, priority)


@inlined
def _search_drawn(table: Table, worker: Worker, node: Record, side: int) -> None:
    """Search `max_features` random columns, and more if none of them can split the node."""
    limits, columns, n_columns = table.limits[0], address(worker.columns, 0), len(table.n_levels)
    for index in range(n_columns):
        columns[index] = index
    # Seeded by the node's place, so that it does not matter which thread gets here, or when.
    random = _scrambled(_scrambled(limits.seed) ^ (node.start << 32 | node.stop))
    for index in range(n_columns):
        if index >= limits.max_features and worker.found[side].gain != NO_GAIN:
            return
        random = _scrambled(random)
        pick = index + (random >> 32 & ID_MASK) % (n_columns - index)
        column, columns[pick] = int(columns[pick]), columns[index]
        _visit(table, worker, column, column + 1, index < 0, side, side + 1)


@inlined
def _scrambled(state: int) -> int:
    """A step in the manner of SplitMix64, in wrapping signed arithmetic."""
    state -= 0x61C8864680B583EB
    state = (state ^ (state >> 30 & 2**34 - 1)) * -0x40A7B892E31B1A47
    state = (state ^ (state >> 27 & 2**37 - 1)) * -0x6B2FB644ECCEEE15
    return state ^ (state >> 31 & 2**33 - 1)


@inlined
def _push(worker: Worker, node: int, priority: float) -> None:
    nodes, priorities = address(worker.open_nodes, 0), address(worker.priorities, 0)
    at = worker.state[0].n_open
    worker.state[0].n_open += 1
    while at > 0 and priorities[(at - 1) >> 1] < priority:
        above = (at - 1) >> 1
        nodes[at], priorities[at] = nodes[above], priorities[above]
        at = above
    nodes[at], priorities[at] = node, priority


@inlined
def _pop(worker: Worker) -> int:
    nodes, priorities = address(worker.open_nodes, 0), address(worker.priorities, 0)
    worker.state[0].n_open -= 1
    top, last, at = nodes[0], worker.state[0].n_open, 0
    while 2 * at + 1 < last:
        below = 2 * at + 1
        below += below + 1 < last and priorities[below + 1] > priorities[below]
        if priorities[below] <= priorities[last]:
            break
        nodes[at], priorities[at] = nodes[below], priorities[below]
        at = below
    nodes[at], priorities[at] = nodes[last], priorities[last]
    return int(top)
