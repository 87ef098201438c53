"""CSV and its relatives. The text is cut at row ends, and Arrow parses the blocks side by side."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.csv

from rulecraft.errors import DataError, LimitError
from rulecraft.tables.formats import layout
from rulecraft.tables.formats.layout import Expected, RowScreen, Shape, filled
from rulecraft.tables.formats.source import (
    ENCODING_ADVICE,
    ROW_CHARACTERS,
    Batch,
    Source,
    open_text,
    undecoded,
)
from rulecraft.tables.options import ReadOptions
from rulecraft.tables.overlap import map_ahead

# A small block stays in the processor's cache, but each of its columns costs a few calls.
CHARACTERS_PER_COLUMN = 2**18
_BLOCK_COLUMNS = (8, 64)
_DELIMITERS = ",;\t|"
_QUOTED = r'"(?:[^"]++|"")*+"'
_BLANK_LINE = re.compile(rb"(?:\A|\n|\r(?!\n)) *[\r\n]")


class _BadRow(Exception):
    """A fault at a position in a block, whose row number only the caller knows."""

    def __init__(self, at: int, reason: str) -> None:
        self.at, self.reason = at, reason


@dataclass(frozen=True)
class _Dialect:
    delimiter: str

    @cached_property
    def _cell_start(self) -> str:
        return f"(?<![^{re.escape(self.delimiter)}\r\n])"

    def unpadded(self, text: str) -> str:
        """Without spaces before opening quotes, which parsers would take for part of the cell."""
        if self.delimiter == " " or ' "' not in text:
            return text
        return re.sub(f"{self._cell_start} *+({_QUOTED})", r"\1", text)

    def rows(self, text: str) -> list[list[str]]:
        lines = io.StringIO(self.unpadded(text), newline="")
        return list(csv.reader(lines, delimiter=self.delimiter))

    def ends_in_quotes(self, text: str) -> bool:
        """Whether a quoted cell is open at the end of text that starts a row.

        An odd run of quotes opens or closes a cell where one can start, and elsewhere leaves
        none open. So it is enough to look back as far as the last run of the second kind.
        """
        is_open, stop = False, len(text)
        while (last := text.rfind('"', 0, stop)) >= 0:
            stop = last
            while stop and text[stop - 1] == '"':
                stop -= 1
            if (last - stop) % 2:
                continue
            while stop and text[stop - 1] == " " != self.delimiter:
                stop -= 1
            if stop and text[stop - 1] not in (self.delimiter, "\r", "\n"):
                break
            is_open = not is_open
        return is_open

    def runaway_quote(self, text: str) -> int | None:
        """Where a quote opens that is never closed, or only by the start of a later cell."""
        cell_end = f"(?= *(?:[{re.escape(self.delimiter)}\r\n]|\\Z))"
        on_one_line = r'"(?:[^"\r\n]++|"")*+"(?!")'
        literal = f'(?!{self._cell_start})"'
        sound = re.match(f'(?:[^"]++|{literal}|{_QUOTED}{cell_end}|{on_one_line})*+', text)
        return sound.end() if sound and sound.end() < len(text) else None


@dataclass(frozen=True)
class _Parser:
    dialect: _Dialect
    headers: list[str]
    usual_cells: int  # More than the headers if rows end in a separator.
    encoding: str

    def parse(self, block: str) -> tuple[Batch, Shape]:
        """A batch with every row of the block, numbered from 0."""
        try:
            content = block.encode()
        except UnicodeEncodeError:
            raise self._undecoded(block) from None
        # NumPy searches faster than `str` does, and lets other threads run.
        codes = np.frombuffer(content, np.uint8)
        has_quotes = b'"' in content
        if has_quotes and ((codes[:-1] == ord(" ")) & (codes[1:] == ord('"'))).any():
            block = self.dialect.unpadded(block)
            content = block.encode()
        regular = self._regular(content)
        batch, shape = self._irregular(block) if regular is None else (regular, Shape())
        if has_quotes:
            line_ends = max(np.count_nonzero(codes == end) for end in b"\r\n")
            spans_lines = line_ends + (block[-1] not in "\r\n") > len(batch.rows)
            if spans_lines or self.dialect.ends_in_quotes(block):
                self._check_quotes(block)
        return batch, shape

    def _undecoded(self, block: str) -> _BadRow:
        return next(
            _BadRow(at, f"{self._place(column)}: {reason}")
            for at, row in enumerate(self.dialect.rows(block))
            for column, cell in enumerate(row)
            if (reason := undecoded(cell, self.encoding))
        )

    def _check_quotes(self, block: str) -> None:
        if (start := self.dialect.runaway_quote(block)) is not None:
            rows = self.dialect.rows(block[:start] + "?")
            raise _BadRow(
                len(rows) - 1,
                f"{self._place(len(rows[-1]) - 1)}: the quote that opens "
                f"{block[start : start + 30].splitlines()[0]!r} is never closed.",
            )

    def _regular(self, content: bytes) -> Batch | None:
        """The block, if each of its rows has the usual number of cells."""
        names = list(map(str, range(self.usual_cells)))
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(content),
                pyarrow.csv.ReadOptions(
                    column_names=names, use_threads=False, block_size=len(content) + 1
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=self.dialect.delimiter,
                    newlines_in_values=True,
                    ignore_empty_lines=False,
                ),
                pyarrow.csv.ConvertOptions(
                    check_utf8=False,
                    column_types=dict.fromkeys(names, pa.string()),
                    null_values=[""],
                    strings_can_be_null=True,
                ),
            )
        except pa.ArrowInvalid:
            return None
        columns, beyond = table.columns[: len(self.headers)], table.columns[len(self.headers) :]
        if any(column.null_count < len(column) for column in beyond):
            return None
        may_have_blanks = len(names) == 1 or all(column.null_count for column in columns)
        if may_have_blanks and _BLANK_LINE.search(content):
            return None
        return Batch(columns, np.arange(len(table)))

    def _irregular(self, block: str) -> tuple[Batch, Shape]:
        rows, width = self.dialect.rows(block), len(self.headers)
        blank, ragged = [], {}
        for at, row in enumerate(rows):
            if len(row) <= 1 and row != [""] and not filled(row):
                blank.append(at)
            elif self._is_ragged(row):
                ragged[at] = len(row) - (self.usual_cells - width if not row[-1] else 0)
            if len(row) != width:
                rows[at] = row[:width] + [""] * (width - len(row))
        return Batch.of_rows(rows, width, np.arange(len(rows))), Shape(blank, ragged)

    def _is_ragged(self, row: list[str]) -> bool:
        width = len(self.headers)
        # Where rows end in a separator, one that has lost a cell still has `width` of them.
        if len(row) < width or (len(row) == width < self.usual_cells and not row[-1]):
            return bool(filled(row))
        return len(row) > width and bool(filled(row[width:]))

    def _place(self, column: int) -> str:
        return f", column {self.headers[column]!r}" if column < len(self.headers) else ""


def open_delimited(path: Path, name: str, expected: Expected, options: ReadOptions) -> Source:
    csv.field_size_limit(max(csv.field_size_limit(), 4 * ROW_CHARACTERS))
    with open_text(path, name, options.encoding) as text:
        lines = iter(partial(_line, text, name), "")
        top = "".join(islice(lines, (options.header_row or 0) + 2 * layout.HEADER_SEARCH_ROWS))
    dialect, grid, at = _likeliest_dialect(top, expected, options)
    for number, row in enumerate(grid[: (at or 0) + 1], 1):
        if reason := undecoded("".join(row), options.encoding):
            raise DataError(f"{name}, row {number}: {reason}")
    headers = layout.read_header(name, grid, at, options)
    if top.count("\0") * 3 > len(top):
        raise DataError(f"{name} is not {options.encoding} text. {ENCODING_ADVICE}")
    while not headers[-1]:
        headers.pop()
    first = (at or 0) + 1
    sizes = Counter(len(row) for row in grid[first:] if len(row) >= len(headers))
    usual = sizes.most_common(1)[0][0] if sizes else len(headers)
    parser = _Parser(dialect, headers, usual, options.encoding)

    def batches() -> Iterator[Batch]:
        screen = RowScreen(name, headers, expected, options)
        for batch, shape in _parsed(path, name, parser, first):
            yield screen.apply(batch, shape)

    semicolons = dialect.delimiter == ";" and len(headers) > 1
    return Source(name, headers, batches, has_semicolons=semicolons)


def _likeliest_dialect(
    top: str, expected: Expected, options: ReadOptions
) -> tuple[_Dialect, list[list[str]], int | None]:
    """The delimiter that finds the expected names, and then gives the most even rows."""

    def merit(choice: tuple[_Dialect, list[list[str]], int | None]) -> tuple[float, ...]:
        _, grid, at = choice
        if at is None:
            return (-1,)
        header, below = grid[at], [row for row in grid[at + 1 :] if filled(row)]
        even = sum(len(row) >= filled(header) and not filled(row[len(header) :]) for row in below)
        share = even / len(below) if below else 1
        return expected.found_in(header), len(header) > 1 and share > 0.5, share, len(header)

    # A delimiter that does not occur reads one column, and one such reading is enough.
    present = [delimiter for delimiter in _DELIMITERS if delimiter in top]
    absent = [delimiter for delimiter in _DELIMITERS if delimiter not in top]
    choices = []
    for delimiter in options.delimiter or present + absent[:1]:
        grid = _Dialect(delimiter).rows(top)
        choices.append((_Dialect(delimiter), grid, layout.header_index(grid, expected, options)))
    return max(choices, key=merit)


def _parsed(path: Path, name: str, parser: _Parser, first: int) -> Iterator[tuple[Batch, Shape]]:
    """The blocks below the `first` rows, with their row numbers."""
    number = first + 1
    size = CHARACTERS_PER_COLUMN * int(np.clip(parser.usual_cells, *_BLOCK_COLUMNS))
    with open_text(path, name, parser.encoding) as text:
        dialect = parser.dialect
        above = csv.reader(text, delimiter=dialect.delimiter, skipinitialspace=True)
        for _ in islice(above, first):
            pass
        try:
            for batch, shape in map_ahead(parser.parse, _blocks(text, name, dialect, size)):
                yield replace(batch, rows=batch.rows + number), shape
                number += len(batch.rows)
        except _BadRow as bad:
            raise DataError(f"{name}, row {number + bad.at}{bad.reason}") from None


def _blocks(text: TextIO, name: str, dialect: _Dialect, size: int) -> Iterator[str]:
    """Whole rows at a time; one empty block if there are none."""
    block = text.read(size) + _line(text, name)
    while True:
        start = len(block)
        # The limit ends the search for a closing quote; parsing then reports the open one.
        while len(block) - start < ROW_CHARACTERS and dialect.ends_in_quotes(block):
            more = text.read(max(len(block) - start, 1)) + _line(text, name)
            if not more:
                break
            block += more
        yield block
        if not (block := text.read(size) + _line(text, name)):
            return


def _line(text: TextIO, name: str) -> str:
    line = text.readline(ROW_CHARACTERS)
    if len(line) == ROW_CHARACTERS:
        raise LimitError(f"{name} has a line beyond the limit of {ROW_CHARACTERS:,} characters.")
    return line
