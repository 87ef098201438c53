"""Shapes at fixed places, in pixels from the top left. SVG and PNG both draw exactly these."""

import re
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from rich.cells import cell_len

INK, MUTED, RULE, PAPER = "#1b2430", "#5b6675", "#c3cad4", "#ffffff"

# Widths in ems, on the wide side of the usual sans-serif fonts, since the viewer picks the font.
_WIDTHS = {
    **dict.fromkeys("ijl.,:;'|! ", 0.32),
    **dict.fromkeys("frtI()[]-/\\", 0.42),
    **dict.fromkeys("ABCDGHKNOQRUVXZ&", 0.77),
    **dict.fromkeys("<>=+≤≥≠#~w", 0.84),
    **dict.fromkeys("mMW%@…—", 1.0),
}
_USUAL_WIDTH, _WIDE_WIDTH, _BOLDER = 0.64, 1.02, 1.1
_WORDS = re.compile(r"[<>=≤≥≠] \S+ *|\S+ *| +")


class Box(NamedTuple):
    x: float
    y: float
    width: float
    height: float
    fill: str
    stroke: str = "none"
    radius: float = 0


class Text(NamedTuple):
    x: float
    y: float  # Of the baseline.
    text: str
    size: float
    colour: str = INK
    bold: bool = False
    anchor: Literal["start", "middle", "end"] = "start"


class Stroke(NamedTuple):
    points: list[tuple[float, float]]
    dotted: bool = False
    colour: str = RULE
    width: float = 1


@dataclass
class Scene:
    title: str
    width: float = 0
    height: float = 0
    strokes: list[Stroke] = field(default_factory=list)
    boxes: list[Box] = field(default_factory=list)
    texts: list[Text] = field(default_factory=list)


def text_width(text: str, size: float, bold: bool = False) -> float:
    return size * sum(_character_width(character, bold) for character in text)


def _character_width(character: str, bold: bool) -> float:
    if not character.isascii() and cell_len(character) == 2:
        return _WIDE_WIDTH
    return _WIDTHS.get(character, _USUAL_WIDTH) * (_BOLDER if bold else 1)


def wrapped(text: str, size: float, width: float) -> list[str]:
    """Lines that break between words, or inside one that is too long, as Japanese is."""
    lines, used = [""], 0.0
    for word in _WORDS.findall(text):
        for piece in [word] if text_width(word.rstrip(), size) <= width else word:
            if used and used + text_width(piece.rstrip(), size) > width:
                lines.append("")
                used = 0.0
            lines[-1] += piece
            used += text_width(piece, size)
    return [line.rstrip() for line in lines if line]


def shortened(text: str, size: float, width: float) -> str:
    """As much of the text as fits on one line."""
    lines = wrapped(text, size, width)
    return text if len(lines) < 2 else f"{lines[0]} …"
