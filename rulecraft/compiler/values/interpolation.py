"""`interpolate` as plain arithmetic on three values that are looked up by segment."""

from collections.abc import Sequence
from itertools import pairwise

from rulecraft import ir
from rulecraft.compiler.values.table import LetTable

# More segments than this are halved, for a binary search.
_LONGEST_SCAN = 8


def interpolated(
    argument: ir.Expression, points: Sequence[tuple[float, float]], name: str, table: LetTable
) -> ir.Expression:
    """slope * (x - segment's x) + segment's y, with x held between the first and last point."""
    xs, ys = zip(*points, strict=True)
    slopes = [(y2 - y1) / (x2 - x1) for (x1, y1), (x2, y2) in pairwise(points)] + [0.0]
    at_least = ir.Call("max", (argument, ir.Constant(xs[0])))
    held = table.named(ir.Call("min", (at_least, ir.Constant(xs[-1]))), f"position in {name}")

    def looked_up(what: str, values: Sequence[float]) -> ir.Name:
        block = _search(held.name, xs, values, range(len(xs)))
        return table.named(ir.Choice("number", block), f"{what} in {name}")

    distance = ir.Arithmetic("-", held, looked_up("segment x", xs))
    rise = ir.Arithmetic("*", looked_up("slope", slopes), distance)
    return ir.Arithmetic("+", rise, looked_up("segment y", ys))


def _search(name: str, xs: Sequence[float], values: Sequence[float], segments: range) -> ir.Block:
    if len(segments) > _LONGEST_SCAN:
        low, high = segments[: len(segments) // 2], segments[len(segments) // 2 :]
        below = ir.Line(ir.Compare(name, "<", xs[high[0]]), _search(name, xs, values, low))
        return ir.Block((below, *_search(name, xs, values, high).lines))
    tests = [*(ir.Compare(name, "<", xs[at]) for at in segments[1:]), None]
    leaves = [ir.Calculation(ir.Constant(values[at])) for at in segments]
    return ir.Block(tuple(map(ir.Line, tests, leaves)))
