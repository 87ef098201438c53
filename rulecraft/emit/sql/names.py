"""Quoting the user's names, and making up names that collide with none of them."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from rulecraft.emit.sql.dialect import Dialect
from rulecraft.errors import ParameterError, UnsupportedError
from rulecraft.ir.spelling import spell_text

# A table or view: "schema.table", or its parts if one of them holds a dot.
Table = str | Sequence[str]

_PLAIN = re.compile("[A-Za-z][A-Za-z0-9_]*")
_LONGEST_STEM = 16  # Even in kana, this and a number fit PostgreSQL's 63 bytes.


def quote(dialect: Dialect, name: str) -> str:
    if not name or "\0" in name:
        fault: str | None = "a name cannot be empty or hold a NUL"
    else:
        fault = dialect.name_fault(name)
    if fault:
        raise UnsupportedError(f"{dialect.title} cannot take the name {spell_text(name)}: {fault}.")
    return dialect.quote(name)


def quote_path(dialect: Dialect, path: str | Sequence[str]) -> str:
    """A table or view: "schema.table", or its parts if one of them holds a dot."""
    parts = path.split(".") if isinstance(path, str) else list(path)
    if not parts or not all(isinstance(part, str) and part for part in parts):
        raise ParameterError(f"{path!r} is not a table name such as 'table' or 'schema.table'.")
    return ".".join(quote(dialect, part) for part in parts)


def from_item(dialect: Dialect, table: Table | None, query: str | None) -> str:
    """What follows FROM. A query has lines of its own, since it may end in a comment."""
    if query is None and table is not None:
        return quote_path(dialect, table)
    if table is not None or query is None or not query.strip("; \t\r\n"):
        raise ParameterError("Give either a table (--table) or a query (--query).")
    return "(\n" + query.strip().rstrip("; \t\r\n") + "\n)"


def check_distinct(dialect: Dialect, columns: Iterable[str]) -> None:
    """Refuse two inputs that the engine would read from one column."""
    seen: dict[str, str] = {}
    for name in columns:
        other = seen.setdefault(dialect.identity(name), name)
        if other != name:
            raise UnsupportedError(
                f"{dialect.title} takes {spell_text(other)} and {spell_text(name)} for the same "
                "column. Rename one of the inputs."
            )


class Aliases:
    """Names for the statement's own use. Most end in a number, so none is a keyword."""

    def __init__(self, dialect: Dialect, taken: Iterable[str]) -> None:
        self._dialect = dialect
        self._taken = {name.casefold() for name in taken}
        self._counts: Counter[str] = Counter()

    def new(self, stem: str) -> str:
        """A name that recalls `stem`, if that is a word in some script."""
        stem = stem[:_LONGEST_STEM].replace(" ", "_")
        if not stem.isidentifier() or max(stem) > "\uffff":
            stem = "x"
        while True:
            self._counts[stem] += 1
            name = f"{stem}_{self._counts[stem]}"
            if name.casefold() not in self._taken:
                self._taken.add(name.casefold())
                return name if _PLAIN.fullmatch(name) else self._dialect.quote(name)

    def source(self) -> str:
        return self.new("t") if "t" in self._taken else "t"
