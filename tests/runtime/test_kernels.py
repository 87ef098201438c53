"""Both kernels against a plain reading of `Trees`, on shapes that random rules never reach."""

from bisect import bisect_left

import numpy as np
import pandas as pd
import polars as pl
import pytest

from rulecraft import ir
from rulecraft.runtime.cells import Cells
from rulecraft.runtime.evaluator import Evaluator
from rulecraft.runtime.sieve import Sieve
from rulecraft.runtime.sweeper import Sweeper
from rulecraft.runtime.walker import Walker
from rulecraft.trees import LEAF, TreeModel, Trees

LARGEST = np.finfo(float).max
EXTREMES = [-np.inf, -LARGEST, -1e300, -5e-324, -0.0, 0.0, 5e-324, 1e-300, 1e300, LARGEST, np.inf]


def random_tree(random, pools, n_leaves, width, most_cuts):
    """Each column's cuts are drawn from its pool."""
    nodes, cuts, open_leaves = [None], [], [0]
    for _ in range(n_leaves - 1):
        node = open_leaves.pop(random.integers(len(open_leaves)))
        column = random.integers(len(pools))
        count = random.choice([1, 1, random.integers(most_cuts + 1)]) if most_cuts > 1 else 1
        first = len(cuts)
        cuts += sorted(random.choice(pools[column], count))
        nodes[node] = column, len(nodes), len(nodes) + 1, random.integers(2), first, len(cuts)
        open_leaves += [len(nodes), len(nodes) + 1]
        nodes += [None, None]
    for row, node in enumerate(open_leaves):
        nodes[node] = LEAF, row, 0, 0, 0, 0
    feature, left, right, missing, start, stop = np.array(nodes, np.int32).T
    values = random.normal(size=(n_leaves, width))
    root = np.zeros(1, np.int32)
    return Trees(root, feature, left, right, missing == 1, start, stop, np.array(cuts), values)


def plain_leaf(trees, node, row):
    while trees.feature[node] != LEAF:
        x = row[trees.feature[node]]
        below = bisect_left(trees.cuts[trees.cut_start[node] : trees.cut_stop[node]], x)
        goes_left = trees.missing_left[node] if x != x else below % 2 == 0
        node = trees.left[node] if goes_left else trees.right[node]
    return node


def probes(random, pools, is_text, n_rows):
    columns = []
    for pool, text in zip(pools, is_text, strict=True):
        with np.errstate(over="ignore"):
            beside = [np.nextafter(pool, np.inf), np.nextafter(pool, -np.inf), EXTREMES]
        near = (
            np.floor(np.append(pool, pool + 1)).clip(0) if text else np.concatenate([pool, *beside])
        )
        columns.append(np.where(random.random(n_rows) < 0.1, np.nan, random.choice(near, n_rows)))
    return np.stack(columns, axis=1)


POOLS = {
    "smooth": lambda random: (random.normal(size=3000), False),
    "skewed": lambda random: (np.exp(random.normal(size=3000) * 9), False),
    "extreme": lambda random: (np.array(EXTREMES), False),
    "one cut": lambda random: (np.array([2.5]), False),
    "few levels": lambda random: (np.arange(-1.0, 5), True),
    "many levels": lambda random: (np.arange(-1.0, 700) + 0.5 * random.integers(2, size=701), True),
    "sparse levels": lambda random: (np.arange(-1.0, 9e5, 3e4), True),
}


@pytest.mark.parametrize("most_cuts", [1, 9])
@pytest.mark.parametrize("kinds", [[name] for name in POOLS] + [list(POOLS)], ids="+".join)
def test_kernels_give_the_plain_sums_bit_for_bit(kinds, most_cuts):
    random = np.random.default_rng(len(kinds[0]) + most_cuts)
    pools, is_text = zip(*[POOLS[kind](random) for kind in kinds], strict=True)
    sizes = [1, 2, 31, 256, 64, 255, 256]
    trees = Trees.concatenate([random_tree(random, pools, n, 2, most_cuts) for n in sizes])
    X = probes(random, pools, is_text, 1100)
    outputs = random.integers(2, size=len(sizes), dtype=np.int32)
    expected = np.zeros((len(X), 3))
    for root, output in zip(trees.roots, outputs, strict=True):
        leaves = [plain_leaf(trees, root, row) for row in X.tolist()]
        expected[:, output : output + 2] += trees.values[trees.left[leaves]]
    cells = Cells.of_matrix(X, np.arange(len(kinds)))
    for kernel in Walker(trees, np.array(is_text)), Sweeper.plan(trees, len(kinds)):
        scores = np.zeros((len(X) - 7, 3))
        kernel.add_scores(cells.between(7, len(X)), outputs, scores)
        np.testing.assert_array_equal(scores, expected[7:])


