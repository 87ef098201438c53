"""Lark's callbacks for statements. An outcome keeps its tokens until the declarations that give it
meaning are known."""

from typing import Any, NamedTuple

from lark import Token
from msgspec.structs import replace

from rulecraft import ir
from rulecraft.ir.scorecards import odds_scale
from rulecraft.ir.versions import VERSIONS
from rulecraft.parser.expressions import (
    ExpressionReader,
    Operand,
    Shares,
    condition_of,
    expression_of,
)
from rulecraft.parser.lines import Layout
from rulecraft.parser.tokens import TokenError, label_of, name_of, number_of, text_of, value_of

Settings = tuple[tuple[str, ir.Expression], ...]


class WrittenValue(NamedTuple):
    value: Operand
    counts: Shares | None
    probabilities: Shares | None
    rows: float | None


class WrittenVector(NamedTuple):
    values: tuple[float, ...]
    rows: float | None


class WrittenUse(NamedTuple):
    path: Token


class WrittenPoints(NamedTuple):
    points: Token | Shares
    rows: float | None


WrittenOutcome = WrittenValue | WrittenVector | WrittenUse | WrittenPoints


class WrittenLine(NamedTuple):
    layout: Layout
    name: str
    condition: ir.Condition | None
    outcome: WrittenOutcome | None  # None opens a block.
    because: str | None = None
    outputs: Settings = ()


class WrittenMember(NamedTuple):
    layout: Layout
    label: Token | None
    lines: list[WrittenLine]


class WrittenDecision(NamedTuple):
    """`decide LABEL if score > cutoff`, or with no label `decide first highest score`."""

    layout: Layout
    label: Token | None = None
    comparator: str = ">"
    cutoff: float = 0.0


class WrittenEnsemble(NamedTuple):
    """The head lines have been joined into `scoring`, but for what depends on the labels."""

    layouts: list[Layout]
    scoring: ir.Scoring
    decision: WrittenDecision | None
    members: list[WrittenMember]


class WrittenScorecard(NamedTuple):
    layouts: list[Layout]
    scoring: ir.Scoring
    decision: WrittenDecision | None
    favoured: Token | None
    rows: float | None
    lines: list[WrittenLine]


class WrittenLet(NamedTuple):
    layout: Layout
    name: str
    expression: ir.Expression


class WrittenCase(NamedTuple):
    case: ir.Case
    decision: Token


class WrittenModel(NamedTuple):
    header: Layout | None
    target: ir.Target
    declarations: list[ir.Input | ir.Output | ir.Cutoff | WrittenLet]
    begin: Layout | None
    body: list[WrittenLine] | WrittenEnsemble | WrittenScorecard
    cases: list[WrittenCase]
    end: Layout | None


class Document(NamedTuple):
    main: WrittenModel
    embedded: list[tuple[Token, WrittenModel]]
    closing_comments: tuple[str, ...]


def _require_equals(comparator: Token) -> None:
    if comparator != "=":
        raise TokenError("A value is given with =.", comparator)


def _positive(token: Token) -> float:
    if (number := number_of(token)) <= 0:
        raise TokenError("This number must be above zero.", token)
    return number


