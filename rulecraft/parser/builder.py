"""From statements as written to a checked model: nesting, outcomes, and other models."""

from collections.abc import Callable
from typing import TypeVar

from lark import Token
from msgspec.structs import replace

from rulecraft import ir
from rulecraft.errors import ParseError, RulecraftError, did_you_mean
from rulecraft.ir.expressions import as_condition, parts_of, rewritten
from rulecraft.ir.nodes import joined_comments
from rulecraft.ir.rewriting import with_results
from rulecraft.ir.spelling import spell_text
from rulecraft.ir.validation import InvalidModel, build_model, check_target
from rulecraft.ir.walk import OPENS, assemble
from rulecraft.parser import outcomes
from rulecraft.parser.lines import Layout, depths_of
from rulecraft.parser.syntax import (
    Document,
    WrittenCase,
    WrittenEnsemble,
    WrittenLet,
    WrittenLine,
    WrittenModel,
    WrittenOutcome,
    WrittenScorecard,
    WrittenUse,
)
from rulecraft.parser.tokens import TokenError, text_of
from rulecraft.support import limits

T = TypeVar("T")
OpenFile = Callable[[str], ir.Model]


def build(document: Document, open_file: OpenFile) -> ir.Model:
    others = _OtherModels(document, open_file)
    model = _ModelBuilder(document.main, others).model(document.closing_comments)
    others.require_all_used()
    return model


class _OtherModels:
    """Opens the files that a document refers to, and builds the models that it embeds."""

    def __init__(self, document: Document, open_file: OpenFile) -> None:
        self._open_file = open_file
        self._written: dict[str, tuple[Token, WrittenModel]] = {}
        self._built: dict[str, ir.Model] = {}
        self._building: list[str] = []
        for token, model in document.embedded:
            if self._written.setdefault(text_of(token), (token, model))[0] is not token:
                raise TokenError(f"There is a model named {token} above already.", token)

    def file(self, path: str, place: Token) -> ir.Model:
        try:
            return self._open_file(path)
        except ParseError:
            raise  # It has its own place, in the used file.
        except RulecraftError as error:
            raise TokenError(str(error), place) from None

    def embedded(self, name: str, place: Token) -> ir.Model:
        if name not in self._written:
            hint = did_you_mean(name, self._written) or " The file may have been cut off."
            raise TokenError(f"This file holds no model named {spell_text(name)}.{hint}", place)
        if name in self._building or len(self._building) >= limits.USE_DEPTH:
            message = f"The models go in a cycle, or over {limits.USE_DEPTH} deep."
            raise TokenError(message, place)
        if name not in self._built:
            self._building.append(name)
            self._built[name] = _ModelBuilder(self._written[name][1], self).model(())
            self._building.pop()
        return self._built[name]

    def require_all_used(self) -> None:
        for name, (token, _) in self._written.items():
            if name not in self._built:
                raise TokenError(f"Nothing asks the model {token} for a value.", token)

    def opened(self, expression: ir.Expression, place: Token) -> ir.Expression:
        """The expression, with the model behind each of its values in place."""
        # Opened first, so that the depths of files and of expressions do not multiply on the stack.
        models = {
            (part.path, part.embedded): (self.embedded if part.embedded else self.file)(
                part.path, place
            )
            for part in parts_of(expression)
            if isinstance(part, ir.ModelValue)
        }

        def with_model(part: ir.Expression) -> ir.Expression:
            if isinstance(part, ir.ModelValue):
                return replace(part, model=models[part.path, part.embedded])
            return part

        return rewritten(expression, with_model)


