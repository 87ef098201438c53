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
ArithmeticOperator = Literal["+", "-", "*", "/"]
Function = Literal["negate", "abs", "min", "max", "floor", "ceil", "coalesce", "exp"]
TextOperator = Literal["starts with", "ends with", "contains"]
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


class _Incidental(Node, frozen=True, eq=False):
    """A part of a node that plays no part in its equality."""

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self)

    def __hash__(self) -> int:
        return 0


class Span(_Incidental, frozen=True, eq=False):
    """Where a statement stands in its source text, counting from 1. The end is exclusive."""

    line: int = 0
    column: int = 0
    end_line: int = 0
    end_column: int = 0


NO_SPAN = Span()


class Input(Node, frozen=True):
    """A column that rules may test. `levels` lists the known values of a text input.

    The next three say how the column is read, before any rule sees it. With `ordered`, the levels
    run from low to high. A cell that equals one of `missing` is missing; these are texts, such as
    "NA", or values of the input's type, such as -999. Each of `spellings` pairs a text that a cell
    may hold with the value that it stands for.
    """

    name: str
    type: InputType
    levels: tuple[str, ...] = ()
    comments: Comments = NO_COMMENTS
    ordered: bool = False
    missing: tuple[Value, ...] = ()
    spellings: tuple[tuple[str, Value], ...] = ()
    span: Span = NO_SPAN


class Output(Node, frozen=True):
    """A further result column. It is missing unless the deciding rule sets it."""

    name: str
    type: InputType
    comments: Comments = NO_COMMENTS
    span: Span = NO_SPAN


class Cutoff(Node, frozen=True):
    """Records that the rules were made to give `label` from this probability of it upwards.

    It decides nothing itself: the written labels do, and `check` holds them against it.
    """

    label: Label
    probability: float
    comments: Comments = NO_COMMENTS
    span: Span = NO_SPAN


class Target(Node, frozen=True):
    """What is predicted: one of `classes`, or a number if there are none."""

    name: str
    classes: tuple[Label, ...] = ()
    comments: Comments = NO_COMMENTS
    cutoff: Cutoff | None = None
    span: Span = NO_SPAN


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


# An atom's `input` names an input or a `let`, or is an `Inline` expression.
Atom = Compare | Between | In | IsMissing
Condition = Atom | Not | And | Or


class Constant(Node, frozen=True):
    value: Value


class Name(Node, frozen=True):
    """The value of an input, or of an earlier `let`."""

    name: str


class Arithmetic(Node, frozen=True):
    """One operation on doubles, or a date minus a date, in days.

    A missing operand, a division by zero and a NaN all give missing.
    """

    op: ArithmeticOperator
    left: Expression
    right: Expression


class Call(Node, frozen=True):
    """A missing argument gives missing, except that `coalesce` takes the first that is present."""

    function: Function
    arguments: tuple[Expression, ...]


class Interpolation(Node, frozen=True):
    """Straight lines between points, which are sorted by x, and level beyond both ends."""

    argument: Expression
    points: tuple[tuple[float, float], ...]


class Relation(Node, frozen=True):
    """Compares two expressions of one type. It is false if either is missing."""

    left: Expression
    op: Operator
    right: Expression


class TextTest(Node, frozen=True):
    """Compares code points, with no wildcards. It is false if either side is missing."""

    text: Expression
    op: TextOperator
    part: Expression


class ModelValue(Node, frozen=True):
    """What another model says about the row. `label` goes with a probability, or with one of
    several scores. `path` is as in `Use`, or with `embedded` names a model in the same file."""

    kind: Literal["probability", "prediction", "score"]
    label: Label | None
    path: str
    model: Model
    embedded: bool = False


class Choice(Node, frozen=True):
    """Only in the executable form: the value that a block gives.

    The block ends in `otherwise`. Each leaf is a `Calculation` whose value is a `Constant` or a
    `Name`, or else `NO_DECISION`, for missing.
    """

    type: InputType
    block: Block


class RawScore(Node, frozen=True):
    """Only in the executable form: one of an ensemble's raw scores, before the link.

    The scores of one ensemble share the same object, so that a target runs it once per row.
    """

    ensemble: Ensemble
    index: int


