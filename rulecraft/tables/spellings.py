"""Spellings that differ only in letter case, width or spacing."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from rulecraft.support.counting import counted

# White space, and the invisible characters that exports leave beside it.
PADDING = (
    "\0\t\n\v\f\r \x85\xa0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009"
    "\u200a\u200b\u2028\u2029\u202f\u205f\u3000\ufeff"
)
_SPACES = re.compile(f"[{PADDING}]+")
# A space makes no difference, except between digits: "1 2" is not "12".
_IDLE_SPACE = re.compile(r"(?<!\d) | (?!\d)")
_OTHER_WIDTH = re.compile("[\uff00-\uffef]+")
_SHOWN_CHARACTERS = 60


@dataclass(frozen=True)
class Fold:
    """A spelling that the rules do not list, read as a known one or as missing (None).

    `rows` counts its cells, and is 0 for a header.
    """

    column: str
    written: str
    read_as: str | None
    rows: int

    def __str__(self) -> str:
        if self.read_as is None:
            return (
                f"In column {self.column!r}, {shown(self.written)} is read as missing "
                f"({counted(self.rows, 'row')}). --keep-na keeps it as text."
            )
        change = f"{shown(self.written)} is read as {shown(self.read_as)}"
        if not self.rows:
            return f"The header {change}."
        return f"In column {self.column!r}, {change} ({counted(self.rows, 'row')})."


def usual_width(text: str) -> str:
    """Narrow letters and digits, and wide kana. NFKC on all of it would also turn 10² into 102."""
    return _OTHER_WIDTH.sub(lambda found: unicodedata.normalize("NFKC", found[0]), text)


def spelling_key(text: str) -> str:
    """What all spellings of one text have in common."""
    spaced = _SPACES.sub(" ", usual_width(text))
    return unicodedata.normalize("NFC", _IDLE_SPACE.sub("", spaced).casefold())


def by_spelling(texts: Iterable[str]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for text in texts:
        groups[spelling_key(text)].append(text)
    return dict(groups)


def shown(text: str) -> str:
    """A cell as a message quotes it."""
    return repr(text if len(text) <= _SHOWN_CHARACTERS else text[:_SHOWN_CHARACTERS] + "…")
