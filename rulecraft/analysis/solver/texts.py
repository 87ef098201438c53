"""`starts with`, `ends with` and `contains`: one such test, and a text that meets several."""

import operator
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

from rulecraft.analysis.solver.intervals import Point, is_single
from rulecraft.analysis.solver.operations import Operation, Points, State, signs
from rulecraft.ir.logic import Test
from rulecraft.ir.values import MISSING, PRESENT, ValueSet

_TESTS: dict[str, Callable[[str, str], bool]] = {
    "starts with": str.startswith,
    "ends with": str.endswith,
    "contains": operator.contains,
}
_FIRST_FILLER = ord("-")


class Demand(NamedTuple):
    """That a test with a known part holds for some text, or that it fails."""

    op: str
    part: str
    holds: bool

    def is_met_by(self, text: str) -> bool:
        return _TESTS[self.op](text, self.part) == self.holds


@dataclass(frozen=True)
class Pattern(Operation):
    """1 if the test holds for its operands, a text and a part, and otherwise 0."""

    op: str

    def value(self, points: Points) -> Point:
        text, part = points[self.operands[0]], points[self.operands[1]]
        return float(text is not None and part is not None and _TESTS[self.op](text, part))

    def forward(self, state: State) -> ValueSet:
        texts, parts = state[self.operands[0]], state[self.operands[1]]
        if MISSING in (texts, parts):
            return signs(0)
        if texts.base or parts.base:
            return signs(0, 1)
        results = {_TESTS[self.op](text, part) for text in texts.texts for part in parts.texts}
        if texts.missing or parts.missing:
            results.add(False)
        return signs(*results)

    def backward(self, result: ValueSet, state: State) -> Iterator[Test]:
        if 0.0 not in result:
            yield from (Test(name, PRESENT) for name in self.operands)
        texts, demand = state[self.operands[0]], self.demand(result, state)
        if demand is not None and not texts.base:
            kept = ValueSet.of(text for text in texts.texts if demand.is_met_by(text))
            yield Test(self.operands[0], kept.with_missing(not demand.holds))

    def demand(self, result: ValueSet, state: State) -> Demand | None:
        parts = state[self.operands[1]]
        if is_single(result) and parts.texts and is_single(parts):
            return Demand(self.op, next(iter(parts.texts)), 1.0 in result)
        return None


def texts_meeting(demands: list[Demand]) -> Iterator[str]:
    """Endless texts that meet the demands, or none if no text can.

    The parts that must occur are joined by a filler that no part holds. So if a forbidden part
    occurs in the result, it lies within one that must occur, and every text would fail.
    """

    def needed(op: str) -> list[str]:
        return [each.part for each in demands if each.holds and each.op == op]

    def suitable(texts: Iterable[str]) -> list[str]:
        return [text for text in texts if all(each.is_met_by(text) for each in demands)]

    used = {character for each in demands for character in each.part}
    filler = next(chr(code) for code in count(_FIRST_FILLER) if chr(code) not in used)
    start, end = (max(needed(op), key=len, default="") for op in ("starts with", "ends with"))
    pieces = [start, *needed("contains"), end]
    if suitable([filler.join(pieces)]):
        yield from suitable(["".join(pieces)])
        yield from ((filler * width).join(pieces) for width in count(1))
