"""Three ways to hold a large ensemble as data. Each adds the leaves in the members' order.

A value's *rank* among sorted cuts is the number of cuts below it.

Masks, after QuickScorer (Lucchese et al., 2015). A tree has a 32-bit word for every 32 leaves.
Each column has a row of words for each rank, and a last one for a missing value: the leaves that
such a value leaves possible. The rows of a row's values are ANDed, and the lowest bit that
remains in a word is its leaf. The rows take megabytes, so the code builds them when it is loaded.
    used, cut_starts      the group's columns, and where each one's cuts begin (and the last end)
    clears                4 per entry: word, first row, end row, and the bits to keep there
    leaf_starts           for each word, where its leaves begin

Walking takes any tree.
    roots                 3 per tree: root, first score, number of scores
    nodes                 6 per node: column, first cut, number of cuts, and where to go for an
                          even rank, an odd rank and a missing value. A negative place is a leaf,
                          whose values begin at -1 - place.

Sweeping, as in `runtime.sweeper`, applies each split to a block of rows in a loop that compilers
turn into vector instructions. A lane holds a byte for each row, which is 255 if the value is
missing. A row's place is the first leaf that it can still reach, which is one byte too.
    lanes                 4 per lane: column, first cut, number of cuts, a mask for the rank
    trees                 4 per tree: number of splits, first leaf value, first score, scores
    splits                5 per split: lane, place, start, span, step. A row at that place moves
                          on by `step` if (byte - start) modulo 256 is at most `span`.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate, pairwise

from rulecraft.emit.code.lowering.tree_columns import Split, Tree
from rulecraft.emit.code.program import Table, TreeGroup

_WORD_BITS = 32
_WORDS_PER_GROUP = 128
_WORDS_PER_CACHE_LINE = 16
_MOST_MASKED_LEAVES = 128
_MOST_MASK_WORDS = 2**24  # 64 MB
_LEAVES_PER_WALKED_GROUP = 50_000
_MOST_LANES = 256
_CUTS_PER_LANE = 254
_MISSING_BYTE = 255
# Rough costs, in processor cycles, by which a method is chosen.
_WALK_STEP, _SEARCH, _MASK_WORD, _SWEPT_SPLIT = 10, 20, 0.25, 0.4


def tree_groups(
    trees: list[Tree], new_name: Callable[[str], str], builds_masks: bool
) -> tuple[TreeGroup, ...]:
    if builds_masks and (groups := _groups_for_masks(trees)):
        return tuple(_masked(new_name("trees"), group) for group in groups)
    groups = _batched(trees, lambda tree: len(tree.leaves), _LEAVES_PER_WALKED_GROUP)
    return tuple(_walked(new_name("trees"), group) for group in groups)


def _batched(trees: Iterable[Tree], size: Callable[[Tree], int], most: int) -> list[list[Tree]]:
    groups: list[list[Tree]] = []
    total = 0
    for tree in trees:
        if not groups or total + size(tree) > most:
            groups.append([])
            total = 0
        groups[-1].append(tree)
        total += size(tree)
    return groups


def _walking_cost(trees: list[Tree]) -> float:
    return _WALK_STEP * sum(1 + math.log2(len(tree.leaves)) for tree in trees)


def _n_words(tree: Tree) -> int:
    return math.ceil(len(tree.leaves) / _WORD_BITS)


def _cuts_by_column(splits: Iterable[Split]) -> dict[int, list[float]]:
    cuts: dict[int, set[float]] = {}
    for split in splits:
        cuts.setdefault(split.column, set()).update(split.cuts)
    return {column: sorted(cuts[column]) for column in sorted(cuts)}


def _groups_for_masks(trees: list[Tree]) -> list[list[Tree]]:
    """Groups of trees that add to one score, or none if walking would be the better way."""
    if any(len(tree.leaves) > _MOST_MASKED_LEAVES or len(tree.leaves[0]) > 1 for tree in trees):
        return []
    by_score: dict[int, list[Tree]] = {}
    for tree in trees:
        by_score.setdefault(tree.output, []).append(tree)
    groups = [g for own in by_score.values() for g in _batched(own, _n_words, _WORDS_PER_GROUP)]
    cost, memory = 0.0, 0
    for group in groups:
        cuts = _cuts_by_column(split for tree in group for split in tree.splits)
        words = max(sum(map(_n_words, group)), _WORDS_PER_CACHE_LINE)
        cost += len(cuts) * (_SEARCH + words * _MASK_WORD) + words
        memory += words * sum(len(each) + 2 for each in cuts.values())
    return groups if cost < _walking_cost(trees) and memory <= _MOST_MASK_WORDS else []


def _masked(name: str, trees: list[Tree]) -> TreeGroup:
    cuts = _cuts_by_column(split for tree in trees for split in tree.splits)
    starts = list(accumulate(map(len, cuts.values()), initial=0))
    rows = {
        column: _ColumnRows(own, starts[at] + 2 * at)
        for at, (column, own) in enumerate(cuts.items())
    }
    clears: list[int] = []
    leaf_starts: list[int] = []
    leaves = [0.0]  # For the words that fill up the last cache line.
    for tree in trees:
        for split in tree.splits:
            # In one word, the leaves after the right one need no clearing. In several they do,
            # so that the other words are left with only the zero that follows their leaves.
            sides = [(False, split.first, split.middle), (True, split.middle, split.end)]
            for holds, first, end in sides[: 1 if _n_words(tree) == 1 else 2]:
                for first_row, end_row in rows[split.column].where(split, holds):
                    for word, kept in _bits_without(first, end):
                        clears += [len(leaf_starts) + word, first_row, end_row, kept]
        for first in range(0, len(tree.leaves), _WORD_BITS):
            leaf_starts.append(len(leaves))
            leaves += [value for (value,) in tree.leaves[first : first + _WORD_BITS]]
            if _n_words(tree) > 1:
                leaves.append(0.0)
    leaf_starts += [0] * (-len(leaf_starts) % _WORDS_PER_CACHE_LINE)
    tables = (
        Table("used", "integers", tuple(cuts)),
        Table("cut_starts", "integers", tuple(starts)),
        Table("cuts", "numbers", tuple(cut for own in cuts.values() for cut in own)),
        Table("clears", "integers", tuple(clears)),
        Table("leaf_starts", "integers", tuple(leaf_starts)),
        Table("leaves", "numbers", tuple(leaves)),
    )
    return TreeGroup(name, "masked", tables, trees[0].output)


class _ColumnRows:
    def __init__(self, cuts: list[float], first: int) -> None:
        self._above = {cut: first + rank for rank, cut in enumerate(cuts, 1)}
        self._first = first
        self._missing = first + len(cuts) + 1

    def where(self, split: Split, holds: bool) -> list[tuple[int, int]]:
        """The ranges of rows on which the split's test gives this answer."""
        edges = [self._first, *(self._above[cut] for cut in split.cuts), self._missing]
        ranges = list(pairwise(edges))[0 if split.holds_lowest == holds else 1 :: 2]
        if split.holds_missing == holds:
            joins = ranges and ranges[-1][1] == self._missing
            ranges.append((ranges.pop()[0] if joins else self._missing, self._missing + 1))
        return ranges


