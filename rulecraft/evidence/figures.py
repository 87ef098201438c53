"""Figures spelled out and laid out in tables. The terminal and the report share these."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from rulecraft.emit.wording import plain_text, text_table
from rulecraft.evidence.ranking import Band
from rulecraft.evidence.segments import Group, Segment
from rulecraft.ir import Label
from rulecraft.support.counting import spell_count

UNDEFINED = "–"
_RATE_TITLES = {
    "error_rate": "Errors",
    "false_positive_rate": "False positives",
    "false_negative_rate": "False negatives",
    "mean_outcome": "Mean outcome",
    "mean_prediction": "Mean prediction",
    "rmse": "RMSE",
    "mae": "MAE",
}


class Table(NamedTuple):
    """The first `n_names` columns hold names, and the others figures."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    n_names: int = 1

    def to_text(self, most_rows: int | None = None) -> str:
        align = "<" * self.n_names + ">" * (len(self.header) - self.n_names)
        shown = self.rows[:most_rows]
        lines = text_table([self.header, *shown] if any(self.header) else shown, align)
        text = "\n".join(line.removeprefix("  ") for line in lines)
        more = len(self.rows) - len(shown)
        return f"{text}\n… and {more:,} more, which --json lists." if more else text


def percent(share: float, /) -> str:
    """A rate that is not 0 is never shown as 0.0%."""
    if math.isnan(share):
        return UNDEFINED
    return f"{100 * share:.2g}%" if 0 < share < 0.001 else f"{share:.1%}"


def decimal(figure: float, places: int = 4) -> str:
    return UNDEFINED if math.isnan(figure) else f"{figure:.{places}f}"


def amount(number: float, /) -> str:
    """A figure in the units of the outcome."""
    if math.isnan(number):
        return UNDEFINED
    return f"{number:,.0f}" if 1e5 <= abs(number) < 1e15 else f"{number:,.6g}"


def rate_title(positive: Label | None) -> str:
    return "Mean outcome" if positive is None else f"Rate of {plain_text(positive)}"


def spell_rate(part: Segment | Band, positive: Label | None) -> tuple[str, str]:
    """The rate or the mean, and its interval."""
    spell = amount if positive is None else percent
    is_bounded = math.isfinite(part.high - part.low)
    return spell(part.rate), f"{spell(part.low)} to {spell(part.high)}" if is_bounded else UNDEFINED


def segment_table(segments: Sequence[Segment], positive: Label | None) -> Table:
    names = {}
    if any(each.rule is not None for each in segments):
        names["Rule"] = [plain_text(each.rule) for each in segments]
    if any(each.decision is not None for each in segments):
        names["Decision"] = [
            "" if each.rule and each.decision is None else _decision(each.decision)
            for each in segments
        ]
    rows = [
        (
            *named,
            f"{each.rows:,}",
            percent(each.share),
            *spell_rate(each, positive),
            decimal(each.lift, 2),
        )
        for each, *named in zip(segments, *names.values(), strict=True)
    ]
    header = (*names, "Rows", "Share", rate_title(positive), "95% interval", "Lift")
    return Table(header, rows, len(names))


def _decision(value: Label | float | None) -> str:
    return amount(value) if isinstance(value, float) else plain_text(value)


def band_table(bands: Sequence[Band], positive: Label) -> Table:
    """Gains and calibration together."""
    header = ("Probability", "Rows", "Predicted", rate_title(positive), "95% interval", "Lift")
    rows = [
        (
            " to ".join(dict.fromkeys(map(percent, (band.lowest, band.highest)))),
            spell_count(band.rows),
            percent(band.predicted),
            *spell_rate(band, positive),
            decimal(band.lift, 2),
            percent(band.captured),
            percent(band.taken),
        )
        for band in bands
    ]
    return Table((*header, "Captured", "By a constant"), rows)


def group_tables(groups: Sequence[Group], positive: Label | None) -> list[Table]:
    """Decision rates, then outcomes and errors. Each figure has its ratio to the first group's."""
    spell = amount if positive is None else percent

    def cell(group: Group, figure: float, ratio: float) -> str:
        is_plain = group is groups[0] or math.isnan(ratio)
        return spell(figure) if is_plain else f"{spell(figure)} (×{ratio:.2f})"

    decisions, rates = [], []
    for group in groups:
        name = "(missing)" if group.group is None else plain_text(group.group)
        shares = [cell(group, p, group.decision_ratios[c]) for c, p in group.decisions.items()]
        decisions.append((name, f"{group.rows:,}", *shares))
        figures = [cell(group, rate, group.ratios[key]) for key, rate in group.rates.items()]
        rates.append((name, f"{group.rows:,}", *figures))
    given = [f"Given {plain_text(label)}" for label in groups[0].decisions]
    titles = [_RATE_TITLES.get(key) or rate_title(positive) for key in groups[0].rates]
    tables = [(given, decisions), (titles, rates)]
    return [Table(("Group", "Rows", *header), rows) for header, rows in tables if header]
