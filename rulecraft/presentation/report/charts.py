"""The report's charts: the ROC curve, cumulative gains, calibration, and rates by decision."""

import math
from collections.abc import Mapping, Sequence

from rulecraft.emit.wording import plain_text
from rulecraft.evidence.figures import percent
from rulecraft.evidence.results import ClassEvaluation, OutcomeEvaluation
from rulecraft.ir import Label
from rulecraft.presentation.describing import round_step
from rulecraft.presentation.palette import NUMBER_COLOUR
from rulecraft.presentation.plot import Picture
from rulecraft.presentation.plot.scene import (
    INK,
    MUTED,
    Box,
    Scene,
    Stroke,
    Text,
    shortened,
    text_width,
)

_LEFT, _TOP, _SIDE, _RIGHT, _BOTTOM = 46.0, 52.0, 280.0, 22.0, 42.0
_TITLE, _LABEL, _TICK = 14.0, 11.5, 11.0
_GRID, _DOT = "#e7ebf0", 3.5
_BAR_LENGTH, _BAR_ROW, _BAR_NAME = 420.0, 30.0, 200.0

Point = tuple[float, float]


class _Square:
    """Two axes from 0 to `top`, with the diagonal dotted."""

    def __init__(self, title: str, across: str, up: str, top: float = 1.0) -> None:
        self._top = top
        self.scene = scene = Scene(title, _LEFT + _SIDE + _RIGHT, _TOP + _SIDE + _BOTTOM)
        scene.texts.append(Text(2, 16, title, _TITLE, bold=True))
        scene.texts.append(Text(2, 37, shortened(f"↑ {up}", _LABEL, scene.width), _LABEL, MUTED))
        across = shortened(f"{across} →", _LABEL, scene.width - _RIGHT)
        scene.texts.append(
            Text(_LEFT + _SIDE, scene.height - 6, across, _LABEL, MUTED, anchor="end")
        )
        for tick in _ticks(top):
            (x, y), name = self.at((tick, tick)), f"{100 * tick:.3g}%"
            self.line([(tick, 0), (tick, top)], _GRID, 1)
            self.line([(0, tick), (top, tick)], _GRID, 1)
            scene.texts.append(Text(x, _TOP + _SIDE + 16, name, _TICK, MUTED, anchor="middle"))
            scene.texts.append(Text(_LEFT - 6, y + 4, name, _TICK, MUTED, anchor="end"))
        scene.strokes.append(Stroke([self.at((0, 0)), self.at((top, top))], True, INK))

    def at(self, point: Point) -> Point:
        across, up = (_SIDE * min(share / self._top, 1) for share in point)
        return _LEFT + across, _TOP + _SIDE - up

    def line(self, points: Sequence[Point], colour: str = NUMBER_COLOUR, width: float = 2) -> None:
        self.scene.strokes.append(Stroke(list(map(self.at, points)), colour=colour, width=width))

    def dots(self, points: Sequence[Point], colour: str = NUMBER_COLOUR) -> None:
        for x, y in map(self.at, points):
            self.scene.boxes.append(
                Box(x - _DOT, y - _DOT, 2 * _DOT, 2 * _DOT, colour, radius=_DOT)
            )


def _ticks(top: float) -> list[float]:
    step = round_step(top / 5 * 0.999)
    return [n * step for n in range(math.floor(top / step + 1e-9) + 1)]


def _round_top(highest: float) -> float:
    step = round_step(max(highest, 1e-6) / 5)
    return min(math.ceil(highest / step) * step or step, 1.0)


def ranking_charts(metrics: ClassEvaluation) -> list[Picture]:
    """None if the rows are all of one class."""
    if not metrics.roc:
        return []
    label, bands = plain_text(metrics.positive), metrics.bands
    caught = f"Share of {label} caught"
    roc = _Square("ROC curve", "Share of the other rows flagged", caught)
    roc.line([(0, 0), *metrics.roc])
    if len(metrics.per_class) == 2:
        own = metrics.labels.index(metrics.positive)
        other = metrics.per_class[1 - own]
        flagged = metrics.confusion[1 - own][own] / other.support
        roc.dots([(flagged, metrics.per_class[own].recall)], INK)

    gains = _Square("Gains", "Share of all rows, likeliest first", caught)
    steps = [(band.taken, band.captured) for band in bands]
    gains.line([(0, 0), *steps])
    gains.dots(steps)

    top = _round_top(max(max(band.predicted, band.high) for band in bands))
    calibration = _Square("Calibration", "Predicted probability", f"Rate of {label}", top)
    for band in bands:
        calibration.line([(band.predicted, band.low), (band.predicted, band.high)], width=1)
    calibration.dots([(band.predicted, band.rate) for band in bands])
    return [Picture(chart.scene) for chart in (roc, gains, calibration)]


def decision_chart(metrics: OutcomeEvaluation, colours: Mapping[Label, str]) -> Picture:
    """A bar for each decision's rate, with its interval, against the rate over all rows."""
    parts = [each for each in metrics.decisions if not math.isnan(each.rate)]
    names = [shortened(plain_text(each.decision), _LABEL, _BAR_NAME) for each in parts]
    left = max(text_width(name, _LABEL) for name in names) + 12
    top, first = _round_top(max(each.high for each in parts)), 34.0
    title = f"Rate of {plain_text(metrics.positive)} after each decision"
    bottom = first + _BAR_ROW * len(parts)
    width = max(left + _BAR_LENGTH + 60, text_width(title, _TITLE, True))
    scene = Scene(title, width, bottom + 22, texts=[Text(2, 16, title, _TITLE, bold=True)])

    def across(rate: float) -> float:
        return left + _BAR_LENGTH * rate / top

    for at, (each, name) in enumerate(zip(parts, names, strict=True)):
        y = first + _BAR_ROW * (at + 0.5)
        colour = next((c for label, c in colours.items() if label == each.decision), MUTED)
        scene.texts.append(Text(2, y + 4, name, _LABEL))
        scene.boxes.append(Box(left, y - 9, across(each.rate) - left, 18, colour))
        scene.boxes.append(
            Box(across(each.low), y - 0.75, across(each.high) - across(each.low), 1.5, INK)
        )
        scene.texts.append(
            Text(across(each.high) + 6, y + 4, percent(each.rate), _LABEL, bold=True)
        )
    overall = across(metrics.positive_rate)
    scene.strokes.append(Stroke([(overall, first - 4), (overall, bottom + 4)], True, INK))
    note = f"All rows: {percent(metrics.positive_rate)}"
    scene.texts.append(Text(max(overall, 50), bottom + 17, note, _TICK, MUTED, anchor="middle"))
    return Picture(scene)