@pytest.mark.parametrize("most_cuts", [1, 9])
def test_the_sieve_finds_the_plain_leaves(most_cuts):
    random = np.random.default_rng(most_cuts)
    pools, is_text = zip(*[make(random) for make in POOLS.values()], strict=True)
    trees = random_tree(random, pools, 200, 1, most_cuts)
    X = probes(random, pools, is_text, 600)
    expected = trees.left[[plain_leaf(trees, 0, row) for row in X.tolist()]]
    for matrix in X, np.asfortranarray(X):
        for stop in 7, 8, 71, 263, 600:
            cells, leaves = (
                Cells.of_matrix(matrix, np.arange(len(pools))),
                np.full(600, -1, np.int32),
            )
            Sieve(trees).find_leaves(cells.between(7, stop), 0, leaves[7:stop])
            assert leaves.tolist() == [-1] * 7 + expected[7:stop].tolist() + [-1] * (600 - stop)


def test_a_tree_with_more_leaves_than_a_byte_holds_is_not_swept():
    trees = random_tree(np.random.default_rng(0), [np.arange(9.0)], 257, 1, 1)
    assert Sweeper.plan(trees, 1) is None


def unaligned(X):
    buffer = np.zeros(X.nbytes + 1, np.uint8)[1:].view(X.dtype).reshape(X.shape)
    buffer[:] = X
    return buffer


LAYOUTS = {
    "rows": np.ascontiguousarray,
    "columns": np.asfortranarray,
    "float32": lambda X: X.astype(np.float32),
    "integers": lambda X: X.astype(np.int16),
    "big-endian": lambda X: X.astype(">f8"),
    "backwards": lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
    "strided": lambda X: X.repeat(2, axis=0).repeat(3, axis=1)[::2, ::3],
    "unaligned": unaligned,
    "objects": lambda X: X.astype(object),
    "lists": lambda X: X.tolist(),
    "frame": lambda X: pd.DataFrame(X, columns=list("abcd"), copy=False),
    "mappings": lambda X: [dict(zip("dcba", row[::-1], strict=True)) for row in X.tolist()],
    "Polars": lambda X: pl.DataFrame(X[:, ::-1], list("dcba")).cast({"a": pl.Float32, "b": int}),
    "mixed frame": lambda X: pd.DataFrame(X, columns=list("abcd")).astype({"a": "f4", "b": int}),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(("n_trees", "n_leaves"), [(1, 300), (3, 300), (3, 20)])
def test_every_layout_gives_the_same_leaves_and_values(layout, n_trees, n_leaves):
    random = np.random.default_rng(n_trees)
    pools = [np.arange(20.0)] * 3  # The fourth column is never tested.
    trees = Trees.concatenate([random_tree(random, pools, n_leaves, 1, 1) for _ in range(n_trees)])
    inputs = tuple(ir.Input(name, "number") for name in "abcd")
    scoring = ir.Scoring((0.0,)) if n_trees > 1 else None
    evaluator = Evaluator.from_trees(TreeModel(ir.Target("y"), inputs, trees, scoring))
    X = random.integers(21, size=(100, 4)).astype(float)
    nodes = np.array([[plain_leaf(trees, root, row) for root in trees.roots] for row in X])
    ordinals = (np.cumsum(trees.feature == LEAF) - 1)[nodes] % n_leaves
    values = sum(trees.values[trees.left[nodes], 0].T)
    for times in 1, 170:
        found = evaluator.run(LAYOUTS[layout](np.tile(X, (times, 1))), n_jobs=2)
        np.testing.assert_array_equal(found.values(), np.tile(values, times))
        np.testing.assert_array_equal(found.leaves(), np.tile(ordinals, (times, 1)))
