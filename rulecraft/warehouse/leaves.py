"""The leaf that each row reaches in each tree of an ensemble, as columns of a query."""

from collections.abc import Iterable
from itertools import count

from msgspec.structs import replace

from rulecraft import ir
from rulecraft.ir.validation import build_model
from rulecraft.ir.walk import blocks_of, map_rules, rules_in
from rulecraft.warehouse.queries import Query, tree_value

# Leaves that are counted in one pass, each in a column of its own.
_LEAVES_AT_ONCE = 500


def leaf_columns(
    table: Query, model: ir.Model, keep: Iterable[str | None] = ()
) -> tuple[Query, list[str]]:
    """Each tree's leaves count from 0, in reading order."""
    trees = [_numbering(model, block) for block in blocks_of(model)]
    values = [tree_value(tree, f"tree {at}") for at, tree in enumerate(trees)]
    return table.computed(model.inputs, [(value, "number") for value in values], keep)


def _numbering(model: ir.Model, tree: ir.Block) -> ir.Model:
    numbers = count()
    body = map_rules(tree, lambda leaf: ir.Line(leaf.condition, ir.Outcome(float(next(numbers)))))
    return build_model(ir.Target("leaf"), model.declared, body, lets=model.lets)


def leaf_rows(table: Query, model: ir.Model) -> list[float]:
    """The rows at each leaf, through all the trees in order."""
    assert isinstance(model.body, ir.Ensemble)
    found: list[float] = []
    for members, sizes in _batches(model.body.members):
        query, names = leaf_columns(
            table, replace(model, body=replace(model.body, members=members))
        )
        columns = list(map(query.column, names))
        if len(members) == 1:
            rows = dict(query.grouped(columns, ["COUNT(*)"]))
            found += [float(rows.get(leaf, 0)) for leaf in range(sizes[0])]
            continue
        sums = [
            f"SUM(CASE WHEN {column} = {leaf} THEN 1 ELSE 0 END)"
            for column, size in zip(columns, sizes, strict=True)
            for leaf in range(size)
        ]
        found += [float(rows or 0) for rows in query.grouped([], sums)[0]]
    return found


def _batches(members: tuple[ir.Member, ...]) -> list[tuple[tuple[ir.Member, ...], list[int]]]:
    """Runs of trees, with the number of leaves in each. A large tree stands alone."""
    batches: list[tuple[list[ir.Member], list[int]]] = []
    for member in members:
        size = sum(1 for _ in rules_in(member.block))
        if not batches or sum(batches[-1][1]) + size > _LEAVES_AT_ONCE:
            batches.append(([], []))
        batches[-1][0].append(member)
        batches[-1][1].append(size)
    return [(tuple(trees), sizes) for trees, sizes in batches]
