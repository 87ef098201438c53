"""How the inputs are read: their markers of missing values, their spellings and their booleans."""

import math
from collections.abc import Sequence

from rulecraft import ir
from rulecraft.emit.code.lowering.expressions import Expressions, as_number
from rulecraft.emit.code.lowering.functions import Functions
from rulecraft.emit.code.program import Constant, Expression, Field, Listing, Step, Variable
from rulecraft.ir.reading import boolean_levels
from rulecraft.ir.values import type_of


def lower_inputs(
    columns: Sequence[ir.Input], expressions: Expressions, functions: Functions
) -> tuple[list[Field], list[Listing]]:
    """What a cell of the input's own type can mean goes in the setup, so that it holds for every
    entry point. The rest is left to the code that converts untyped rows."""
    fields = []
    listings: dict[tuple[object, ...], Listing] = {}
    for column in columns:
        _clean(column, expressions, functions)
        listing, booleans = None, None
        if column.type == "text":
            if levels := boolean_levels(column):
                booleans = levels.get(False), levels.get(True)
        elif listed := _listed_texts(column):
            key = tuple(listed.items())
            if key not in listings:
                name = functions.new_name("listed")
                listings[key] = Listing(name, tuple(listed), tuple(listed.values()))
            listing = listings[key]
        fields.append(Field(column.name, column.type, column.levels, listing, booleans))
    return fields, list(listings.values())


def _listed_texts(column: ir.Input) -> dict[str, float]:
    listed = {text: as_number(value) for text, value in column.spellings}
    return listed | {marker: math.nan for marker in column.missing if isinstance(marker, str)}


def _clean(column: ir.Input, expressions: Expressions, functions: Functions) -> None:
    kind = column.type
    cell = expressions.variables[column.name] = Variable(column.name, kind, is_input=True)
    value: Expression = cell
    if kind == "text" and column.spellings:
        spellings = sorted((text, str(meaning)) for text, meaning in column.spellings)
        texts = functions.table("spellings", "text_positions", [text for text, _ in spellings])
        meanings = functions.table("meanings", "texts", [meaning for _, meaning in spellings])
        value = functions.operation("respell", kind, cell, texts, meanings)
    if markers := [marker for marker in column.missing if type_of(marker) == kind]:
        is_marker = expressions.among(cell, markers, negated=False)
        value = functions.operation("choose", kind, is_marker, Constant(None, kind), value)
    if value is not cell:
        cleaned = Variable(column.name, kind)
        expressions.define(cleaned, Step("clean", value, cleaned))
