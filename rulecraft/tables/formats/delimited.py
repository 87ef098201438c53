"""CSV and its relatives. The text is cut at row ends, and Arrow parses the blocks side by side."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice, starmap
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from rulecraft.errors import DataError, LimitError
from rulecraft.support.threads import map_ahead
from rulecraft.tables.formats.dialect import Dialect
from rulecraft.tables.formats.header import (
    HEADER_SEARCH_ROWS,
    Expected,
    filled,
    header_index,
    read_header,
)
from rulecraft.tables.formats.odd_rows import RowScreen, Shape
from rulecraft.tables.formats.source import (
    Batch,
    Source,
    is_undecoded,
    not_text,
    open_text,
    open_utf8,
)
from rulecraft.tables.options import ReadOptions
from rulecraft.tables.spellings import shown

# A block should be small enough to stay in the processor's cache. But each of its columns costs a
# few Python calls, so the size grows with the number of columns, within these bounds.
BYTES_PER_COLUMN = 2**18
_BLOCK_COLUMNS = (8, 64)
ROW_BYTES = 2**24
DELIMITERS = ",;\t|"
# Excel's way to name the delimiter, on a first line of its own.
_SEPARATOR_HINT = re.compile(r'(?i)"?sep=([\t !#-~])"?[\r\n]')
_BLANK_LINE = re.compile(rb"(?:\A|\n|\r(?!\n)) *[\r\n]")


class _BadRow(Exception):
    """A fault at a position in a block, whose row number only the caller knows."""

    def __init__(self, at: int, reason: str) -> None:
        self.at, self.reason = at, reason

    def located(self, name: str, first_row: int) -> DataError:
        return DataError(f"{name}, row {first_row + self.at}{self.reason}")


@dataclass(frozen=True)
class _Parser:
    dialect: Dialect
    headers: list[str]
    usual_cells: int  # More than the headers if rows end in a separator.
    encoding: str

    def parse(self, block: bytes) -> tuple[Batch, Shape]:
        """A batch with every row of the block, numbered from 0."""
        # NumPy searches faster than `bytes` does, and lets other threads run.
        codes, has_quotes = np.frombuffer(block, np.uint8), b'"' in block
        has_padded_quote = has_quotes and ((codes[:-1] == ord(" ")) & (codes[1:] == ord('"'))).any()
        if has_padded_quote or self.dialect.is_aligned:
            block = self.dialect.unpadded(self._text(block)).encode()
        regular = self._regular(block)
        batch, shape = self._irregular(self._text(block)) if regular is None else (regular, Shape())
        if has_quotes:
            line_ends = max(np.count_nonzero(codes == end) for end in b"\r\n")
            lines = line_ends if block[-1] in b"\r\n" else line_ends + 1
            spans_lines = lines > len(batch.rows)
            if spans_lines or self.dialect.open_quote(block, len(block)) is not None:
                self.check_quotes(self._text(block))
        return batch, shape

    def _text(self, block: bytes) -> str:
        try:
            return block.decode()
        except UnicodeDecodeError as error:
            raise self._fault(block[: error.start].decode(), not_text(self.encoding)) from None

    def check_quotes(self, text: str) -> None:
        text = self.dialect.unpadded(text)
        if (start := self.dialect.runaway_quote(text)) is not None:
            cell = shown(text[start : start + 30].splitlines()[0])
            raise self._fault(text[:start], f"the quote that opens {cell} is never closed.")

    def _fault(self, before: str, reason: str) -> _BadRow:
        """A fault in the cell where the text `before` it stops."""
        rows = self.dialect.rows(before + "?")
        at = len(rows[-1]) - 1
        place = f", column {shown(self.headers[at])}" if at < len(self.headers) else ""
        return _BadRow(len(rows) - 1, f"{place}: {reason}")

    def _regular(self, block: bytes) -> Batch | None:
        """The block, if each of its rows has the usual number of cells."""
        names = list(map(str, range(self.usual_cells)))
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(block),
                pyarrow.csv.ReadOptions(
                    column_names=names, use_threads=False, block_size=len(block) + 1
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=self.dialect.delimiter,
                    newlines_in_values=True,
                    ignore_empty_lines=False,
                ),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()),
                    null_values=[""],
                    strings_can_be_null=True,
                    check_utf8=not block.isascii(),
                ),
            )
        except pa.ArrowInvalid:
            return None
        columns, beyond = table.columns[: len(self.headers)], table.columns[len(self.headers) :]
        if any(column.null_count < len(column) for column in beyond):
            return None
        may_have_blanks = len(names) == 1 or all(column.null_count for column in columns)
        if may_have_blanks and _BLANK_LINE.search(block):
            return None
        return Batch(columns, np.arange(len(table)))

    def _irregular(self, text: str) -> tuple[Batch, Shape]:
        rows, width = self.dialect.rows(text), len(self.headers)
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


def open_delimited(path: Path, name: str, expected: Expected, options: ReadOptions) -> Source:
    csv.field_size_limit(max(csv.field_size_limit(), 4 * ROW_BYTES))
    lines = _first_lines(path, name, options)
    dialect, grid, at = _likeliest_dialect("".join(lines), expected, options)
    for number, row in enumerate(grid[: (at or 0) + 1], 1):
        if is_undecoded("".join(row)):
            raise DataError(f"{name}, row {number}: {not_text(options.encoding)}")
    headers, first = read_header(name, grid, at, expected, options)
    while not headers[-1]:
        headers.pop()
    sizes = Counter(len(row) for row in grid[first:] if len(row) >= len(headers))
    usual = sizes.most_common(1)[0][0] if sizes else len(headers)
    parser = _Parser(dialect, headers, usual, options.encoding)
    above = _text_of_rows(lines, dialect, first)
    try:
        parser.check_quotes(above)
    except _BadRow as bad:
        raise bad.located(name, 1) from None

    def batches() -> Iterator[Batch]:
        screen = RowScreen(name, headers, expected, options)
        with open_utf8(path, name, options.encoding) as read:
            size = BYTES_PER_COLUMN * int(np.clip(usual, *_BLOCK_COLUMNS))
            blocks = _blocks(read, len(above.encode()), size, dialect, name)
            yield from starmap(screen.apply, _parsed(blocks, parser, name, first + 1))

    return Source(
        name,
        headers,
        batches,
        has_semicolons=dialect.delimiter == ";" and len(headers) > 1,
        delimiter=dialect.delimiter,
        header_row=None if options.no_header else first,
    )


def _first_lines(path: Path, name: str, options: ReadOptions) -> list[str]:
    lines = []
    with open_text(path, name, options.encoding) as text:
        wanted = options.last_header_row + 2 * HEADER_SEARCH_ROWS
        for line in islice(iter(partial(text.readline, ROW_BYTES), ""), wanted):
            if len(line) == ROW_BYTES:
                raise _too_long(name)
            lines.append(line)
    # UTF-16 without a byte-order mark decodes as UTF-8 too, with every other character null.
    if lines and lines[0].count("\0") * 3 > len(lines[0]):
        raise DataError(f"{name}, row 1: {not_text(options.encoding)}")
    return lines


def _text_of_rows(lines: list[str], dialect: Dialect, n_rows: int) -> str:
    reader = csv.reader(lines, delimiter=dialect.delimiter, skipinitialspace=True)
    for _ in islice(reader, n_rows):
        pass
    return "".join(lines[: reader.line_num])


def stated_delimiter(top: str, options: ReadOptions) -> str | None:
    hint = _SEPARATOR_HINT.match(top)
    return options.delimiter or (hint[1] if hint else None)


def _likeliest_dialect(
    top: str, expected: Expected, options: ReadOptions
) -> tuple[Dialect, list[list[str]], int | None]:
    """The delimiter that finds the expected names, and then gives the most even rows."""

    def merit(choice: tuple[Dialect, list[list[str]], int | None]) -> tuple[float, ...]:
        _, grid, at = choice
        if at is None:
            return (-1,)
        header, below = grid[at], [row for row in grid[at + 1 :] if filled(row)]
        even = sum(len(row) >= filled(header) and not filled(row[len(header) :]) for row in below)
        share = even / len(below) if below else 1
        return expected.found_in(header), len(header) > 1 and share > 0.5, share, len(header)

    # Any delimiter that does not occur gives the same single column, so only one is tried.
    present = [delimiter for delimiter in DELIMITERS if delimiter in top]
    absent = [delimiter for delimiter in DELIMITERS if delimiter not in top]
    choices = []
    stated = stated_delimiter(top, options)
    for dialect in map(Dialect.named, [stated] if stated else present + absent[:1]):
        grid = dialect.rows(top)
        if _SEPARATOR_HINT.match(top):
            grid[0] = []
        choices.append((dialect, grid, header_index(grid, expected, options)))
    return max(choices, key=merit)


def _parsed(
    blocks: Iterator[bytes], parser: _Parser, name: str, number: int
) -> Iterator[tuple[Batch, Shape]]:
    """The blocks as batches, whose rows count up from `number`."""
    try:
        for batch, shape in map_ahead(parser.parse, blocks):
            yield replace(batch, rows=batch.rows + number), shape
            number += len(batch.rows)
    except _BadRow as bad:
        raise bad.located(name, number) from None


def _blocks(
    read: Callable[[int], bytes], start: int, size: int, dialect: Dialect, name: str
) -> Iterator[bytes]:
    """Whole rows at a time, from byte `start` on; one empty block if there are none."""
    rest, is_first = read(start)[start:], True
    while more := read(size):
        rest += more
        if end := dialect.last_row_end(rest):
            yield rest[:end]
            rest, is_first = rest[end:], False
        if len(rest) > ROW_BYTES:
            if dialect.open_quote(rest, len(rest)) is None:
                raise _too_long(name)
            # Parsing reports the open quote, with its row. The cut may fall inside a character.
            rest = rest.decode(errors="ignore").encode()
            break
    if rest or is_first:
        yield rest


def _too_long(name: str) -> LimitError:
    return LimitError(f"{name} has a row beyond the limit of {ROW_BYTES:,} bytes.")
