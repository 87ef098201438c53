"""One column of a batch, and the tidying that all types share."""

import shlex
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from threading import Lock

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from rulecraft.errors import DataError
from rulecraft.tables.formats.source import Mask, RowNumbers
from rulecraft.tables.options import ReadOptions
from rulecraft.tables.spellings import PADDING, shown, usual_width

# Up to this many values, a column loses little by being read as categories.
FEW_VALUES = 12
# These mean missing even among text, in exactly this spelling. Database dumps write the last one.
# `pandas.read_csv` takes the others as missing, so there no rule could tell them from a gap.
NA_WORDS = frozenset({
    "NA", "N/A", "n/a", "#N/A", "#N/A N/A", "#NA", "<NA>", "NULL", "null", "None", "NaN", "nan",
    "-NaN", "-nan", "1.#IND", "-1.#IND", "1.#QNAN", "-1.#QNAN", "\\N",
})  # fmt: skip
# In lower case. Among numbers, dates and booleans, all of these mean missing.
MISSING_WORDS = (
    "", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "-nan", "nat", "null", "(null)", "none",
    "nil", "missing", "\\n", "?", ".", "-", "--", "---", "–", "—", "―", "ー", "欠損", "欠測",
    "#n/a n/a", "1.#ind", "-1.#ind", "1.#qnan", "-1.#qnan",
)  # fmt: skip


@dataclass(frozen=True)
class Cells:
    file: str
    name: str
    values: pa.ChunkedArray
    rows: RowNumbers
    stored: Mask | None  # Which cells the file stores as numbers, if any.
    options: ReadOptions
    # Whether the type is a guess, which --type could change, and not given by the rules.
    is_guess: bool = False

    def fault(self, at: int, reason: str) -> DataError:
        """An error about one cell. The reason continues a sentence that starts with its value."""
        place = f"{self.file}, row {self.rows[at]}, column {self.name!r}"
        return DataError(f"{place}: {shown(self.written(at))} {reason}")

    def written(self, at: int) -> str:
        return self.values.slice(at, 1).cast(pa.string())[0].as_py() or ""

    def misfit(self, at: int, expected: str, advice: str = "") -> DataError:
        """An error about a cell of the wrong type, with the options that would settle it."""
        word = shlex.quote(self.written(at).strip(PADDING)[:60])
        ways = [advice, f"--missing {word} reads it as missing"]
        if self.is_guess:
            ways.append(f"{self.type_option('text')} reads the column as text")
        if at == 0 and not any(map(str.isdigit, word)):  # Perhaps a row of units.
            ways.append(f"--skip-rows {self.rows[0]} leaves out the row")
        return self.fault(at, f"is not {expected}. {'; '.join(filter(None, ways))}.")

    def type_option(self, kind: str) -> str:
        return f"--type {shlex.quote(f'{self.name}={kind}')}"

    def where(self, wanted: Mask) -> "Cells":
        stored = None if self.stored is None else self.stored[wanted]
        values = self.values.filter(wanted)
        return replace(self, values=values, rows=self.rows[wanted], stored=stored)

    def as_strings(self) -> "Cells":
        """The cells as text, whatever type the file gives them, with --missing applied."""
        values, stored = self.values, self.stored
        if values.type != pa.string():
            if pa.types.is_floating(values.type):
                values = nulled(values, pc.is_nan(values))
            if pa.types.is_floating(values.type) or pa.types.is_decimal(values.type):
                stored = np.ones(len(values), bool)
            try:
                values = values.cast(pa.string())
            except pa.ArrowException:
                advice = " Leave it out with --ignore." if self.is_guess else ""
                raise DataError(
                    f"{self.file}, column {self.name!r}: rules cannot test values of the type "
                    f"{values.type}.{advice}"
                ) from None
        if self.options.missing:
            words = pa.array([word.strip(PADDING) for word in self.options.missing])
            values = nulled(values, pc.is_in(pc.utf8_trim(values, PADDING), words))
        return replace(self, values=values, stored=stored)


class Survey:
    """What whole columns show of their notation, for a batch that does not show it.

    The file is read once more, at most, so that no result depends on where batches end.
    """

    def __init__(
        self,
        columns: Callable[[], Iterator[Cells]],
        evidence: Callable[[Cells], str | None],
    ) -> None:
        self._columns, self._evidence = columns, evidence
        self._found: dict[str, str] | None = None
        self._lock = Lock()

    def notations(self) -> dict[str, str]:
        """By column, what its first telling cell shows."""
        with self._lock:
            if self._found is None:
                found = {}
                for cells in self._columns():
                    if cells.name not in found and (notation := self._evidence(cells)):
                        found[cells.name] = notation
                self._found = found
            return self._found


def nulled(values: pa.ChunkedArray, where: pa.ChunkedArray | Mask) -> pa.ChunkedArray:
    return pc.if_else(where, pa.scalar(None, values.type), values)


def tidy(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """Trimmed, narrow and in lower case, with null for the words that mean missing."""
    if pc.all(pc.string_is_ascii(values)).as_py() is False:
        texts, codes = distinct(values)
        narrow = [usual_width(text).replace("−", "-").lower() for text in texts]
        values = pc.utf8_trim(spread(narrow, codes, pa.string()), PADDING)
    else:
        values = pc.ascii_lower(pc.ascii_trim(values, PADDING[:7]))
    return nulled(values, pc.is_in(values, pa.array(MISSING_WORDS)))


def distinct(values: pa.ChunkedArray) -> tuple[list[str], NDArray[np.int32]]:
    """The texts in order of appearance, and each cell's index among them; past them if null."""
    coded = values.dictionary_encode().combine_chunks()
    texts = coded.dictionary.to_pylist()
    return texts, coded.indices.fill_null(len(texts)).to_numpy()


def spread(
    results: Sequence[object], codes: NDArray[np.int32], kind: pa.DataType
) -> pa.ChunkedArray:
    """A result for each cell, from one for each of the `distinct` texts."""
    return pa.chunked_array([pa.array([*results, None], kind).take(codes)])


def matching(values: pa.ChunkedArray, pattern: str) -> Mask:
    """Which cells are the pattern from end to end."""
    found = pc.match_substring_regex(values, f"^(?:{pattern})$").fill_null(False)
    return np.asarray(found, bool)


def present(values: pa.ChunkedArray) -> Mask:
    return np.asarray(values.is_valid(), bool)


def first(mask: Mask) -> int | None:
    return int(mask.argmax()) if mask.any() else None


def try_cast(values: pa.ChunkedArray, kind: pa.DataType) -> pa.ChunkedArray | None:
    try:
        # A cast that fails still visits every cell, and slowly, so a few cells are tried first.
        values.slice(0, 64).cast(kind)
        return values.cast(kind)
    except pa.ArrowInvalid:
        return None
