"""A grid as a model: each row becomes a line of rule text, and each error goes back to its cell."""

import logging
from collections.abc import Callable, Iterator

from rulecraft.decision_tables.cell_reading import BadCell, expression, label_of
from rulecraft.decision_tables.columns import (
    LABELLED_HEADER,
    PLAIN_ROLES,
    RESULT_HEADER,
    Column,
    looks_computed,
)
from rulecraft.decision_tables.declarations import Declarations, guessed_declarations, result_name
from rulecraft.decision_tables.grid import Cell, Grid, Row, combined
from rulecraft.decision_tables.rows import RowReader
from rulecraft.decision_tables.tracing import BadCells, Parse, TextLine, as_lines, parse_lines
from rulecraft.errors import ModelError, ParseError, did_you_mean
from rulecraft.ir import Inline, Input, Model
from rulecraft.ir.spelling import spell_name
from rulecraft.ir.walk import variables_of
from rulecraft.tables.formats.header import HEADER_SEARCH_ROWS
from rulecraft.tables.spellings import by_spelling, spelling_key

_log = logging.getLogger("rulecraft")


def model_of(grid: Grid, parse: Parse, target: str | None = None) -> Model:
    """`target` names the column of decisions, for a table without declarations."""
    try:
        if grid.declarations:
            return _declared_model(grid, Declarations.of(grid.declarations), parse)
        return _undeclared_model(grid, parse, target)
    except BadCells as bad:
        raise combined(grid.file, bad.errors) from None


def _declared_model(grid: Grid, declarations: Declarations, parse: Parse) -> Model:
    if not declarations.is_whole:
        raise grid.declarations[-1].error(
            "The declarations must close with `begin` and `end`. The file may have been cut off."
        )
    headers = _Headers(declarations, parse)
    found = _find_table(grid, headers.is_result)
    if found is None:
        wanted = "points" if declarations.is_scorecard else headers.model.target.name
        raise ModelError(f"{grid.file} has no header with a column {wanted!r}.")
    return _model(headers, *found)


def _undeclared_model(grid: Grid, parse: Parse, target: str | None) -> Model:
    def is_target(header: str) -> bool:
        name = result_name(header, target)
        return name is not None and target in (None, name)

    found = _find_table(grid, is_target)
    if found is None:
        raise ModelError(
            f"{grid.file} has no declarations, and no column that says what is decided. If it "
            "was written by rulecraft, it has been cut off. Otherwise head that column "
            "`then NAME`, or name it with --target."
        )
    lines = guessed_declarations(*found, target)
    _log.info(
        f"{grid.file} has no declarations. From its cells: "
        + "; ".join(line.text for line in lines[1:])
    )
    return _model(_Headers(Declarations.of(lines), parse), *found)


def _find_table(grid: Grid, is_result: Callable[[str], bool]) -> tuple[Row, list[Row]] | None:
    """The header and the rows below it. A title may name the decision too, but it stands alone."""
    candidates = [
        (sum(bool(cell.text.strip()) for cell in row) > 1, row, rows[at + 1 :])
        for rows in grid.sheets
        for at, row in enumerate(rows[:HEADER_SEARCH_ROWS])
        if any(is_result(cell.text) for cell in row)
    ]
    if not candidates:
        return None
    _, header, rows = max(candidates, key=lambda candidate: candidate[0])
    if any(other[0].place != header[0].place for _, other, _ in candidates):
        _log.warning(f"Reading {header[0].place}, though another has rules too. See --sheet.")
    return header, rows


def _model(headers: "_Headers", header: Row, rows: list[Row]) -> Model:
    declarations = headers.declarations
    columns, variables = headers.read(header)
    reader = RowReader(columns, variables, headers.model, declarations.is_scorecard)
    rules, errors = reader.lines(rows)
    if not (rules or errors):
        raise header[0].error("There are no rules below this header.")
    before = as_lines([*declarations.head, *declarations.opening])
    after = as_lines([*declarations.closing, *declarations.embedded])
    try:
        model = parse_lines([*before, *rules, *after], headers.parse)
    except BadCells as bad:
        raise BadCells(errors + bad.errors) from None
    if errors:
        raise BadCells(errors)
    return model


