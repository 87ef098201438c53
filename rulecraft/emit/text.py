"""The IR as rule text, line for line."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from rulecraft.emit.templating import render
from rulecraft.ir import Block, Ensemble, Label, Member, Model, Outcome, Score, Use, Value
from rulecraft.ir.nodes import member_width
from rulecraft.ir.spelling import spell_condition, spell_name, spell_number, spell_text, spell_value
from rulecraft.ir.walk import walk


class _Step(NamedTuple):
    """A line, in spelled parts. A part that the line lacks is empty."""

    indent: str
    above: tuple[str, ...]
    rule: str
    condition: str
    outcome: str
    because: str
    beside: str | None


def emit_text(model: Model) -> str:
    labels = [spell_value(label) for label in model.target.classes]
    blocks: list[tuple[Member | None, str, Iterator[_Step]]] = []
    scoring = None
    if isinstance(model.body, Ensemble):
        scoring = model.body.scoring
        for member in model.body.members:
            label = labels[member.output] if member_width(member) < len(scoring.start) else ""
            blocks.append((member, label, _steps(member.block, labels, margin=1)))
    else:
        blocks.append((None, "", _steps(model.body, labels, margin=0)))
    return render(
        "rules.j2",
        model=model,
        scoring=scoring,
        blocks=blocks,
        name=spell_name,
        value=spell_value,
        listed=_listed,
    )


def _listed(values: Iterable[Value | Label]) -> str:
    return ", ".join(map(spell_value, values))


def _steps(block: Block, labels: list[str], margin: int) -> Iterator[_Step]:
    for depth, line in walk(block):
        yield _Step(
            "    " * (margin + depth),
            line.comments.above,
            line.name and spell_name(line.name),
            "" if line.condition is None else spell_condition(line.condition),
            "" if isinstance(line.then, Block) else _outcome(line.then, labels),
            "" if line.because is None else spell_text(line.because),
            line.comments.beside,
        )


def _outcome(then: Outcome | Score | Use, labels: list[str]) -> str:
    if isinstance(then, Use):
        return f"use {spell_text(then.path)}"
    if isinstance(then, Score):
        text = _listed(then.values) if len(then.values) == 1 else f"[{_listed(then.values)}]"
    else:
        assert then.value is not None  # Only the executable form has gaps as lines.
        text = spell_value(then.value)
        if then.counts is not None:
            text += f" {_by_label(then.counts, labels)}"
        if then.stated is not None:
            text += f" probabilities {_by_label(then.stated, labels)}"
    return text if then.rows is None else f"{text} rows {spell_number(then.rows)}"


def _by_label(shares: tuple[float, ...], labels: list[str]) -> str:
    pairs = zip(labels, shares, strict=True)
    return "{" + ", ".join(f"{label}: {spell_number(n)}" for label, n in pairs if n) + "}"
