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
_LONGEST_STEM = 16  # Even in kana, this, a prefix and a number fit PostgreSQL's 63 bytes.
# Some engines confuse a subquery's column of such a name with the constant.
_CONSTANTS = frozenset({"true", "false", "null", "inf", "nan"})


def quote(dialect: Dialect, name: str, is_column: bool = True) -> str:
    if fault := _fault(dialect, name, is_column):
        raise UnsupportedError(f"{dialect.title} cannot take the name {spell_text(name)}: {fault}.")
    return dialect.quote(name)


def _fault(dialect: Dialect, name: str, is_column: bool) -> str | None:
    if not name or "\0" in name:
        return "a name cannot be empty or hold a NUL"
    if is_column and (forbidden := [each for each in name if each in dialect.not_in_columns]):
        return f"no column has {spell_text(forbidden[0])} in its name (--column maps an input)"
    return dialect.name_fault(name)


def path_parts(path: Table) -> list[str]:
    parts = path.split(".") if isinstance(path, str) else list(path)
    if not parts or not all(isinstance(part, str) and part for part in parts):
        raise ParameterError(f"{path!r} is not a table name such as 'table' or 'schema.table'.")
    return parts


def quote_path(dialect: Dialect, path: Table) -> str:
    return ".".join(quote(dialect, part, is_column=False) for part in path_parts(path))


def from_item(dialect: Dialect, table: Table | None, query: str | None) -> str:
    """What follows FROM. A query has lines of its own, since it may end in a comment."""
    if query is None and table is not None:
        return quote_path(dialect, table)
    if table is not None or query is None or not query.strip("; \t\r\n"):
        raise ParameterError("Give either a table (--table) or a query (--query).")
    return "(\n" + query.strip().rstrip("; \t\r\n") + "\n)"


def check_distinct(dialect: Dialect, columns: Iterable[str]) -> None:
    """Refuse two names that the engine would take for one column."""
    seen: dict[str, str] = {}
    for name in columns:
        other = seen.setdefault(dialect.identity(name), name)
        if other != name:
            raise UnsupportedError(
                f"{dialect.title} takes {spell_text(other)} and {spell_text(name)} for the same "
                "column. Rename one of the inputs, or map it with --column."
            )


class Aliases:
    """Names for the columns of stages.

    A value has the name that the rules give it, unless that is `taken`, as the names of the result
    are. Other names end in a number, so none is a keyword, and they avoid all that are `reserved`.
    With a `prefix`, every name starts with it, to stay clear of columns that we do not know of.
    """

    def __init__(
        self, dialect: Dialect, taken: Iterable[str], reserved: Iterable[str], prefix: str = ""
    ) -> None:
        self._dialect = dialect
        self._prefix = prefix
        self._taken = set(map(self._folded, taken))
        self._reserved = set(map(self._folded, reserved))
        self._counts: Counter[str] = Counter()

    def own(self, name: str) -> str:
        """The name itself if it is free and harmless, or else a new one that recalls it."""
        if self._prefix or self._folded(name) in self._taken or not self.is_harmless(name):
            return self.new(name)
        self._taken.add(self._folded(name))
        return self._dialect.quote(name)

    def is_harmless(self, name: str) -> bool:
        dialect = self._dialect
        special = _CONSTANTS | dialect.hidden_columns | dialect.bare_functions
        is_word = name.replace(" ", "_").isidentifier() and name.lower() not in special
        return is_word and _fault(dialect, name, is_column=True) is None

    def new(self, stem: str) -> str:
        """A name that recalls `stem`, as far as that is made of words in some script."""
        stem = re.sub(r"[\W\U00010000-\U0010ffff]+", "_", stem)[:_LONGEST_STEM].strip("_")
        stem = self._prefix + (stem if stem.isidentifier() else "x")
        while True:
            self._counts[stem] += 1
            name = f"{stem}_{self._counts[stem]}"
            if self._is_free(name):
                self._taken.add(self._folded(name))
                return name if _PLAIN.fullmatch(name) else self._dialect.quote(name)

    def word(self, word: str) -> str:
        """A column's name that is known to be no keyword, so it needs no number if it is free."""
        return self.table(self._prefix + word)

    def table(self, word: str) -> str:
        """The same for a table or a stage, which takes no prefix."""
        if not self._is_free(word):
            return self.new(word.removeprefix(self._prefix))
        self._taken.add(word)
        return word

    def _is_free(self, name: str) -> bool:
        return not (self._folded(name) in self._taken or self._folded(name) in self._reserved)

    def _folded(self, name: str) -> str:
        return self._dialect.identity(name).casefold()
