"""The settings that several learners share, and how they are read against a table."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, TypeAlias

from rulecraft.learners.settings.checks import (
    check_choice,
    check_flag,
    check_number,
    check_rows,
    check_whole,
    is_number,
    is_whole,
    refuse,
)
from rulecraft.support.threads import thread_count

if TYPE_CHECKING:
    import numpy as np

ClassWeight = Mapping[Any, float] | str | None
RandomState: TypeAlias = "int | np.random.RandomState | np.random.Generator | None"
# For each column, or by name: 1 for increasing, -1 for decreasing and 0 for neither.
MonotonicCst = Mapping[str, int] | Collection[int] | None

CLASS_CRITERION, NUMBER_CRITERION = "gini", "squared_error"

_CLASS_CRITERIA = (CLASS_CRITERION, "entropy", "log_loss")
_FEATURE_RULES = {"sqrt": math.sqrt, "auto": math.sqrt, "log2": math.log2}


def row_count(value: float, n_rows: int, minimum: int = 1) -> int:
    """The rows that a setting accepted by `check_rows` stands for."""
    return (
        min(int(value), 2**31 - 1) if is_whole(value) else max(minimum, math.ceil(value * n_rows))
    )


def _check_class_weight(value: object, presets: Collection[str]) -> None:
    if isinstance(value, Mapping):
        for label, weight in value.items():
            check_number(f"class_weight[{label!r}]", weight, at_least=0)
    elif value is not None and not (isinstance(value, str) and value in presets):
        named = ", ".join(map(repr, presets))
        refuse("class_weight", value, f"None, {named} or a mapping from label to weight")


def _check_random_state(value: Any) -> None:
    import numpy as np

    generator = isinstance(value, np.random.RandomState | np.random.Generator)
    if not (value is None or generator or (is_whole(value) and 0 <= value < 2**63)):
        refuse("random_state", value, "None, a whole number of at least 0 or a NumPy generator")


def seed_of(random_state: RandomState) -> int:
    """One seed for a whole fit. As in scikit-learn, None draws from NumPy's global generator."""
    import numpy as np

    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31 - 1))
    if random_state is None or isinstance(random_state, np.random.RandomState):
        return int((random_state or np.random).randint(2**31 - 1))
    return int(random_state)


def feature_count(max_features: Any, n_inputs: int) -> int:
    """How many columns `max_features` lets a node search. Checks the setting too."""
    if max_features is None:
        return n_inputs
    if isinstance(max_features, str) and max_features in _FEATURE_RULES:
        return max(1, int(_FEATURE_RULES[max_features](n_inputs)))
    if is_whole(max_features) and max_features >= 1:
        return min(int(max_features), n_inputs)
    if not (is_number(max_features) and 0 < max_features <= 1):
        expected = "None, 'sqrt', 'log2', 'auto', a whole number of at least 1, or a share up to 1"
        refuse("max_features", max_features, expected)
    return max(1, int(max_features * n_inputs))


@dataclass(frozen=True, kw_only=True)
class Settings:
    """What every learner takes."""

    max_depth: int | None = None
    min_samples_leaf: float = 1
    class_weight: ClassWeight = None
    n_jobs: int | None = -1
    random_state: RandomState = 0

    weight_presets: ClassVar[tuple[str, ...]] = ("balanced",)

    def __post_init__(self) -> None:
        check_whole("max_depth", self.max_depth, 1, optional=True)
        check_rows("min_samples_leaf", self.min_samples_leaf, 1)
        _check_class_weight(self.class_weight, self.weight_presets)
        thread_count(self.n_jobs)
        _check_random_state(self.random_state)


@dataclass(frozen=True, kw_only=True)
class SingleTreeSettings(Settings):
    trace: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        check_flag("trace", self.trace)


@dataclass(frozen=True, kw_only=True)
class ImpuritySettings(Settings):
    """What CART and the forest share with scikit-learn's trees."""

    criterion: str | None = None  # None is CLASS_CRITERION or NUMBER_CRITERION, by the target.
    min_samples_split: float = 2
    min_weight_fraction_leaf: float = 0.0
    max_features: float | str | None = None
    max_leaf_nodes: int | None = None
    min_impurity_decrease: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.criterion is not None:
            check_choice("criterion", self.criterion, (*_CLASS_CRITERIA, NUMBER_CRITERION))
        check_rows("min_samples_split", self.min_samples_split, 2)
        check_number(
            "min_weight_fraction_leaf", self.min_weight_fraction_leaf, at_least=0, at_most=0.5
        )
        self.features_per_split(1, classify=True)
        check_whole("max_leaf_nodes", self.max_leaf_nodes, 2, optional=True)
        check_number("min_impurity_decrease", self.min_impurity_decrease, at_least=0)

    def features_per_split(self, n_inputs: int, classify: bool) -> int:
        return feature_count(self.max_features, n_inputs)

    def criterion_for(self, n_classes: int) -> str:
        choices = _CLASS_CRITERIA if n_classes else (NUMBER_CRITERION,)
        check_choice("criterion", self.criterion or choices[0], choices)
        return self.criterion or choices[0]
