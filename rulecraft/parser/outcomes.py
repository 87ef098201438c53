"""What written outcomes and the head of an ensemble mean, given the declared labels."""

from collections.abc import Callable

from lark import Token
from msgspec.structs import replace

from rulecraft import ir
from rulecraft.ir.nodes import member_width
from rulecraft.ir.scorecards import point_member
from rulecraft.ir.validation import InvalidModel, class_index
from rulecraft.ir.validation.declarations import Classes
from rulecraft.parser.expressions import Operand, Shares, constant_of, expression_of
from rulecraft.parser.syntax import (
    WrittenEnsemble,
    WrittenMember,
    WrittenOutcome,
    WrittenPoints,
    WrittenScorecard,
    WrittenValue,
    WrittenVector,
)
from rulecraft.parser.tokens import LITERALS, TokenError, label_of, number_of

Then = ir.Outcome | ir.Calculation | ir.Score | ir.Use
# Takes the line's first token too, for the place of a fault in what has no token of its own.
Reader = Callable[[WrittenOutcome, Token], Then]


def label_or_number(token: Token, classes: Classes) -> ir.Label | float:
    if classes:
        return label_of(token)
    if token.type != "NUMBER":
        raise TokenError("These rules predict a number, and this is not one.", token)
    return number_of(token)


def outcome(written: WrittenOutcome, near: Token, classes: Classes) -> Then:
    if not isinstance(written, WrittenValue):
        return score(written, near)
    value = _value(written.value, near, classes)
    counts = None if written.counts is None else _numbers_by_class(written.counts, classes)
    formulas = []
    if written.probabilities is not None:
        shares = _by_class(written.probabilities, classes)
        formulas = [ir.Constant(0.0) if each is None else expression_of(each) for each in shares]
    if isinstance(value, str | int | float) and all(isinstance(f, ir.Constant) for f in formulas):
        stated = tuple([constant_of(formula, near) for formula in formulas])
        return ir.Outcome(value, counts, stated or None, written.rows)
    if counts is not None or written.rows is not None:
        raise TokenError("An outcome that is computed takes no evidence.", near)
    return ir.Calculation(ir.Constant(value) if isinstance(value, float) else value, (*formulas,))


def _value(written: Operand, near: Token, classes: Classes) -> ir.Label | float | ir.Expression:
    if isinstance(written, Token) and written.type in LITERALS:
        return label_or_number(written, classes)
    if classes:
        message = "An outcome is one of the labels. Text goes in double quotes."
        raise TokenError(message, written if isinstance(written, Token) else near)
    expression = expression_of(written)
    return constant_of(expression, near) if isinstance(expression, ir.Constant) else expression


def _by_class(shares: Shares, classes: Classes) -> list[Operand | None]:
    if not classes:
        raise InvalidModel("These rules predict a number, so they have no labels.")
    found: list[Operand | None] = [None] * len(classes)
    for label, operand in shares.entries:
        index = class_index(label_of(label), classes)
        if found[index] is not None:
            raise TokenError(f"The label {label} is listed twice.", label)
        found[index] = operand
    return found


def _numbers_by_class(shares: Shares, classes: Classes) -> tuple[float, ...]:
    found = _by_class(shares, classes)
    return tuple([0.0 if x is None else constant_of(x, shares.entries[0][0]) + 0.0 for x in found])


def score(written: WrittenOutcome, near: Token) -> ir.Score:
    match written:
        case WrittenVector(values, rows):
            return ir.Score(values, rows)
        case WrittenValue(Token(type="NUMBER") as value, None, None, rows):
            return ir.Score((number_of(value),), rows)
    raise InvalidModel("A leaf of an ensemble gives a number, or a list of them: [0.2, 0.8].")


def points(written: WrittenOutcome, classes: Classes) -> ir.Score:
    assert isinstance(written, WrittenPoints)  # The grammar has nothing else in a scorecard.
    if isinstance(written.points, Token):
        return ir.Score((number_of(written.points),), written.rows)
    return ir.Score(_numbers_by_class(written.points, classes), written.rows)


def member(written: WrittenMember, block: ir.Block, classes: Classes, n_scores: int) -> ir.Member:
    layout, label, _ = written
    if (label is not None) != (member_width(ir.Member(block)) < n_scores):
        raise TokenError(
            "A tree that adds to one of several scores names it (`tree 1 for LABEL:`), "
            "and no other tree does.",
            layout.first,
        )
    return ir.Member(block, 0 if label is None else _index(label, classes), layout.comments)


def _index(label: Token, classes: Classes) -> int:
    try:
        return class_index(label_of(label), classes)
    except InvalidModel as fault:
        raise TokenError(str(fault), label) from None


def scoring(written: WrittenEnsemble | WrittenScorecard, classes: Classes) -> ir.Scoring:
    decision, head = written.decision, written.scoring
    if decision is None:
        return head
    by_cutoff = len(classes) == 2 and len(head.start) == 1
    if not classes or by_cutoff != (decision.label is not None):
        raise TokenError(
            "With two labels and one score, write `decide LABEL if score > 0`. With a score per "
            "label, write `decide first highest score`. A number needs no `decide`.",
            decision.layout.first,
        )
    if decision.label is None:
        return head
    if decision.comparator not in (">", ">="):
        raise TokenError("Name the label that a high score gives, with > or >=.", decision.label)
    return replace(
        head,
        cutoff=decision.cutoff,
        cutoff_inclusive=decision.comparator == ">=",
        favoured=_index(decision.label, classes),
    )


def scorecard(
    written: WrittenScorecard, lines: list[ir.Line], classes: Classes, comments: ir.Comments
) -> ir.Ensemble:
    head = scoring(written, classes)
    link = "identity" if not classes else "logistic" if len(head.start) == 1 else "softmax"
    if head.link != link:
        raise TokenError(
            "With two labels and one score, write `odds of LABEL are even at 500 points and double "
            "every 20`. With a score per label, write `odds double every 20 points`. For a number, "
            "write `each point is worth 0.5`.",
            written.layouts[-1].first,
        )
    if written.favoured is not None:
        favoured = _index(written.favoured, classes)
        if written.decision is None:
            head = replace(head, cutoff=head.offset, favoured=favoured)
        elif favoured != head.favoured:
            message = f"More points favour {written.favoured}, so `decide` names that label."
            raise TokenError(message, written.decision.layout.first)
    members = tuple(point_member(line, written.rows) for line in lines)
    return ir.Ensemble(head, members, comments, is_scorecard=True)
