"""The plain evaluator: one row, straight from the rules as written.

It is slow on purpose. It shares no pass and no value set with the fast paths, so it can judge them.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from rulecraft import ir
from rulecraft.ir import links
from rulecraft.ir.reading import read_value
from rulecraft.ir.scorecards import has_reasons, reasons_of
from rulecraft.runtime.reference_values import Row, holds, value_of

__all__ = [
    "Decision", "Judge", "Row", "decide", "deciding_line", "holds", "raw_scores", "trace",
    "with_values",
]  # fmt: skip

# Stands in for `holds`, to ask what would happen if a test went the other way.
Judge = Callable[[ir.Condition, Row], bool]


class Decision(NamedTuple):
    """For a row that no line takes, all is None or empty, and each output is None."""

    value: ir.Label | float | None = None
    probabilities: tuple[float, ...] | None = None
    rule: str | None = None
    scores: tuple[float, ...] | None = None  # The raw scores, where an ensemble decided.
    outputs: Mapping[str, ir.Value | None] = {}  # Each declared output.
    reasons: tuple[str, ...] = ()  # All that apply, the weightiest first.


def trace(block: ir.Block, row: Row, judge: Judge = holds) -> Iterator[tuple[ir.Line, bool]]:
    """Each line that the row meets, and whether it takes it."""
    current: object = block
    while isinstance(current, ir.Block):
        lines, current = current.lines, None
        for line in lines:
            taken = line.condition is None or judge(line.condition, row)
            yield line, taken
            if taken:
                current = line.then
                break


def deciding_line(block: ir.Block, row: Row, judge: Judge = holds) -> ir.Line | None:
    *_, (line, taken) = trace(block, row, judge)
    return line if taken else None


def raw_scores(ensemble: ir.Ensemble, row: Row, judge: Judge = holds) -> tuple[float, ...]:
    sums = list(ensemble.scoring.start)
    counts = [0] * len(sums)
    for member in ensemble.members:
        leaf = deciding_line(member.block, row, judge)
        assert leaf is not None and isinstance(leaf.then, ir.Score)  # Validation has seen to it.
        for output, value in enumerate(leaf.then.values, member.output):
            sums[output] += value
            counts[output] += ensemble.scoring.combine == "mean"
    return tuple(total / (count or 1) for total, count in zip(sums, counts, strict=True))


def decide(model: ir.Model, row: Row, judge: Judge = holds) -> Decision:
    """The row has a plain value, or None, for each input that the model needs."""
    return _Run(model, row, judge).decision(model)


def with_values(model: ir.Model, row: Row) -> Row:
    """The row as it is read, with each let and inline expression: what `holds` and `trace` take."""
    return _Run(model, row, holds).values(model)


class _Run:
    """One row's way through a model and all that it refers to. Each model decides once."""

    def __init__(self, top: ir.Model, row: Row, judge: Judge) -> None:
        self._judge = judge
        self._row = row
        # An input that only an unused let needs may be absent.
        self._absent = {column.name: None for column in top.inputs if column.name not in row}
        for column in top.inputs:
            if column.name in row:
                cell = row[column.name]
                if (value := read_value(column, cell)) is not cell:
                    self._row = {**self._row, column.name: value}
        self._values: dict[int, Row] = {}
        self._decisions: dict[int, Decision] = {}
        self._scores: dict[int, tuple[float, ...]] = {}

    def values(self, model: ir.Model) -> Row:
        definitions = model.derived.definitions
        if not definitions:
            return self._row
        if id(definitions) not in self._values:
            # First, so that the depths of models and of expressions do not multiply on the stack.
            for asked in model.derived.model_values:
                self.decision(asked.model)
            values = {**self._absent, **self._row}
            for name, expression in definitions.items():
                values[name] = self._value(expression, values)
            self._values[id(definitions)] = values
        return self._values[id(definitions)]

    def _value(self, expression: ir.Expression, values: Row) -> Any:
        return value_of(expression, values, lambda asked: self._asked(asked, values))

    def _asked(self, asked: ir.ModelValue | ir.Choice | ir.RawScore, values: Row) -> Any:
        if isinstance(asked, ir.RawScore):
            if id(asked.ensemble) not in self._scores:
                self._scores[id(asked.ensemble)] = raw_scores(asked.ensemble, values, self._judge)
            return self._scores[id(asked.ensemble)][asked.index]
        if isinstance(asked, ir.Choice):
            line = deciding_line(asked.block, values, self._judge)
            given = getattr(line and line.then, "value", None)
            return None if given is None else self._value(given, values)
        said = self.decision(asked.model)
        if asked.kind == "prediction":
            return float(said.value) if type(said.value) is int else said.value
        numbers = said.scores if asked.kind == "score" else said.probabilities
        index = 0 if asked.label is None else asked.model.target.classes.index(asked.label)
        return None if numbers is None else numbers[index]

    def decision(self, model: ir.Model) -> Decision:
        if id(model) not in self._decisions:
            values = self.values(model)
            if isinstance(model.body, ir.Ensemble):
                found = self._from_scores(model, model.body, values)
            else:
                found = self._from_line(
                    model, deciding_line(model.body, values, self._judge), values
                )
            outputs = {output.name: found.outputs.get(output.name) for output in model.outputs}
            self._decisions[id(model)] = found._replace(outputs=outputs)
        return self._decisions[id(model)]

    def _from_line(self, model: ir.Model, line: ir.Line | None, values: Row) -> Decision:
        if line is None:
            return Decision()
        then, classes = line.then, model.target.classes
        outputs = {name: self._value(expression, values) for name, expression in line.outputs}
        reasons = () if line.because is None else (line.because,)
        if isinstance(then, ir.Use):
            caller = Decision(rule=line.name, outputs=outputs, reasons=reasons)
            return self._adopted(then.model, classes, caller)
        value: Any = None
        probabilities: tuple[Any, ...] = ()
        if isinstance(then, ir.Outcome):
            value, probabilities = then.value, then.probabilities(classes)
        elif isinstance(then, ir.Calculation):
            value = then.value
            value = value if isinstance(value, str | int) else self._value(value, values)
            probabilities = tuple(self._value(each, values) for each in then.probabilities)
        if value is None or None in probabilities:
            return Decision()
        return Decision(value, probabilities or None, line.name, None, outputs, reasons)

    def _adopted(self, used: ir.Model, classes: tuple[ir.Label, ...], caller: Decision) -> Decision:
        """The used model's decision. The caller sets outputs over it, and supplies a reason."""
        inner = self.decision(used)
        if inner.value is None:
            return Decision()
        by_label = dict(zip(used.target.classes, inner.probabilities or (), strict=True))
        is_named = inner.rule is not None
        return inner._replace(
            probabilities=tuple(by_label.get(label, 0.0) for label in classes) or None,
            rule=f"{caller.rule}.{inner.rule}" if is_named else caller.rule,
            outputs={**inner.outputs, **caller.outputs},
            reasons=inner.reasons if is_named and inner.reasons else caller.reasons,
        )

    def _from_scores(self, model: ir.Model, ensemble: ir.Ensemble, values: Row) -> Decision:
        scores, scoring = raw_scores(ensemble, values, self._judge), ensemble.scoring
        candidates = reasons_of(ensemble) if has_reasons(model) else []
        reasons = tuple(each.text for each in candidates if self._judge(each.condition, values))
        if not model.target.classes:
            return Decision(links.linked(scores, scoring)[0], scores=scores, reasons=reasons)
        label = model.target.classes[links.winning_class(scores, scoring)]
        probabilities = links.class_probabilities(scores, scoring)
        return Decision(label, probabilities, scores=scores, reasons=reasons)
