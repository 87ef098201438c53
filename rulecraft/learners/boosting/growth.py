"""The one kernel that every member of the team runs, and its handle in Python."""

from rulecraft.kernels import inlined, lean_kernel
from rulecraft.kernels.intrinsics import variable
from rulecraft.kernels.team import await_tasks, await_ticket, finish, post, take
from rulecraft.learners.binned_trees import BinnedTree
from rulecraft.learners.boosting.losses import update_derivatives
from rulecraft.learners.boosting.planning import (
    ADD,
    DERIVATIVES,
    DONE,
    PARTITION,
    SAMPLE,
    SEARCH,
    WANT_DERIVATIVES,
    WANT_TREE,
    next_step,
)
from rulecraft.learners.boosting.scales import measure_squares
from rulecraft.learners.boosting.search import merge_column, search_column, subtract_column
from rulecraft.learners.boosting.shards import (
    add_tree,
    clear_cells,
    fill_histogram,
    partition_rows,
    sample_rows,
)
from rulecraft.learners.boosting.workspace import Workspace


def begin(work: Workspace) -> None:
    """Work out the derivatives and losses of the starting scores."""
    work.state["step"] = WANT_DERIVATIVES
    run_member(work, 0)


def grow_tree(work: Workspace, output: int, seed: int) -> BinnedTree:
    """Grow a tree and add it to the scores. A round's last tree also updates the derivatives."""
    state, tree = work.state[0], work.tree
    state["step"], state["output"], state["seed"] = WANT_TREE, output, seed
    run_member(work, 0)
    n_nodes, n_cuts = state["n_nodes"], state["n_cuts"]
    return BinnedTree.copied(
        tree.nodes[:n_nodes], tree.cuts[:n_cuts], tree.values[: n_nodes // 2 + 1]
    )


@lean_kernel
def run_member(work: Workspace, member: int) -> None:
    """The leader returns when what was asked for is done, and a helper when it is idle."""
    state, board = work.state[0], work.board
    while member == 0 or await_ticket(board, member):
        stop = member + 1
        if member == 0:
            state.step = next_step(work)
            if state.step == DONE:
                return
            stop = len(work.histograms.keys) if state.step == SEARCH else len(work.shards.cells)
            post(board, stop)
        for task in range(member, stop):
            if take(board, task):
                if state.step == SEARCH:
                    _search_columns(work, task)
                else:
                    _work_on_shard(work, task)
                finish(board)
        if member == 0:
            await_tasks(board)


@inlined
def _work_on_shard(work: Workspace, shard: int) -> None:
    state, shards, rows, limits = work.state[0], work.shards, work.rows, work.limits
    if state.step == DERIVATIVES:
        update_derivatives(rows, shards, shard, limits.n_classes)
    elif state.step == ADD:
        add_tree(shards, shard, work.tree, state.n_nodes, rows.scores[state.output])
    else:
        derivatives, offsets = rows.derivatives[state.output], work.histograms.offsets
        if state.step == SAMPLE:
            start, stop = shards.starts[shard, 0], shards.starts[shard + 1, 0]
            measure_squares(
                derivatives, start, stop, shards.magnitudes[shard, state.output], state.max_gradient
            )
            sample_rows(shards, shard, rows.held_out, limits.subsample, state.seed)
        elif state.step == PARTITION:
            codes = work.bins.by_column[work.tree.nodes[state.parent].feature]
            partition_rows(
                shards, shard, state.parent, state.n_nodes - 2, codes, work.tree.goes_left
            )
        if state.histogram_node >= 0:
            clear_cells(shards.cells[shard], offsets, work.bins.missing)
            fill_histogram(
                shards, shard, work.bins.by_row, derivatives, offsets, state, limits.count_bits
            )


@inlined
def _search_columns(work: Workspace, task: int) -> None:
    """Finish the histograms of this task's share of the columns, and search them."""
    state, histograms, growth = work.state[0], work.histograms, work.tree.growth
    n_columns, n_tasks = len(work.bins.missing), len(histograms.keys)
    sums = histograms.sums[growth[state.histogram_node].slot]
    for column in range(task * n_columns // n_tasks, (task + 1) * n_columns // n_tasks):
        first = histograms.offsets[column]
        stop = first + work.bins.missing[column] + 1
        merge_column(work.shards.cells, first, stop, sums)
        if state.sibling >= 0:
            subtract_column(histograms.sums[growth[state.sibling].slot], sums, first, stop)
        for side in range(2):
            rank = 0
            if histograms.drawn[side, column]:
                node = growth[state.sibling if side else state.histogram_node]
                direction = variable(work.directions[column])
                rank = search_column(
                    histograms, work.bins, work.limits, state, node, column, direction, task
                )
            histograms.ranks[side, column] = rank
