"""What scikit-learn's wrappers get from the `decision_function` of the model inside them."""

from typing import Any

from msgspec.structs import replace

from rulecraft.errors import UnsupportedError
from rulecraft.ir import Ensemble, Model
from rulecraft.ir.validation import rebuilt


def with_decision_scores(rules: Model, estimator: Any) -> Model:
    """The rules of an estimator, such that their raw scores are its `decision_function`."""
    body = rules.body
    if not isinstance(body, Ensemble) or body.is_scorecard or body.scoring.offset:
        raise UnsupportedError(
            f"The decision_function of this {type(estimator).__name__} is not a sum of its trees."
        )
    if body.scoring.combine == "sum":
        return rules
    # In its random forest mode, LightGBM averages the trees only on the way to a probability.
    scale = body.scoring.scale / body.divisors()[0]
    scoring = replace(body.scoring, combine="sum", scale=scale)
    return rebuilt(rules, body=replace(body, scoring=scoring))
