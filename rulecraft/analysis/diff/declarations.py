"""What was edited outside the rules' conditions: inputs, labels, outputs, lets and points."""

from collections.abc import Iterator, Mapping

from rulecraft.analysis.diff.versions import Version
from rulecraft.emit.wording import listed
from rulecraft.ir import Ensemble, Input, Model
from rulecraft.ir.reading import read_value
from rulecraft.ir.scorecards import point_rules
from rulecraft.ir.spelling import (
    spell_condition,
    spell_expression,
    spell_name,
    spell_number,
    spell_value,
)

_EDITS_SHOWN = 20


def declaration_notes(old: Version, new: Version) -> list[str]:
    was, now = old.model, new.model
    notes = []
    for what, before, after in zip(_KINDS, _declared(was), _declared(now), strict=True):
        for verb, own, other in (("added", after, before), ("dropped", before, after)):
            if names := [name for name in own if name not in other]:
                notes.append(f"{what} {verb}: {listed(names)}.")
    edits = [*_readings(was, now), *_lets(old, new), *_changed(_scoring(was), _scoring(now))]
    if len(edits) > _EDITS_SHOWN:
        edits[_EDITS_SHOWN:] = [f"… and {len(edits) - _EDITS_SHOWN:,} more such edits."]
    return notes + edits


_KINDS = ("Inputs", "Labels", "Outputs", "Lets", "Point rules")


def _declared(model: Model) -> Iterator[dict[str, None]]:
    yield dict.fromkeys(spell_name(column.name) for column in model.inputs)
    yield dict.fromkeys(map(spell_value, model.target.classes))
    yield dict.fromkeys(spell_name(output.name) for output in model.outputs)
    yield dict.fromkeys(spell_name(let.name) for let in model.lets)
    body = model.body
    rules = point_rules(body) if isinstance(body, Ensemble) and body.is_scorecard else []
    yield dict.fromkeys(spell_name(rule.name) for rule in rules)


def _changed(was: Mapping[str, str], now: Mapping[str, str]) -> Iterator[str]:
    for what, text in was.items():
        if now.get(what, text) != text:
            yield f"{what} was {text}, and is now {now[what]}."


def _readings(old: Model, new: Model) -> Iterator[str]:
    later = {column.name: column for column in new.inputs}
    for was in old.inputs:
        now = later.get(was.name, was)
        cells = [cell for each in (was, now) for cell in (*each.missing, *dict(each.spellings))]
        for cell in dict.fromkeys(cells):
            if (before := _reading(was, cell)) != (after := _reading(now, cell)):
                where = f"In {spell_name(was.name)}, the cell {spell_value(cell)}"
                yield f"{where} was {before}, and is now {after}."


def _reading(column: Input, cell: object) -> str:
    value = read_value(column, cell)
    if value is None:
        return "missing"
    is_unknown = isinstance(value, str) and column.type != "text"
    return "not recorded" if is_unknown else f"read as {spell_value(value)}"


def _lets(old: Version, new: Version) -> Iterator[str]:
    later = {let.name: let.expression for let in new.model.lets}
    before, after = (each.scope.names_in(each.model) for each in (old, new))
    for let in old.model.lets:
        if let.name in later and before[let.name] != after[let.name]:
            was, now = spell_expression(let.expression), spell_expression(later[let.name])
            if was != now:
                yield f"{spell_name(let.name)} was {was}, and is now {now}."
            else:
                yield f"{spell_name(let.name)} is still {was}, but what that refers to has changed."


def _scoring(model: Model) -> dict[str, str]:
    cutoff, body = model.target.cutoff, model.body
    facts = {"The cut-off": "not stated"}
    if cutoff is not None:
        facts["The cut-off"] = f"{spell_value(cutoff.label)} at {spell_number(cutoff.probability)}"
    if isinstance(body, Ensemble) and body.is_scorecard:
        facts["The start"] = ", ".join(map(spell_number, body.scoring.start))
        above = ">=" if body.scoring.cutoff_inclusive else ">"
        facts["The deciding test"] = f"score {above} {spell_number(body.scoring.cutoff)}"
        for rule in point_rules(body):
            test = "" if rule.condition is None else f"if {spell_condition(rule.condition)} "
            points = ", ".join(map(spell_number, rule.points))
            because = "" if rule.because is None else f" because {spell_value(rule.because)}"
            facts[spell_name(rule.name)] = f"{test}add {points}{because}"
    return facts
