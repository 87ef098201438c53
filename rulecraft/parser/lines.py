"""The post-lexer: turns line breaks and comments into one EOL token per logical line."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from lark import Token
from lark.lark import PostLex

from rulecraft.ir import NO_COMMENTS, Comments, Span
from rulecraft.parser.tokens import TokenError, check_bare_name
from rulecraft.support import limits

_SURROGATE = re.compile("[\ud800-\udfff]")
_OPENING = frozenset({"LPAR", "LBRACE", "LSQB"})
_CLOSING = frozenset({"RPAR", "RBRACE", "RSQB"})
_ASKING = frozenset({"VALUE_OF", "VALUE_FROM"})


class Layout(NamedTuple):
    """The value of an EOL token: where its line began, and the comments that belong to it."""

    first: Token
    indent: str
    comments: Comments
    span: Span
    asks_at: Token | None  # Where the line first asks another model for a value.


class LogicalLines(PostLex):
    """Keeps its state in the generator, so that one parser serves all threads."""

    # With NAME always lexed, a word is never cut short to fit a keyword (`or` + `der`).
    always_accept = ("LINE_BREAK", "COMMENT", "NAME")

    def process(self, stream: Iterator[Token]) -> Iterator[Token]:
        first: Token | None = None
        last = Token("", "", 0, 1, 1, 1, 1)
        indent = ""
        above: list[str] = []
        beside: str | None = None
        asks_at: Token | None = None
        brackets: list[Token] = []

        def end_of_line(first: Token) -> Token:
            has_comments = above or beside is not None
            comments = Comments(tuple(above), beside) if has_comments else NO_COMMENTS
            span = Span(
                first.line or 0, first.column or 0, last.end_line or 0, last.end_column or 0
            )
            return _after(last, "EOL", Layout(first, indent, comments, span, asks_at))

        for token in stream:
            kind = token.type
            if kind == "LINE_BREAK":
                if brackets:
                    continue
                if first is not None:
                    yield end_of_line(first)
                    first, above, beside, asks_at = None, [], None, None
                indent = token[1:]
            elif kind == "COMMENT":
                if _SURROGATE.search(token):
                    raise TokenError("This comment holds half a surrogate pair.", token)
                if first is None or brackets:
                    above.append(token[1:].rstrip())
                else:
                    beside = token[1:].rstrip()
            else:
                if kind in _OPENING:
                    brackets.append(token)
                    if len(brackets) > limits.CONDITION_DEPTH + 1:
                        limit = limits.CONDITION_DEPTH
                        raise TokenError(f"Parentheses nest deeper than {limit} levels.", token)
                elif kind in _CLOSING and brackets:
                    brackets.pop()
                elif kind == "NAME" and not token.isidentifier():
                    check_bare_name(token)
                elif kind in _ASKING:
                    asks_at = asks_at or token
                first, last = first or token, token
                yield token
        if brackets:
            raise TokenError(f"This {brackets[-1]} is never closed.", brackets[-1])
        if first is not None:
            yield end_of_line(first)
            above = []
        yield _after(last, "CLOSING", tuple(above))


def depths_of(lines: list[tuple[Layout, bool]]) -> list[int]:
    """How deeply each line of a block is nested, given whether it opens a block of its own."""
    try:
        return _depths(lines, tab_width=4)
    except TokenError:
        # `otherwise` closes each nested block, so two widths cannot give two valid readings.
        if not any("\t" in layout.indent for layout, _ in lines):
            raise
        return _depths(lines, tab_width=8)


def _depths(lines: list[tuple[Layout, bool]], tab_width: int) -> list[int]:
    widths: list[int] = []
    depths = []
    follows_opener = True
    for layout, opens in lines:
        width = len(layout.indent.expandtabs(tab_width))
        if follows_opener:
            if widths and width <= widths[-1]:
                message = "The line above ends in a colon, so this line must be indented further."
                raise TokenError(message, layout.first)
            widths.append(width)
        while len(widths) > 1 and width < widths[-1]:
            widths.pop()
        if width != widths[-1]:
            message = "This line's indentation matches none of the open blocks above it."
            raise TokenError(message, layout.first)
        depths.append(len(widths) - 1)
        follows_opener = opens
    if follows_opener:
        raise TokenError("This line opens a block, but nothing follows.", lines[-1][0].first)
    return depths


def _after(last: Token, kind: str, value: object) -> Token:
    token = Token(kind, "", line=last.end_line, column=last.end_column)
    token.value = value
    return token
