"""The settings that learners share, and checks that raise a ParameterError with the name."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, ClassVar, NoReturn

import numpy as np

from rulecraft.errors import ParameterError
from rulecraft.learn.criteria import CLASS_CRITERIA, CRITERIA
from rulecraft.support.threads import thread_count

ClassWeight = Mapping[Any, float] | str | None
RandomState = int | np.random.RandomState | np.random.Generator | None

_FEATURE_RULES = {"sqrt": math.sqrt, "auto": math.sqrt, "log2": math.log2}


def refuse(name: str, value: object, expected: str) -> NoReturn:
    raise ParameterError(f"{name} must be {expected}, not {value!r}.")


def is_whole(value: object) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def is_number(value: Any) -> bool:
    """Whether this is a finite number. Booleans are not."""
    finite = isinstance(value, Real) and (is_whole(value) or math.isfinite(value))
    return finite and not isinstance(value, bool)


def check_whole(
    name: str, value: Any, minimum: int, maximum: int | None = None, *, optional: bool = False
) -> None:
    """A whole number in a closed range; with `optional`, None too."""
    if optional and value is None:
        return
    # Kernels hold settings in 64 bits.
    if not is_whole(value) or not minimum <= value <= (2**62 if maximum is None else maximum):
        span = f"of at least {minimum}" if maximum is None else f"from {minimum} to {maximum}"
        refuse(name, value, f"{'None or ' * optional}a whole number {span}")


def check_number(
    name: str,
    value: Any,
    *,
    at_least: float = -math.inf,
    above: float = -math.inf,
    at_most: float = math.inf,
    below: float = math.inf,
    optional: bool = False,
) -> None:
    """A finite number within the bounds that are given; with `optional`, None too."""
    if optional and value is None:
        return
    if not (is_number(value) and at_least <= value <= at_most and above < value < below):
        bounds = {"at least": at_least, "above": above, "at most": at_most, "below": below}
        span = " and ".join(f"{word} {at:g}" for word, at in bounds.items() if math.isfinite(at))
        refuse(name, value, f"{'None or ' * optional}a number{f' that is {span}' * bool(span)}")


def check_choice(name: str, value: object, choices: Collection[str | None]) -> None:
    if not (value is None or isinstance(value, str)) or value not in choices:
        refuse(name, value, "one of " + ", ".join(map(repr, choices)))


def check_flag(name: str, value: object) -> None:
    if not isinstance(value, bool | np.bool_):
        refuse(name, value, "True or False")


def check_rows(name: str, value: Any, minimum: int) -> None:
    """A number of rows: a whole number, or a float that is a share of the training rows."""
    if not (value >= minimum if is_whole(value) else is_number(value) and 0 < value <= 1):
        refuse(name, value, f"a whole number of at least {minimum}, or a share from 0 to 1")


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
    generator = isinstance(value, np.random.RandomState | np.random.Generator)
    if not (value is None or generator or (is_whole(value) and 0 <= value < 2**63)):
        refuse("random_state", value, "None, a whole number of at least 0 or a NumPy generator")


def seed_of(random_state: RandomState) -> int:
    """One seed for a whole fit. As in scikit-learn, None draws from NumPy's global generator."""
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

    criterion: str | None = None  # None is Gini for classes and squared error for numbers.
    min_samples_split: float = 2
    min_weight_fraction_leaf: float = 0.0
    max_features: float | str | None = None
    max_leaf_nodes: int | None = None
    min_impurity_decrease: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.criterion is not None:
            check_choice("criterion", self.criterion, CRITERIA)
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
        choices = list(CLASS_CRITERIA) if n_classes else ["squared_error"]
        check_choice("criterion", self.criterion or choices[0], choices)
        return self.criterion or choices[0]
