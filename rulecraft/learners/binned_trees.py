"""Trees over bin codes, as forests and boosting grow them, and how they become `Trees`."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulecraft.errors import LimitError
from rulecraft.kernels import inlined, lean_kernel, subkernel
from rulecraft.kernels.intrinsics import bits_of, from_bits, ix, variable
from rulecraft.kernels.memory import record
from rulecraft.kernels.vectors import Vector, to_bits, where
from rulecraft.learners.binning import BinnedTable, Bins
from rulecraft.learners.building import TreeBuilder, write_code_cuts
from rulecraft.learners.dataset import Dataset, Fitted
from rulecraft.learners.ordinal import with_unlisted_as_missing
from rulecraft.support.threads import parallel_map
from rulecraft.trees import LEAF, Floats, TreeModel, Trees

# The fields mean what they do in `Trees`, but cuts apply to codes, and right is `left + 1`.
NODE = record(
    feature=np.int32,
    left=np.int32,
    cut_start=np.int32,
    cut_stop=np.int32,
    rows=np.int32,
    missing_left=np.bool_,
)

# How far below the truth a gain may be once `ranked` has packed it, as a share.
GAIN_TOLERANCE = 2.0**-23

_PLACES = 2**28 - 1
_NODES_PER_THREAD = 100_000


class BinnedTree(NamedTuple):
    nodes: NDArray[Any]
    cuts: Floats
    values: Floats

    @staticmethod
    def copied(nodes: NDArray[Any], cuts: Floats, values: Floats) -> "BinnedTree":
        """A tree that no longer depends on the workspace it grew in."""
        # As bytes, because NumPy copies padded records field by field.
        return BinnedTree(nodes.view(np.uint8).copy().view(NODE), cuts.copy(), values.copy())


@inlined
def ranked(gain: float, place: int) -> int:
    """Pack a gain of at least 0 with where it was found, so that one `max` finds both.

    The gain keeps single precision, and among equals the first place wins.
    """
    return int(bits_of(gain) | _PLACES) - place


@inlined
def ranked_lanes(gains: Vector, places: Vector) -> Vector:
    """`ranked`, for each lane. A gain below 0 counts as 0."""
    return (to_bits(where(gains > 0.0, gains, 0.0)) | _PLACES) - places


@inlined
def gain_of(rank: int) -> float:
    return float(from_bits(rank & ~_PLACES))


@inlined
def place_of(rank: int) -> int:
    return ~rank & _PLACES


@subkernel
def write_split(
    node: Any,
    bins: Bins,
    codes: Any,
    count: int,
    goes_left: Any,
    most_go_left: bool,
    cuts: Floats,
    at: int,
) -> int:
    """Give a node the cuts that part its ascending `codes[:count]` as `goes_left` says.

    Levels and missing values that the node has not seen follow most of its rows. The cuts go to
    `cuts[at:]`, and their end is returned. `codes` is overwritten.
    """
    node.cut_start = at
    node.missing_left = most_go_left
    if codes[ix(count - 1)] == bins.missing[ix(node.feature)]:
        count -= 1
        node.missing_left = goes_left[ix(codes[ix(count)])]
    if bins.is_text[ix(node.feature)]:
        n_named = variable(0)
        for index in range(count):
            code = codes[ix(index)]
            codes[ix(n_named)] = code
            n_named += goes_left[ix(code)] != most_go_left
        at = write_code_cuts(codes, n_named, not most_go_left, cuts, at)
    else:
        for index in range(1, count):
            if not goes_left[ix(codes[ix(index)])]:
                # Of the thresholds between the two sides, the middle one leaves the most room.
                cuts[ix(at)] = (codes[ix(index - 1)] + codes[ix(index)] - 1) >> 1
                at += 1
                break
    node.cut_stop = at
    return at


def most_cuts(bins: Bins, n_rows: int, n_splits: int) -> int:
    """Room for the cuts of a tree.

    A split of text names levels of its smaller side only, where a row can be log2(n) times.
    """
    n_levels = int(bins.missing.max(where=bins.is_text, initial=0))
    return n_splits + 2 * min(n_levels * n_splits, n_rows * n_rows.bit_length()) + 1


def unit_of(values: Floats) -> float:
    """A power of two that brings values within ±2. Dividing by it is exact."""
    return math.ldexp(0.5, math.frexp(max(values.max(), -values.min()))[1])


def constant_values(data: Dataset) -> Floats:
    """What a leaf holds for the first row's target: probabilities, or the one number."""
    values = np.arange(data.n_classes) == data.y[0] if data.n_classes else data.y[:1]
    return np.asarray(values, np.float64)


