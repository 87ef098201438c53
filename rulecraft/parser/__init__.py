"""Rule text to IR: `lines` finds logical lines, `syntax` reads them, `builder` nests them."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib.resources import files
from importlib.util import cache_from_source
from pathlib import Path
from typing import Any

from lark import Lark, UnexpectedInput

from rulecraft.errors import LimitError, ParseError
from rulecraft.ir import Expression, Model, ModelValue
from rulecraft.ir.expressions import parts_of
from rulecraft.ir.validation import InvalidModel
from rulecraft.ir.validation.faults import MOST_FAULTS
from rulecraft.parser import diagnostics
from rulecraft.parser.builder import OpenFile, build
from rulecraft.parser.lines import LogicalLines
from rulecraft.parser.recovery import Recovery
from rulecraft.parser.syntax import SyntaxReader
from rulecraft.parser.tokens import TokenError
from rulecraft.support import limits
from rulecraft.support.garbage import collector_paused

# The text is read again after each syntax error, but no more than this in all.
_REREAD_CHARACTERS = 4_000_000
_HEADER = re.compile(r"\ufeff?(?:\s*+#[^\r\n]*+)*+\s*+(?:rulecraft|predict)\b", re.I)


@cache
def _lark() -> Lark:
    grammar = files("rulecraft.grammar").joinpath("rules.lark").read_text(encoding="utf-8")
    # Building the tables would be half of a short command's time. They are kept with the compiled
    # code, and Lark builds them again if that file is stale, damaged or cannot be written.
    tables = f"{cache_from_source(__file__)}.tables"
    with suppress(OSError):
        Path(tables).parent.mkdir(exist_ok=True)
    reader = SyntaxReader()
    return Lark(grammar, parser="lalr", postlex=LogicalLines(), transformer=reader, cache=tables)


def is_rule_text(text: str) -> bool:
    return _HEADER.match(text) is not None


@collector_paused()
def parse_model(text: str, file: str, open_file: OpenFile) -> Model:
    """Parse `text`. `file` names it in errors, and `open_file` finds the model behind a path."""
    if len(text) > limits.RULE_TEXT_BYTES:
        raise LimitError(f"{file} is larger than the limit of {limits.RULE_TEXT_BYTES >> 20} MiB.")
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    try:
        return _read(text, open_file)
    except (UnexpectedInput, TokenError, InvalidModel) as first:
        errors = list(_all_errors(first, diagnostics.Source(text, file), open_file))
    raise diagnostics.combined(errors)


def _read(text: str, open_file: OpenFile) -> Model:
    document: Any = _lark().parse(text)
    return build(document, open_file)


def _all_errors(
    error: UnexpectedInput | TokenError | InvalidModel,
    source: diagnostics.Source,
    open_file: OpenFile,
) -> Iterator[ParseError]:
    recovery = Recovery(source.text)
    for _ in range(1 + min(MOST_FAULTS, _REREAD_CHARACTERS // (len(source.text) + 1))):
        if isinstance(error, InvalidModel):
            faults = [fault for fault in (error, *error.others) if not recovery.caused(fault)]
            tokens = _lark().parse_interactive(recovery.text).iter_parse()
            yield from diagnostics.invalid(source, faults, tokens)
            # Validation finds all its faults at once, but building an outcome stops at the first.
            if error.others or not error.line or not recovery.skip(error.line):
                return
        else:
            placed = diagnostics.placed(source, error)
            if unclosed := recovery.unclosed_above(placed.line):
                yield source.error("A bracket in this statement is never closed.", unclosed, 1)
            elif not recovery.has_replaced(placed.line):
                yield placed
            if not recovery.skip(placed.line):
                return
        try:
            _read(recovery.text, open_file)
        except (UnexpectedInput, TokenError, InvalidModel) as following:
            error = following
        except ParseError:  # A used file has errors of its own, which can wait.
            return
        else:
            return


def parse_expression(text: str, file: str = "<expression>") -> Expression:
    """Read one expression, such as `debt / income`. Its names are checked when a model holds it."""
    source = diagnostics.Source(" ".join(text.splitlines()), file)
    before = "rulecraft 2\npredict y: number\nlet x = "
    try:
        document: Any = _lark().parse(f"{before}{source.text}\notherwise 0")
    except (UnexpectedInput, TokenError) as error:
        # The place is told within the expression, not within the statement around it.
        column = (error.column or 0) - len("let x = ") if error.line == 3 else len(source.text) + 1
        error.line, error.column = 1, column
        raise diagnostics.placed(source, error) from None
    expression: Expression = document.main.declarations[0].expression
    if any(isinstance(part, ModelValue) for part in parts_of(expression)):
        raise source.error("Only a rule file can ask another model for a value.", 1, 1)
    return expression
