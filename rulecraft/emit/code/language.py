"""What sets one programming language apart from the others, besides its folder of templates."""

import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple


class Limits(NamedTuple):
    """What the lowering needs to know of a language. The defaults give the plainest program."""

    # In operations and statements. With None, nothing is split.
    largest_function: int | None = None
    # Rules keep their written order up to this many. More are nested and indexed, for speed.
    most_ordered_rules: int = 250
    # An ensemble with more leaves becomes tables. With None, none does.
    most_written_leaves: int | None = None
    # A longer list of values is looked up in a set, and not tried one by one.
    longest_run: int = sys.maxsize
    sets_hold_missing: bool = False
    builds_masks: bool = False
    sweeps_batches: bool = False


# For languages with a compiler or a JIT, each of which adds the size of its functions.
COMPILED = Limits(most_written_leaves=250, longest_run=4, builds_masks=True)


class Options(NamedTuple):
    """What a user can choose. A language's record holds the defaults of those that it takes."""

    name: str | None = None
    package: str | None = None
    header: bool | None = None
    unicode: bool | None = None


@dataclass(frozen=True)
class Language:
    # The folder under templates/code/.
    folder: str
    limits: Limits
    # Operations, statements, literals and types. `{0}` stands for the first operand.
    patterns: Mapping[str, str]
    # A text as it stands between quotes, and as it is safe in a comment.
    escape: Callable[[str], str]
    remark: Callable[[str], str]
    # An identifier like a user's name, and like the name of a function and of a table.
    identifier: Callable[[str], str]
    function_name: Callable[[str], str]
    table_name: Callable[[str], str]
    reserved: frozenset[str]
    # What a class or a package cannot be called.
    reserved_for_options: frozenset[str] = frozenset()
    indent: str = "    "
    options: Options = field(default_factory=Options)
    # Whether a package's name can have several parts.
    has_dotted_packages: bool = False
    # Functions are given the variables that they read, rather than the row and its values.
    has_local_variables: bool = False
    # As in Python: scores are variables, short sets stand in place, and `not a < b` is a test.
    has_local_scores: bool = False
    has_set_literals: bool = False
    has_loose_not: bool = False
    # Source files are ASCII unless the user asks for `unicode`, because compilers guess at others.
    ascii_source: Callable[[str], str] | None = None
    largest_label: int = 2**63
    most_inputs: int | None = None
    # A longer text is written in pieces, which the pattern `long_text` joins.
    longest_literal: int | None = None


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# The languages that descend from C share these, and each has helpers by the names used here.
C_FAMILY = {
    **{sign: f"{{0}} {sign} {{1}}" for sign in ("<", "<=", ">", ">=")},
    **{
        f"{low} x {high}": f"{{0}} {low} {{1}} && {{1}} {high} {{2}}"
        for low in ("<", "<=")
        for high in ("<", "<=")
    },
    **{f"equals_{kind}": "{0} == {1}" for kind in ("number", "text", "boolean")},
    **{f"differs_{kind}": "{0} != {1}" for kind in ("number", "text", "boolean")},
    **{f"missing_{kind}": "{0} == null" for kind in ("text", "boolean")},
    **{f"present_{kind}": "{0} != null" for kind in ("text", "boolean")},
    **{f"export_{kind}": "{0}" for kind in ("number", "text", "boolean", "date")},
    "and": " && ",
    "or": " || ",
    "not": "!{0}",
    "choose": "{0} ? {1} : {2}",
    "add": "{0} + {1}",
    "subtract": "{0} - {1}",
    "multiply": "{0} * {1}",
    "mean": "{0} / {1}",
    "negate": "-({0})",
    "element": "{0}[{1}]",
    "score": "scores[{0}]",
    "each_score": "score",
    "column": "columns[{0}]",
    "true": "true",
    "false": "false",
    "no_text": "null",
    "no_boolean": "null",
    "text": '"{0}"',
    "date": "{0}_{1}_{2}.0",
    "negative_zero": "-0.0",
    "value": "v.{0}",
    "call": "{0}({1})",
    "step_if": "if ({0}) {",
    "step_else_if": "} else if ({0}) {",
    "step_else": "} else {",
    "step_end": "}",
    "step_define": "{0} = {1};",
    "step_clean": "{0} = {1};",
    "step_score": "{0} = {1}({2});",
    "step_assign": "{0} = {1};",
    "step_add": "{0} += {1};",
    "step_run": "{0};",
    "step_return": "return {0};",
    "step_comment": "// {0}",
    "beside": "{0} // {1}",
    "result_number": "result.prediction",
    "result_probability": "result.probabilities[{0}]",
    "result_output": "result.{0}",
}


def helper_calls(name: Callable[[str], str]) -> dict[str, str]:
    """Patterns for the operations that most languages carry out in a function of that name."""
    n_operands = {
        "as_boolean": 1, "boolean_number": 1, "days": 1, "logistic": 1,
        "coalesce_boolean": 2, "coalesce_number": 2, "coalesce_text": 2, "contains": 2,
        "divide": 2, "ends_with": 2, "in_number": 2, "in_text": 2, "starts_with": 2,
        "text_number": 2, "respell": 3,
    }  # fmt: skip
    operands = ["{0}", "{1}", "{2}"]
    calls = {each: f"{name(each)}({', '.join(operands[:n])})" for each, n in n_operands.items()}
    return calls | {
        "not_in_number": f"!{calls['in_number']}",
        "not_in_text": f"!{calls['in_text']}",
        "first_highest": f"{name('first_highest')}(scores)",
    }
