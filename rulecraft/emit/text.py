"""The IR as rule text, line for line."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from rulecraft import ir
from rulecraft.emit.templating import render
from rulecraft.ir.linking import embedded_values, with_distinct_names
from rulecraft.ir.nodes import member_width
from rulecraft.ir.scorecards import point_lines, points_to_double, total_rows
from rulecraft.ir.spelling import (
    spell_condition,
    spell_expression,
    spell_name,
    spell_number,
    spell_operand,
    spell_text,
    spell_value,
)
from rulecraft.ir.validation import orders_of
from rulecraft.ir.versions import version_of
from rulecraft.ir.walk import walk


class _Step(NamedTuple):
    """A line, in spelled parts. A part that the line lacks is empty."""

    indent: str
    above: tuple[str, ...]
    rule: str
    condition: str
    outcome: str
    outputs: str
    because: str
    beside: str | None


def emit_text(model: ir.Model) -> str:
    model = with_distinct_names(model)
    embedded = [_Speller(value.model, value.path) for value in embedded_values(model)]
    return render(
        "rules.j2",
        version=version_of(model),
        sections=[_Speller(model, None), *embedded],
        name=spell_name,
        value=_value,
        listed=_listed,
        pairs=_pairs,
        rule_path=lambda rule: ".".join(map(spell_name, rule.split("."))),
        total_rows=total_rows,
        points_to_double=points_to_double,
    )


def _value(value: ir.Value | ir.Label | None) -> str:
    return "missing" if value is None else spell_value(value)


def _listed(values: Iterable[ir.Value | ir.Label]) -> str:
    return ", ".join(map(spell_value, values))


def _pairs(pairs: Iterable[tuple[str, ir.Value | None]]) -> str:
    return ", ".join(f"{spell_name(name)} = {_value(value)}" for name, value in pairs)


class _Speller:
    """Spells the parts of one model of a file. An embedded model has a `title`."""

    def __init__(self, model: ir.Model, title: str | None) -> None:
        self.model = model
        self.title = title
        self.ensemble = model.body if isinstance(model.body, ir.Ensemble) else None
        self._labels = [spell_value(label) for label in model.target.classes]
        self._orders = orders_of(model)

    def expression(self, expression: ir.Expression) -> str:
        return spell_expression(expression, self._orders)

    def blocks(self) -> Iterator[tuple[ir.Member | None, str, Iterator[_Step]]]:
        """Each run of lines, with the tree that it is, and the label that this tree adds to."""
        body = self.model.body
        if isinstance(body, ir.Block):
            yield None, "", self._steps(walk(body), margin=0)
        elif body.is_scorecard:
            yield None, "", self._steps(((0, line) for line in point_lines(body)), margin=0)
        else:
            for member in body.members:
                is_narrow = member_width(member) < len(body.scoring.start)
                label = self._labels[member.output] if is_narrow else ""
                yield member, label, self._steps(walk(member.block), margin=1)

    def _steps(self, lines: Iterable[tuple[int, ir.Line]], margin: int) -> Iterator[_Step]:
        for depth, line in lines:
            outputs = [f"{spell_name(name)} = {self.expression(x)}" for name, x in line.outputs]
            yield _Step(
                "    " * (margin + depth),
                line.comments.above,
                line.name and spell_name(line.name),
                "" if line.condition is None else spell_condition(line.condition, self._orders),
                "" if isinstance(line.then, ir.Block) else self._outcome(line.then),
                ", ".join(outputs),
                "" if line.because is None else spell_text(line.because),
                line.comments.beside,
            )

    def _outcome(self, then: ir.Outcome | ir.Calculation | ir.Score | ir.Use) -> str:
        if isinstance(then, ir.Use):
            return f"use {spell_text(then.path)}"
        if isinstance(then, ir.Calculation):
            if not isinstance(then.value, str | int):
                return spell_operand(then.value)
            shares = zip(self._labels, map(spell_operand, then.probabilities), strict=True)
            listed = ", ".join(f"{label}: {share}" for label, share in shares)
            return f"{spell_value(then.value)} probabilities {{{listed}}}"
        if isinstance(then, ir.Score):
            text = self._scores(then.values)
        else:
            assert then.value is not None  # Only the executable form has gaps as lines.
            text = spell_value(then.value)
            if then.counts is not None:
                text += f" {self._by_label(then.counts)}"
            if then.stated is not None:
                text += f" probabilities {self._by_label(then.stated)}"
        return text if then.rows is None else f"{text} rows {spell_number(then.rows)}"

    def _scores(self, values: tuple[float, ...]) -> str:
        if len(values) == 1:
            return spell_number(values[0])
        is_scorecard = self.ensemble is not None and self.ensemble.is_scorecard
        return self._by_label(values) if is_scorecard else f"[{_listed(values)}]"

    def _by_label(self, shares: tuple[float, ...]) -> str:
        pairs = zip(self._labels, shares, strict=True)
        return "{" + ", ".join(f"{label}: {spell_number(n)}" for label, n in pairs if n) + "}"
