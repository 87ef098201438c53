"""Rule text that remembers which cell each piece came from, so that errors can name the cell."""

import re
from collections.abc import Callable, Iterable, Sequence

from rulecraft.decision_tables.grid import Cell
from rulecraft.errors import ParseError
from rulecraft.ir import Model

# Parses rule text, given a name for it.
Parse = Callable[[str, str], Model]
# The pieces of one line, which spaces will join.
TextLine = list[tuple[str, Cell]]

_TEXT_NAME = "<table>"
_PLACE = re.compile(rf"{_TEXT_NAME}, line \d+, column \d+: ")


class BadCells(Exception):
    def __init__(self, errors: list[ParseError]) -> None:
        self.errors = errors


def as_lines(cells: Iterable[Cell]) -> list[TextLine]:
    return [[(cell.text, cell)] for cell in cells]


def parse_lines(lines: Sequence[TextLine], parse: Parse) -> Model:
    text = "\n".join(" ".join(piece for piece, _ in line) for line in lines)
    try:
        return parse(text, _TEXT_NAME)
    except ParseError as error:
        if error.file != _TEXT_NAME:  # It lies in a rule file that the table uses.
            raise
        raise BadCells([_traced(each, lines) for each in error.errors or (error,)]) from None


def _traced(error: ParseError, lines: Sequence[TextLine]) -> ParseError:
    line = lines[min(error.line, len(lines)) - 1]
    cell, start = line[0][1], 1
    for piece, source in line:
        if start <= error.column:
            cell = source
        start += len(piece) + 1
    # The rest of the message quotes the line, which the table's author has never seen.
    return cell.error(_PLACE.sub("", str(error).split("\n")[0]))
