"""From lines as written to a checked model: nesting, outcomes, and the models behind `use`."""

from collections.abc import Callable, Iterable

from rulecraft.errors import ParseError, RulecraftError
from rulecraft.ir import (
    Block,
    Comments,
    Ensemble,
    Label,
    Line,
    Member,
    Model,
    Outcome,
    Score,
    Scoring,
    Use,
)
from rulecraft.ir.nodes import joined_comments, member_width
from rulecraft.ir.validation import InvalidModel, build_model, check_target, class_index
from rulecraft.ir.walk import OPENS, assemble
from rulecraft.parser.lines import Layout
from rulecraft.parser.syntax import (
    Document,
    Entries,
    WrittenEnsemble,
    WrittenLine,
    WrittenMember,
    WrittenUse,
    WrittenValue,
    WrittenVector,
)
from rulecraft.parser.tokens import Misspelled, label_of, number_of, text_of

Classes = dict[Label, int]
ReadOutcome = Callable[[WrittenValue | WrittenVector | WrittenUse], Outcome | Score | Use]


def build(document: Document, open_used: Callable[[str], Model]) -> Model:
    check_target(document.target)
    classes = {label: index for index, label in enumerate(document.target.classes)}
    # `begin` and `end` are no nodes, so their comments move to the nearest place that is one.
    opening = _comment_lines(document.begin)
    closing = (*_comment_lines(document.end), *document.closing_comments)

    def read_outcome(written: WrittenValue | WrittenVector | WrittenUse) -> Outcome | Score | Use:
        if isinstance(written, WrittenUse):
            return _use(written, open_used)
        if isinstance(written, WrittenVector):
            return Score(*written)
        return _outcome(written, classes)

    body: Block | Ensemble
    if isinstance(document.body, WrittenEnsemble):
        body = _ensemble(document.body, classes, opening)
    else:
        body = _block(document.body, read_outcome, opening)
    return build_model(document.target, document.inputs, body, document.header.comments, closing)


def _comment_lines(layout: Layout | None) -> tuple[str, ...]:
    return () if layout is None else joined_comments([layout.comments]).above


def _block(
    written: list[WrittenLine], read_outcome: ReadOutcome, opening: tuple[str, ...] = ()
) -> Block:
    lines: list[Line] = []
    for layout, name, condition, outcome, because in written:
        try:
            then = OPENS if outcome is None else read_outcome(outcome)
        except InvalidModel as fault:
            fault.line = layout.number
            raise
        comments = layout.comments
        if opening and not lines:
            comments = Comments((*opening, *comments.above), comments.beside)
        lines.append(Line(condition, then, name, because, comments, layout.number))
    try:
        depths = _depths(written, tab_width=4)
    except Misspelled:
        # `otherwise` closes each nested block, so two widths cannot give two valid readings.
        if not any("\t" in line.layout.indent for line in written):
            raise
        depths = _depths(written, tab_width=8)
    return assemble(zip(depths, lines, strict=True))


def _depths(written: list[WrittenLine], tab_width: int) -> list[int]:
    widths: list[int] = []
    depths = []
    opens = True
    for line in written:
        width = len(line.layout.indent.expandtabs(tab_width))
        if opens:
            if widths and width <= widths[-1]:
                message = "The line above ends in a colon, so this line must be indented further."
                raise Misspelled(message, line.layout.first)
            widths.append(width)
        while len(widths) > 1 and width < widths[-1]:
            widths.pop()
        if width != widths[-1]:
            message = "This line's indentation matches none of the open blocks above it."
            raise Misspelled(message, line.layout.first)
        depths.append(len(widths) - 1)
        opens = line.outcome is None
    if opens:
        raise Misspelled("This line opens a block, but nothing follows.", written[-1].layout.first)
    return depths


def _outcome(written: WrittenValue, classes: Classes) -> Outcome:
    if classes:
        value: Label | float = label_of(written.value)
    elif written.value.type == "NUMBER":
        value = number_of(written.value)
    else:
        raise Misspelled("These rules predict a number, and this is not one.", written.value)
    counts, stated = _by_class(written.counts, classes), _by_class(written.probabilities, classes)
    return Outcome(value, counts, stated, written.rows)


def _by_class(entries: Entries | None, classes: Classes) -> tuple[float, ...] | None:
    if entries is None:
        return None
    shares: list[float | None] = [None] * len(classes)
    for label, number in entries:
        index = class_index(label_of(label), classes)
        if shares[index] is not None:
            raise Misspelled(f"The label {label} is listed twice.", label)
        shares[index] = number_of(number)
    return tuple([share or 0.0 for share in shares])


def _use(written: WrittenUse, open_used: Callable[[str], Model]) -> Use:
    path = text_of(written.path)
    try:
        return Use(path, open_used(path))
    except ParseError:
        raise  # It has its own place, in the used file.
    except RulecraftError as error:
        raise Misspelled(str(error), written.path) from None


def _score(written: WrittenValue | WrittenVector | WrittenUse) -> Score:
    if isinstance(written, WrittenVector):
        return Score(*written)
    plain = isinstance(written, WrittenValue) and written[1:3] == (None, None)
    if isinstance(written, WrittenValue) and plain and written.value.type == "NUMBER":
        return Score((number_of(written.value),), written.rows)
    raise InvalidModel("A leaf of an ensemble gives a number, or a list of them: [0.2, 0.8].")


def _ensemble(written: WrittenEnsemble, classes: Classes, opening: tuple[str, ...]) -> Ensemble:
    by_cutoff = len(classes) == 2 and len(written.start) == 1
    cutoff, inclusive = 0.0, False
    if written.decides and (not classes or by_cutoff != (written.cutoff is not None)):
        raise Misspelled(
            "With two labels and one score, write `decide LABEL if score > 0`. With a score per "
            "label, write `decide first highest score`. A number needs no `decide`.",
            written.layouts[-1].first,
        )
    if written.cutoff is not None:
        label, comparator, cutoff = written.cutoff
        if classes.get(label_of(label)) != 1 or comparator not in (">", ">="):
            raise Misspelled("The score speaks for the second label, with > or >=.", label)
        inclusive = comparator == ">="
    scoring = Scoring(
        written.start, written.combine, written.link, written.scale, cutoff, inclusive
    )
    members = tuple(_members(written.members, classes, len(written.start)))
    comments = joined_comments([Comments(opening), *(line.comments for line in written.layouts)])
    return Ensemble(scoring, members, comments)


def _members(written: list[WrittenMember], classes: Classes, n_scores: int) -> Iterable[Member]:
    for layout, label, lines in written:
        member = Member(_block(lines, _score), 0, layout.comments)
        if (label is not None) != (member_width(member) < n_scores):
            raise Misspelled(
                "A tree that adds to one of several scores names it (`tree 1 for LABEL:`), "
                "and no other tree does.",
                layout.first,
            )
        try:
            output = 0 if label is None else class_index(label_of(label), classes)
        except InvalidModel as fault:
            fault.line = layout.number
            raise
        yield Member(member.block, output, layout.comments)
