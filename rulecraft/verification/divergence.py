"""Finds the test at which a target left the right path.

A target shows only its answer. So each test that the row meets is turned the other way, the
likeliest first, until the rules give that same answer.
"""

import unicodedata
from collections.abc import Callable
from functools import partial

from rulecraft.ir import Condition, Model, Not
from rulecraft.ir.logic import Test, formula_of, tests_in
from rulecraft.ir.spelling import spell_condition
from rulecraft.ir.values import after, before, position_of, type_of
from rulecraft.runtime.reference import Decision, Row, decide, holds, with_values

_MOST_TRIES = 100


def diverging_test(model: Model, row: Row, is_found: Callable[[Decision], bool]) -> str | None:
    """`model` is in executable form, in which every test is on an input or a let of its own."""
    met: dict[Condition, None] = {}

    def recording(condition: Condition, row: Row) -> bool:
        met[condition] = None
        return holds(condition, row)

    decide(model, row, recording)
    values = with_values(model, row)
    suspects = sorted(met, key=lambda c: min(_distance(t, values) for t in tests_in(formula_of(c))))
    for suspect in suspects[:_MOST_TRIES]:
        if is_found(decide(model, row, partial(_turned, suspect))):
            shown = suspect.part if isinstance(suspect, Not) else suspect
            verdict = "holds" if holds(shown, values) else "does not hold"
            return f"{spell_condition(shown)} ({verdict} for this row)"
    return None


def _turned(suspect: Condition, condition: Condition, row: Row) -> bool:
    return holds(condition, row) != (condition == suspect)


def _distance(test: Test, row: Row) -> int:
    """0 for a value at the very edge of the test, 1 for a missing one, and 2 otherwise."""
    value = row[test.input]
    if value is None or value != value:
        return 1
    if isinstance(value, str):
        return 0 if _loose(value) in map(_loose, test.values.texts) else 2
    at, kind = position_of(value), type_of(value)
    low, high = before(before(at, kind), kind), after(at, kind)
    return 0 if any(low <= cut <= high for cut in test.values.cuts) else 2


def _loose(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().strip()
