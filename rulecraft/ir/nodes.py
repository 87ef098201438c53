"""The nodes of the intermediate representation: immutable, and shaped like the language."""

from __future__ import annotations

import math
from collections.abc import Iterable
from datetime import date
from typing import Literal

from msgspec import Struct

InputType = Literal["number", "text", "boolean", "date"]
Operator = Literal["<", "<=", ">", ">=", "=", "!="]
Link = Literal["identity", "logistic", "softmax", "exp", "square"]
# A literal's Python type names its input type, so a number is always a float.
Value = float | str | bool | date
Label = str | int | bool


class Node(Struct, frozen=True, gc=False):
    """Nodes cannot form cycles, so the garbage collector need not track millions of them."""


class Comments(Node, frozen=True):
    """The comments above a statement and at the end of its line, each without its `#`."""

    above: tuple[str, ...] = ()
    beside: str | None = None


NO_COMMENTS = Comments()


def joined_comments(several: Iterable[Comments]) -> Comments:
    """The comments of statements that become one, all above it."""
    lines = [text for one in several for text in (*one.above, one.beside) if text is not None]
    return Comments(tuple(lines)) if lines else NO_COMMENTS


class Input(Node, frozen=True):
    """A column that rules may test. `levels` lists the known values of a text input."""

    name: str
    type: InputType
    levels: tuple[str, ...] = ()
    comments: Comments = NO_COMMENTS


class Target(Node, frozen=True):
    """What is predicted: one of `classes`, or a number if there are none."""

    name: str
    classes: tuple[Label, ...] = ()
    comments: Comments = NO_COMMENTS


class Compare(Node, frozen=True):
    input: str
    op: Operator
    value: Value


class Between(Node, frozen=True):
    """`low < input <= high`; each operator is `<` or `<=`."""

    input: str
    low: Value
    low_op: Literal["<", "<="]
    high_op: Literal["<", "<="]
    high: Value


class In(Node, frozen=True):
    input: str
    values: tuple[Value, ...]
    negated: bool = False


class IsMissing(Node, frozen=True):
    input: str
    negated: bool = False


class Not(Node, frozen=True):
    part: Condition


class And(Node, frozen=True):
    parts: tuple[Condition, ...]


class Or(Node, frozen=True):
    parts: tuple[Condition, ...]


Atom = Compare | Between | In | IsMissing
Condition = Atom | Not | And | Or


class Outcome(Node, frozen=True):
    """A label or a number, with its evidence.

    `counts` and `stated` (probabilities) follow the order of the target's classes. `rows` is
    the evidence for a number. The value is None only in `NO_DECISION`.
    """

    value: Label | float | None
    counts: tuple[float, ...] | None = None
    stated: tuple[float, ...] | None = None
    rows: float | None = None

    def probabilities(self, classes: tuple[Label, ...]) -> tuple[float, ...]:
        """Stated probabilities, or else shares of the counts, or else 1 for the label."""
        if self.stated is not None:
            return self.stated
        if self.counts is not None and (total := math.fsum(self.counts)) > 0:
            return tuple([count / total for count in self.counts])
        return tuple([float(label == self.value) for label in classes])

    def with_counts(self, counts: tuple[float, ...] | None, classes: tuple[Label, ...]) -> Outcome:
        """New evidence, and the same probabilities: they are stated unless the counts give them."""
        return Outcome.stating(self.value, counts, self.probabilities(classes), classes)

    @staticmethod
    def stating(
        label: Label | float | None,
        counts: tuple[float, ...] | None,
        probabilities: tuple[float, ...],
        classes: tuple[Label, ...],
    ) -> Outcome:
        """An outcome with exactly these probabilities, which it states only if it has to."""
        plain = Outcome(label, counts)
        if plain.probabilities(classes) == probabilities:
            return plain
        return Outcome(label, counts, probabilities)

    @property
    def support(self) -> float | None:
        """The number of rows behind this outcome, if it is recorded."""
        return self.rows if self.counts is None else math.fsum(self.counts)


# Fills the gaps of the executable form. The language has no way to write it.
NO_DECISION = Outcome(None)


class Score(Node, frozen=True):
    """A leaf of an ensemble member: what it adds to one score, or to each of them."""

    values: tuple[float, ...]
    rows: float | None = None


class Use(Node, frozen=True):
    """Hands the row to another model. `path` is as written, relative to the using file."""

    path: str
    model: Model


class Line(Node, frozen=True, eq=False):
    """`if condition`, or `otherwise` when it is None. A line that opens no block is a rule.

    `number` is the line's place in its source text (0 if none), and plays no part in equality.
    """

    condition: Condition | None
    then: Outcome | Score | Use | Block
    name: str = ""
    because: str | None = None
    comments: Comments = NO_COMMENTS
    number: int = 0

    def _content(self) -> tuple[object, ...]:
        return self.condition, self.then, self.name, self.because, self.comments

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Line) and self._content() == other._content()

    def __hash__(self) -> int:
        return hash(self._content())


class Block(Node, frozen=True):
    """The first line whose condition holds decides."""

    lines: tuple[Line, ...]


class Member(Node, frozen=True):
    """A tree of an ensemble. Value `i` of the leaf reached adds to score `output + i`."""

    block: Block
    output: int = 0
    comments: Comments = NO_COMMENTS


class Scoring(Node, frozen=True):
    """How an ensemble's leaves become a prediction.

    Each raw score begins at its `start` and takes its members' values in order, in doubles.
    With `mean`, it is then divided by the number of members that added to it.

    A number is the link of the one score. With one score and two classes, the second class
    wins when the score is above `cutoff` (or on it, if `cutoff_inclusive`), and the link gives
    that class's probability. With a score per class, the first highest score wins.

    Links: `logistic` is 1 / (1 + exp(-scale * score)), for each score on its own; `softmax`
    subtracts the highest score first; `square` is score * |score|.
    """

    start: tuple[float, ...]
    combine: Literal["sum", "mean"] = "sum"
    link: Link = "identity"
    scale: float = 1.0
    cutoff: float = 0.0
    cutoff_inclusive: bool = False


class Ensemble(Node, frozen=True):
    scoring: Scoring
    members: tuple[Member, ...]
    comments: Comments = NO_COMMENTS

    def divisors(self) -> tuple[int, ...]:
        """What each summed score is divided by: 1, or for a mean its number of members."""
        counts = [0] * len(self.scoring.start)
        if self.scoring.combine == "mean":
            for member in self.members:
                for output in range(member.output, member.output + member_width(member)):
                    counts[output] += 1
        return tuple(max(count, 1) for count in counts)


def member_width(member: Member) -> int:
    """How many scores a member adds to."""
    then: Outcome | Score | Use | Block = member.block
    while isinstance(then, Block):
        then = then.lines[0].then
    return len(then.values) if isinstance(then, Score) else 1


class Model(Node, frozen=True):
    """A whole rule file. `inputs` are the `declared` ones followed by those that `use` brings."""

    target: Target
    declared: tuple[Input, ...]
    inputs: tuple[Input, ...]
    body: Block | Ensemble
    comments: Comments = NO_COMMENTS
    closing_comments: tuple[str, ...] = ()
