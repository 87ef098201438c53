"""From an ensemble's raw scores to its number or its probabilities, for one row."""

import math
from collections.abc import Sequence

from rulecraft.ir.nodes import Scoring


def linked(scores: Sequence[float], scoring: Scoring) -> tuple[float, ...]:
    """One value for each score."""
    scaled = [scoring.scale * (score - scoring.offset) for score in scores]
    match scoring.link:
        case "identity":
            return tuple(scaled)
        case "logistic":
            return tuple(1 / (1 + exp(-z)) for z in scaled)
        case "softmax":
            highest = max(scaled)
            powers = [exp(z - highest) for z in scaled]
            total = math.fsum(powers)
            return tuple(power / total for power in powers)
        case "exp":
            return tuple(map(exp, scaled))
        case "square":
            return tuple(z * abs(z) for z in scaled)


def class_probabilities(scores: Sequence[float], scoring: Scoring) -> tuple[float, ...]:
    """One probability for each class. A single score speaks for the favoured one of two."""
    shares = linked(scores, scoring)
    if len(shares) > 1:
        return shares
    return (1 - shares[0], shares[0]) if scoring.favoured else (shares[0], 1 - shares[0])


def winning_class(scores: Sequence[float], scoring: Scoring) -> int:
    if len(scores) > 1:
        return scores.index(max(scores))
    wins = scores[0] >= scoring.cutoff if scoring.cutoff_inclusive else scores[0] > scoring.cutoff
    return scoring.favoured if wins else 1 - scoring.favoured


def exp(power: float) -> float:
    try:
        return math.exp(power)
    except OverflowError:
        return math.inf
