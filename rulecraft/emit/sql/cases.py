"""CASE expressions: flat lists of steps, which a template spells out."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import TypeVar

from rulecraft.emit.sql.dialect import Arm, Dialect
from rulecraft.emit.sql.stages import has_reference
from rulecraft.emit.templating import render

# (indentation, condition, value, comment). Without a value a step opens a nested CASE, without
# a condition it is the ELSE, and with neither it is the END.
Step = tuple[str, str, str, str]

INDENT = "  "
_ARMS_PER_LEVEL = 4  # Takes barely more comparisons than halving, and nests half as deep.
# A longer look-up is too slow to try line by line.
_LONGEST_SCAN = 16
_LONGEST_ARRAY = 250  # On the JVM, each item is an argument of one method.

_Item = TypeVar("_Item")


def case_of(steps: list[Step], subject: str = "") -> str:
    _, condition, value, _ = steps[0]
    return render("sql/case.sql.j2", steps=steps, subject=subject) if condition else value


def flat_case(arms: Sequence[Arm], otherwise: str, margin: int, subject: str = "") -> str:
    """With a `subject`, the tests are its values. Without `otherwise`, there is no ELSE."""
    outer = INDENT * margin
    lines = [*arms, ("", otherwise)] if otherwise else arms
    steps = [(outer + INDENT, test, value, "") for test, value in lines]
    return case_of([*steps, (outer, "", "", "")], subject)


def one_line_case(arms: Sequence[Arm], otherwise: str) -> str:
    whens = "".join(f" WHEN {test} THEN {value}" for test, value in arms)
    return f"CASE{whens} ELSE {otherwise} END" if otherwise else f"CASE{whens} END"


def listed_lookup(
    dialect: Dialect, index: str, lines: Sequence[tuple[str, str]], margin: int, in_groups: bool
) -> str:
    """The value of line number `index`, counted from 1. Each line has a value and a comment.

    With `in_groups`, a long CASE first finds the line's group.
    """
    outer = INDENT * margin
    inner = outer + INDENT
    is_long = len(lines) > _LONGEST_SCAN
    if is_long and dialect.array and not any(has_reference(value) for value, _ in lines):
        parts = _array_parts(dialect, lines)
        items = (render("sql/items.sql.j2", lines=part, inner=inner, outer=outer) for part in parts)
        return dialect.array.format(items=dialect.array_break.join(items), index=index)
    numbered = [(str(at), *line) for at, line in enumerate(lines, 1) if line[0] != "NULL"]

    def scan(part: list[tuple[str, str, str]], indentation: str) -> str:
        steps = [(indentation + INDENT, *line) for line in part]
        return case_of([*steps, (indentation, "", "", "")], subject=index)

    if not in_groups or len(numbered) <= 2 * _LONGEST_SCAN:
        return scan(numbered, outer)
    groups = [numbered[at : at + _LONGEST_SCAN] for at in range(0, len(numbered), _LONGEST_SCAN)]
    arms = [(f"{index} <= {group[-1][0]}", scan(group, inner)) for group in groups]
    return flat_case(arms, "", margin)


def lookup(dialect: Dialect, index: str, values: Mapping[int, str], kind: type, margin: int) -> str:
    """The value whose key is `index`. The keys ascend, and where there are arrays, count from 1."""
    runs = [(list(keys)[-1], value) for value, keys in groupby(values, values.__getitem__)]
    is_quick = not (kind is str and dialect.scans_text_arrays)
    if len(runs) > 2 and dialect.array and is_quick and _is_dense_and_constant(values):
        items = map(", ".join, _array_parts(dialect, list(values.values())))
        return dialect.array.format(items=dialect.array_break.join(items), index=index)
    arms = _ARMS_PER_LEVEL
    while arms ** (dialect.max_nesting - 1) < len(runs):
        arms += 1
    return case_of(list(_search(index, runs, arms, INDENT * margin)))


def _array_parts(dialect: Dialect, items: Sequence[_Item]) -> list[Sequence[_Item]]:
    size = _LONGEST_ARRAY if dialect.array_break else len(items)
    return [items[at : at + size] for at in range(0, len(items), size)]


def _is_dense_and_constant(values: Mapping[int, str]) -> bool:
    return max(values) == len(values) and not any(map(has_reference, values.values()))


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
