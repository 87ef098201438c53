"""Another model's probability, prediction or score, as lets."""

from collections.abc import Callable
from functools import partial

from msgspec.structs import replace

from rulecraft import ir
from rulecraft.compiler.score_tests import scores_where
from rulecraft.compiler.values.table import LetTable
from rulecraft.ir import links
from rulecraft.ir.logic import values_of
from rulecraft.ir.phrasing import condition_for
from rulecraft.ir.spelling import spell_value
from rulecraft.ir.values import type_of
from rulecraft.ir.walk import map_rules, rules_in

# exp overflows a little above this, and some engines then stop.
_LARGEST_POWER = ir.Constant(709.0)
_ONE = ir.Constant(1.0)


class ModelValues:
    """Each model is run once, however many of its values are asked for, and however often."""

    def __init__(self, table: LetTable, shape: Callable[[ir.Model], ir.Model]) -> None:
        self._table = table
        self._shape = shape
        self._shaped: dict[int, ir.Model] = {}
        self._scores: dict[int, list[ir.Name]] = {}
        self._values: dict[tuple[int, str, object], ir.Name] = {}
        # The lets that are a monotone function of one raw score: that score, and the function.
        self._monotone: dict[str, tuple[str, Callable[[float], float]]] = {}

    def of(self, value: ir.ModelValue, lowered: ir.Model, let: str | None = None) -> ir.Name:
        """`let` is the user's name for this very value, which it gets unless it has one already."""
        if id(lowered) not in self._shaped:
            self._shaped[id(lowered)] = self._shape(lowered)
        title = value.path.rpartition("/")[2].removesuffix(".rules").removesuffix(".json")
        return self._value(self._shaped[id(lowered)], value.kind, value.label, title, let)

    def exactly(self, test: ir.Atom) -> ir.Condition:
        """The test, on the raw score if its value is a monotone function of one."""
        name = self._table.resolved(test.input)
        if name in self._monotone:
            score, value_at = self._monotone[name]
            return condition_for(ir.Input(score, "number"), scores_where(values_of(test), value_at))
        choice = self._table.derived.definitions.get(name)
        if not isinstance(choice, ir.Choice) or not self._monotone:
            return test
        if not any(_name_given(rule) in self._monotone for rule in rules_in(choice.block)):
            return test

        def verdict(rule: ir.Line) -> ir.Line:
            given = rule.then.value if isinstance(rule.then, ir.Calculation) else None
            if isinstance(given, ir.Name):
                inner = self.exactly(replace(test, input=given.name))
                return replace(
                    rule, then=ir.Calculation(self._table.named(inner, f"test on {name}"))
                )
            holds = (given.value if isinstance(given, ir.Constant) else None) in values_of(test)
            return replace(rule, then=ir.Calculation(ir.Constant(holds)))

        verdicts = ir.Choice("boolean", map_rules(choice.block, verdict))
        return ir.Compare(self._table.named(verdicts, f"test on {name}").name, "=", True)

    def _value(
        self, model: ir.Model, kind: str, label: ir.Label | None, title: str, let: str | None = None
    ) -> ir.Name:
        key = id(model), kind, label
        if key not in self._values:
            name = f"{title} {kind}" if label is None else f"{title} {kind} of {spell_value(label)}"
            classes, body = model.target.classes, model.body
            index = None if label is None else classes.index(label)
            if isinstance(body, ir.Block):
                value: ir.Expression = self._choice(body, classes, index, title)
            elif kind == "score":
                value = self._raw_scores(body, title, let)[index or 0]
            elif index is None and classes:
                value = self._winner(body, classes, title)
            else:
                value = self._linked(body, index, title)
            levels = tuple(each for each in classes if index is None and isinstance(each, str))
            variable = ir.Input(let or name, self._table.type_of(value), levels)
            self._values[key] = ir.Name(self._table.add(variable, value, is_users=bool(let)))
            if isinstance(body, ir.Ensemble) and kind != "score":
                self._note_if_monotone(self._values[key].name, body, classes, index)
        return self._values[key]

    def _note_if_monotone(
        self, name: str, ensemble: ir.Ensemble, classes: tuple[ir.Label, ...], index: int | None
    ) -> None:
        scoring = ensemble.scoring
        if scoring.link not in ("logistic", "exp") or (classes and index is None):
            return
        scores = self._scores[id(ensemble)]
        if len(scores) == 1 and index is not None:
            value_at = partial(_probability, scoring=scoring, index=index)
        else:
            value_at = partial(_link_of_one, scoring=scoring)
        self._monotone[name] = scores[(index or 0) % len(scores)].name, value_at

    def _choice(
        self, block: ir.Block, classes: tuple[ir.Label, ...], index: int | None, title: str
    ) -> ir.Choice:
        """The prediction of each rule, or its probability of the class at `index`."""

        def given(then: object) -> ir.Expression:
            if isinstance(then, ir.Use):
                if index is None:
                    return self._value(then.model, "prediction", None, title)
                if classes[index] in then.model.target.classes:
                    return self._value(then.model, "probability", classes[index], title)
            elif isinstance(then, ir.Outcome):
                return _constant(
                    then.value if index is None else then.probabilities(classes)[index]
                )
            elif isinstance(then, ir.Calculation):
                value = then.value if index is None else then.probabilities[index]
                return _constant(value) if isinstance(value, str | int) else value
            return ir.Constant(0.0)

        def leaf(rule: ir.Line) -> ir.Line:
            is_gap = rule.then == ir.NO_DECISION
            return ir.Line(
                rule.condition, rule.then if is_gap else ir.Calculation(given(rule.then))
            )

        kind = type_of(_constant(classes[0]).value) if classes and index is None else "number"
        return ir.Choice(kind, map_rules(block, leaf))

    def _raw_scores(
        self, ensemble: ir.Ensemble, title: str, let: str | None = None
    ) -> list[ir.Name]:
        if id(ensemble) not in self._scores and let and len(ensemble.scoring.start) == 1:
            name = self._table.add(ir.Input(let, "number"), ir.RawScore(ensemble, 0), is_users=True)
            self._scores[id(ensemble)] = [ir.Name(name)]
        elif id(ensemble) not in self._scores:
            self._scores[id(ensemble)] = [
                self._table.named(ir.RawScore(ensemble, index), f"{title} score")
                for index in range(len(ensemble.scoring.start))
            ]
        return self._scores[id(ensemble)]

    def _winner(
        self, ensemble: ir.Ensemble, classes: tuple[ir.Label, ...], title: str
    ) -> ir.Choice:
        scores, scoring = self._raw_scores(ensemble, title), ensemble.scoring
        tests: list[ir.Condition]
        if len(scores) == 1:
            op: ir.Operator = ">=" if scoring.cutoff_inclusive else ">"
            tests = [ir.Compare(scores[0].name, op, scoring.cutoff)]
            classes = classes[scoring.favoured], classes[1 - scoring.favoured]
        else:
            highest = self._table.named(ir.Call("max", tuple(scores)), f"{title} highest score")
            wins = [ir.Relation(score, "=", highest) for score in scores[:-1]]
            names = [self._table.named(win, f"{title} wins").name for win in wins]
            tests = [ir.Compare(name, "=", True) for name in names]
        labels = list(map(_constant, classes))
        lines = map(ir.Line, [*tests, None], map(ir.Calculation, labels))
        return ir.Choice(type_of(labels[0].value), ir.Block(tuple(lines)))

    def _linked(self, ensemble: ir.Ensemble, index: int | None, title: str) -> ir.Expression:
        """The ensemble's number, or its probability of the class at `index`."""
        scoring, table = ensemble.scoring, self._table
        scaled = [_scaled(score, scoring) for score in self._raw_scores(ensemble, title)]
        z = scaled[(index or 0) % len(scaled)]
        match scoring.link:
            case "identity":
                return z
            case "exp":
                return ir.Call("exp", (z,))
            case "square":
                return ir.Arithmetic("*", z, ir.Call("abs", (z,)))
            case "logistic":
                power = ir.Call("min", (ir.Call("negate", (z,)), _LARGEST_POWER))
                share = ir.Arithmetic("/", _ONE, ir.Arithmetic("+", _ONE, ir.Call("exp", (power,))))
                is_other_side = len(scaled) == 1 and index not in (None, scoring.favoured)
                return ir.Arithmetic("-", _ONE, share) if is_other_side else share
        highest = table.named(ir.Call("max", tuple(scaled)), f"{title} highest score")
        powers = [
            table.named(ir.Call("exp", (ir.Arithmetic("-", each, highest),)), f"{title} power")
            for each in scaled
        ]
        total: ir.Expression = powers[0]
        for each in powers[1:]:
            total = ir.Arithmetic("+", table.shallow(total, f"{title} total"), each)
        return ir.Arithmetic("/", powers[index or 0], table.named(total, f"{title} total"))


def _scaled(score: ir.Expression, scoring: ir.Scoring) -> ir.Expression:
    if scoring.offset:
        score = ir.Arithmetic("-", score, ir.Constant(scoring.offset))
    return score if scoring.scale == 1 else ir.Arithmetic("*", ir.Constant(scoring.scale), score)


def _constant(value: ir.Label | float | None) -> ir.Constant:
    """An integer label is a number to the rules that ask for it."""
    assert value is not None
    return ir.Constant(value if isinstance(value, str | bool) else float(value))


def _name_given(rule: ir.Line) -> str | None:
    given = rule.then.value if isinstance(rule.then, ir.Calculation) else None
    return given.name if isinstance(given, ir.Name) else None


def _probability(score: float, scoring: ir.Scoring, index: int) -> float:
    return links.class_probabilities([score], scoring)[index]


def _link_of_one(score: float, scoring: ir.Scoring) -> float:
    return links.linked([score], scoring)[0]
