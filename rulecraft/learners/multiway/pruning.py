"""C4.5's collapse and error-based pruning, and the choice of a route for missing values.

The walk keeps rows in one array, used as a stack. A branch without fractional rows works in
place; one with them is copied to the free space above its parent.
"""

import math
from typing import Any

import numpy as np

from rulecraft.kernels import inlined, kernel, lean_kernel, subkernel
from rulecraft.kernels.intrinsics import variable
from rulecraft.learners.building import with_room
from rulecraft.learners.multiway.growth import MultiwayTree, root_part
from rulecraft.learners.multiway.partition import (
    Scratch,
    copy_part,
    count_part,
    most_branches,
    new_scratch,
    partition,
    size_of,
    weight_and_errors,
)
from rulecraft.learners.multiway.table import CodedTable
from rulecraft.learners.multiway.workspace import BY_CATEGORY, PART, TOLERANCE, Pruning, Records
from rulecraft.trees import LEAF, Floats

_COLLAPSE_SLACK = 0.001
# The simpler tree wins unless it is estimated to make this many more errors.
_PRUNING_SLACK = 0.1 + TOLERANCE
_ABSENT = -1


@lean_kernel
def collapse(nodes: Records) -> None:
    """Make a leaf of each grown subtree that makes no fewer training errors than a leaf would."""
    for at in range(len(nodes) - 1, -1, -1):
        node = nodes[at]
        if node["feature"] != LEAF:
            errors = _errors_of_children(nodes, node)
            if errors >= node["errors"] - _COLLAPSE_SLACK:
                node["feature"] = LEAF
            node["errors"] = errors


def prune_and_route(
    table: CodedTable, entries: Records, tree: MultiwayTree, pruning: Pruning
) -> MultiwayTree:
    """Prune from the leaves up, and give each split that remains its `missing_child`."""
    n_classes = tree.counts.shape[1]
    scratch, stack = new_scratch(len(entries)), root_part(len(entries))
    nodes, counts, n_nodes = _walk(
        table, pruning, entries, scratch, stack, tree.nodes, tree.counts.ravel(), n_classes
    )
    return MultiwayTree(nodes[:n_nodes], counts[: n_nodes * n_classes].reshape(n_nodes, n_classes))


@kernel
def _walk(
    table: CodedTable,
    pruning: Pruning,
    entries: Records,
    scratch: Scratch,
    stack: Records,
    nodes: Records,
    counts: Floats,
    n_classes: int,
) -> tuple[Records, Floats, int]:
    """Visit each part twice: to count and partition its rows, and after its children to judge it.

    The node then stays, becomes a leaf, or takes its heaviest child's split and starts again.
    """
    n_nodes, height = len(nodes), variable(1)
    while height > 0:
        part = stack[height - 1]
        at = part["node"]
        node, own = nodes[at], counts[at * n_classes : (at + 1) * n_classes]
        if not part["opened"]:
            count_part(part, entries, own)
            node["label"] = _majority(own)
            if node["feature"] != LEAF:
                part["opened"] = True
                entries, stack, added = _open(
                    table, node, entries, scratch, stack, height - 1, height
                )
                if added > node["n_children"]:
                    nodes = with_room(nodes, n_nodes + added)
                    counts = with_room(counts, (n_nodes + added) * n_classes)
                    _add_branches(nodes, at, stack, height, added, n_nodes)
                    n_nodes += added
                for child in range(added):
                    stack[height + child]["node"] = nodes[at]["first_child"] + child
                height += added
                continue
        as_leaf = _estimated_errors(own, pruning)
        if node["feature"] == LEAF:
            node["errors"] = as_leaf
            height -= 1
            continue
        node["errors"] = _errors_of_children(nodes, node)
        heaviest = _heaviest_child(node, counts, n_classes)
        if pruning.enabled:
            raised, limit = math.inf, node["errors"] + _PRUNING_SLACK
            if pruning.raising and nodes[heaviest]["feature"] != LEAF:
                entries, raised = _errors_through(
                    table, pruning, nodes, heaviest, part, entries, scratch, n_classes, limit
                )
            if as_leaf < limit and as_leaf < raised + _PRUNING_SLACK:
                node["feature"] = LEAF
                continue
            if raised < limit:
                branch = node["branch"]
                nodes[at] = nodes[heaviest]
                node["branch"], part["opened"] = branch, False
                continue
        _route_missing(table, nodes, node, counts, n_classes, entries, part, scratch[0])
        height -= 1
    return nodes, counts, n_nodes


@subkernel
def _open(
    table: CodedTable,
    node: Any,
    entries: Records,
    scratch: Scratch,
    stack: Records,
    at: int,
    height: int,
) -> tuple[Records, Records, int]:
    """Divide the part `stack[at]` into parts at `stack[height:]`, and say how many there are."""
    part = stack[at]
    size = size_of(part)
    if part["missing_stop"] > part["missing_start"]:
        entries = with_room(entries, part["free"] + size)
        copy_part(part, entries, entries, part["free"])
        part["start"], part["stop"] = part["free"], part["free"] + size
        part["free"], part["missing_stop"] = part["stop"], part["missing_start"]
    start, stop, free = part["start"], part["stop"], part["free"]
    stack = with_room(stack, height + most_branches(table, node, size))
    added = partition(table, node, entries, start, stop, scratch, stack, height)
    for child in range(height, height + added):
        stack[child]["free"] = free
    return entries, stack, added


