"""Names, literals and conditions as the rule language spells them, for text and for messages."""

import json
import re
from datetime import date
from functools import lru_cache

from rulecraft.ir.nodes import (
    And,
    Between,
    Compare,
    Condition,
    In,
    IsMissing,
    Label,
    Not,
    Or,
    Value,
)

# Other words of the language are keywords only where no name can stand.
KEYWORDS = frozenset(
    """and because begin end ensemble false if in input is missing not or otherwise predict
    rulecraft then true use""".split()  # noqa: SIM905
)
# Characters that JSON leaves bare, but that break a line, reorder it, or cannot be encoded.
_INVISIBLE = re.compile("[\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ufeff\ud800-\udfff]")


def spell_text(text: str) -> str:
    quoted = json.dumps(text, ensure_ascii=False)
    return _INVISIBLE.sub(lambda found: f"\\u{ord(found[0]):04x}", quoted)


@lru_cache(maxsize=4096)
def spell_name(name: str) -> str:
    # Upper case first, because a case-blind pattern also takes a dotless i for "i".
    if name.isidentifier() and name.replace("İ", "i").upper().lower() not in KEYWORDS:
        return name
    return "`" + spell_text(name)[1:-1].replace('\\"', '"').replace("`", "\\u0060") + "`"


def spell_number(number: float) -> str:
    """The shortest decimal that reads back as the same double."""
    return repr(number).removesuffix(".0")


def spell_value(value: Value | Label) -> str:
    if isinstance(value, float):
        return spell_number(value)
    if isinstance(value, str):
        return spell_text(value)
    if isinstance(value, bool):
        return "true" if value else "false"
    return value.isoformat() if isinstance(value, date) else str(value)


def spell_condition(condition: Condition) -> str:
    match condition:
        case Compare(name, op, value):
            return f"{spell_name(name)} {op} {spell_value(value)}"
        case IsMissing(name, negated):
            return f"{spell_name(name)} is {'not ' * negated}missing"
        case In(name, values, negated):
            listed = ", ".join(map(spell_value, values))
            return f"{spell_name(name)} {'not ' * negated}in ({listed})"
        case Between(name, low, low_op, high_op, high):
            return f"{spell_value(low)} {low_op} {spell_name(name)} {high_op} {spell_value(high)}"
        case Not(part):
            return f"not ({spell_condition(part)})"
        case And(parts):
            return " and ".join(map(_grouped, parts))
        case Or(parts):
            return " or ".join(map(_grouped, parts))


def _grouped(part: Condition) -> str:
    text = spell_condition(part)
    return f"({text})" if isinstance(part, And | Or) else text
