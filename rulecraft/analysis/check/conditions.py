"""Faults inside one condition: parts that can never hold, and parts that change nothing.

A condition is judged among the rows that enter its block. What earlier lines of that block have
ruled out is only information, since a rule that stands on its own is easier to read and to move.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate
from operator import and_

from rulecraft.analysis.check.inquiry import Inquiry
from rulecraft.analysis.places import Place, Region
from rulecraft.analysis.regions import Budget
from rulecraft.errors import did_you_mean
from rulecraft.ir import And, Compare, Condition, In, Not, Or
from rulecraft.ir.logic import AllOf, Formula, Test, atoms_in, formula_of, negation
from rulecraft.ir.spelling import spell_condition, spell_name, spell_text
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
        if _is_empty(context, formula, budget):
            report("impossible", condition, f"can never hold{here}")
        elif _is_empty(context, negation(formula), budget):
            report("redundant", condition, f"always holds{here}")
        else:
            for part in _idle_parts(condition, context, budget):
                if _is_empty(context, formula_of(part), budget):
                    report("impossible", part, f"can never hold{here}")
                else:
                    report("redundant", part, f"adds nothing to the rest of the condition{here}")


def _is_empty(context: Region, formula: Formula, budget: Budget) -> bool:
    if not context.tests:
        parts = (formula,) if isinstance(formula, Test) else formula.parts
        tests = [part for part in parts if isinstance(part, Test)]
        if len(tests) == len(parts):  # Each is on an input of its own, so there is no search.
            met = (test.values & context.box.get(test.input, EVERYTHING) for test in tests)
            return not (all(met) if isinstance(formula, AllOf) else any(met))
    return context.where(formula).witness(budget) is None


def _idle_parts(condition: Condition, context: Region, budget: Budget) -> Iterator[Condition]:
    """Parts, at any depth, that can all go at once with no change in the rows that pass."""
    if isinstance(condition, Not):
        yield from _idle_parts(condition.part, context, budget)
    if not isinstance(condition, And | Or):
        return
    # A part of an `or` matters where the others fail, and a part of an `and` where they hold.
    formulas = [formula_of(part) for part in condition.parts]
    if isinstance(condition, Or):
        formulas = [negation(formula) for formula in formulas]
    tests = [formula for formula in formulas if isinstance(formula, Test)]
    if len(tests) == len(formulas) and not context.tests:
        settings = _settings_by_input(tests, context)
    else:
        settings = _settings(formulas, context, budget)
    for index, setting in settings:
        if setting is None:
            yield condition.parts[index]
        else:
            yield from _idle_parts(condition.parts[index], setting, budget)


def _settings(
    formulas: Sequence[Formula], context: Region, budget: Budget
) -> Iterator[tuple[int, Region | None]]:
    """For each formula, the rows that the others leave to it, or None if they imply it."""
    kept = dict(enumerate(formulas))
    for index in reversed(range(len(formulas))):
        budget.spend(_STEPS_PER_PART * len(kept))
        setting = context
        for other, formula in kept.items():
            setting = setting if other == index else setting.where(formula)
        if _is_empty(setting, negation(kept[index]), budget):
            del kept[index]
        yield index, setting if index in kept else None


def _settings_by_input(
    tests: Sequence[Test], context: Region
) -> Iterator[tuple[int, Region | None]]:
    """`_settings` for plain tests, where only those on the same input bear on each other."""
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
        test = formula_of(part)
        if isinstance(test, Test) and test.input in place.arriving.box:
            entering = place.entry.box.get(test.input, EVERYTHING)
            if place.arriving.box[test.input] <= test.values and not entering <= test.values:
                text = spell_condition(part)
                message = f"{text} holds for every row that earlier lines leave."
                inquiry.information.append(inquiry.at(place, "implied", message, condition=text))


def note_unknown_values(inquiry: Inquiry, place: Place, known: dict[str, set[str]]) -> None:
    """Texts that the input does not list, which are often typing mistakes."""
    for atom in atoms_in(place.line.condition) if place.line.condition is not None else ():
        if isinstance(atom, Compare | In) and (levels := known.get(atom.input)):
            for text in (atom.value,) if isinstance(atom, Compare) else atom.values:
                if isinstance(text, str) and text not in levels:
                    hint = did_you_mean(text, inquiry.inputs[atom.input].levels[:200])
                    message = f"{spell_name(atom.input)} does not list {spell_text(text)}.{hint}"
                    inquiry.information.append(inquiry.at(place, "unknown", message))
