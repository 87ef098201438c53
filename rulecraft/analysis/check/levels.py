"""Tests for a text that the input does not list, which is nearly always a typing mistake."""

from collections.abc import Iterator

from rulecraft.analysis.check.result import Finding
from rulecraft.analysis.places import Source
from rulecraft.errors import did_you_mean
from rulecraft.ir import Compare, Expression, In, Input, Model
from rulecraft.ir.expressions import parts_of
from rulecraft.ir.spelling import spell_name, spell_text
from rulecraft.ir.walk import blocks_of, variables_of, walk

_LEVELS_COMPARED = 200


def unknown_texts(source: Source, top: Model) -> Iterator[Finding]:
    """A used model is held against the levels that any of the files lists."""
    columns = variables_of(source.model) | {column.name: column for column in top.inputs}
    levels = {name: set(column.levels) for name, column in columns.items() if column.levels}
    for expression, rule, line in _expressions(source) if levels else ():
        for atom in parts_of(expression):
            if isinstance(atom, Compare | In) and atom.input in levels:
                for text in (atom.value,) if isinstance(atom, Compare) else atom.values:
                    if isinstance(text, str) and text not in levels[atom.input]:
                        message = _message(columns[atom.input], text)
                        yield Finding("unknown", message, rule, line, source.file)


def _expressions(source: Source) -> Iterator[tuple[Expression, str | None, int | None]]:
    for let in source.model.lets:
        yield let.expression, None, let.span.line or None
    for block in blocks_of(source.model):
        for _, line in walk(block):
            if line.condition is not None:
                yield line.condition, source.prefix + line.name if line.name else None, line.number


def _message(column: Input, text: str) -> str:
    name = spell_name(column.name)
    hint = did_you_mean(text, column.levels[:_LEVELS_COMPARED])
    return f"{name} does not list {spell_text(text)}.{hint or ' If it can occur, list it.'}"
