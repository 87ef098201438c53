"""Two versions of the rules on one graph, and what each of their rules gives."""

from collections.abc import Iterator

from msgspec.structs import replace

from rulecraft.analysis.places import Place
from rulecraft.analysis.solver.cases import CaseLine
from rulecraft.analysis.solver.graph import Graph, replaced_cells
from rulecraft.analysis.solver.scopes import Scope, decision_type, label_value
from rulecraft.errors import ModelError
from rulecraft.ir import Calculation, Ensemble, Input, Label, Model, Use, Value
from rulecraft.ir.logic import Formula, Test, all_of, any_of
from rulecraft.ir.reading import read_value
from rulecraft.ir.spelling import spell_name
from rulecraft.ir.values import PRESENT, ValueSet
from rulecraft.ir.walk import tested_inputs

ALWAYS, NEVER = all_of([]), any_of([])


def joint_inputs(old: Model, new: Model) -> dict[str, Input]:
    """The inputs of both. One that changed its type takes that of the version that tests it.

    A cell that the versions read differently is left as it is, for each to read in its own way.
    """
    inputs = {column.name: column for column in old.inputs}
    for column in new.inputs:
        known = inputs.setdefault(column.name, column)
        if known.type == column.type:
            inputs[column.name] = _joined(known, column)
        elif column in tested_inputs(new):
            if known in tested_inputs(old):
                raise ModelError(
                    f"The old rules test {spell_name(column.name)} as {known.type} and the new "
                    f"ones as {column.type}, so no row suits both."
                )
            inputs[column.name] = column
    return inputs


def _joined(old: Input, new: Input) -> Input:
    disputed = disputed_cells(old, new)
    texts = [cell for cell in disputed if old.type == "text" and isinstance(cell, str)]
    spellings = dict(old.spellings + new.spellings)
    return replace(
        old,
        levels=tuple(dict.fromkeys((*old.levels, *new.levels, *(texts if old.levels else ())))),
        missing=tuple(
            cell for cell in dict.fromkeys(old.missing + new.missing) if cell not in disputed
        ),
        spellings=tuple(pair for pair in spellings.items() if pair[0] not in disputed),
    )


def disputed_cells(old: Input, new: Input) -> list[Value]:
    """The cells that both versions accept, and read differently."""
    cells = [cell for each in (old, new) for cell in (*each.missing, *dict(each.spellings))]
    disputed = []
    for cell in dict.fromkeys(cells):
        was, now = read_value(old, cell), read_value(new, cell)
        is_refused = old.type != "text" and (isinstance(was, str) or isinstance(now, str))
        if was != now and not is_refused:
            disputed.append(cell)
    return disputed


def is_computed(rule: Place) -> bool:
    """Whether the decision or its probabilities depend on the row, and a search can tell how."""
    then = rule.line.then
    if isinstance(then, Use):
        return isinstance(then.model.body, Ensemble) and then.model.body.is_scorecard
    return isinstance(then, Calculation)


def lines_behind(rule: Place) -> Iterator[Place]:
    """A rule, and then each line that hands rows on to its file, from the inside out."""
    place: Place | None = rule
    while place is not None:
        if place is rule or isinstance(place.line.then, Use):
            yield place
        place = place.parent if place.source.file is not None else None


def reason_of(rule: Place) -> str | None:
    reasons = (place.line.because for place in lines_behind(rule))
    return None if rule.is_gap else next((each for each in reasons if each is not None), None)


