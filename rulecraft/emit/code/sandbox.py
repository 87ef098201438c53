"""Runs a user's template where it can reach nothing but its context and our code templates."""

import re
import traceback
from collections.abc import Mapping, Sized
from typing import Any

from jinja2 import FunctionLoader, TemplateNotFound, TemplateSyntaxError
from jinja2.exceptions import SecurityError
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment

from rulecraft.emit.templating import SETTINGS, template_source
from rulecraft.errors import FileError, ParseError
from rulecraft.support.files import PathLike, read_bytes

_LARGEST_TEMPLATE = 2**20
_LARGEST_PRODUCT = 10_000_000
_SHIPPED = re.compile(r"code/(\w+/)?\w+\.j2")


class _Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset(["*", "**"])

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        """Refuses the two operators with which a short line could fill the memory."""
        size = 0
        if operator == "**" and isinstance(left, int) and isinstance(right, int):
            size = left.bit_length() * right
        for sized, times in (left, right), (right, left):
            if operator == "*" and isinstance(sized, Sized) and isinstance(times, int):
                size = len(sized) * times
        if size > _LARGEST_PRODUCT:
            raise SecurityError(f"the result of {operator} would be too large")
        return super().call_binop(context, operator, left, right)


def render_sandboxed(path: PathLike, context: Mapping[str, Any]) -> str:
    file = str(path)
    try:
        source = read_bytes(path, _LARGEST_TEMPLATE).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise FileError(f"Cannot read {file}: a template must be saved as UTF-8.") from None

    def load(name: str) -> tuple[str, str, None]:
        if name == file:
            return source, file, None
        try:
            if _SHIPPED.fullmatch(name):
                return template_source(name), name, None
        except OSError:
            pass
        raise TemplateNotFound(name, f"{name!r} is none of rulecraft's templates under code/")

    try:
        return _Sandbox(loader=FunctionLoader(load), **SETTINGS).get_template(file).render(context)
    except TemplateSyntaxError as error:
        raise _fault(file, error.lineno, error.message or "") from None
    except Exception as error:  # Whatever a template raises is a fault in the template.
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == file]
        raise _fault(file, (lines and lines[-1]) or 1, str(error) or repr(error)) from None


def _fault(file: str, line: int, problem: str) -> ParseError:
    return ParseError(f"{file}, line {line}: {problem.rstrip('.')}.", file, line)
