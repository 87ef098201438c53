"""Names, literals, conditions and expressions as the rule language spells them."""

import json
import re
from collections.abc import Mapping
from datetime import date
from functools import lru_cache

from rulecraft.ir.nodes import (
    And,
    Arithmetic,
    Between,
    Call,
    Choice,
    Compare,
    Condition,
    Constant,
    Expression,
    In,
    Inline,
    Interpolation,
    IsMissing,
    Label,
    ModelValue,
    Name,
    Not,
    Or,
    RawScore,
    Relation,
    TextTest,
    Value,
)

# Other words of the language are keywords only where no name can stand.
KEYWORDS = frozenset(
    """and because begin end ensemble false if in input is missing not or otherwise predict
    rulecraft then true use""".split()  # noqa: SIM905
)
# Characters that JSON leaves bare, but that break a line, reorder it, or cannot be encoded.
_INVISIBLE = re.compile("[\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ufeff\ud800-\udfff]")

_TEST, _SUM, _PRODUCT, _ATOM = range(4)

# The levels of each ordered input, from low to high.
Orders = Mapping[str, tuple[str, ...]]
_NO_ORDERS: Orders = {}


def spell_text(text: str) -> str:
    quoted = json.dumps(text, ensure_ascii=False)
    return _INVISIBLE.sub(lambda found: f"\\u{ord(found[0]):04x}", quoted)


@lru_cache(maxsize=4096, typed=True)
def spell_name(name: str) -> str:
    if isinstance(name, Inline):
        return str(name)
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


def spell_condition(condition: Condition, orders: Orders = _NO_ORDERS) -> str:
    """With `orders`, neighbouring levels of an ordered input are written as a range."""
    match condition:
        case Compare(Inline(expression=Relation() | TextTest()) as test, "=", True):
            return str(test)
        case Compare(name, op, value):
            return f"{_subject(name)} {op} {spell_value(value)}"
        case IsMissing(name, negated):
            return f"{_subject(name)} {'is not missing' if negated else 'is missing'}"
        case In(name, values, negated):
            if name in orders and not negated and (band := _band(name, values, orders[name])):
                return band
            listed = ", ".join(map(spell_value, values))
            return f"{_subject(name)} {'not in' if negated else 'in'} ({listed})"
        case Between(name, low, low_op, high_op, high):
            return f"{spell_value(low)} {low_op} {_subject(name)} {high_op} {spell_value(high)}"
        case Not(part):
            return f"not ({spell_condition(part, orders)})"
        case And(parts):
            return " and ".join([_grouped(part, orders) for part in parts])
        case Or(parts):
            return " or ".join([_grouped(part, orders) for part in parts])


def _grouped(part: Condition, orders: Orders) -> str:
    text = spell_condition(part, orders)
    return f"({text})" if isinstance(part, And | Or) else text


def _subject(name: str) -> str:
    if isinstance(name, Inline) and _precedence(name.expression) == _TEST:
        return f"({name})"
    return spell_name(name)


def _band(name: str, values: tuple[Value, ...], levels: tuple[str, ...]) -> str | None:
    if len(values) < 2 or values[0] not in levels:
        return None
    first = levels.index(values[0])
    if levels[first : first + len(values)] != values:
        return None
    low, high = spell_value(values[0]), spell_value(values[-1])
    if first == 0:
        return f"{spell_name(name)} <= {high}"
    if values[-1] == levels[-1]:
        return f"{spell_name(name)} >= {low}"
    return f"{low} <= {spell_name(name)} <= {high}"


def inline(expression: Expression) -> str:
    """The name by which a condition tests this expression."""
    match expression:
        case Name(known):
            return known
        case Compare(Inline(expression=Relation() | TextTest()) as test, "=", True):
            return test  # It has the same spelling and the same value.
    name = Inline(spell_expression(expression))
    name.expression = expression
    return name


def spell_expression(expression: Expression, orders: Orders = _NO_ORDERS) -> str:
    match expression:
        case Constant(value):
            return spell_value(value)
        case Name(name):
            return spell_name(name)
        case Arithmetic(op, left, right):
            # Doubles do not associate, so `a + (b + c)` keeps its parentheses.
            level = _precedence(expression)
            return f"{spell_operand(left, level)} {op} {spell_operand(right, level + 1)}"
        case Call("negate", (operand,)):
            return f"-{spell_operand(operand, _ATOM)}"
        case Call(function, arguments):
            return f"{function}({', '.join([spell_expression(each) for each in arguments])})"
        case Interpolation(argument, points):
            listed = ", ".join(f"{spell_number(x)}: {spell_number(y)}" for x, y in points)
            return f"interpolate({spell_expression(argument)}, {{{listed}}})"
        case Relation(left, op, right) | TextTest(left, op, right):
            return f"{spell_operand(left)} {op} {spell_operand(right)}"
        case ModelValue(kind, label, path, _, embedded):
            asked = kind if label is None else f"{kind} of {spell_value(label)}"
            return f"{asked} from {'model ' if embedded else ''}{spell_text(path)}"
        case Choice() | RawScore():  # Only the executable form has these, and it is never saved.
            return "what another model gives"
    return spell_condition(expression, orders)


def spell_operand(expression: Expression, least_precedence: int = _SUM) -> str:
    """The expression, in parentheses if it binds less tightly than its surroundings."""
    text = spell_expression(expression)
    return text if _precedence(expression) >= least_precedence else f"({text})"


def _precedence(expression: Expression) -> int:
    if isinstance(expression, Arithmetic):
        return _SUM if expression.op in "+-" else _PRODUCT
    return _TEST if isinstance(expression, Relation | TextTest | Condition) else _ATOM
