"""What validation raises, and how it gathers every fault of a model in one run."""

from collections.abc import Iterator
from contextlib import contextmanager

from rulecraft.errors import ModelError
from rulecraft.ir.nodes import Label, Value
from rulecraft.ir.spelling import spell_value

MOST_FAULTS = 100


class InvalidModel(ModelError):
    """A fault, with what the parser needs to point at it. `others` are those found after it.

    `mentions` are names and literals in the order in which they stand from line `line` on; the
    last of them is the culprit.
    """

    def __init__(self, message: str, *mentions: Value | Label, line: int = 0) -> None:
        super().__init__(message)
        self.mentions = mentions
        self.line = line
        self.others: list[InvalidModel] = []


class UnknownName(InvalidModel):
    """Its one mention is a name that nothing declares."""


class FollowOn(InvalidModel):
    """Caused by a fault that has been found already, and so not worth reporting."""


class Faults:
    """Lets checking go on after a faulty statement."""

    def __init__(self) -> None:
        self._found: list[InvalidModel] = []

    def add(self, fault: InvalidModel, line: int = 0) -> None:
        fault.line = fault.line or line
        if len(self._found) < MOST_FAULTS and not isinstance(fault, FollowOn):
            self._found.append(fault)

    @contextmanager
    def at(self, line: int) -> Iterator[None]:
        try:
            yield
        except InvalidModel as fault:
            self.add(fault, line)

    def raise_any(self) -> None:
        if self._found:
            first, *others = self._found
            first.others = others
            raise first


def check_text(text: str) -> None:
    if not text.isascii():
        try:
            text.encode()
        except UnicodeEncodeError:
            raise InvalidModel(f"{spell_value(text)} holds half a surrogate pair.", text) from None
