"""One row of a decision table as a line of rule text."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from rulecraft.decision_tables.cell_reading import (
    BadCell,
    TestCells,
    ValueCells,
    expression,
    is_blank,
    label_of,
    prose,
    unquoted,
)
from rulecraft.decision_tables.columns import Column, Role
from rulecraft.decision_tables.grid import Cell, Row
from rulecraft.decision_tables.tracing import TextLine
from rulecraft.errors import ParseError
from rulecraft.ir import Input, Model
from rulecraft.ir.spelling import spell_name, spell_text, spell_value
from rulecraft.tables.formats.source import ErrorValue

_NUMBERS = ValueCells(Input("", "number"))

# A row's cells as rule text, by role. Those for one label each come under "points: " and so on.
Pieces = dict[str, TextLine]


class RowReader:
    def __init__(
        self,
        columns: Mapping[int, Column],
        variables: Mapping[str, Input],
        declared: Model,
        is_scorecard: bool,
    ) -> None:
        self._columns, self._is_scorecard = columns, is_scorecard
        self._classes = declared.target.classes
        self._tests = {text: TestCells(column, text) for text, column in variables.items()}
        self._outputs = {o.name: ValueCells(Input(o.name, o.type)) for o in declared.outputs}
        decision = spell_value(self._classes[0]) if self._classes else "0"
        outcome = {"points": "0"} if is_scorecard else {"decision": decision}
        self._stand_ins = {"test": "0 < 1", **outcome}
        self._unused_roles: tuple[Role, ...] = (
            ("decision", "output", "probability") if is_scorecard else ("points",)
        )

    def lines(self, rows: Sequence[Row]) -> tuple[list[TextLine], list[ParseError]]:
        """The rows as lines, and an error for each bad cell.

        A bad cell gets a stand-in, so that the parser can still judge the rest of its row.
        """
        errors: list[ParseError] = []
        read = [(row[0], self._pieces(row, errors)) for row in rows]
        rules = [(start, pieces) for start, pieces in read if set(pieces) - {"note"}]
        has_names = any("rule" in pieces for _, pieces in rules)
        for start, pieces in rules:
            if "rule" not in pieces and (has_names or self._is_scorecard):
                # The usual name, R and the position, may be that of a rule which has moved.
                pieces["rule"] = [(f"row_{start.row}:", start)]
            errors += self._complete(pieces, start, is_last=start is rules[-1][0])
        lines: list[TextLine] = []
        for _, pieces in read if rules else ():
            for note, cell in pieces.pop("note", ()):
                lines += [[(f"# {remark}", cell)] for remark in note.split("\n")]
            if pieces:
                lines.append(list(self._line(pieces)))
        return lines, errors

    def _pieces(self, row: Row, errors: list[ParseError]) -> Pieces:
        pieces: Pieces = defaultdict(list)
        for cell in (cell for cell in row if not is_blank(cell.text)):
            if (column := self._columns.get(cell.column)) is None:
                advice = "In CSV, a cell with a comma needs quotes."
                errors.append(cell.error(f"This column has no header. {advice}"))
                continue
            role = "test" if column.role == "condition" else column.role
            try:
                text = self._text(column, cell.text)
            except BadCell as bad:
                errors.append(cell.error(str(bad)))
                if role not in self._stand_ins:
                    continue
                text = self._stand_ins[role]
            if column.label is None:
                pieces[role].append((text, cell))
            else:
                pieces[f"{role}:"].append((f"{spell_value(column.label)}: {text}", cell))
        return dict(pieces)

    def _text(self, column: Column, cell: str) -> str:
        if isinstance(cell, ErrorValue):
            raise BadCell("The spreadsheet took this for a formula. Format the cell as Text.")
        if column.role in self._unused_roles:
            raise BadCell("Only a scorecard has points, and it has no other results.")
        match column.role:
            case "rule":
                return f"{spell_name(prose(cell))}:"
            case "test":
                return self._tests[column.name].condition(cell)
            case "condition":
                return expression(cell)
            case "decision":
                return self._decision(cell.strip())
            case "output":
                return f"{spell_name(column.name)} = {self._outputs[column.name].result(cell)}"
            case "probability":
                return _NUMBERS.result(cell)
            case "because":
                return spell_text(prose(cell))
            case "note":
                return "\n".join(part for line in cell.splitlines() for part in _remarks(line))
        return spell_value(_NUMBERS.value(cell))

    def _decision(self, cell: str) -> str:
        if cell.lower().startswith("use ") and (path := unquoted(cell[4:].strip())) is not None:
            return f"use {spell_text(path)}"
        return (
            spell_value(label_of(cell, self._classes)) if self._classes else _NUMBERS.result(cell)
        )

    def _complete(self, pieces: Pieces, start: Cell, is_last: bool) -> list[ParseError]:
        """Add a stand-in for each part that a rule lacks, and give the errors."""
        errors = []
        role = "points" if self._is_scorecard else "decision"
        if role not in pieces and f"{role}:" not in pieces:
            at = next(at for at, column in self._columns.items() if column.role == role)
            errors.append(start._replace(column=at, text="").error(f"This rule has no {role}."))
            pieces[role] = [(self._stand_ins[role], start)]
        if not ("test" in pieces or is_last or self._is_scorecard):
            errors.append(
                start.error("This rule tests nothing, so the rules below it never apply.")
            )
            pieces["test"] = [(self._stand_ins["test"], start)]
        return errors

    def _line(self, pieces: Pieces) -> Iterator[tuple[str, Cell]]:
        def listed(role: str, opening: str, separator: str = ",", closing: str = "") -> TextLine:
            line = []
            for at, (text, cell) in enumerate(pieces.get(role, ())):
                line += [(separator if at else opening, cell), (text, cell)]
            return [*line, (closing, line[-1][1])] if line else []

        yield from pieces.get("rule", ())
        yield from listed("test", "if", "and")
        if self._is_scorecard:
            yield from listed("points", "add") + listed("points:", "add {", closing="}")
        else:
            yield from listed("decision", "then" if "test" in pieces else "otherwise")
        yield from listed("rows:", "{", closing="}")
        yield from listed("probability:", "probabilities {", closing="}")
        yield from listed("rows", "rows") + listed("output", "with") + listed("because", "because")


def _remarks(line: str) -> list[str]:
    return [part for part in prose(line).replace("\r", "\n").split("\n") if part]
