"""What the emitter needs to know about an engine. `{}` in a pattern stands for the operand."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from rulecraft.ir import InputType


@dataclass(frozen=True, kw_only=True)
class NotANumber:
    """How an engine compares a value that is neither a number nor NULL, and how to spot one."""

    order: Literal["highest", "unordered"]
    present: str
    absent: str
    # The quickest `{x} >= {low}` that is false for NaN, given also `{minus_low}`.
    at_least: str | None = None


@dataclass(frozen=True, kw_only=True)
class Reading:
    """How a column is read, whichever of the likely types it has in the table."""

    # In a test. None if only `exact` will do, so that the input always gets a name first.
    inline: str | None
    # As a value of the input's own type, which is NULL for whatever counts as missing.
    exact: str
    # Whether `inline` is good for `IN`, `IS NULL` and integers beyond 2^53, besides `<` and `=`.
    complete: bool = True
    # For a stage: cheaper than `exact`, since `<=` is false for NaN as it is for NULL. Giving it
    # makes large models write `x > 1` as `minus_x < -1`, which needs no test for NaN.
    ordered: str | None = None
    guarded: str | None = None  # As the dialect's `guard` is to see it, if at all.


@dataclass(frozen=True, kw_only=True)
class Guard:
    """A condition on a list of columns. It holds, or raises an error if one is misread."""

    condition: str
    fault: str


@dataclass(frozen=True, kw_only=True)
class Pair:
    """A type of two doubles that `+` adds half by half, so one sum serves two classes."""

    literal: str
    halves: tuple[str, str]


@dataclass(frozen=True, kw_only=True)
class Setting:
    """A session setting that statements of more than `above_bytes` need."""

    name: str
    value: str
    above_bytes: int
    reason: str


@dataclass(frozen=True, kw_only=True)
class Dialect:
    name: str
    title: str
    tested: bool = True  # Whether the test suite runs it on the real engine.

    # Names.
    quote: Callable[[str], str]
    name_fault: Callable[[str], str | None] = lambda name: None
    case_sensitive: bool = False
    name_bytes: int | None = None  # Longer names are cut short without a word.
    # Whether columns are written `t.x`. Each engine gets the form in which a column that the
    # table lacks cannot be taken for a function, an alias or the whole row.
    qualifies: bool = True
    hidden_columns: frozenset[str] = frozenset()  # Every table has them, and no subquery does.
    bare_functions: frozenset[str] = frozenset()  # Called even by a name in quotes.

    # Literals.
    number: Callable[[float], str]
    text: Callable[[str], str]
    date: str = "DATE '{}'"
    booleans: tuple[str, str] = ("FALSE", "TRUE")
    infinity: str | None
    threshold: str = "{}"  # A number that a column is compared with inline.
    text_key: Callable[[str], str] | None = None  # Text as tests compare it, if not as `text`.
    distinct_text: str = "{}"  # Keeps the output labels "a" and "A" apart.

    # Inputs.
    readings: Mapping[InputType, Reading]
    true_test: str = "{}"
    false_test: str = "NOT {}"
    nan: NotANumber | None = None
    guard: Guard | None = None
    # Inputs are read once, in a stage, when a row meets this many tests for each input. On a
    # column engine, such a stage costs next to nothing.
    tests_per_read: float = 0.0
    scalar_with: bool = False  # `WITH expression AS name` needs no stage.

    # Arithmetic.
    greatest: str = "GREATEST"
    least: str = "LEAST"
    has_bit_operators: bool = False  # `&` and `>>`, on 64 bits.
    underflow_raises: bool = False
    # Picks item `{index}`, counted from 1, of `{items}` in constant time.
    lookups: Mapping[type, str] = field(default_factory=dict)
    pair: Pair | None = None
    fold: str | None = None  # Adds `{items}` to `{start}` in order, with no nesting.

    # Shape and size.
    barrier: str = ""  # Stops the engine from copying a stage's expressions into their users.
    column_per_tree: bool = False  # The engine plans a sum of CASEs in quadratic time.
    nests_stages: bool = False  # Subqueries in place of WITH.
    max_nesting: int = 24
    stage_terms: int = 200  # Trees added up in one stage, if there are stages to spare.
    max_terms: int = 400
    max_stages: int = 60
    max_columns: int = 1000
    max_bytes: int | None = None
    max_constants: int | None = None  # Names and literals in one expression.
    max_view_bytes: int | None = None
    settings: tuple[Setting, ...] = ()

    def key(self, text: str) -> str:
        return (self.text_key or self.text)(text)

    def identity(self, name: str) -> str:
        """What the engine keeps of a name. Names with the same identity are one column."""
        if self.name_bytes is not None:
            name = name.encode()[: self.name_bytes].decode(errors="ignore")
        return name if self.case_sensitive else name.lower()