def _bits_without(first: int, end: int) -> Iterator[tuple[int, int]]:
    """Each word that holds some of these leaves, with its other bits as a signed number."""
    cleared = (1 << end) - (1 << first)
    for word in range(first // _WORD_BITS, (end - 1) // _WORD_BITS + 1):
        kept = ~(cleared >> (word * _WORD_BITS)) % 2**_WORD_BITS
        yield word, kept - 2**_WORD_BITS if kept >= 2 ** (_WORD_BITS - 1) else kept


class _Runs:
    """An array of numbers in which each distinct run is kept once."""

    def __init__(self) -> None:
        self.numbers: list[float] = []
        self._starts: dict[tuple[float, ...], int] = {}

    def start_of(self, run: tuple[float, ...]) -> int:
        if run not in self._starts:
            self._starts[run] = len(self.numbers)
            self.numbers += run
        return self._starts[run]


def _walked(name: str, trees: list[Tree]) -> TreeGroup:
    cuts, leaves = _Runs(), _Runs()
    roots: list[int] = []
    nodes: list[int] = []
    for tree in trees:
        places = [-1 - leaves.start_of(leaf) for leaf in tree.leaves]
        roots += [len(nodes) if tree.splits else places[0], tree.output, len(tree.leaves[0])]
        for split in tree.splits:
            # A side with n leaves has n - 1 nodes, which come directly after their parent's.
            n_held = split.middle - split.first
            held = places[split.first] if n_held == 1 else len(nodes) + 6
            is_leaf = split.end - split.middle == 1
            failed = places[split.middle] if is_leaf else len(nodes) + 6 * n_held
            nodes += [split.column, cuts.start_of(split.cuts), len(split.cuts)]
            nodes += [held, failed] if split.holds_lowest else [failed, held]
            nodes.append(held if split.holds_missing else failed)
    tables = (
        Table("roots", "integers", tuple(roots)),
        Table("nodes", "integers", tuple(nodes)),
        Table("cuts", "numbers", tuple(cuts.numbers)),
        Table("leaves", "numbers", tuple(leaves.numbers)),
    )
    return TreeGroup(name, "walked", tables)


def swept_trees(trees: list[Tree]) -> tuple[Table, ...]:
    """Empty if a place or a lane would not fit a byte, or if walking would be quicker."""
    every_split = [split for tree in trees for split in tree.splits]
    cuts, lanes, homes = _lanes(every_split)
    n_lanes = len(lanes) // 4
    cost = n_lanes * _SEARCH + len(every_split) * _SWEPT_SPLIT + len(trees)
    fits = 0 < n_lanes <= _MOST_LANES and all(len(tree.leaves) <= 256 for tree in trees)
    if not fits or cost > _walking_cost(trees):
        return ()
    headers: list[int] = []
    leaves: list[float] = []
    for tree in trees:
        headers += [len(tree.splits), len(leaves), tree.output, len(tree.leaves[0])]
        leaves += [value for leaf in tree.leaves for value in leaf]
    splits: list[int] = []
    for split in every_split:
        lane, rank = homes[split.column, split.cuts]
        # The bytes that fail the test are one range if 255 is taken to lie next to 0.
        first, last = (rank + 1, _MISSING_BYTE - 1) if split.holds_lowest else (0, rank)
        if not split.holds_missing:
            first, last = (first, _MISSING_BYTE) if split.holds_lowest else (-1, last)
        splits += [lane, split.first, first % 256, last - first, split.middle - split.first]
    return (
        Table("lanes", "integers", tuple(lanes)),
        Table("cuts", "numbers", tuple(cuts)),
        Table("trees", "integers", tuple(headers)),
        Table("splits", "bytes", tuple(splits)),
        Table("leaves", "numbers", tuple(leaves)),
    )


def _lanes(
    splits: list[Split],
) -> tuple[list[float], list[int], dict[tuple[int, tuple[float, ...]], tuple[int, int]]]:
    """The cuts, the lanes, and for each test its lane and the highest byte on its lower side."""
    cuts: list[float] = []
    lanes: list[int] = []
    homes: dict[tuple[int, tuple[float, ...]], tuple[int, int]] = {}
    for column, own in _cuts_by_column(s for s in splits if len(s.cuts) == 1).items():
        for first in range(0, len(own), _CUTS_PER_LANE):
            run = own[first : first + _CUTS_PER_LANE]
            homes |= {(column, (cut,)): (len(lanes) // 4, rank) for rank, cut in enumerate(run)}
            lanes += [column, len(cuts), len(run), 255]
            cuts += run
    for split in splits:  # A test with several cuts gets a lane of its own: its rank, modulo 2.
        if (split.column, split.cuts) not in homes:
            homes[split.column, split.cuts] = len(lanes) // 4, 0
            lanes += [split.column, len(cuts), len(split.cuts), 1]
            cuts += split.cuts
    return cuts, lanes, homes
