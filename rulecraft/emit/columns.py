"""The names of output columns, which SQL and `score` share."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from numbers import Integral

from rulecraft.errors import LimitError, ParameterError, UnsupportedError
from rulecraft.ir import Ensemble, Label, Model

MOST_REASONS = 100


def label_text(label: Label) -> str:
    return str(label).lower() if isinstance(label, bool) else str(label)


@dataclass(frozen=True)
class OutputNames:
    prediction_column: str = "prediction"
    rule_column: str = "rule"
    proba_prefix: str = "p_"
    # One name per class, for labels that no prefix can tell apart, such as "a" and "A".
    proba_columns: Sequence[str] = ()

    def probabilities(self, classes: Sequence[Label]) -> list[str]:
        if not self.proba_columns:
            return [self.proba_prefix + label_text(label) for label in classes]
        if len(self.proba_columns) != len(classes):
            raise ParameterError(
                f"proba_columns (--proba-column) needs one name for each of the {len(classes)} "
                f"labels, and has {len(self.proba_columns)}."
            )
        return list(self.proba_columns)


def output_columns(
    model: Model,
    names: OutputNames,
    keep: Iterable[str] = (),
    proba: bool = False,
    rule: bool = False,
    reasons: int = 0,
    identity: Callable[[str], str] = str.casefold,
) -> list[str]:
    """The kept columns, the prediction and the declared outputs. Then, on request, the
    probabilities, the rule name and `reasons` columns of reasons.

    Two names with the same `identity` collide. An engine that shortens names passes its own.
    """
    if proba and not model.target.classes:
        raise UnsupportedError("These rules predict a number, so there are no probabilities.")
    if rule and isinstance(model.body, Ensemble):
        raise UnsupportedError("No single rule decides in an ensemble, so there is no rule name.")
    if isinstance(reasons, bool) or not isinstance(reasons, Integral) or reasons < 0:
        raise ParameterError(f"reasons (--reasons) is a number of columns, not {reasons!r}.")
    if reasons > MOST_REASONS:
        raise LimitError(f"reasons (--reasons) can be {MOST_REASONS} at most, not {reasons:,}.")
    columns = [(name, "keep (--keep)") for name in keep]
    columns.append((names.prediction_column, "prediction_column (--prediction-column)"))
    columns += [(output.name, "the output's name in the rules") for output in model.outputs]
    if proba:
        option = "proba_prefix or proba_columns (--proba-prefix, --proba-column)"
        columns += [(name, option) for name in names.probabilities(model.target.classes)]
    if rule:
        columns.append((names.rule_column, "rule_column (--rule-column)"))
    columns += [(f"reason_{number}", "") for number in range(1, reasons + 1)]
    seen: dict[str, tuple[str, str]] = {}
    for name, option in columns:
        if identity(name) in seen:
            other, other_option = seen[identity(name)]
            raise ParameterError(
                f"The output columns {other!r} and {name!r} would collide. "
                f"Change {option or other_option}."
            )
        seen[identity(name)] = name, option
    return [name for name, _ in columns]
