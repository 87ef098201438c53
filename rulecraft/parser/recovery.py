"""Going on after a statement that cannot be read, so that one run reports every error.

The statement is replaced by a harmless one, or by nothing, and the text is read again. Each line
keeps its number.
"""

import re

from rulecraft.ir.validation.faults import InvalidModel, UnknownName

_NAME = r"(?:`[^`\n]*`|[^\s:=`]+)"
_RULE = re.compile(rf"([ \t]*)(?:{_NAME}[ \t]*:[ \t]*)?(if|otherwise|else|elif)\b", re.I)
_DECLARATION = re.compile(
    rf'[ \t]*(?:(?:let|input|output)[ \t]+({_NAME})|test[ \t]*"|cutoff\b)', re.I
)
_END = re.compile(r"[ \t]*(?:begin|end)[ \t]*$", re.I)
_SCORECARD = re.compile(r"[ \t]*scorecard[ \t]*(#|$)", re.I)
_TEXT_OR_COMMENT = re.compile(r'"(?:[^"\\]++|\\.)*+"?|`[^`]*`|#.*')


class Recovery:
    def __init__(self, text: str) -> None:
        self._lines = text.split("\n")
        self._replaced: set[int] = set()
        self._lost_names: set[str] = set()

    @property
    def text(self) -> str:
        return "\n".join(self._lines)

    def skip(self, number: int) -> bool:
        """Replace the statement at this line. False if the rest cannot be read without it."""
        start, stop = self._extent(number - 1)
        if start + 1 in self._replaced:
            return False
        first = self._lines[start]
        if rule := _RULE.match(first):
            head = "if 0 = 0" if rule[2].lower() in ("if", "elif") else "otherwise"
            if _code_of(self._lines[stop - 1]).rstrip().endswith(":"):
                stand_in = f"{rule[1]}{head}:"
            elif any(map(_SCORECARD.match, self._lines[:start])):
                stand_in = f"{rule[1]}if 0 = 0 add 0"
            else:
                stand_in = f"{rule[1]}{head}{'' if head == 'otherwise' else ' then'} 0"
        elif declaration := _DECLARATION.match(first):
            stand_in = ""
            self._lost_names.add((declaration[1] or "").strip("`"))
        else:
            return False
        self._lines[start:stop] = [stand_in] + [""] * (stop - start - 1)
        self._replaced.update(range(start + 1, stop + 1))
        return True

    def unclosed_above(self, number: int) -> int | None:
        """The first line of an earlier statement whose open bracket runs on into this line."""
        start, stop = self._extent(number - 1)
        return start + 1 if stop < number else None

    def caused(self, fault: InvalidModel) -> bool:
        """Whether this fault only follows from a replacement."""
        is_lost = isinstance(fault, UnknownName) and fault.mentions[0] in self._lost_names
        return is_lost or self.has_replaced(fault.line)

    def has_replaced(self, number: int) -> bool:
        return number in self._replaced

    def _extent(self, at: int) -> tuple[int, int]:
        """The lines of the statement to blame. An unclosed bracket shows on a later line."""
        start = depth = 0
        for index, line in enumerate(self._lines):
            begins = _RULE.match(line) or _DECLARATION.match(line) or _END.match(line)
            if depth > 0 and begins and index >= at:
                return start, index
            if depth <= 0 or begins:
                if index > at:
                    return start, index
                start, depth = index, 0
            code = _code_of(line)
            depth += sum(map(code.count, "([{")) - sum(map(code.count, ")]}"))
        return start, len(self._lines)


def _code_of(line: str) -> str:
    return _TEXT_OR_COMMENT.sub("", line)
