"""Faults inside one condition: parts that can never hold, and parts that change nothing.

A condition is judged among the rows that enter its block. What earlier lines of that block have
ruled out is only information, since a rule that stands on its own is easier to read and to move.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate
from operator import and_

from rulecraft.analysis.check.inquiry import Inquiry
from rulecraft.analysis.places import Place, Region, Source
from rulecraft.analysis.regions import Budget
from rulecraft.analysis.solver import Solver
from rulecraft.ir import And, Condition, Not, Or
from rulecraft.ir.logic import AllOf, Formula, Test, negation
from rulecraft.ir.spelling import spell_condition
from rulecraft.ir.values import EVERYTHING

_STEPS_PER_PART = 10


def check_condition(inquiry: Inquiry, place: Place) -> None:
    condition, formula = place.line.condition, place.formula
    if condition is None or formula is None:
        return
    context = Region(place.entry.box, place.entry.tests)
    here = "" if place.parent is None else " here"

    def report(kind: str, part: Condition, fault: str) -> None:
        text = spell_condition(part)
        inquiry.findings.append(inquiry.at(place, kind, f"{text} {fault}.", condition=text))

    with inquiry.question(place, "whether each part of this condition is needed") as budget:
        judge = _Judge(inquiry.solver, place.source, budget)
        if judge.is_empty(context, formula):
            report("impossible", condition, f"can never hold{here}")
        elif judge.is_empty(context, negation(formula)):
            report("redundant", condition, f"always holds{here}")
        else:
            for part in judge.idle_parts(condition, context):
                if judge.is_empty(context, place.source.formula(part)):
                    report("impossible", part, f"can never hold{here}")
                else:
                    report("redundant", part, f"adds nothing to the rest of the condition{here}")


class _Judge:
    def __init__(self, solver: Solver, source: Source, budget: Budget) -> None:
        self.solver, self.source, self.budget = solver, source, budget
        self.inputs_are_free = not solver.graph.operations and not solver.graph.unread

    def is_empty(self, context: Region, formula: Formula) -> bool:
        if self.inputs_are_free and not context.tests:
            parts = (formula,) if isinstance(formula, Test) else formula.parts
            tests = [part for part in parts if isinstance(part, Test)]
            if len(tests) == len(parts):  # Each is on an input of its own, so there is no search.
                met = (test.values & context.box.get(test.input, EVERYTHING) for test in tests)
                return not (all(met) if isinstance(formula, AllOf) else any(met))
        return self.solver.witness(context.where(formula), self.budget) is None

    def idle_parts(self, condition: Condition, context: Region) -> Iterator[Condition]:
        """Parts, at any depth, that can all go at once with no change in the rows that pass."""
        if isinstance(condition, Not):
            yield from self.idle_parts(condition.part, context)
        if not isinstance(condition, And | Or):
            return
        # A part of an `or` matters where the others fail, and a part of an `and` where they hold.
        formulas = [self.source.formula(part) for part in condition.parts]
        if isinstance(condition, Or):
            formulas = [negation(formula) for formula in formulas]
        tests = [formula for formula in formulas if isinstance(formula, Test)]
        derived = self.solver.graph.operations
        is_derived = any(name in derived for name in [*context.box, *(t.input for t in tests)])
        if len(tests) == len(formulas) and not context.tests and not is_derived:
            remainders = _remainders_by_input(tests, context)
        else:
            remainders = self._remainders(formulas, context)
        for index, remainder in remainders:
            if remainder is None:
                yield condition.parts[index]
            else:
                yield from self.idle_parts(condition.parts[index], remainder)

    def _remainders(
        self, formulas: Sequence[Formula], context: Region
    ) -> Iterator[tuple[int, Region | None]]:
        """For each formula, the rows in which the others hold, or None if they imply it."""
        kept = dict(enumerate(formulas))
        for index in reversed(range(len(formulas))):
            self.budget.spend(_STEPS_PER_PART * len(kept))
            remainder = context
            for other, formula in kept.items():
                if other != index:
                    remainder = remainder.where(formula)
            if self.is_empty(remainder, negation(kept[index])):
                del kept[index]
            yield index, remainder if index in kept else None


def _remainders_by_input(
    tests: Sequence[Test], context: Region
) -> Iterator[tuple[int, Region | None]]:
    """`_remainders` for plain tests, where only those on the same input bear on each other."""
    groups: dict[str, list[int]] = defaultdict(list)
    for index, test in enumerate(tests):
        groups[test.input].append(index)
    for name, group in groups.items():
        earlier = (tests[index].values for index in group[:-1])
        befores = list(accumulate(earlier, and_, initial=context.box.get(name, EVERYTHING)))
        later = EVERYTHING
        for index in reversed(group):
            rest = befores.pop() & later
            if rest <= tests[index].values:
                yield index, None
            else:
                later &= tests[index].values
                yield index, Region({name: rest})


def note_implied(inquiry: Inquiry, place: Place) -> None:
    """Tests that every row passes, because earlier lines have taken those that would not."""
    condition = place.line.condition
    for part in condition.parts if isinstance(condition, And) else ():
        test = place.source.formula(part)
        if isinstance(test, Test) and test.input in place.arriving.box:
            entering = place.entry.box.get(test.input, EVERYTHING)
            if place.arriving.box[test.input] <= test.values and not entering <= test.values:
                text = spell_condition(part)
                message = f"{text} holds for every row that earlier lines leave."
                inquiry.information.append(inquiry.at(place, "implied", message, condition=text))
