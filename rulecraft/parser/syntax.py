"""Lark's callbacks, one per grammar rule. Conditions become IR at once; the rest keeps its tokens
until the declarations that give it meaning are known."""

from typing import Any, NamedTuple

from lark import Token, Transformer

from rulecraft.ir import And, Between, Compare, Condition, In, Input, IsMissing, Not, Or, Target
from rulecraft.parser.lines import Layout
from rulecraft.parser.tokens import Misspelled, label_of, name_of, number_of, text_of, value_of

LANGUAGE_VERSION = 1
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "=": "=", "!=": "!="}

Entries = list[tuple[Token, Token]]


class WrittenValue(NamedTuple):
    value: Token
    counts: Entries | None
    probabilities: Entries | None
    rows: float | None


class WrittenVector(NamedTuple):
    values: tuple[float, ...]
    rows: float | None


class WrittenUse(NamedTuple):
    path: Token


class WrittenLine(NamedTuple):
    layout: Layout
    name: str
    condition: Condition | None
    outcome: WrittenValue | WrittenVector | WrittenUse | None  # None opens a block.
    because: str | None


class WrittenMember(NamedTuple):
    layout: Layout
    label: Token | None
    lines: list[WrittenLine]


class WrittenCutoff(NamedTuple):
    label: Token
    comparator: Token
    value: float


class WrittenEnsemble(NamedTuple):
    layouts: list[Layout]
    combine: Any
    start: tuple[float, ...]
    link: Any
    scale: float
    cutoff: WrittenCutoff | None
    decides: bool
    members: list[WrittenMember]


class Document(NamedTuple):
    header: Layout
    target: Target
    inputs: list[Input]
    begin: Layout | None
    body: list[WrittenLine] | WrittenEnsemble
    end: Layout | None
    closing_comments: tuple[str, ...]


class SyntaxReader(Transformer[Token, Document]):
    def start(self, parts: list[Any]) -> Document:
        header, target, inputs, (begin, body, end), closing = parts
        return Document(header, target, inputs, begin, body, end, closing.value)

    def header(self, parts: list[Token]) -> Any:
        return parts[1].value

    def version(self, parts: list[Token]) -> None:
        version = parts[0]
        if version != str(LANGUAGE_VERSION):
            raise Misspelled(
                f"This file has format version {version}, and this rulecraft reads version "
                f"{LANGUAGE_VERSION}. A newer version needs a newer rulecraft.",
                version,
            )

    def target(self, parts: list[Any]) -> Target:
        name, labels, eol = parts
        classes = () if isinstance(labels, Token) else tuple(map(label_of, labels))
        return Target(name_of(name), classes, eol.value.comments)

    def input(self, parts: list[Any]) -> Input:
        name, kind, levels, eol = parts
        for level in levels or ():
            if level.type != "STRING":
                raise Misspelled("Only a text input lists values, each in double quotes.", level)
        return Input(name_of(name), kind, tuple(map(text_of, levels or ())), eol.value.comments)

    def type(self, parts: list[Token]) -> str:
        return parts[0].type.removeprefix("WORD_").lower()

    link_name = type

    def body(self, parts: list[Any]) -> tuple[Any, Any, Any]:
        if len(parts) == 1:
            return None, parts[0], None
        _, begin, body, _, end = parts
        return begin.value, body, end.value

    def _as_list(self, parts: list[Any]) -> list[Any]:
        return parts

    inputs = policy = members = literals = counts = _as_list
    combine = start_values = link = decide_by_cutoff = decide_by_highest = _as_list

    def ensemble(self, parts: list[Any]) -> WrittenEnsemble:
        combine, start, (link, scale, link_eol), decide, members = parts
        eols = [combine[-1], start[-1], link_eol, *(decide or ())[-1:]]
        cutoff = None
        if decide and len(decide) > 1:
            cutoff = WrittenCutoff(decide[0], decide[1], number_of(decide[2]))
        return WrittenEnsemble(
            [eol.value for eol in eols],
            combine[0].type.lower(),
            start[0],
            link,
            1.0 if scale is None else number_of(scale),
            cutoff,
            decide is not None,
            members,
        )

    def member(self, parts: list[Any]) -> WrittenMember:
        _, label, eol, lines = parts
        return WrittenMember(eol.value, label, lines)

    def rule(self, parts: list[Any]) -> WrittenLine:
        name, condition, outcome, because, eol = parts
        return WrittenLine(eol.value, name, condition, outcome, because)

    def otherwise_rule(self, parts: list[Any]) -> WrittenLine:
        name, outcome, because, eol = parts
        return WrittenLine(eol.value, name, None, outcome, because)

    def opener(self, parts: list[Any]) -> WrittenLine:
        name, condition, eol = parts
        return WrittenLine(eol.value, name, condition, None, None)

    def otherwise_opener(self, parts: list[Any]) -> WrittenLine:
        name, eol = parts
        return WrittenLine(eol.value, name, None, None, None)

    def rule_name(self, parts: list[Token | None]) -> str:
        return "" if parts[0] is None else name_of(parts[0])

    def because(self, parts: list[Token]) -> str:
        return text_of(parts[0])

    def value_outcome(self, parts: list[Any]) -> WrittenValue:
        return WrittenValue(*parts)

    def vector_outcome(self, parts: list[Any]) -> WrittenVector:
        return WrittenVector(*parts)

    def use_outcome(self, parts: list[Token]) -> WrittenUse:
        return WrittenUse(parts[0])

    def probabilities(self, parts: list[Entries]) -> Entries:
        return parts[0]

    def entry(self, parts: list[Token]) -> tuple[Token, Token]:
        return parts[0], parts[1]

    def rows(self, parts: list[Token]) -> float:
        return number_of(parts[0])

    def numbers(self, parts: list[Token]) -> tuple[float, ...]:
        return tuple(map(number_of, parts))

    def condition(self, parts: list[Condition]) -> Condition:
        return parts[0] if len(parts) == 1 else Or(tuple(parts))

    def conjunction(self, parts: list[Condition]) -> Condition:
        return parts[0] if len(parts) == 1 else And(tuple(parts))

    def negated(self, parts: list[Condition]) -> Condition:
        # Cancelling pairs leaves parentheses, which are limited, as the only way to nest.
        return parts[0].part if isinstance(parts[0], Not) else Not(parts[0])

    def compare(self, parts: list[Any]) -> Compare:
        name, comparator, literal = parts
        return Compare(name_of(name), comparator.value, value_of(literal))

    def compare_reversed(self, parts: list[Any]) -> Compare:
        literal, comparator, name = parts
        return self.compare([name, Token("COMPARATOR", _MIRRORED[comparator]), literal])

    def between(self, parts: list[Any]) -> Between:
        low, low_op, name, high_op, high = parts
        for comparator in (low_op, high_op):
            if comparator not in ("<", "<="):
                raise Misspelled("A range runs from low to high: 1 < x <= 5.", comparator)
        return Between(name_of(name), value_of(low), low_op.value, high_op.value, value_of(high))

    def among(self, parts: list[Any]) -> In:
        return In(name_of(parts[0]), tuple(map(value_of, parts[1])))

    def not_among(self, parts: list[Any]) -> In:
        return In(name_of(parts[0]), tuple(map(value_of, parts[1])), negated=True)

    def is_missing(self, parts: list[Token]) -> IsMissing:
        return IsMissing(name_of(parts[0]))

    def is_not_missing(self, parts: list[Token]) -> IsMissing:
        return IsMissing(name_of(parts[0]), negated=True)
