"""The errors that bad input raises. Anything else that escapes is a bug."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

# A URL that was taken for a path has lost one of its slashes.
_PASSWORD = re.compile(
    r"(?<=:/)(/?[^/:@\s]*:)\S*(?=@)|(?<=[?&;])((?:password|passwd|pwd)=)[^\s&;]*", re.I
)


def without_passwords(message: str) -> str:
    """Messages quote their input, which may be a database URL."""
    return _PASSWORD.sub(lambda found: f"{found[1] or found[2]}***", message)


class RulecraftError(ValueError):
    """The base of every error that rulecraft raises on purpose."""

    def __str__(self) -> str:
        return without_passwords(super().__str__())


class ModelError(RulecraftError):
    """Rules or a model file that are malformed or contradict themselves."""


class ParseError(ModelError):
    """A fault at a known place in rule text. Lines and columns count from 1.

    Where a file has several faults, the place is that of the first, and `errors` has each of them.
    """

    def __init__(
        self,
        message: str,
        file: str = "",
        line: int = 0,
        column: int = 0,
        errors: tuple["ParseError", ...] = (),
    ) -> None:
        super().__init__(message)
        self.file = file
        self.line = line
        self.column = column
        self._errors = errors

    @property
    def errors(self) -> tuple["ParseError", ...]:
        return self._errors or (self,)


class DataError(RulecraftError):
    """A table, column or value that cannot be used as it is."""


class ParameterError(RulecraftError):
    """A setting outside its range, or settings that conflict."""


class FileError(RulecraftError):
    """A file that cannot be read or written."""


class UnsupportedError(RulecraftError):
    """A request that rulecraft cannot carry out exactly, and so refuses."""


class LimitError(RulecraftError):
    """Input past one of the limits in `rulecraft.support.limits`."""


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence to append to a message about an unknown name; empty if nothing is close."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    matches = get_close_matches(name.casefold(), by_folded, n=1)
    return f" Did you mean {by_folded[matches[0]]!r}?" if matches else ""
