"""Users' text as it stands in string literals and comments, where it must stay text."""

import re
from collections.abc import Callable

from rulecraft.errors import UnsupportedError

_SHORT_ESCAPES = {"\n": "\\n", "\r": "\\r", "\t": "\\t"}
# Comments that linters, formatters and type checkers would obey.
_PYTHON_DIRECTIVE = re.compile(
    r"(?i)(^|#)(\s*)(?=noqa|(?:type|mypy|ruff|flake8|fmt|isort|yapf)\s*:)"
)
_LINE_DIRECTIVE = re.compile(r"^(?=\s*(?:[+@#/]|eslint|prettier|nolint))")


def _escaped(text: str, invisible: Callable[[str], str], quotes: bool = True) -> str:
    """The text on one line, with every invisible character spelled out."""
    text = text.replace("\\", "\\\\")
    if quotes:
        text = text.replace('"', '\\"')
    if text.isprintable():
        return text
    return "".join([c if c.isprintable() else _SHORT_ESCAPES.get(c) or invisible(c) for c in text])


def _utf16(char: str) -> str:
    units = char.encode("utf-16-be", "surrogatepass").hex()
    return "".join(f"\\u{units[at : at + 4]}" for at in range(0, len(units), 4))


def _code_point(char: str) -> str:
    return f"\\u{ord(char):04x}" if ord(char) <= 0xFFFF else f"\\U{ord(char):08x}"


def _octal_bytes(char: str) -> str:
    return "".join(f"\\{byte:03o}" for byte in char.encode())


def python_text(text: str) -> str:
    return _escaped(text, lambda char: repr(char)[1:-1])


def python_remark(text: str) -> str:
    """Safe in a docstring too."""
    return _PYTHON_DIRECTIVE.sub(r"\1\2~", python_text(text))


def utf16_text(text: str) -> str:
    """For Java and C#. Java reads `\\u` before all else, so line ends need their short escapes."""
    return _escaped(text, _utf16)


def utf16_ascii(source: str) -> str:
    return re.sub(r"[^\0-\x7f]", lambda found: _utf16(found[0]), source)


def javascript_text(text: str) -> str:
    return _outside_html(utf16_text(text))


def javascript_remark(text: str) -> str:
    return _outside_html(line_remark(text))


def _outside_html(text: str) -> str:
    """The module may stand in a page, where these would end or hide its script element."""
    return re.sub(r"<(?=[/!])", r"\\u003c", text)


def go_text(text: str) -> str:
    return _escaped(text, _code_point)


def go_remark(text: str) -> str:
    """`go vet` takes `+build` anywhere in a comment for a broken constraint."""
    return line_remark(text).replace("+build", "+~build")


def line_remark(text: str) -> str:
    """After `//`. Doubling each backslash keeps Java from reading a `\\u` in it."""
    return _LINE_DIRECTIVE.sub("~", _escaped(text, _utf16, quotes=False)).rstrip()


def c_text(text: str) -> str:
    if "\0" in text:
        raise UnsupportedError(f"A C string ends at its first NUL, so it cannot hold {text!r}.")
    return _without_trigraphs(_escaped(text, _octal_bytes))


def c_remark(text: str) -> str:
    """Between `/*` and `*/`."""
    plain = _without_trigraphs(_escaped(text, _code_point, quotes=False))
    return re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)", " ", plain)


def _without_trigraphs(text: str) -> str:
    return re.sub(r"(?<=\?)(?=\?)", r"\\", text)
