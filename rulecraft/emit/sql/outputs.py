"""The output columns of a model, with each tree written once however many of them there are."""

from dataclasses import dataclass
from typing import cast

from rulecraft.emit.sql.cases import flat_case, lookup
from rulecraft.emit.sql.dialect import Dialect
from rulecraft.emit.sql.links import Link, is_one_expression
from rulecraft.emit.sql.packing import BITS, pack
from rulecraft.emit.sql.stages import STAGE_MARGIN
from rulecraft.emit.sql.survey import Survey
from rulecraft.emit.sql.writer import Writer
from rulecraft.ir import Block, Ensemble, Label, Line, Model, Outcome, Use
from rulecraft.ir.walk import rules_in

_FINAL_MARGIN = 1
# Of the room for nesting, for a layer and for the trees inside it. The link takes the rest.
_LAYER_SHARE = 0.35

# What a rule puts in each output column, and the id of the ensemble that it hands the row to.
Row = tuple[tuple[Label | float | None, ...], int | None]


@dataclass(frozen=True)
class Wanted:
    proba: bool = False
    rule: bool = False
    scores: bool = False


def fits_expression(facts: Survey, dialect: Dialect, max_terms: int) -> bool:
    """Whether the prediction alone can do without stages."""
    bodies = [model.body for model in facts.ensembles.values() if isinstance(model.body, Ensemble)]
    return facts.n_uses <= len(bodies) and all(
        is_one_expression(body, dialect, max_terms) for body in bodies
    )


def prediction_expression(writer: Writer, model: Model, margin: int = _FINAL_MARGIN) -> str:
    def value_of(line: Line) -> str:
        if isinstance(line.then, Use):
            return Link(writer, line.then.model, margin + 1).expression(_LAYER_SHARE)
        assert isinstance(line.then, Outcome)
        return writer.literal(line.then.value)

    if isinstance(model.body, Ensemble):
        sql = Link(writer, model, margin).expression(share=0.8)
    else:
        sql = writer.case(model.body, value_of, margin, _LAYER_SHARE if writer.facts.n_uses else 1)
    return writer.kept_apart(sql, model.target.classes)


def staged_outputs(writer: Writer, model: Model, wanted: Wanted) -> list[str]:
    if isinstance(model.body, Block):
        return _by_leaf(writer, model, model.body, wanted)
    predicted = Link(writer, model, _FINAL_MARGIN).staged(wanted.proba)
    value = writer.kept_apart(predicted.value, model.target.classes)
    return [value, *predicted.probabilities, *(predicted.scores if wanted.scores else ())]


def _by_leaf(writer: Writer, model: Model, block: Block, wanted: Wanted) -> list[str]:
    """A stage finds the number of the rule that decides, and each output looks it up."""
    classes = model.target.classes
    row_of = {id(line): _row(line, classes, wanted) for line in rules_in(block)}
    rows = list(dict.fromkeys(row_of.values()))
    if writer.facts.is_large and classes:  # Then finding the label takes a test or two.
        places: dict[object, int] = {label: place for place, label in enumerate(classes)}
        rows.sort(key=lambda row: places.get(row[0][0], -1))
    keys, shares = _keys(writer, rows, len(classes) * wanted.proba)
    numbers = {row: str(key) for row, key in zip(rows, keys, strict=True)}
    tree = writer.case(block, lambda line: numbers[row_of[id(line)]], STAGE_MARGIN)
    leaf = writer.stages.define(writer.first_stage, "leaf", tree).name

    callers: dict[int | None, list[str]] = {}
    for row, number in numbers.items():
        callers.setdefault(row[1], []).append(number)
    handed_over = [
        (f"{leaf} IN ({', '.join(callers[key])})", _used_outputs(writer, used, classes, wanted))
        for key, used in writer.facts.ensembles.items()
    ]
    outputs = []
    for index, values in enumerate(zip(*(cells for cells, _ in rows), strict=True)):
        if 0 < index <= len(shares):
            outputs.append(shares[index - 1].format(leaf))
            continue
        kind = next((type(value) for value in values if value is not None), type(None))
        arms = [(test, used[index]) for test, used in handed_over if index < len(used)]
        literals = dict(zip(keys, map(writer.literal, values), strict=True))
        found = lookup(writer.dialect, leaf, literals, kind, _FINAL_MARGIN + bool(arms))
        sql = flat_case(arms, found, _FINAL_MARGIN)
        outputs.append(writer.kept_apart(sql, values if index else classes))
    return outputs


def _keys(writer: Writer, rows: list[Row], n_shares: int) -> tuple[list[int], list[str]]:
    """An ascending key for each row, and if the keys hold the probabilities, their patterns."""
    numbers, packing = range(1, len(rows) + 1), None
    spare = BITS - len(rows).bit_length()
    if n_shares and writer.facts.is_large and all(cells[0] is not None for cells, _ in rows):
        shares = [cast("tuple[float, ...]", cells[1 : n_shares + 1]) for cells, _ in rows]
        packing = pack(writer.dialect, shares, spare)
    if packing is None:
        return list(numbers), []
    keys = [number << spare | code for number, code in zip(numbers, packing.codes, strict=True)]
    return keys, packing.shares


def _row(line: Line, classes: tuple[Label, ...], wanted: Wanted) -> Row:
    then = line.then
    cells: list[Label | float | None] = [None] * (1 + wanted.proba * len(classes))
    if isinstance(then, Outcome) and then.value is not None:
        cells = [then.value, *(then.probabilities(classes) if wanted.proba else ())]
    if wanted.rule:
        cells.append(line.name if isinstance(then, Use) or cells[0] is not None else None)
    return tuple(cells), id(then.model) if isinstance(then, Use) else None


def _used_outputs(
    writer: Writer, used: Model, classes: tuple[Label, ...], wanted: Wanted
) -> list[str]:
    """A used ensemble's prediction, then its probabilities in the order of the outer classes."""
    predicted = Link(writer, used, _FINAL_MARGIN + 1).staged(wanted.proba)
    if not wanted.proba:
        return [predicted.value]
    by_label = dict(zip(used.target.classes, predicted.probabilities, strict=True))
    return [predicted.value, *(by_label.get(label, writer.number(0.0)) for label in classes)]
