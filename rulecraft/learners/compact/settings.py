"""The settings of the tree, the list and the scorecard."""

from dataclasses import dataclass

from rulecraft.errors import ParameterError
from rulecraft.ir import Label
from rulecraft.learners.settings import (
    ClassWeight,
    MonotonicCst,
    RandomState,
    Settings,
    check_flag,
    check_monotonic,
    check_number,
    check_whole,
    refuse,
)

# The searches take time in the square of the rules. Past these, nobody reads them either.
MOST_RULES = 256
MOST_CONDITIONS = 8
# The teacher grows a tree a round for each class, and each rule states every class's probability.
MOST_CLASSES = 100


@dataclass(frozen=True, kw_only=True)
class CompactSettings:
    max_rules: int | None = None  # None leaves the number to validation.
    min_samples_leaf: float = 5
    monotonic_cst: MonotonicCst = None
    class_weight: ClassWeight = None
    held_out_score: bool = False
    n_jobs: int | None = -1
    random_state: RandomState = 0

    def __post_init__(self) -> None:
        # Lists and scorecards have no depth, so these are checked by `Settings`, not inherited.
        Settings(
            min_samples_leaf=self.min_samples_leaf,
            class_weight=self.class_weight,
            n_jobs=self.n_jobs,
            random_state=self.random_state,
        )
        check_whole("max_rules", self.max_rules, 1, MOST_RULES, optional=True)
        check_monotonic(self.monotonic_cst)
        check_flag("held_out_score", self.held_out_score)


@dataclass(frozen=True, kw_only=True)
class TreeSettings(CompactSettings):
    max_depth: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_whole("max_depth", self.max_depth, 1, optional=True)


@dataclass(frozen=True, kw_only=True)
class _RuleSettings(CompactSettings):
    max_conditions: int = 3

    def __post_init__(self) -> None:
        super().__post_init__()
        check_whole("max_conditions", self.max_conditions, 1, MOST_CONDITIONS)


@dataclass(frozen=True, kw_only=True)
class ListSettings(_RuleSettings):
    find: Label | None = None
    min_precision: float | None = None
    max_flagged: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("min_precision", self.min_precision, above=0, at_most=1, optional=True)
        check_number("max_flagged", self.max_flagged, above=0, below=1, optional=True)
        if self.find is None:
            for name in ("min_precision", "max_flagged"):
                if getattr(self, name) is not None:
                    raise ParameterError(f"{name} needs find, the label to look for.")
        elif self.class_weight is not None:
            refuse("class_weight", self.class_weight, "None with find, to keep precision true")


@dataclass(frozen=True, kw_only=True)
class ScorecardSettings(_RuleSettings):
    points_to_double: float = 20

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("points_to_double", self.points_to_double, at_least=1, at_most=1000)