class Version:
    """The variables for what the rules of one version give. Each is made when it is asked for."""

    def __init__(self, graph: Graph, model: Model, title: str) -> None:
        self.graph, self.model = graph, model
        read = {c.name: _as_read(graph, c, title) for c in model.inputs}
        self.scope = Scope(graph, model, title, {n: v for n, v in read.items() if n != v})
        self._answers: dict[int, tuple[str, dict[Label, str]]] = {}

    def answers(self, rule: Place) -> tuple[str, dict[Label, str]]:
        """The decision, and the probability of each label."""
        graph, then, model = self.graph, rule.line.then, rule.source.model
        if isinstance(then, Use):
            if id(then.model) not in self._answers:
                self._answers[id(then.model)] = self.scope.answers(then.model)
            return self._answers[id(then.model)]
        decision = graph.constant(None if rule.value is None else label_value(rule.value))
        if not isinstance(then, Calculation):
            return decision, {label: graph.constant(p) for label, p in rule.shares.items()}
        if not isinstance(then.value, str | int):
            return self.scope.result(model, then.value), {}
        shares = [self.scope.result(model, each) for each in then.probabilities]
        known = all_of(Test(name, PRESENT) for name in shares if graph.ranges[name].missing)
        if known != ALWAYS:
            decision = graph.cases([(0, known, decision), (0, None, graph.constant(None))])
        return decision, dict(zip(model.target.classes, shares, strict=True))

    def output(self, rule: Place, name: str) -> str:
        """The outermost line that sets an output has the last word."""
        variable = self.graph.constant(None)
        for place in () if rule.is_gap else lines_behind(rule):
            model, expression = place.source.model, dict(place.line.outputs).get(name)
            if expression is not None:
                variable = self.scope.result(model, expression)
            elif all(output.name != name for output in model.outputs):
                variable = self.graph.constant(None)
        return variable


def _as_read(graph: Graph, column: Input, title: str) -> str:
    """The variable for an input as this version reads it."""
    name = column.name
    if graph.inputs[name].type != column.type:
        return name
    lines: list[CaseLine] = [
        (0, Test(name, ValueSet.of([cell])), graph.constant(read_value(column, cell)))
        for cell in replaced_cells(column)
        if cell in graph.ranges[name]
    ]
    variable = graph.cases([*lines, (0, None, name)])
    graph.describe(variable, column, title)
    return variable


class Differences:
    """For an old and a new rule, the formula that holds where they differ in some respect."""

    def __init__(self, old: Version, new: Version) -> None:
        self.old, self.new, self.graph = old, new, old.graph
        self._types = [{o.name: o.type for o in each.model.outputs} for each in (old, new)]

    def _differ(self, first: str, second: str, same_type: bool = True) -> Formula:
        graph = self.graph
        if not same_type:
            return any_of([Test(first, PRESENT), Test(second, PRESENT)])
        if first != second and not (graph.inputs_under(first) or graph.inputs_under(second)):
            return NEVER if graph.ranges[first] == graph.ranges[second] else ALWAYS
        return graph.difference(first, second)

    def decisions(self, old: Place, new: Place) -> Formula:
        same_type = decision_type(self.old.model) == decision_type(self.new.model)
        return self._differ(self.old.answers(old)[0], self.new.answers(new)[0], same_type)

    def decided(self, old: Place) -> Formula:
        decision = self.old.answers(old)[0] if isinstance(old.line.then, Calculation) else None
        if decision is not None and self.graph.ranges[decision].missing:
            return Test(decision, PRESENT)
        return NEVER if old.is_gap else ALWAYS

    def probabilities(self, old: Place, new: Place) -> Formula:
        was, now = self.old.answers(old)[1], self.new.answers(new)[1]
        zero = self.graph.constant(0.0)
        return either([self._differ(was.get(c, zero), now.get(c, zero)) for c in was | now])

    def outputs(self, old: Place, new: Place) -> Formula:
        was, now = self._types
        return either(
            [
                self._differ(
                    self.old.output(old, name),
                    self.new.output(new, name),
                    name not in was or name not in now or was[name] == now[name],
                )
                for name in was | now
            ]
        )


def either(formulas: list[Formula]) -> Formula:
    return ALWAYS if ALWAYS in formulas else any_of(formulas)


def both(formulas: list[Formula]) -> Formula:
    return NEVER if NEVER in formulas else all_of(formulas)
