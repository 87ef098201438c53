"""From an ensemble's raw scores to its prediction and probabilities."""

import math
from dataclasses import dataclass, field

from rulecraft.emit.sql.cases import flat_case, one_line_case
from rulecraft.emit.sql.conditions import grouped
from rulecraft.emit.sql.dialect import Dialect
from rulecraft.emit.sql.ensembles import (
    TINY,
    Extent,
    raw_scores,
    score_expression,
    unless_underflow,
)
from rulecraft.emit.sql.writer import Writer
from rulecraft.ir import Ensemble, Model

# Some engines raise an error where EXP overflows or underflows. Within this, none does.
_SAFE_POWER = 700.0
_LOWEST_POWER, _HIGHEST_POWER = -745.0, 709.782712893384
_LARGEST_SQUARING_TO_ZERO = 1.5717277847026285e-162


@dataclass
class Predicted:
    value: str
    probabilities: list[str] = field(default_factory=list)
    scores: list[str] = field(default_factory=list)


def is_one_expression(ensemble: Ensemble, dialect: Dialect, max_terms: int) -> bool:
    """Whether the prediction can be written with no stages, and still each tree only once."""
    scoring, extent = ensemble.scoring, Extent(ensemble)
    if len(scoring.start) > 1 or len(ensemble.members) > max_terms or scoring.link == "square":
        return False
    if scoring.link == "exp" and extent.highest > _SAFE_POWER:
        return False
    can_underflow = scoring.combine == "mean" or scoring.scale != 1
    return not (dialect.underflow_raises and can_underflow and extent.has_tiny)


def guarded_exp(writer: Writer, power: str) -> str:
    number, infinity = writer.number, writer.dialect.infinity
    arms = [(f"{power} < {number(_LOWEST_POWER)}", number(0.0))]
    if infinity:  # An engine without one raises an error, which is all that it can do.
        arms.append((f"{power} > {number(_HIGHEST_POWER)}", infinity))
    return one_line_case(arms, f"EXP({power})")


class Link:
    """Writes the outputs of one ensemble. `margin` is the indentation of the final columns."""

    def __init__(self, writer: Writer, model: Model, margin: int) -> None:
        assert isinstance(model.body, Ensemble)
        self._writer = writer
        self._number = writer.number
        self._ensemble = model.body
        self._scoring = model.body.scoring
        self._extent = Extent(model.body)
        self._labels = [writer.literal(label) for label in model.target.classes]
        self._margin = margin

    def expression(self, share: float) -> str:
        """The prediction of an ensemble that `is_one_expression`."""
        margin = self._margin + bool(self._labels)
        return self._value([score_expression(self._writer, self._ensemble, margin, share)])

    def staged(self, proba: bool) -> Predicted:
        scores = raw_scores(self._writer, self._ensemble)
        return Predicted(self._value(scores), self._probabilities(scores) if proba else [], scores)

    def _value(self, scores: list[str]) -> str:
        labels, scoring = self._labels, self._scoring
        if not labels:
            return self._linked(scores[0])
        if len(scores) == 1:
            op = ">=" if scoring.cutoff_inclusive else ">"
            test = f"{scores[0]} {op} {self._writer.operands.threshold(scoring.cutoff)}"
            winner, loser = labels[scoring.favoured], labels[1 - scoring.favoured]
            return flat_case([(test, winner)], loser, self._margin)
        if len(scores) == 2:
            return flat_case([(f"{scores[0]} >= {scores[1]}", labels[0])], labels[1], self._margin)
        arms = list(zip(scores[:-1], labels[:-1], strict=True))
        return flat_case(arms, labels[-1], self._margin, subject=self._greatest(scores))

    def _greatest(self, values: list[str]) -> str:
        greatest = self._writer.dialect.operators.greatest
        return f"{greatest}({grouped(', ', values, greatest)})"

    def _probabilities(self, scores: list[str]) -> list[str]:
        if len(scores) == 1:
            favoured = self._linked(scores[0])
            other = f"{self._number(1.0)} - {favoured}"
            return [other, favoured] if self._scoring.favoured else [favoured, other]
        if self._scoring.link != "softmax":
            return [self._linked(score) for score in scores]
        define, floor = self._writer.define, self._number(-_SAFE_POWER)
        scaled = [self._scaled(score) for score in scores]
        top = define("top", self._greatest(scaled), "scores")
        exponents = (self._greatest([f"{z} - {top}", floor]) for z in scaled)
        powers = [define("power", f"EXP({exponent})", "scores") for exponent in exponents]
        total = define("total", grouped(" + ", powers), "scores")
        return [f"{power} / {total}" for power in powers]

    def _scaled(self, score: str) -> str:
        """The link's argument."""
        offset, scale = self._scoring.offset, self._scoring.scale
        if offset:
            score = f"({score} - {self._number(offset)})"
        if scale == 1:
            return score
        product = f"({self._number(scale)} * {score})"
        return unless_underflow(self._writer, self._extent, score, product, self._zero_below(scale))

    def _zero_below(self, scale: float) -> float:
        """Up to here a score times the scale is 0, or so near that it makes no difference."""
        if self._scoring.link in ("identity", "square"):
            return math.ulp(0.0) * math.floor(0.5 / abs(scale))
        return TINY

    def _linked(self, score: str) -> str:
        link, one, z = self._scoring.link, self._number(1.0), self._scaled(score)
        is_safe = link in ("logistic", "exp") and self._extent.highest <= _SAFE_POWER
        if link == "logistic":
            return f"{one} / ({one} + EXP({f'-{z}' if is_safe else self._clamped(f'-{z}')}))"
        if link == "exp":
            return f"EXP({z})" if is_safe else guarded_exp(self._writer, z)
        if link == "square":
            squared = f"{z} * ABS({z})"
            return unless_underflow(
                self._writer, self._extent, z, squared, _LARGEST_SQUARING_TO_ZERO
            )
        return z

    def _clamped(self, power: str) -> str:
        raised = self._greatest([power, self._number(-_SAFE_POWER)])
        return f"{self._writer.dialect.operators.least}({raised}, {self._number(_SAFE_POWER)})"