class _ModelBuilder:
    def __init__(self, written: WrittenModel, others: _OtherModels) -> None:
        self.written = written
        self.others = others
        self.classes = check_target(written.target)

    def model(self, closing_comments: tuple[str, ...]) -> ir.Model:
        written = self.written
        cutoffs = self._declared(ir.Cutoff)
        if len(cutoffs) > 1:
            raise InvalidModel("There is a cutoff above already.", line=cutoffs[1].span.line)
        # `begin` and `end` are no nodes, so their comments move to the nearest place that is one.
        return build_model(
            replace(written.target, cutoff=cutoffs[0] if cutoffs else None),
            self._declared(ir.Input),
            lets=[self._let(let) for let in self._declared(WrittenLet)],
            body=self._body(_comment_lines(written.begin)),
            comments=written.header.comments if written.header else ir.NO_COMMENTS,
            closing_comments=(*_comment_lines(written.end), *closing_comments),
            outputs=self._declared(ir.Output),
            cases=[self._case(case) for case in written.cases],
        )

    def _declared(self, kind: type[T]) -> list[T]:
        return [each for each in self.written.declarations if isinstance(each, kind)]

    def _let(self, written: WrittenLet) -> ir.Let:
        layout, name, expression = written
        if layout.asks_at is not None:
            expression = self.others.opened(expression, layout.asks_at)
        return ir.Let(name, expression, layout.comments, layout.span)

    def _case(self, written: WrittenCase) -> ir.Case:
        case, token = written
        if token.type == "NOTHING":
            return case
        return replace(case, decision=outcomes.label_or_number(token, self.classes))

    def _body(self, opening: tuple[str, ...]) -> ir.Block | ir.Ensemble:
        written, classes = self.written.body, self.classes
        if isinstance(written, list):
            return self._block(written, self._outcome, opening)
        layouts = [*written.layouts, *([written.decision.layout] if written.decision else [])]
        comments = joined_comments([ir.Comments(opening), *(each.comments for each in layouts)])
        if isinstance(written, WrittenScorecard):
            lines = [self._line(line, self._points) for line in written.lines]
            return outcomes.scorecard(written, lines, classes, comments)
        return ir.Ensemble(outcomes.scoring(written, classes), self._members(written), comments)

    def _members(self, ensemble: WrittenEnsemble) -> tuple[ir.Member, ...]:
        n_scores = len(ensemble.scoring.start)
        return tuple(
            outcomes.member(each, self._block(each.lines, outcomes.score), self.classes, n_scores)
            for each in ensemble.members
        )

    def _outcome(self, written: WrittenOutcome, near: Token) -> outcomes.Then:
        if isinstance(written, WrittenUse):
            path = text_of(written.path)
            return ir.Use(path, self.others.file(path, written.path))
        return outcomes.outcome(written, near, self.classes)

    def _points(self, written: WrittenOutcome, near: Token) -> outcomes.Then:
        return outcomes.points(written, self.classes)

    def _block(
        self, written: list[WrittenLine], read: outcomes.Reader, opening: tuple[str, ...] = ()
    ) -> ir.Block:
        lines = [self._line(line, read) for line in written]
        if opening:
            above, beside = lines[0].comments.above, lines[0].comments.beside
            lines[0] = replace(lines[0], comments=ir.Comments((*opening, *above), beside))
        depths = depths_of([(line.layout, line.outcome is None) for line in written])
        return assemble(zip(depths, lines, strict=True))

    def _line(self, written: WrittenLine, read: outcomes.Reader) -> ir.Line:
        layout, name, condition, outcome, because, outputs = written
        span = layout.span
        try:
            then = OPENS if outcome is None else read(outcome, layout.first)
        except InvalidModel as fault:
            fault.line = span.line
            raise
        line = ir.Line(condition, then, name, because, layout.comments, span.line, outputs, span)
        if (place := layout.asks_at) is None:
            return line
        if condition is not None:
            line = replace(line, condition=as_condition(self.others.opened(condition, place)))
        return with_results(line, lambda result: self.others.opened(result, place))


def _comment_lines(layout: Layout | None) -> tuple[str, ...]:
    return () if layout is None else joined_comments([layout.comments]).above
