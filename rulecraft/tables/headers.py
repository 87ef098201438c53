"""Finding columns by name among a file's headers."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

from rulecraft.errors import DataError, did_you_mean
from rulecraft.tables.formats.source import Source
from rulecraft.tables.options import ReadOptions
from rulecraft.tables.spellings import Fold, by_spelling, shown, spelling_key

_LISTED = 8


class Headers:
    """`known` are all the names that the caller has a meaning for, needed or not."""

    def __init__(self, source: Source, known: Collection[str], options: ReadOptions) -> None:
        self._file, self._known = source.name, set(known)
        self._is_exact = options.fold_text is False
        self.names = _named(source.headers, options.rename_repeats)
        self.unnamed = {at for at, header in enumerate(source.headers) if not header}
        self.folds = list(source.folds)
        self._positions = defaultdict(list)
        for at, name in enumerate(self.names):
            self._positions[name].append(at)
        self._strangers = by_spelling(n for n in self._positions if n not in self._known)
        self._absent = by_spelling(sorted(self._known - set(self._positions)))

    def find_all(self, name: str) -> list[int]:
        """The columns of this name, or else those that can only be another spelling of it."""
        if name in self._positions:
            return self._positions[name]
        key = spelling_key(name)
        if self._is_exact or len(self._absent.get(key, ())) > 1:
            return []
        return [at for header in self._strangers.get(key, ()) for at in self._positions[header]]

    def find(self, name: str) -> int:
        found = self.find_all(name)
        if not found:
            raise DataError(self._lack([name]))
        if len(found) > 1:
            one, other = (f"column {at + 1} ({shown(self.names[at])})" for at in found[:2])
            advice = (
                f"--rename-repeats reads the second as {self.names[found[1]] + '_2'!r}"
                if self.names[found[0]] == self.names[found[1]]
                else "Rename one in the file"
            )
            raise DataError(f"{self._file}: the header is repeated in {one} and {other}. {advice}.")
        fold = Fold(name, self.names[found[0]], name, 0)
        if fold.written != name and fold not in self.folds:
            self.folds.append(fold)
        return found[0]

    def require(self, names: Sequence[str], advice: str = "") -> None:
        if absent := [name for name in dict.fromkeys(names) if not self.find_all(name)]:
            raise DataError(f"{self._lack(absent)} {advice}".rstrip())

    def _lack(self, names: Sequence[str]) -> str:
        spare = [name for name in self.names if name not in self._known]
        message = f"{self._file} has no column {names[0]!r}."
        message += did_you_mean(names[0], spare) or (
            f" Its header has {_listed(self.names)} (see --header-row, --no-header and "
            "--delimiter)."
        )
        return f"{message} It also lacks {_listed(names[1:])}." if len(names) > 1 else message


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _LISTED} more" if len(names) > _LISTED else ""
    return ", ".join(map(shown, names[:_LISTED])) + more


def _named(headers: list[str], rename_repeats: bool) -> list[str]:
    """A name for each column. One that is made up never takes the place of a real one."""
    taken, seen, names = set(headers), Counter[str](), []
    for number, header in enumerate(headers, 1):
        seen[header] += 1
        name = header
        if not header or (rename_repeats and seen[header] > 1):
            name = f"{header}_{seen[header]}" if header else f"column_{number}"
            while name in taken:
                name += "_"
            taken.add(name)
        names.append(name)
    return names
