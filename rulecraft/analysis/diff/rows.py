"""The rows on which two versions are compared where no search can tell, as under an ensemble."""

import math
import random

from msgspec.structs import replace

from rulecraft.analysis.boundary import Row, boundary_rows
from rulecraft.analysis.diff.proof import fingerprint
from rulecraft.ir import Ensemble, Model, Value
from rulecraft.ir.paths import Possible
from rulecraft.ir.walk import tested_inputs
from rulecraft.runtime.runnable import RunnableModel

_BOUNDARY_ROWS = 5_000
_ROWS_PER_REGION = 50
_ROWS_PER_CELL = 1_000


def built_rows(
    old: RunnableModel,
    new: RunnableModel,
    plain: Row,
    regions: list[tuple[Possible, Row]],
    disputed: list[tuple[str, Value]],
) -> list[Row]:
    """Rows at the edges of both versions' tests, in each region (a box, with a row inside it), and
    with each cell that the versions read differently. The most natural come first."""
    choice = random.Random(0).choice
    pools = [_tested_values(model) for model in (old.ir, new.ir, *_trees_apart(old.ir, new.ir))]
    fillers = [plain | choice(pools[0]) | choice(pools[1]) for _ in range(_ROWS_PER_REGION)]
    rows = [choice(fillers) | row for pool in pools for row in pool]
    pool = rows.copy()
    for box, inside in regions:
        has_derived = not box.keys() <= plain.keys()
        for _ in range(_ROWS_PER_REGION):
            row = choice(pool)
            rows.append(
                row | {n: v for n, v in inside.items() if has_derived or row[n] not in box[n]}
            )
    for name, cell in disputed:
        rows += [row | {name: cell} for row in pool[:: len(pool) // _ROWS_PER_CELL + 1]]
    return sorted(rows, key=_oddness)


def _tested_values(model: Model) -> list[Row]:
    """Boundary rows without the inputs that are never tested, which the other version may type."""
    names = [column.name for column in tested_inputs(model)]
    rows = boundary_rows(model, _BOUNDARY_ROWS).rows
    return [{name: row[name] if row[name] == row[name] else None for name in names} for row in rows]


def _trees_apart(old: Model, new: Model) -> list[Model]:
    """Of two ensembles, the trees that the other lacks. A sample of all might miss one edit."""
    if not (isinstance(old.body, Ensemble) and isinstance(new.body, Ensemble)):
        return []
    sides = [(old, old.body), (new, new.body)]
    prints = [{fingerprint(member): member for member in body.members} for _, body in sides]
    apart = []
    for (model, body), own, other in zip(sides, prints, reversed(prints), strict=True):
        members = tuple(member for key, member in own.items() if key not in other)
        if 0 < len(members) < len(own):
            apart.append(replace(model, body=replace(body, members=members)))
    return apart


def _oddness(row: Row) -> int:
    return sum(
        value is None or (isinstance(value, float) and (math.isinf(value) or len(repr(value)) > 12))
        for value in row.values()
    )
