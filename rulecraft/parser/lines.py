"""The post-lexer: turns line breaks and comments into one EOL token per logical line."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from lark import Token
from lark.lark import PostLex

from rulecraft.ir import NO_COMMENTS, Comments
from rulecraft.parser.tokens import Misspelled, check_bare_name
from rulecraft.support import limits

_SURROGATE = re.compile("[\ud800-\udfff]")
_OPENING = frozenset({"LPAR", "LBRACE", "LSQB"})
_CLOSING = frozenset({"RPAR", "RBRACE", "RSQB"})


class Layout(NamedTuple):
    """The value of an EOL token: where its line began, and the comments that belong to it."""

    first: Token
    indent: str
    comments: Comments

    @property
    def number(self) -> int:
        return self.first.line or 0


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
        brackets: list[Token] = []

        def end_of_line(first: Token) -> Token:
            has_comments = above or beside is not None
            comments = Comments(tuple(above), beside) if has_comments else NO_COMMENTS
            return _after(last, "EOL", Layout(first, indent, comments))

        for token in stream:
            kind = token.type
            if kind == "LINE_BREAK":
                if brackets:
                    continue
                if first is not None:
                    yield end_of_line(first)
                    first, above, beside = None, [], None
                indent = token[1:]
            elif kind == "COMMENT":
                if _SURROGATE.search(token):
                    raise Misspelled("This comment holds half a surrogate pair.", token)
                if first is None or brackets:
                    above.append(token[1:].rstrip())
                else:
                    beside = token[1:].rstrip()
            else:
                if kind in _OPENING:
                    brackets.append(token)
                    if len(brackets) > limits.CONDITION_DEPTH + 1:
                        limit = limits.CONDITION_DEPTH
                        raise Misspelled(f"Parentheses nest deeper than {limit} levels.", token)
                elif kind in _CLOSING and brackets:
                    brackets.pop()
                elif kind == "NAME" and not token.isidentifier():
                    check_bare_name(token)
                first, last = first or token, token
                yield token
        if brackets:
            raise Misspelled(f"This {brackets[-1]} is never closed.", brackets[-1])
        if first is not None:
            yield end_of_line(first)
            above = []
        yield _after(last, "CLOSING", tuple(above))


def _after(last: Token, kind: str, value: object) -> Token:
    token = Token(kind, "", line=last.end_line, column=last.end_column)
    token.value = value
    return token
