"""The records of the `.json` form. They are apart from the IR, which can change without them.

Blocks are flat lists of lines, each with its depth. A field at its default is left out, and the
hash is taken over these bytes: so fields keep their order, and a new one needs a default.
"""

from typing import Any, Literal

from msgspec import Struct

ValueType = Literal["number", "text", "boolean", "date"]
Label = str | int | bool


class Record(Struct, omit_defaults=True, forbid_unknown_fields=True, gc=False):
    pass


class Commented(Record, kw_only=True):
    above: tuple[str, ...] = ()
    beside: str | None = None


class Cutoff(Commented):
    label: Label
    probability: float


class Target(Commented):
    name: str
    classes: tuple[Label, ...] = ()
    cutoff: Cutoff | None = None


class Input(Commented):
    name: str
    type: ValueType
    levels: tuple[str, ...] = ()
    ordered: bool = False
    missing: tuple[Any, ...] = ()
    spellings: tuple[tuple[str, Any], ...] = ()


class Output(Commented):
    name: str
    type: ValueType


class Let(Commented):
    name: str
    value: Any


class Line(Commented, rename={"condition": "if"}):
    """A line with none of `label`, `number`, `scores`, `use` and `formula` opens a block."""

    depth: int = 0
    name: str = ""
    condition: Any = None
    label: Label | None = None
    number: float | None = None
    scores: tuple[float, ...] | None = None
    use: tuple[str, int] | None = None  # The path as written, and an index into `models`.
    counts: tuple[float, ...] | None = None
    probabilities: tuple[float, ...] | None = None
    rows: float | None = None
    because: str | None = None
    formula: Any = None  # A computed number.
    probability_formulas: tuple[Any, ...] = ()
    outputs: tuple[tuple[str, Any], ...] = ()


class Member(Commented):
    lines: list[Line]
    output: int = 0


class Ensemble(Commented):
    start: tuple[float, ...]
    combine: Literal["sum", "mean"]
    link: Literal["identity", "logistic", "softmax", "exp", "square"]
    scale: float
    cutoff: float
    cutoff_inclusive: bool
    members: list[Member]
    offset: float | None = None  # msgspec would write a default of 0.0, and change old hashes.
    favoured: int = 1
    scorecard: bool = False


class Case(Commented):
    name: str
    given: tuple[tuple[str, Any], ...]
    gives: Label | float | None
    outputs: tuple[tuple[str, Any], ...] = ()
    rule: str | None = None


class Model(Commented):
    target: Target
    inputs: list[Input]
    lines: list[Line] | None = None
    ensemble: Ensemble | None = None
    closing: tuple[str, ...] = ()
    lets: tuple[Let, ...] = ()
    outputs: tuple[Output, ...] = ()
    tests: tuple[Case, ...] = ()


class File(Record):
    """The last model is the main one. A model uses only earlier ones, so there is no cycle."""

    format: Literal["rulecraft"]
    version: int
    models: list[Model]


class Header(Struct):
    format: Any = None
    version: Any = None