class SyntaxReader(ExpressionReader):
    def start(self, parts: list[Any]) -> Document:
        header, main, *embedded, closing = parts
        return Document(main._replace(header=header), embedded, closing.value)

    def embedded(self, parts: list[Any]) -> tuple[Token, WrittenModel]:
        _, name, eol, model = parts
        return name, model._replace(header=eol.value)

    def header(self, parts: list[Token]) -> Any:
        return parts[1].value

    def version(self, parts: list[Token]) -> None:
        version = parts[0]
        if version not in map(str, VERSIONS):
            raise TokenError(
                f"This file has format version {version}, and this rulecraft reads up to version "
                f"{VERSIONS[-1]}. A newer version needs a newer rulecraft.",
                version,
            )

    def model(self, parts: list[Any]) -> WrittenModel:
        target, declarations, body = parts
        return WrittenModel(None, target, declarations, *body)

    def target(self, parts: list[Any]) -> ir.Target:
        name, labels, eol = parts
        classes = () if isinstance(labels, Token) else tuple(map(label_of, labels))
        return ir.Target(name_of(name), classes, eol.value.comments, span=eol.value.span)

    def input(self, parts: list[Any]) -> ir.Input:
        name, kind, levels, ordered, markers, spellings, eol = parts
        for level in levels or ():
            if level.type != "STRING":
                raise TokenError("Only a text input lists values, each in double quotes.", level)
        return ir.Input(
            name_of(name),
            kind,
            tuple(map(text_of, levels or ())),
            eol.value.comments,
            ordered is not None,
            markers or (),
            tuple(spellings or ()),
            eol.value.span,
        )

    def markers(self, parts: list[list[Token]]) -> tuple[ir.Value, ...]:
        return tuple(map(value_of, parts[0]))

    def spelling(self, parts: list[Token]) -> tuple[str, ir.Value]:
        return text_of(parts[0]), value_of(parts[1])

    def output(self, parts: list[Any]) -> ir.Output:
        name, kind, eol = parts
        return ir.Output(name_of(name), kind, eol.value.comments, eol.value.span)

    def cutoff(self, parts: list[Any]) -> ir.Cutoff:
        label, probability, eol = parts
        return ir.Cutoff(
            label_of(label), number_of(probability), eol.value.comments, eol.value.span
        )

    def let(self, parts: list[Any]) -> WrittenLet:
        return WrittenLet(parts[-1].value, *self.setting(parts[:-1]))

    def type(self, parts: list[Token]) -> str:
        return parts[0].type.removeprefix("WORD_").lower()

    link_name = type

    def body(self, parts: list[Any]) -> tuple[Any, ...]:
        if len(parts) == 2:
            return None, *parts, None
        _, begin, body, cases, _, end = parts
        return begin.value, body, cases, end.value

    def _as_list(self, parts: list[Any]) -> list[Any]:
        return parts

    declarations = spellings = policy = members = point_lines = literals = cases = _as_list
    combine = start_values = link = _as_list

    def rule(self, parts: list[Any]) -> WrittenLine:
        name, condition, outcome, ending, eol = parts
        return WrittenLine(eol.value, name, condition_of(condition), outcome, *ending or ())

    def otherwise_rule(self, parts: list[Any]) -> WrittenLine:
        name, outcome, ending, eol = parts
        return WrittenLine(eol.value, name, None, outcome, *ending or ())

    def opener(self, parts: list[Any]) -> WrittenLine:
        name, condition, eol = parts
        return WrittenLine(eol.value, name, condition_of(condition), None)

    def otherwise_opener(self, parts: list[Any]) -> WrittenLine:
        name, eol = parts
        return WrittenLine(eol.value, name, None, None)

    def rule_name(self, parts: list[Token | None]) -> str:
        return "" if parts[0] is None else name_of(parts[0])

    def ending(self, parts: list[Any]) -> tuple[str | None, Settings]:
        because, settings = parts if isinstance(parts[0], str) else parts[::-1]
        return because, settings or ()

    def settings(self, parts: list[tuple[str, ir.Expression]]) -> Settings:
        return tuple(parts)

    def setting(self, parts: list[Any]) -> tuple[str, ir.Expression]:
        name, comparator, value = parts
        _require_equals(comparator)
        return name_of(name), expression_of(value)

    def because(self, parts: list[Token]) -> str:
        return text_of(parts[0])

    def value_outcome(self, parts: list[Any]) -> WrittenValue:
        return WrittenValue(*parts)

    def vector_outcome(self, parts: list[Any]) -> WrittenVector:
        return WrittenVector(*parts)

    def use_outcome(self, parts: list[Token]) -> WrittenUse:
        return WrittenUse(parts[0])

    def probabilities(self, parts: list[Shares]) -> Shares:
        return parts[0]

    def rows(self, parts: list[Token]) -> float:
        return number_of(parts[0])

    def numbers(self, parts: list[Token]) -> tuple[float, ...]:
        return tuple(map(number_of, parts))

    def ensemble(self, parts: list[Any]) -> WrittenEnsemble:
        (combine, first), (start, rows, second), (link, scale, offset, third), *rest = parts
        if rows is not None:
            raise TokenError("Only a scorecard counts rows here.", second.value.first)
        scoring = ir.Scoring(start, combine.type.lower(), link)
        if scale is not None:
            scoring = replace(scoring, scale=number_of(scale))
        if offset is not None:
            scoring = replace(scoring, offset=number_of(offset))
        return WrittenEnsemble([first.value, second.value, third.value], scoring, *rest)

    def decide_by_cutoff(self, parts: list[Any]) -> WrittenDecision:
        label, comparator, cutoff, eol = parts
        return WrittenDecision(eol.value, label, comparator.value, number_of(cutoff))

    def decide_by_highest(self, parts: list[Any]) -> WrittenDecision:
        return WrittenDecision(parts[0].value)

    def member(self, parts: list[Any]) -> WrittenMember:
        _, label, eol, lines = parts
        return WrittenMember(eol.value, label, lines)

    def scorecard(self, parts: list[Any]) -> WrittenScorecard:
        first, (start, rows, second), (scoring, favoured, third), decision, lines = parts
        layouts = [first.value, second.value, third.value]
        scoring = replace(scoring, start=start)
        return WrittenScorecard(layouts, scoring, decision, favoured, rows, lines)

    def odds_of_label(self, parts: list[Token]) -> tuple[ir.Scoring, Token, Token]:
        label, even, doubling, eol = parts
        scale, offset = odds_scale(_positive(doubling)), number_of(even)
        return ir.Scoring((), "sum", "logistic", scale, offset=offset), label, eol

    def odds_of_all(self, parts: list[Token]) -> tuple[ir.Scoring, None, Token]:
        return ir.Scoring((), "sum", "softmax", odds_scale(_positive(parts[0]))), None, parts[1]

    def point_worth(self, parts: list[Token]) -> tuple[ir.Scoring, None, Token]:
        return ir.Scoring((), "sum", "identity", _positive(parts[0])), None, parts[1]

    def point_line(self, parts: list[Any]) -> WrittenLine:
        name, condition, points, rows, because, eol = parts
        outcome = WrittenPoints(points, rows)
        return WrittenLine(eol.value, name, condition_of(condition), outcome, because)

    def constant_line(self, parts: list[Any]) -> WrittenLine:
        name, points, rows, because, eol = parts
        return WrittenLine(eol.value, name_of(name), None, WrittenPoints(points, rows), because)

    def misplaced_otherwise(self, parts: list[Any]) -> None:
        raise TokenError(
            "A scorecard has no `otherwise`: every rule that holds adds its points. "
            "Write the condition out.",
            parts[-1].value.first,
        )

    def case(self, parts: list[Any]) -> WrittenCase:
        name, given, decision, outputs, rule, eol = parts
        place = eol.value.comments, eol.value.span
        return WrittenCase(
            ir.Case(text_of(name), given, None, outputs or (), rule, *place), decision
        )

    def cells(self, parts: list[Any]) -> tuple[Any, ...]:
        return tuple(parts)

    def cell(self, parts: list[Token]) -> tuple[str, ir.Value | None]:
        name, comparator, value = parts
        _require_equals(comparator)
        return name_of(name), None if value.type == "MISSING" else value_of(value)

    def rule_path(self, parts: list[Token]) -> str:
        return ".".join(map(name_of, parts))
