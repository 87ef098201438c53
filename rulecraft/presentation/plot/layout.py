"""Lays a tree out from left to right, with each leaf on a row of its own.

So the picture grows downwards, and its text stays level and at full size however many leaves.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from rulecraft.emit.wording import plain_text
from rulecraft.ir import Calculation, Ensemble, Label, Outcome, Score, Use
from rulecraft.ir.spelling import spell_expression
from rulecraft.presentation.palette import NUMBER_COLOUR, tint
from rulecraft.presentation.plot.branches import Branch, in_reading_order
from rulecraft.presentation.plot.scene import (
    INK,
    MUTED,
    PAPER,
    RULE,
    Box,
    Scene,
    Stroke,
    Text,
    shortened,
    text_width,
    wrapped,
)
from rulecraft.support.counting import counted, spell_count

MARGIN, _PADDING, _LINK, _ROW_GAP = 16.0, 7.0, 18.0, 7.0
SMALL, NORMAL, _LARGE = 11.0, 12.5, 16.0
_SMALL_LINE, NORMAL_LINE, _BAR, _CHIP = 14.0, 16.0, 4.0, 24.0
_WRAP, _WRAP_LISTED, _NARROWEST_SCENE = 190.0, 420.0, 420.0
_LONGEST_NOTE = 340.0
_NEUTRAL, _LEADER = "#eef1f5", "#939dab"


@dataclass
class _Card:
    """The box of a branch. It sits in a band that holds all the branches below it."""

    headings: list[str]
    lines: list[str]
    count: str
    width: float
    height: float
    x: float = MARGIN
    middle: float = 0
    band_top: float = 0
    band: float = 0


def lay_out(root: Branch, title: str, notes: Sequence[str], colours: Mapping[Label, str]) -> Scene:
    branches = in_reading_order(root)
    cards = {branch: _card(branch) for branch in branches}
    ends = [branch for branch in branches if not branch.children]
    scene = Scene(title)
    chips_x = _place_across(branches, cards) + _LINK
    outcomes = _Outcomes(ends, colours)
    scene.width = max(chips_x + outcomes.width, _NARROWEST_SCENE) + MARGIN
    is_coloured = any(end.shares or _label(end) is not None for end in ends)
    top = draw_heading(scene, notes, colours if is_coloured else {})
    scene.height = _place_down(branches, cards, top) + MARGIN
    for branch in branches:
        _draw_card(scene, branch, cards, colours)
    for end in ends:
        card = cards[end]
        leader = [(card.x + card.width, card.middle), (chips_x, card.middle)]
        scene.strokes.append(Stroke(leader, dotted=True, colour=_LEADER))
        outcomes.draw(scene, end, chips_x, card.middle)
    return scene


def _card(branch: Branch) -> _Card:
    heading, text, is_listed = branch.caption
    limit = _WRAP_LISTED if is_listed else _WRAP
    headings, lines = wrapped(heading, SMALL, limit), wrapped(text, NORMAL, limit)
    count = spell_count(branch.support) if branch.support is not None and branch.children else ""
    widths = [text_width(line, SMALL) for line in headings]
    widths += [text_width(line, NORMAL) for line in lines]
    if count:  # It goes at the end of the shorter outer line.
        widths[0 if widths[0] <= widths[-1] else -1] += _PADDING + text_width(count, SMALL)
    height = _PADDING + _SMALL_LINE * len(headings) + NORMAL_LINE * len(lines) + _BAR
    return _Card(headings, lines, count, max(widths) + 2 * _PADDING, height)


def _place_across(branches: list[Branch], cards: Mapping[Branch, _Card]) -> float:
    """Children follow their own parent, not a shared column. Gives the right-most edge."""
    for branch in branches:
        widest = max((cards[child].width for child in branch.children), default=0.0)
        for child in branch.children:
            cards[child].x = cards[branch].x + cards[branch].width + _LINK
            if not (child.children and child.caption.is_listed):
                cards[child].width = widest
    return max(card.x + card.width for card in cards.values())


def _place_down(branches: list[Branch], cards: Mapping[Branch, _Card], top: float) -> float:
    """Gives the lowest edge."""
    for branch in reversed(branches):
        below = sum(cards[child].band for child in branch.children)
        cards[branch].band = max(cards[branch].height + _ROW_GAP, below)
    cards[branches[0]].band_top = top
    for branch in branches:
        card = cards[branch]
        y = card.band_top + (card.band - sum(cards[child].band for child in branch.children)) / 2
        for child in branch.children:
            cards[child].band_top, y = y, y + cards[child].band
    for branch in reversed(branches):
        card, middles = cards[branch], [cards[child].middle for child in branch.children]
        middle = (middles[0] + middles[-1]) / 2 if middles else card.band_top + card.band / 2
        half = (card.height + _ROW_GAP) / 2
        card.middle = min(max(middle, card.band_top + half), card.band_top + card.band - half)
    return top + cards[branches[0]].band


def draw_heading(scene: Scene, notes: Sequence[str], colours: Mapping[Label, str]) -> float:
    """The title, lines of small print and the legend. Gives the first free height."""
    scene.width = max(scene.width, text_width(scene.title, _LARGE, bold=True) + 2 * MARGIN)
    y = MARGIN + _LARGE
    scene.texts.append(Text(MARGIN, y, scene.title, _LARGE, bold=True))
    y += 4
    for note in notes:
        for line in wrapped(note, SMALL, scene.width - 2 * MARGIN):
            scene.texts.append(Text(MARGIN, y := y + _SMALL_LINE, line, SMALL, MUTED))
    x = scene.width
    for label, colour in colours.items():
        width = 15 + text_width(plain_text(label), NORMAL)
        if x + width > scene.width - MARGIN:
            x, y = MARGIN, y + NORMAL_LINE + 5
        scene.boxes.append(Box(x, y - 10, 11, 11, colour, radius=2))
        scene.texts.append(Text(x + 15, y, plain_text(label), NORMAL))
        x += width + 12
    return y + NORMAL_LINE


def _draw_card(
    scene: Scene, branch: Branch, cards: Mapping[Branch, _Card], colours: Mapping[Label, str]
) -> None:
    card = cards[branch]
    top, left, right = card.middle - card.height / 2, card.x + _PADDING, card.x + card.width
    scene.boxes.append(Box(card.x, top, card.width, card.height, PAPER, RULE, radius=3))
    y = top + (0.0 if branch.shares else _BAR / 2)
    texts = []
    for line in card.headings:
        texts.append(Text(left, y := y + _SMALL_LINE, line, SMALL, MUTED))
    for line in card.lines:
        texts.append(Text(left, y := y + NORMAL_LINE, line, NORMAL))
    if card.count:
        beside = min(texts[0], texts[-1], key=lambda each: text_width(each.text, each.size))
        texts.append(Text(right - _PADDING, beside.y, card.count, SMALL, MUTED, anchor="end"))
    scene.texts += texts
    x = card.x
    for label, colour in colours.items():
        if branch.shares[label]:
            width = card.width * branch.shares[label] / branch.shares.total()
            scene.boxes.append(Box(x, top + card.height - _BAR, width, _BAR, colour))
            x += width
    for child in map(cards.__getitem__, branch.children):
        bend = right + _LINK / 2
        points = [(right, card.middle), (bend, card.middle), (bend, child.middle)]
        scene.strokes.append(Stroke([*points, (child.x, child.middle)], colour=MUTED))


class _Outcomes:
    """The column on the right: a chip with each end's outcome, then its name and its rows."""

    def __init__(self, ends: list[Branch], colours: Mapping[Label, str]) -> None:
        self.colours = colours
        numbers = [number for end in ends if (number := _number(end)) is not None]
        self.lowest, self.highest = min(numbers, default=0.0), max(numbers, default=0.0)
        self.chip = max(text_width(_outcome(end), NORMAL, True) for end in ends) + 2 * _PADDING
        self.width = self.chip + _PADDING + max(text_width(_note(end), SMALL) for end in ends)

    def draw(self, scene: Scene, end: Branch, x: float, middle: float) -> None:
        scene.boxes.append(Box(x, middle - _CHIP / 2, self.chip, _CHIP, *self._colours(end), 5))
        scene.texts.append(Text(x + _PADDING, middle + 4.5, _outcome(end), NORMAL, INK, True))
        if note := _note(end):
            scene.texts.append(Text(x + self.chip + _PADDING, middle + 4, note, SMALL, MUTED))

    def _colours(self, end: Branch) -> tuple[str, str]:
        if (number := _number(end)) is not None:
            spread = self.highest / 2 - self.lowest / 2  # Halved, so that it cannot overflow.
            share = (number / 2 - self.lowest / 2) / spread if spread else 0.5
            return tint(NUMBER_COLOUR, 0.06 + 0.5 * share), NUMBER_COLOUR
        label = _label(end)
        if label is None:
            return _NEUTRAL, RULE
        return tint(self.colours[label], 0.28), self.colours[label]