@inlined
def _add_branches(
    nodes: Records, parent: int, stack: Records, first: int, count: int, at: int
) -> None:
    """Move a raised node's children to `nodes[at:]`, with a leaf for each branch new to it."""
    node = nodes[parent]
    for offset in range(count):
        branch = stack[first + offset]["branch"]
        child = _child(nodes, node, branch)
        if child == _ABSENT:
            leaf = nodes[at + offset]
            leaf["feature"], leaf["branch"], leaf["origin"] = LEAF, branch, _ABSENT
            leaf["n_children"] = 0
        else:
            nodes[at + offset] = nodes[child]
    node["first_child"], node["n_children"] = at, count


@subkernel
def _errors_through(
    table: CodedTable,
    pruning: Pruning,
    nodes: Records,
    subtree: int,
    rows: Any,
    entries: Records,
    scratch: Scratch,
    n_classes: int,
    limit: float,
) -> tuple[Records, float]:
    """The estimated errors if `subtree` took all these rows, counted no further than `limit`."""
    counts = np.empty(n_classes)
    stack = np.empty(32, PART)
    stack[0] = rows
    stack[0]["node"] = subtree
    errors, height = 0.0, variable(1)
    while height > 0 and errors < limit:
        height -= 1
        at = stack[height]["node"]
        if at == _ABSENT or nodes[at]["feature"] == LEAF:
            count_part(stack[height], entries, counts)
            errors += _estimated_errors(counts, pruning)
            continue
        entries, stack, added = _open(table, nodes[at], entries, scratch, stack, height, height)
        for child in range(height, height + added):
            stack[child]["node"] = _child(nodes, nodes[at], stack[child]["branch"])
        height += added
    return entries, errors


@subkernel
def _estimated_errors(counts: Floats, pruning: Pruning) -> float:
    """The upper confidence limit on the errors of a leaf with these class weights."""
    weight, errors = weight_and_errors(counts)
    if weight < TOLERANCE:
        return 0.0
    if errors >= 1.0:
        return _wilson_limit(weight, errors, pruning.z)
    with_none = weight * (1.0 - math.pow(pruning.confidence, 1.0 / weight))
    return with_none + errors * (_wilson_limit(weight, 1.0, pruning.z) - with_none)


@inlined
def _wilson_limit(weight: float, errors: float, z: float) -> float:
    if errors + 0.5 >= weight:
        return max(weight, errors)
    rate, spread = (errors + 0.5) / weight, z * z / weight
    reach = z * math.sqrt(rate * (1.0 - rate) / weight + spread / (4.0 * weight))
    return weight * (rate + spread / 2.0 + reach) / (1.0 + spread)


@inlined
def _errors_of_children(nodes: Records, node: Any) -> float:
    errors = 0.0
    for child in range(node["first_child"], node["first_child"] + node["n_children"]):
        errors += nodes[child]["errors"]
    return errors


@inlined
def _majority(counts: Floats) -> int:
    best = 0
    for label in range(len(counts)):
        if counts[label] > counts[best] + TOLERANCE:
            best = label
    return best


@inlined
def _weight(counts: Floats, n_classes: int, at: int) -> float:
    weight = 0.0
    for slot in range(at * n_classes, (at + 1) * n_classes):
        weight += counts[slot]
    return weight


@inlined
def _heaviest_child(node: Any, counts: Floats, n_classes: int) -> int:
    """The last one wins a tie, as in J48."""
    best, best_weight = 0, 0.0
    for child in range(node["first_child"], node["first_child"] + node["n_children"]):
        weight = _weight(counts, n_classes, child)
        if weight > best_weight - TOLERANCE:
            best, best_weight = child, weight
    return best


@inlined
def _child(nodes: Records, node: Any, branch: int) -> int:
    low = variable(node["first_child"])
    high = low + node["n_children"]
    while high - low > 1:
        probe = (low + high) // 2
        if nodes[probe]["branch"] <= branch:
            low = probe
        else:
            high = probe
    return int(low) if nodes[low]["branch"] == branch else _ABSENT


@subkernel
def _route_missing(
    table: CodedTable,
    nodes: Records,
    node: Any,
    counts: Floats,
    n_classes: int,
    entries: Records,
    part: Any,
    missing: Records,
) -> None:
    """Choose the child that gets most of the rows with a missing value right.

    Among equals the heaviest wins, so that is also the route where no value was missing.
    """
    codes, n_codes, feature = table.codes, table.n_codes, node["feature"]
    n_missing = 0
    if table.has_missing[feature]:
        for index in range(part["start"], part["stop"]):
            if codes[feature, entries[index]["row"]] == n_codes[feature]:
                missing[n_missing] = entries[index]
                n_missing += 1
    fewest, heaviest = math.inf, 0.0
    for child in range(node["first_child"], node["first_child"] + node["n_children"]):
        errors = 0.0
        for index in range(n_missing):
            entry = missing[index]
            if _predict(codes, n_codes, nodes, child, entry["row"]) != entry["label"]:
                errors += entry["weight"]
                if errors > fewest + TOLERANCE:
                    break
        weight = _weight(counts, n_classes, child)
        if errors < fewest - TOLERANCE or (errors < fewest + TOLERANCE and weight > heaviest):
            fewest, heaviest = errors, weight
            node["missing_child"] = child - node["first_child"]


@inlined
def _predict(codes: Any, n_codes: Any, nodes: Records, at: int, row: int) -> int:
    while nodes[at]["feature"] != LEAF:
        node = nodes[at]
        code = variable(codes[node["feature"], row])
        if code == n_codes[node["feature"]]:
            child = node["first_child"] + node["missing_child"]
        elif node["cut"] == BY_CATEGORY:
            child = _child(nodes, node, code)
        else:
            child = node["first_child"] + (code > node["cut"])
        if child == _ABSENT:
            break
        at = child
    return int(nodes[at]["label"])
