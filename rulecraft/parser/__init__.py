"""Rule text to IR: `lines` finds logical lines, `syntax` reads them, `builder` nests them."""

from collections.abc import Callable
from functools import cache
from importlib.resources import files

from lark import Lark, UnexpectedInput

from rulecraft.errors import LimitError
from rulecraft.ir import Model
from rulecraft.ir.validation import InvalidModel
from rulecraft.parser import diagnostics
from rulecraft.parser.builder import build
from rulecraft.parser.lines import LogicalLines
from rulecraft.parser.syntax import SyntaxReader
from rulecraft.parser.tokens import Misspelled
from rulecraft.support import limits
from rulecraft.support.garbage import collector_paused


@cache
def _lark() -> Lark:
    grammar = files("rulecraft.grammar").joinpath("rules.lark").read_text(encoding="utf-8")
    return Lark(grammar, parser="lalr", postlex=LogicalLines(), transformer=SyntaxReader())


@collector_paused()
def parse_model(text: str, file: str, open_used: Callable[[str], Model]) -> Model:
    """Parse `text`. `file` names it in errors, and `open_used` finds the model behind a `use`."""
    if len(text) > limits.RULE_TEXT_BYTES:
        raise LimitError(f"{file} is larger than the limit of {limits.RULE_TEXT_BYTES >> 20} MiB.")
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    source = diagnostics.Source(text, file)
    try:
        document = _lark().parse(text)
        return build(document, open_used)  # type: ignore[arg-type]
    except UnexpectedInput as error:
        raise diagnostics.unexpected(source, error) from None
    except Misspelled as error:
        raise source.error(str(error), error.line, error.column) from None
    except InvalidModel as fault:
        tokens = _lark().parse_interactive(text).iter_parse()
        raise diagnostics.invalid(source, fault, tokens) from None