class _Headers:
    """Reads a header by the declarations, which it first parses with a stand-in for the rules."""

    def __init__(self, declarations: Declarations, parse: Parse) -> None:
        self.declarations, self.parse = declarations, parse
        self.model = self._with_lets([])
        self._variables = {n for n in variables_of(self.model) if not isinstance(n, Inline)}
        results = {output.name: Column("output", output.name) for output in self.model.outputs}
        self._results = results | {self.model.target.name: Column("decision")}
        self._spellings = by_spelling({*self._variables, *self._results})

    def _with_lets(self, lets: list[Cell]) -> Model:
        head, _, _, embedded = self.declarations
        lets = [*self.declarations.asking_embedded(), *lets]
        body = ("begin", f"otherwise {self.declarations.some_outcome()}", "end")
        stand_in: Iterator[TextLine] = ([(text, head[0])] for text in body)
        return parse_lines([*as_lines([*head, *lets]), *stand_in, *as_lines(embedded)], self.parse)

    def is_result(self, header: str) -> bool:
        try:
            role = "points" if self.declarations.is_scorecard else "decision"
            return self._column(header.strip()).role == role
        except BadCell:
            return False

    def read(self, header: Row) -> tuple[dict[int, Column], dict[str, Input]]:
        """The columns by number, and the type of what each tests, by its rule text."""
        columns: dict[int, Column] = {}
        errors: list[ParseError] = []
        for cell in (cell for cell in header if cell.text.strip()):
            try:
                column = self._column(cell.text.strip())
                if column.role not in ("test", "condition", "note") and column in columns.values():
                    raise BadCell("An earlier column has the same header.")
                columns[cell.column] = column
            except BadCell as bad:
                errors.append(cell.error(str(bad)))
        if errors:
            raise BadCells(errors)
        tests = {c.name: header[at - 1] for at, c in columns.items() if c.role == "test"}
        return columns, self._types(tests)

    def _types(self, tests: dict[str, Cell]) -> dict[str, Input]:
        named = {spell_name(name): name for name in self._variables}
        lets = []
        for subject, cell in tests.items():
            if subject not in named:
                named[subject] = f"the header in {cell.address}"
                lets.append(cell._replace(text=f"let {spell_name(named[subject])} = {subject}"))
        variables = variables_of(self._with_lets(lets) if lets else self.model)
        return {subject: variables[named[subject]] for subject in tests}

    def _column(self, header: str) -> Column:
        """A test's name is the rule text of what it tests."""
        for role in PLAIN_ROLES:
            if header.lower() == role:
                return Column(role)
        classes = self.model.target.classes
        if classes and (found := LABELLED_HEADER.fullmatch(header)):
            role = next(r for r in ("points", "rows", "probability") if r == found[1].lower())
            return Column(role, label=label_of(found[2], classes))
        if found := RESULT_HEADER.fullmatch(header):
            return self._result(found[1])
        name = self._known_name(header)
        if name in self._variables:
            return Column("test", spell_name(name))
        if name in self._results:
            return self._results[name]
        if looks_computed(header):
            return Column("test", expression(header))
        raise BadCell(
            "No input, let or output has this name."
            f"{did_you_mean(header, [*self._variables, *self._results, *PLAIN_ROLES])} "
            "Declare a new input, or head a column of remarks `note`."
        )

    def _known_name(self, header: str) -> str:
        if header in self._variables or header in self._results:
            return header
        close = self._spellings.get(spelling_key(header), [])
        return close[0] if len(close) == 1 else header

    def _result(self, written: str) -> Column:
        for name, column in self._results.items():
            if written in (name, spell_name(name)):
                return column
        raise BadCell(f"No output has this name.{did_you_mean(written, self._results)}")
