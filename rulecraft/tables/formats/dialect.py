"""The quoting of delimited text: where rows end, and what parsers would get wrong."""

import csv
import io
import re
from dataclasses import dataclass

from rulecraft.tables.options import ALIGNED

_QUOTED = r'"(?:[^"]++|"")*+"'
# A quoted cell, or else spaces: at the start of a line, at its end, or between two cells.
_ALIGNMENT = re.compile(
    rf"(?<![^ \t\r\n])({_QUOTED})|(?<![^\r\n])[ \t]++|[ \t]++(?![^\r\n])|([ \t]++)"
)
_QUOTE, _SPACE = b'" '


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    # Whether spaces line the columns up, so that a run of them is one delimiter.
    is_aligned: bool = False

    @staticmethod
    def named(delimiter: str) -> "Dialect":
        return Dialect(" ", is_aligned=True) if delimiter == ALIGNED else Dialect(delimiter)

    @property
    def _cell_start(self) -> str:
        return f"(?<![^{re.escape(self.delimiter)}\r\n])"

    def unpadded(self, text: str) -> str:
        """Without spaces before opening quotes, which parsers would take for part of the cell."""
        if self.is_aligned:
            return _ALIGNMENT.sub(lambda found: found[1] or (" " if found[2] else ""), text)
        if self.delimiter == " " or ' "' not in text:
            return text
        return re.sub(f"{self._cell_start} *+({_QUOTED})", r"\1", text)

    def rows(self, text: str) -> list[list[str]]:
        lines = io.StringIO(self.unpadded(text), newline="")
        return list(csv.reader(lines, delimiter=self.delimiter))

    def last_row_end(self, content: bytes) -> int:
        """Where the last whole row ends in content that starts with one; 0 if none does."""
        # A carriage return at the very end may be half of a line end.
        stop: int | None = len(content) - 1 if content.endswith(b"\r") else len(content)
        while stop is not None:
            end = content.rfind(b"\n", 0, stop) + 1
            end = content.rfind(b"\r", end, stop) + 1 or end
            stop = self.open_quote(content, end)
        return end

    def open_quote(self, content: bytes, stop: int) -> int | None:
        """Where the quoted cell starts that is still open at `stop`, if there is one.

        An odd run of quotes opens or closes a cell where one can start, and elsewhere leaves
        none open. So it is enough to look back as far as the last run of the second kind.
        """
        before_cell = f"{self.delimiter}\r\n".encode()
        is_open, opening = False, None
        while (last := content.rfind(b'"', 0, stop)) >= 0:
            stop = last
            while stop and content[stop - 1] == _QUOTE:
                stop -= 1
            if (last - stop) % 2:
                continue
            while stop and content[stop - 1] == _SPACE and self.delimiter != " ":
                stop -= 1
            if stop and content[stop - 1] not in before_cell:
                break
            is_open, opening = not is_open, stop if opening is None else opening
        return opening if is_open else None

    def runaway_quote(self, text: str) -> int | None:
        """Where a quote opens that is never closed, or only by the start of a later cell."""
        cell_end = f"(?= *(?:[{re.escape(self.delimiter)}\r\n]|\\Z))"
        on_one_line = r'"(?:[^"\r\n]++|"")*+"(?!")'
        literal = f'(?!{self._cell_start})"'
        sound = re.match(f'(?:[^"]++|{literal}|{_QUOTED}{cell_end}|{on_one_line})*+', text)
        return sound.end() if sound and sound.end() < len(text) else None