def constant_fit(data: Dataset) -> Fitted | None:
    """The model of one rule, if the target has only one value."""
    if (data.y != data.y[0]).any():
        return None
    builder, values = TreeBuilder(), constant_values(data)
    builder.leaf(0, values, data.n_rows, values * data.n_rows if data.n_classes else None)
    return Fitted(TreeModel(data.target, data.inputs, builder.build()), np.zeros(len(data.inputs)))


def assemble(parts: list[BinnedTree], table: BinnedTable, data: Dataset, threads: int) -> Trees:
    """Join the trees, with real thresholds for cuts. `parts` is emptied, to bound memory."""
    starts = np.zeros((len(parts) + 1, 3), np.int64)
    np.cumsum([[len(array) for array in part] for part in parts], axis=0, out=starts[1:])
    n_nodes, n_cuts, n_values = starts[-1].tolist()
    if max(n_nodes, n_cuts) > np.iinfo(np.int32).max:
        raise LimitError(
            f"The model has {n_nodes:,} nodes and {n_cuts:,} cuts, and the limit for each is "
            f"{np.iinfo(np.int32).max:,}. Use fewer or smaller trees."
        )
    links = np.empty((5, n_nodes), np.int32)
    missing_left, rows = np.empty(n_nodes, np.bool_), np.empty(n_nodes)
    cuts, values = np.empty(n_cuts), np.empty((n_values, parts[0].values.shape[1]))
    waiting = dict(enumerate(parts))
    parts.clear()

    def place(index: int) -> None:
        part, at = waiting.pop(index), starts[index]
        cuts[at[1] : at[1] + len(part.cuts)] = part.cuts
        values[at[2] : at[2] + len(part.values)] = part.values
        _place(part.nodes, at, table.bins.is_text, table.edges, links, missing_left, rows, cuts)

    parallel_map(place, range(len(waiting)), min(threads, 1 + n_nodes // _NODES_PER_THREAD))
    feature, left, right, cut_start, cut_stop = links
    roots = starts[:-1, 0].astype(np.int32)
    trees = Trees(
        roots, feature, left, right, missing_left, cut_start, cut_stop, cuts, values, rows
    )
    return with_unlisted_as_missing(trees, data.inputs)


@lean_kernel
def _place(
    nodes: Any,
    starts: Any,
    is_text: Any,
    edges: Floats,
    links: Any,
    missing_left: Any,
    rows: Floats,
    cuts: Floats,
) -> None:
    first_node, first_cut, first_value = starts[0], starts[1], starts[2]
    for index in range(len(nodes)):
        node, at = nodes[ix(index)], ix(first_node + index)
        splits = node.feature != LEAF
        start = first_cut + node.cut_start if splits else 0
        stop = first_cut + node.cut_stop if splits else 0
        links[0, at] = node.feature
        links[1, at] = node.left + (first_node if splits else first_value)
        links[2, at] = node.left + first_node + 1 if splits else 0
        links[3, at] = start
        links[4, at] = stop
        missing_left[at] = node.missing_left & splits
        rows[at] = node.rows
        if stop > start and not is_text[ix(node.feature)]:
            cuts[ix(start)] = edges[ix(node.feature), ix(cuts[ix(start)])]
