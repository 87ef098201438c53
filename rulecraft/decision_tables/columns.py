"""What a column of a decision table holds, and the header that says so."""

import re
from collections.abc import Collection
from typing import Literal, NamedTuple

from rulecraft.ir import Inline, Label
from rulecraft.ir.spelling import spell_name, spell_text

Role = Literal[
    "rule",
    "test",  # Of one input, let or expression.
    "condition",  # Tests that span columns, in the rule language.
    "decision",
    "output",
    "points",
    "rows",
    "probability",
    "because",
    "note",
]

# These roles are their own headers. Some can be followed by a colon and a label.
PLAIN_ROLES: tuple[Role, ...] = ("rule", "condition", "points", "rows", "because", "note")
LABELLED_HEADER = re.compile(r"(?is)(points|rows|probability)\s*[:：]\s*(.+)")
RESULT_HEADER = re.compile(r"(?is)then\s+(.+)")
# A spreadsheet runs a cell that starts with one of the signs, and drops a leading apostrophe.
RISKY_STARTS = tuple("=+-@＝＋－＠'")


class Column(NamedTuple):
    role: Role
    name: str = ""  # What is tested or set.
    label: Label | None = None  # Whose points, rows or probability it holds.


def is_plain(text: str) -> bool:
    """Whether a text survives in a cell as it is, and is not taken for a quoted one."""
    if not text or text != text.strip() or text.startswith((*RISKY_STARTS, '"', "“")):
        return False
    return text.replace("\u3000", " ").isprintable()


def looks_computed(header: str) -> bool:
    """Whether a header that names nothing is an expression, and not a slip."""
    return any(sign in header for sign in '`()"+-*/<>=')


def variable_header(name: str, variables: Collection[str]) -> str:
    """The header of a test column. `variables` are the names of all inputs and lets."""
    if isinstance(name, Inline):
        is_clear = looks_computed(name) and _is_free(name) and name not in variables
        return str(name) if is_clear else f"({name})"
    return name if _is_free(name) and not name.startswith(("`", "(")) else _in_backticks(name)


def result_header(name: str, variables: Collection[str]) -> str:
    """The header of the decision or an output. `then` sets it apart from a test of that name."""
    is_clear = name.isidentifier() and _is_free(name) and name not in variables
    return name if is_clear else f"then {spell_name(name)}"


def _is_free(header: str) -> bool:
    is_taken = LABELLED_HEADER.fullmatch(header) or RESULT_HEADER.fullmatch(header)
    return is_plain(header) and header.lower() not in PLAIN_ROLES and not is_taken


def _in_backticks(name: str) -> str:
    spelled = spell_name(name)
    return spelled if spelled.startswith("`") else f"`{spell_text(name)[1:-1]}`"
