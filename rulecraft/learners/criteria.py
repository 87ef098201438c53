"""Measures of impurity, as pieces for the learners' kernels.

A node's *mass* is its impurity times its weight, so that the gain of a split is the parent's mass
less the children's. Entropy is in bits. Nothing here allocates.
"""

import math

from rulecraft.kernels import inlined

GINI, ENTROPY, SQUARED_ERROR = range(3)
CRITERIA = {"gini": GINI, "entropy": ENTROPY, "log_loss": ENTROPY, "squared_error": SQUARED_ERROR}


@inlined
def xlog2x(x: float) -> float:
    return x * math.log2(x) if x > 0.0 else 0.0


@inlined
def class_term(weight: float, criterion: int) -> float:
    """What one class contributes to the `terms` of `class_mass`."""
    return weight * weight if criterion == GINI else xlog2x(weight)


@inlined
def class_mass(terms: float, weight: float, criterion: int) -> float:
    """The mass of a node of positive `weight`, from the sum of its classes' terms."""
    return weight - terms / weight if criterion == GINI else xlog2x(weight) - terms


@inlined
def squared_error_gain(left_sum: float, left_weight: float, weight: float) -> float:
    """The fall in squared error, given the left side's weighted sum of `y - mean`.

    Sums about the node's mean lose nothing to a large offset in `y`. For two classes coded as
    0 and 1, the Gini gain is twice this.
    """
    return left_sum * left_sum * weight / (left_weight * (weight - left_weight))
