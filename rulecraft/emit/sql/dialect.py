"""What the emitter needs to know about an engine. `{}` in a pattern stands for the operand."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from rulecraft.emit.sql import literals
from rulecraft.ir import InputType
from rulecraft.ir.nodes import TextOperator

# The test and the value of one WHEN.
Arm = tuple[str, str]


@dataclass(frozen=True, kw_only=True)
class Readings:
    """How cells become inputs. The column's type is not known, so these suit any type.

    A list of arms is tried in order, and a cell that none takes is missing. In the patterns,
    `{x}` is the column, and `{text}`, `{number}` and `{stop}` are the fields of those names.
    The other placeholders are the regular expressions that `reading.py` names.
    """

    # Raises an error that quotes `{message}`. For an engine that also evaluates the arms that a row
    # does not take, `{reached}` says whether the row takes this one.
    stop: str
    stop_as_text: str = "{stop}"  # The same, with a type that can stand beside text.
    text: str  # The cell as text, in the form in which tests compare it.
    number: str  # A numeric cell as a double. NaN becomes NULL.
    # Cheaper than `number`, as it may leave a NaN, for which `<=` is false as it is for NULL.
    # Large models then write `x > 1` as `minus_x < -1`.
    ordered_number: str | None = None
    # Whether `number` alone is safe, because the engine raises an error for what it cannot cast.
    casts_strictly: bool = False
    is_text: str
    number_is_text: str | None = None  # A quicker `is_text` for number inputs.
    numbers: tuple[Arm, ...]
    booleans: tuple[Arm, ...]
    dates: tuple[Arm, ...]
    # For a CHAR(n), whose padding is no part of its value. `{is_known}` compares the bare column
    # with the texts that the rules know.
    padded_text: Arm | None = None
    # For text inputs, on a column that is not text.
    whole_number: Arm  # Its value is the digits.
    is_false_and_true: tuple[str, str] = ("{text} = 'false'", "{text} = 'true'")
    is_time: str | None = None
    note: str = ""  # A comment for the reader, where a pattern does not explain itself.


@dataclass(frozen=True, kw_only=True)
class Operators:
    """Operations on values, whose patterns take the operands as `{0}` and `{1}`."""

    not_true: str = "({}) IS NOT TRUE"  # SQL's NOT would leave "unknown" as it is.
    truth: str = "COALESCE({}, FALSE)"  # A condition as a boolean that is never NULL.
    nan_to_null: str = "{}"
    floor: str = "FLOOR({})"
    ceil: str = "CEIL({})"
    greatest: str = "GREATEST"
    least: str = "LEAST"
    extremes_skip_null: bool = False  # Whether GREATEST(1, NULL) is 1.
    # That no value is NULL: the pattern for each, what joins them, and the pattern for the whole.
    all_present: tuple[str, str, str] = ("{} IS NOT NULL", " AND ", "{}")
    concatenation: tuple[str, str] = (" || ", "")  # What stands between texts, and around them.
    days_between: str  # The first date minus the second, as a double.
    text_tests: Mapping[TextOperator, str]
    text_operand: str = "{}"  # Makes a computed text compare exactly.
    # From the form that tests compare to that of a result column, where they differ.
    results: Mapping[InputType, str] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Pair:
    """A type of two doubles that `+` adds half by half, so one sum serves two classes."""

    literal: str
    halves: tuple[str, str]


@dataclass(frozen=True, kw_only=True)
class Setting:
    """A session setting that a statement needs once it passes either size."""

    name: str
    value: str
    above_bytes: float = math.inf
    above_stages: float = math.inf
    reason: str


@dataclass(frozen=True, kw_only=True)
class Dialect:
    name: str
    title: str
    tested: bool = True  # Whether the test suite runs it on the real engine.

    # Names.
    quote: Callable[[str], str]
    name_fault: Callable[[str], str | None] = lambda name: None
    not_in_columns: str = ""  # Characters that a table's name may hold, and a column's may not.
    case_sensitive: bool = False
    name_bytes: int | None = None  # Longer names are cut short without a word.
    # Whether columns are written `t.x`. Each engine gets the form in which a column that the
    # table lacks cannot be taken for a function, an alias or the whole row.
    qualifies: bool = True
    hidden_columns: frozenset[str] = frozenset()  # Every table has them, and no subquery does.
    bare_functions: frozenset[str] = frozenset()  # Called even by a name in quotes.

    # Literals and types.
    number: Callable[[float], str]
    # Whether a number needs no mark of its type, where a double is compared with it.
    is_plain: Callable[[float], bool] = literals.is_short_decimal
    text: Callable[[str], str]
    date: str = "DATE '{}'"
    booleans: tuple[str, str] = ("FALSE", "TRUE")
    infinity: str | None
    text_key: Callable[[str], str] | None = None  # Text as tests compare it, if not as `text`.
    distinct_text: str = "{}"  # Keeps the output labels "a" and "A" apart.
    types: Mapping[InputType, str]
    null: str = "CAST(NULL AS {})"

    # Inputs.
    readings: Readings
    # Where the engine copies a stage's expressions into their users, inputs are kept from that
    # only when a row meets this many tests for each of them.
    tests_per_read: float = 0.0

    # Arithmetic.
    operators: Operators
    has_bit_operators: bool = False  # `&` and `>>`, on 64 bits.
    underflow_raises: bool = False
    array: str | None = None  # Picks item `{index}`, counted from 1, of `{items}`.
    array_break: str = ""  # Ends one array and appends another, where they cannot be long.
    scans_text_arrays: bool = False  # Picking a text takes longer, the further on it is.
    pair: Pair | None = None
    fold: str | None = None  # Adds `{items}` to `{start}` in order, with no nesting.

    # Shape.
    barrier: str = ""  # Stops the engine from copying a stage's expressions into their users.
    open_barrier: str = ""  # A column that does so too, but lets a WHERE through to the table.
    unmerged: str = "{}"  # Does the same for one column, where the engine has no barrier.
    copies_columns: bool = False  # Nothing stops the engine from doing so.
    lateral: str = ""  # Joins a subquery that can see the row to its left.
    column_per_tree: bool = False  # The engine plans a sum of CASEs in quadratic time.
    nests_stages: bool = False  # Subqueries in place of WITH.

    # Deployment.
    all_except: str = ""  # `*` without the columns `{}`.
    without_columns: str = ""  # The same for a whole `{select}`, without the columns `{hidden}`.
    correlates_stages: bool = False  # Whether the stages of a subquery can see the outer row.
    replace_view: str = "CREATE OR REPLACE VIEW {} AS"
    replaces_by_default: bool = True
    # How a function holds its stages: as a SELECT, or as nested lambdas that each take the columns
    # of a stage, one by one or as a struct.
    function_body: Literal["select", "lambdas", "struct lambdas"] | None = None

    # Size.
    max_nesting: int = 24
    max_tests: int | None = None  # Comparisons in one expression.
    stage_terms: int = 200  # Trees added up in one stage, if there are stages to spare.
    max_terms: int = 400
    max_stages: int = 60  # For the sums of an ensemble. Other steps may take `EXTRA_STAGES` more.
    max_columns: int = 1000
    max_bytes: int | None = None
    max_constants: int | None = None  # Names and literals in one statement.
    max_view_bytes: int | None = None
    settings: tuple[Setting, ...] = ()

    def key(self, text: str) -> str:
        return (self.text_key or self.text)(text)

    def identity(self, name: str) -> str:
        """What the engine keeps of a name. Names with the same identity are one column."""
        if self.name_bytes is not None:
            name = name.encode()[: self.name_bytes].decode(errors="ignore")
        return name if self.case_sensitive else name.lower()


EXTRA_STAGES = 2


def refusing(*faults: tuple[str, str]) -> Callable[[str], str | None]:
    """A `name_fault` that refuses names which match a pattern, with its reason."""
    return lambda name: next((why for bad, why in faults if re.search(bad, name, re.DOTALL)), None)


def longer_than(length: int) -> tuple[str, str]:
    return f"^.{{{length + 1}}}", f"names have at most {length} characters"


def boolean_words(word: str, true: str = "TRUE", false: str = "FALSE") -> tuple[Arm, Arm]:
    """The arms that read a boolean from `word`: the cell as text, trimmed and in lower case."""
    return (
        (f"{word} IN ('true', 't', 'yes', 'y', '1', '1.0')", true),
        (f"{word} IN ('false', 'f', 'no', 'n', '0', '0.0')", false),
    )


SESSION_FUNCTIONS = frozenset(
    {"user", "session_user", "localtime", "localtimestamp"}
    | {
        f"current_{word}"
        for word in ("user", "role", "catalog", "schema", "date", "time", "timestamp")
    }
)
