"""Lays a scorecard out as a bar of points for each rule."""

from rulecraft.emit.wording import plain_text
from rulecraft.ir import Ensemble, Model
from rulecraft.ir.scorecards import PointRule, point_rules
from rulecraft.presentation.describing import scoring_sentences, value_rows
from rulecraft.presentation.palette import class_colours, points_colour
from rulecraft.presentation.plot.captions import condition_words
from rulecraft.presentation.plot.layout import MARGIN, NORMAL, NORMAL_LINE, SMALL, draw_heading
from rulecraft.presentation.plot.scene import MUTED, Box, Scene, Stroke, Text, text_width, wrapped
from rulecraft.support.counting import counted

_WRAP, _BARS, _BAR, _GAP = 440.0, 240.0, 12.0, 10.0


def lay_out_points(model: Model, title: str, max_rules: int) -> Scene:
    """Past `max_rules`, those with the fewest points are left out."""
    assert isinstance(model.body, Ensemble)
    every = point_rules(model.body)
    largest = sorted(every, key=lambda rule: -max(map(abs, rule.points)))[:max_rules]
    shown = {rule.name for rule in largest}
    rules = [rule for rule in every if rule.name in shown]
    texts = [wrapped(_condition(rule), NORMAL, _WRAP) for rule in rules]
    points = [0.0, *(amount for rule in rules for amount in rule.points)]
    per_point = _BARS / (max(points) - min(points) or 1)
    figure_width = max(text_width(_signed(amount), NORMAL, True) for amount in points)
    text_x = MARGIN + max(text_width(plain_text(rule.name), SMALL) for rule in rules) + _GAP
    figure_x = text_x + max(text_width(line, NORMAL) for lines in texts for line in lines)
    figure_x += 2 * _GAP + figure_width
    zero_x = figure_x + _GAP - min(points) * per_point

    scene = Scene(title, width=figure_x + _GAP + _BARS + MARGIN)
    size = counted(len(every), "rule") + (f", {len(rules):,} drawn" if rules != every else "")
    values = [f"{each.name} = {each.formula}" for each in value_rows(model)]
    notes = [" ".join([f"{size}.", *scoring_sentences(model)]), *values]
    colours = class_colours(model.target.classes)
    top = y = draw_heading(scene, notes, colours)
    for rule, lines in zip(rules, texts, strict=True):
        scene.strokes.append(Stroke([(MARGIN, y), (scene.width - MARGIN, y)], dotted=True))
        baseline = y + NORMAL_LINE + 1
        scene.texts.append(Text(MARGIN, baseline, plain_text(rule.name), SMALL, MUTED))
        for at, line in enumerate(lines):
            scene.texts.append(Text(text_x, baseline + at * NORMAL_LINE, line, NORMAL))
        for at, amount in enumerate(rule.points):
            level = baseline + at * NORMAL_LINE
            left, colour = (
                zero_x + min(amount, 0) * per_point,
                points_colour(model, at, amount, colours),
            )
            scene.boxes.append(Box(left, level - _BAR + 1, abs(amount) * per_point, _BAR, colour))
            scene.texts.append(
                Text(figure_x, level, _signed(amount), NORMAL, bold=True, anchor="end")
            )
        y += NORMAL_LINE * max(len(lines), len(rule.points)) + _GAP
    scene.strokes.append(Stroke([(zero_x, top), (zero_x, y)], colour=MUTED))
    scene.height = y + MARGIN
    return scene


def _condition(rule: PointRule) -> str:
    return "always" if rule.condition is None else condition_words(rule.condition)


def _signed(points: float) -> str:
    return f"{points:+,.0f}".replace("-", "−") if points else "0"
