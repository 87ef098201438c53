"""Writing workbooks in which text stays text and doubles stay exact."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BytesIO
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

from rulecraft.errors import FileError, LimitError
from rulecraft.support.files import write_all

SHEET_ROWS = 2**20
SHEET_COLUMNS = 2**14
CELL_CHARACTERS = 2**15 - 1
# This format keeps a cell from becoming a formula or a date when someone edits it.
TEXT_FORMAT = {"num_format": "@"}


class _Archive(BytesIO):
    """XlsxWriter leaves its zip file open after a failure, and Python then tries to finish it.

    In memory, and never closed, that cannot fail a second time with a traceback.
    """

    def close(self) -> None:
        pass


@contextmanager
def new_workbook(file: BinaryIO, *, streams: bool = False) -> Iterator[Any]:
    """A workbook to fill. If it `streams`, rows must come in order, and wait on the disk."""
    import xlsxwriter

    archive = _Archive()
    with TemporaryDirectory(prefix="rulecraft-") as folder:
        settings = {"constant_memory": streams, "tmpdir": folder, "use_zip64": True}
        book = xlsxwriter.Workbook(archive, settings)
        try:
            yield book
            book.close()
        except xlsxwriter.exceptions.XlsxFileError as error:
            raise FileError(f"Cannot write the workbook: {error}.") from None
        finally:
            for sheet in book.worksheets() if streams else ():
                with suppress(OSError):  # The disk is full, which is being reported.
                    sheet.row_data_fh.close()
    write_all(file, archive.getvalue())


class _ExactDouble(float):
    """XlsxWriter formats a number with 16 digits, and a double can need 17."""

    def __format__(self, spec: str) -> str:
        return float.__repr__(self).upper()


def write_number(sheet: Any, row: int, column: int, number: float) -> None:
    sheet.write_number(row, column, _ExactDouble(number))


def write_text(sheet: Any, row: int, column: int, text: str, cell_format: Any) -> None:
    if len(text) > CELL_CHARACTERS:
        raise LimitError(
            f"Row {row + 1} has a cell beyond Excel's limit of {CELL_CHARACTERS:,} characters. "
            "Write .csv instead."
        )
    if text.startswith("<r>") and text.endswith("</r>"):
        # XlsxWriter would take this for its own rich-text markup, and write it unescaped.
        sheet.write_rich_string(row, column, text[0], text[1], text[2:], cell_format)
    else:
        sheet.write_string(row, column, text, cell_format)
