"""CASE expressions: flat lists of steps, which a template spells out."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

from rulecraft.emit.sql.dialect import Dialect
from rulecraft.emit.templating import render

# (indentation, condition, value, comment). Without a value a step opens a nested CASE, without
# a condition it is the ELSE, and with neither it is the END.
Step = tuple[str, str, str, str]

INDENT = "  "
_ARMS_PER_LEVEL = 4  # Takes barely more comparisons than halving, and nests half as deep.


def case_of(steps: list[Step], subject: str = "") -> str:
    _, condition, value, _ = steps[0]
    return render("sql/case.sql.j2", steps=steps, subject=subject) if condition else value


def flat_case(
    arms: Sequence[tuple[str, str]], otherwise: str, margin: int, subject: str = ""
) -> str:
    """A CASE of (condition, value) arms. With a `subject`, conditions are its values."""
    outer = INDENT * margin
    steps = [(outer + INDENT, test, value, "") for test, value in [*arms, ("", otherwise)]]
    return case_of([*steps, (outer, "", "", "")], subject)


def lookup(dialect: Dialect, index: str, values: Mapping[int, str], kind: type, margin: int) -> str:
    """The value whose key is `index`. The keys ascend, and where there are arrays, count from 1."""
    runs = [(list(keys)[-1], value) for value, keys in groupby(values, values.__getitem__)]
    if len(runs) > 2 and kind in dialect.lookups:
        return dialect.lookups[kind].format(items=", ".join(values.values()), index=index)
    arms = _ARMS_PER_LEVEL
    while arms ** (dialect.max_nesting - 1) < len(runs):
        arms += 1
    return case_of(list(_search(index, runs, arms, INDENT * margin)))


def _search(index: str, runs: list[tuple[int, str]], arms: int, outer: str) -> Iterator[Step]:
    """Recurses only over the logarithm of the number of runs."""
    inner = outer + INDENT
    size = 1 if len(runs) <= 2 * arms else -(-len(runs) // arms)
    for start in range(0, len(runs), size):
        part, is_last = runs[start : start + size], start + size >= len(runs)
        test = "" if is_last else f"{index} <= {part[-1][0]}"
        if len(part) == 1:
            yield inner, test, part[0][1], ""
        elif is_last:
            yield from _search(index, part, arms, outer)
            return
        else:
            yield inner, test, "", ""
            yield from _search(index, part, arms, inner)
    yield outer, "", "", ""