def _number(end: Branch) -> float | None:
    then = None if end.rule is None else end.rule.line.then
    if isinstance(then, Score):
        return then.values[0] if len(then.values) == 1 else None
    return then.value if isinstance(then, Outcome) and isinstance(then.value, float) else None


def _label(end: Branch) -> Label | None:
    """The rule's label, or the class that a leaf of a forest favours."""
    if end.rule is None:
        return None
    then = end.rule.line.then
    if isinstance(then, Score) and len(then.values) > 1:
        return end.rule.source.model.target.classes[then.values.index(max(then.values))]
    value = then.value if isinstance(then, Outcome | Calculation) else None
    return value if isinstance(value, str | int) else None


def _outcome(end: Branch) -> str:
    if end.rule is None:
        return f"{counted(end.n_rules, 'rule')} …"
    then, number = end.rule.line.then, _number(end)
    if isinstance(then, Use) and isinstance(then.model.body, Ensemble):
        used = then.model.body
        return "scorecard" if used.is_scorecard else counted(len(used.members), "tree")
    if isinstance(then, Calculation) and not isinstance(then.value, str | int):
        return shortened(spell_expression(then.value), NORMAL, _WRAP)
    if number is not None:
        return f"{number:+.4g}" if isinstance(then, Score) else f"{number:,.7g}"
    best = f" {max(then.values):.3g}" if isinstance(then, Score) else ""
    return plain_text(_label(end)) + best


def _note(end: Branch) -> str:
    parts = [plain_text(end.rule.name)] if end.rule is not None and end.rule.name else []
    if end.rule is not None and isinstance(end.rule.line.then, Use):
        parts.append(plain_text(end.rule.line.then.path))
    if end.support is not None:
        label, rows = _label(end), counted(end.support, "row")
        if label is not None and end.shares and end.shares[label] != end.support:
            rows = f"{spell_count(end.shares[label])} of {rows}"
        parts.append(rows)
    for name, value in () if end.rule is None else end.rule.line.outputs:
        parts.append(f"{plain_text(name)} = {spell_expression(value)}")
    return shortened(" · ".join(parts), SMALL, _LONGEST_NOTE)