# A condition is a boolean expression that is never missing. So are `Relation` and `TextTest`.
Expression = (
    Constant
    | Name
    | Arithmetic
    | Call
    | Interpolation
    | Relation
    | TextTest
    | ModelValue
    | Choice
    | RawScore
    | Condition
)


class Inline(str):
    """An expression that a condition tests in place. Its name is its own spelling.

    `debt / income > 0.4` is `Compare(Inline("debt / income"), ">", 0.4)`, and `a > b` is
    `Compare(Inline("a > b"), "=", True)`. So passes and proofs see one more variable, and need no
    other kind of test. `ir.spelling.inline` makes one.
    """

    expression: Expression


class Let(Node, frozen=True):
    """A named value, computed once per row from the inputs and the earlier `let`s."""

    name: str
    expression: Expression
    comments: Comments = NO_COMMENTS
    span: Span = NO_SPAN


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


class Calculation(Node, frozen=True):
    """An outcome that depends on the row: a computed number, or a label with computed
    `probabilities`, one per class. If one of these is missing, the row gets no decision."""

    value: Expression | Label
    probabilities: tuple[Expression, ...] = ()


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

    `outputs` are those that the rule sets, by name. `number` is the line's place in its source
    text (0 if none), and plays no part in equality.
    """

    condition: Condition | None
    then: Outcome | Calculation | Score | Use | Block
    name: str = ""
    because: str | None = None
    comments: Comments = NO_COMMENTS
    number: int = 0
    outputs: tuple[tuple[str, Expression], ...] = ()
    span: Span = NO_SPAN

    def _content(self) -> tuple[object, ...]:
        return self.condition, self.then, self.name, self.because, self.comments, self.outputs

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

    A number is the link of the one score. With one score and two classes, the class at index
    `favoured` wins when the score is above `cutoff` (or on it, if `cutoff_inclusive`), and the
    link gives that class's probability. With a score per class, the first highest score wins.

    The link takes z = scale * (score - offset). `logistic` is 1 / (1 + exp(-z)), for each score
    on its own; `softmax` subtracts the highest z first; `square` is z * |z|.
    """

    start: tuple[float, ...]
    combine: Literal["sum", "mean"] = "sum"
    link: Link = "identity"
    scale: float = 1.0
    cutoff: float = 0.0
    cutoff_inclusive: bool = False
    offset: float = 0.0
    favoured: int = 1


class Ensemble(Node, frozen=True):
    """In a scorecard, each member is one named rule that adds whole points (`ir.scorecards`)."""

    scoring: Scoring
    members: tuple[Member, ...]
    comments: Comments = NO_COMMENTS
    is_scorecard: bool = False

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
    then: Outcome | Calculation | Score | Use | Block = member.block
    while isinstance(then, Block):
        then = then.lines[0].then
    return len(then.values) if isinstance(then, Score) else 1


class Case(Node, frozen=True):
    """A `test` in a rule file. Inputs that are not `given` are missing, and None is missing too.

    `decision` is None where no rule should decide. Outputs and the rule are checked if stated.
    """

    name: str
    given: tuple[tuple[str, Value | None], ...]
    decision: Label | float | None
    outputs: tuple[tuple[str, Value | None], ...] = ()
    rule: str | None = None
    comments: Comments = NO_COMMENTS
    span: Span = NO_SPAN


class Derived(_Incidental, frozen=True, eq=False):
    """What validation found out about a model's lets and inline expressions.

    `variables` gives each one's type, as if it were an input, and `definitions` its expression,
    both in dependency order. `model_values` has one for each other model that is asked for a
    value. `checked_parts` are the model's own fields, as they were when it was checked.
    """

    variables: dict[str, Input] = {}
    definitions: dict[str, Expression] = {}
    model_values: tuple[ModelValue, ...] = ()
    checked_parts: tuple[object, ...] = ()


class Model(Node, frozen=True):
    """A whole rule file. `inputs` are the `declared` ones, then those that other models bring."""

    target: Target
    declared: tuple[Input, ...]
    inputs: tuple[Input, ...]
    body: Block | Ensemble
    comments: Comments = NO_COMMENTS
    closing_comments: tuple[str, ...] = ()
    lets: tuple[Let, ...] = ()
    outputs: tuple[Output, ...] = ()
    cases: tuple[Case, ...] = ()
    derived: Derived = Derived()
