"""The typed, language-neutral program that every code template is given.

Numbers are doubles, and a missing number is NaN. A date is the double YYYYMMDD, which sorts as
dates do. A text or a boolean has a missing value of the language's choosing. A `truth` is the
result of a test, and is never missing. docs/templates.md describes these nodes for users.
"""

from __future__ import annotations

from typing import Literal

from rulecraft.ir.nodes import InputType, Label, Node, Value

Type = Literal["number", "text", "boolean", "date", "truth", "integer", "label", "scores", "table"]
TableKind = Literal[
    "numbers", "integers", "bytes", "texts", "number_set", "text_set", "text_positions"
]
FunctionKind = Literal[
    "setup", "rules", "value", "ensemble", "members", "tables", "columns", "layer", "reasons"
]
StepKind = Literal[
    "if", "else_if", "else", "end", "define", "clean", "score", "assign", "add", "run", "return",
    "decide", "reason", "comment",
]  # fmt: skip


class Constant(Node, frozen=True):
    """None is the missing value of the type."""

    value: Value | int | None
    type: Type


class Variable(Node, frozen=True):
    """An input as the row holds it, or a value that the setup computes.

    An input that lists missing markers or spellings is both, under one name: as it comes, and
    cleaned. `length` is the number of scores in a variable of that type.
    """

    name: str
    type: Type
    is_input: bool = False
    length: int = 0


class Score(Node, frozen=True):
    """A place in the array that a function works on: one of `count` raw scores."""

    index: int
    count: int
    type: Type = "number"


class Operation(Node, frozen=True):
    """`name` is a key of a language's patterns. `size` counts the operations, this one included."""

    name: str
    operands: tuple[Expression, ...]
    type: Type
    size: int = 1


class Table(Node, frozen=True):
    """A constant array. Sets and positions are sorted and distinct."""

    name: str
    kind: TableKind
    values: tuple[float | str | None, ...]
    type: Type = "table"


class Function(Node, frozen=True):
    """Steps of bounded size. As an expression, it stands for a call.

    `variables` are those that it reads, itself or through other functions. A function that works
    on raw scores has `n_scores` of them.
    """

    name: str
    kind: FunctionKind
    steps: tuple[Step, ...]
    variables: tuple[Variable, ...]
    type: Type = "number"
    n_scores: int = 0


Expression = Constant | Variable | Score | Operation | Table | Function


def is_computed(expression: Expression | None) -> bool:
    return expression is not None and not isinstance(expression, Constant)


class Step(Node, frozen=True):
    """A statement. An `if` is followed by its steps, any `else_if` and `else`, and an `end`."""

    kind: StepKind
    value: Expression | None = None
    target: Expression | None = None
    rule: Rule | None = None
    comment: str = ""


class Rule(Node, frozen=True):
    """What a `decide` step gives. Number 0, with no name, is for a row that no rule takes.

    `label` is a place among the classes. With a `layer`, that function gives the prediction and
    the probabilities. `outputs` has an entry for each of the program's outputs.
    """

    number: int
    name: str | None = None
    reason: str | None = None
    label: int | None = None
    value: Expression | None = None
    probabilities: tuple[Expression, ...] = ()
    outputs: tuple[Expression, ...] = ()
    layer: Function | None = None


class Listing(Node, frozen=True):
    """Texts that stand for values of another type, as numbers. A boolean is 0 or 1."""

    name: str
    texts: tuple[str, ...]
    numbers: tuple[float, ...]


class Field(Node, frozen=True):
    """An input or an output.

    The last two serve languages in which a cell can have any type: the texts that an input of
    another type accepts, and the levels that `false` and `true` stand for in a text input.
    """

    name: str
    type: InputType
    levels: tuple[str, ...] = ()
    listing: Listing | None = None
    boolean_levels: tuple[str | None, str | None] | None = None


class TreeGroup(Node, frozen=True):
    """Trees as data, in the tables that `lowering.tree_tables` describes for each method.

    Masked trees all add to the score `output`.
    """

    name: str
    method: Literal["masked", "walked"]
    tables: tuple[Table, ...]
    output: int = 0


class TreeTables(Node, frozen=True):
    """The members of a large ensemble. The `fillers` put a row's values in `n_columns` doubles,
    and each of the `groups` in turn adds its trees to the scores."""

    n_columns: int
    fillers: tuple[Function, ...]
    groups: tuple[TreeGroup, ...]
    # The same trees for a batch of rows, where the language and the trees allow it.
    swept: tuple[Table, ...] = ()


class Ensemble(Node, frozen=True):
    """`function` gives the raw scores, and `prediction` is the label or number that they give.

    `places` are those of the ensemble's labels among the program's. With one score, `share` is
    the probability at `places[1]`, and the rest goes to `places[0]`. With several, `share` is
    applied to each score, and then with `is_softmax` the softmax to all of them.
    """

    function: Function
    prediction: Expression
    share: Expression
    places: tuple[int, ...]
    place_table: Table | None
    is_softmax: bool
    start: tuple[float, ...]
    divisors: tuple[int, ...]


class Program(Node, frozen=True, kw_only=True):
    """A row is decided by running `setup`, and then `main`: rules, or else `ensemble.function`."""

    target: str
    classes: tuple[Label, ...]
    notes: tuple[str, ...]
    hash: str
    version: str
    # The values that pass through `exp`, which libraries round differently, and reach a test.
    inexact_values: tuple[str, ...]
    inputs: tuple[Field, ...]
    outputs: tuple[Field, ...]
    # The keys of `decide`, in order.
    columns: tuple[str, ...]
    n_reasons: int
    values: tuple[Variable, ...]
    setup: tuple[Function, ...]
    main: Function
    # All functions, each after those that it calls.
    functions: tuple[Function, ...]
    tables: tuple[Table, ...]
    listings: tuple[Listing, ...]
    rules: tuple[Rule, ...]
    # By a rule's number: its name, its reason, and its label's place and probabilities or else its
    # number. A place of -1 or a NaN means that the rule computes that part for itself.
    rule_tables: tuple[Table, ...]
    has_gaps: bool
    # Whether some rule has outputs, or computes its prediction or its probabilities.
    computes_results: bool
    ensemble: Ensemble | None
    reasons: Function | None
    # These two go by the name of a `layer` function, and of a `tables` function.
    layers: dict[str, Ensemble]
    tree_tables: dict[str, TreeTables]
    # The names of the operations in use, so that a template can leave out idle helpers.
    operations: frozenset[str]

    @property
    def tree_groups(self) -> tuple[TreeGroup, ...]:
        return tuple(group for tables in self.tree_tables.values() for group in tables.groups)
