"""The part of a rule file that is not in the table's rows: given, or guessed from the cells."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from rulecraft.decision_tables.cell_reading import BadCell, TestCells, is_blank, prose
from rulecraft.decision_tables.columns import LABELLED_HEADER, PLAIN_ROLES, RESULT_HEADER
from rulecraft.decision_tables.grid import Cell, Row
from rulecraft.ir import Input, InputType
from rulecraft.ir.spelling import spell_name, spell_text

_NAME = r"`(?:[^`\\]|\\.)*`|[^:`]+"
_PREDICT = re.compile(rf'(?i)\s*predict\s*(?:{_NAME})\s*:\s*("(?:[^"\\]|\\.)*"|[^,#\s]+)')
_BODY_START = re.compile(r"(?i)\s*(?:begin|scorecard)\s*(?:#.*)?")
_END = re.compile(r"(?i)\s*end\s*(?:#.*)?")
_MODEL = re.compile(r'(?i)(model\s*"(?:[^"\\]|\\.)*")')
_TEST = re.compile(r'(?i)\s*test\s*".*')
_SCORECARD = re.compile(r"(?i)\s*scorecard\s*(?:#.*)?")
_BOOLEAN_CELL = re.compile(r"(?i)(?:not )?(?:true|false|missing)(?:(?:,| or) ?\w+)?")


class Declarations(NamedTuple):
    """Lines of rule text, split where the table's rules belong."""

    head: list[Cell]  # The target, inputs, outputs and lets.
    opening: list[Cell]  # `begin`, and a scorecard's scale.
    closing: list[Cell]  # The tests, and `end`.
    embedded: list[Cell]  # Further models.

    @staticmethod
    def of(lines: list[Cell]) -> "Declarations":
        end = _first(_END, lines)
        rules = min(_first(_TEST, lines), end)
        while lines[rules - 1].text.lstrip().startswith("#"):
            rules -= 1
        body = min(_first(_BODY_START, lines), rules)
        return Declarations(
            lines[:body], lines[body:rules], lines[rules : end + 1], lines[end + 1 :]
        )

    @property
    def is_whole(self) -> bool:
        return _first(_END, self.closing) < len(self.closing)

    @property
    def is_scorecard(self) -> bool:
        return any(_SCORECARD.fullmatch(line.text) for line in self.opening)

    def asking_embedded(self) -> list[Cell]:
        """A let for each further model, since the parser refuses one that nothing asks."""
        return [
            line._replace(text=f"let `the model in row {line.row}` = prediction from {found[1]}")
            for line in self.embedded
            if (found := _MODEL.match(line.text))
        ]

    def some_outcome(self) -> str:
        """An outcome that a rule could give, with which the head can be parsed on its own."""
        labels = (found[1] for line in self.head if (found := _PREDICT.match(line.text)))
        label = next(labels, "number")
        return "0" if label.lower() == "number" else label


def _first(pattern: re.Pattern[str], lines: list[Cell]) -> int:
    return next((at for at, line in enumerate(lines) if pattern.fullmatch(line.text)), len(lines))


def result_name(header: str, target: str | None) -> str | None:
    """What a column sets, in a table without declarations."""
    found = RESULT_HEADER.fullmatch(header.strip())
    return found[1].strip("`") if found else target if header.strip() == target else None


def guessed_declarations(header: Row, rows: Sequence[Row], target: str | None) -> list[Cell]:
    """For a table that was started in a spreadsheet. Each line is placed at its column's header."""
    targets: list[Cell] = []
    others = []
    for at, cell in enumerate(header):
        text = cell.text.strip()
        if (
            not text
            or text.lower() in (*PLAIN_ROLES, "probability")
            or LABELLED_HEADER.fullmatch(text)
        ):
            continue
        cells = [row[at].text for row in rows if at < len(row) and not is_blank(row[at].text)]
        name, kind = result_name(text, target), _likeliest_type(cells)
        if name is None:
            others.append(cell._replace(text=f"input {spell_name(text.strip('`'))}: {kind}"))
        elif targets or target not in (None, name):
            others.append(cell._replace(text=f"output {spell_name(name)}: {kind}"))
        else:
            targets.append(
                cell._replace(text=f"predict {spell_name(name)}: {_labels(cells, kind)}")
            )
    lines = {line.text: line for line in (*targets, *others)}  # An input may have two columns.
    return [header[0]._replace(text="rulecraft 2"), *lines.values()]


def _labels(cells: list[str], kind: InputType) -> str:
    if kind == "boolean":
        return "false, true"
    if kind == "number" or not cells:
        return "number"
    labels: dict[str, None] = {}
    for cell in cells:
        with suppress(BadCell):  # Reading the row reports it.
            labels[spell_text(prose(cell))] = None
    return ", ".join(labels)


def _likeliest_type(cells: list[str]) -> InputType:
    """The type of at least half of the cells, so that a slip is reported and changes no type."""
    cells = [cell for cell in cells if cell.strip().lower() not in ("missing", "not missing")]
    if cells and all(_BOOLEAN_CELL.fullmatch(cell.strip()) for cell in cells):
        return "boolean"
    kinds: tuple[InputType, ...] = ("number", "date")
    fitting = {kind: sum(_fits(cell, kind) for cell in cells) for kind in kinds}
    best = max(kinds, key=fitting.__getitem__)
    has_codes = any(re.search(r"(?<![\d.:/-])0\d", cell) for cell in cells)
    if best == "number" and has_codes:
        return "text"
    is_ordered = any(re.match(r"\s*[<>]", cell) for cell in cells)
    return best if is_ordered or (cells and 2 * fitting[best] >= len(cells)) else "text"


def _fits(cell: str, kind: InputType) -> bool:
    try:
        TestCells(Input("x", kind), "x").condition(cell)
    except BadCell:
        # A result such as 3 * income is a number too.
        return kind == "number" and re.search(r"\w ?\* ?\w|^(?:min|max|abs)\(", cell) is not None
    return True
