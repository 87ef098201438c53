"""The learners of few rules as estimators. docs/few-rules.md describes them."""

from rulecraft.estimators.base import TreeClassifier, TreeEstimator, TreeRegressor, parameters
from rulecraft.ir import Label
from rulecraft.learners.catalogue import LIST, SCORECARD, TREE
from rulecraft.learners.compact.settings import (
    CompactSettings,
    ListSettings,
    ScorecardSettings,
    TreeSettings,
)
from rulecraft.learners.settings import ClassWeight, MonotonicCst, RandomState


@parameters
class _FewRules(TreeEstimator):
    max_rules: int | None = CompactSettings.max_rules
    min_samples_leaf: float = CompactSettings.min_samples_leaf
    monotonic_cst: MonotonicCst = CompactSettings.monotonic_cst
    held_out_score: bool = CompactSettings.held_out_score
    n_jobs: int | None = CompactSettings.n_jobs
    random_state: RandomState = CompactSettings.random_state


@parameters
class CompactTreeClassifier(TreeClassifier, _FewRules):
    """A small tree, searched for and fitted to a boosted teacher. `n_rules_` is its size.

    Parameters
    ----------
    max_rules : the most rules, the last `otherwise` included. None leaves it to validation.
    max_depth : the most tests on any path, or None.
    min_samples_leaf : the training rows that each rule must have; a float is a share.
    monotonic_cst : 1, -1 or 0 for each column, or a mapping from name to that. The number, or the
        probability of the second of two classes, may then only rise (1) or fall (-1) with it.
    class_weight : "balanced", or a mapping from label to weight.
    held_out_score : whether to set `held_out_`, by learning again without each of some folds.
    n_jobs : the number of threads; -1 is every core. It never changes the rules.
    random_state : seeds the teacher and the folds.
    """

    _learner = TREE

    max_depth: int | None = TreeSettings.max_depth
    class_weight: ClassWeight = TreeSettings.class_weight


@parameters
class CompactTreeRegressor(TreeRegressor, _FewRules):
    """A small tree for a number. Its parameters are as in `CompactTreeClassifier`."""

    _learner = TREE

    max_depth: int | None = TreeSettings.max_depth


@parameters
class RuleListClassifier(TreeClassifier, _FewRules):
    """Ordered rules of a few tests each. The first that holds decides.

    Parameters
    ----------
    max_conditions : the most tests in a rule. A range or a set on one input is one test.
    find : a label. Every rule then gives it, and `otherwise` gives the likeliest other one.
    min_precision : with `find`, the share of each rule's training rows that must have the label.
    max_flagged : with `find`, the largest share of the training rows that the rules may flag.

    The others are as in `CompactTreeClassifier`.
    """

    _learner = LIST

    max_conditions: int = ListSettings.max_conditions
    find: Label | None = ListSettings.find
    min_precision: float | None = ListSettings.min_precision
    max_flagged: float | None = ListSettings.max_flagged
    class_weight: ClassWeight = ListSettings.class_weight


@parameters
class RuleListRegressor(TreeRegressor, _FewRules):
    """Ordered rules that each give a number. Its parameters are as in `RuleListClassifier`."""

    _learner = LIST

    max_conditions: int = ListSettings.max_conditions


@parameters
class ScorecardClassifier(TreeClassifier, _FewRules):
    """Rules that each add whole points. With two classes, more points favour the commoner one.

    Parameters
    ----------
    max_conditions : the most tests in a rule. With 1, it is a classic table of points.
    points_to_double : how many points double the odds. They are even at 500.

    The others are as in `CompactTreeClassifier`.
    """

    _learner = SCORECARD

    max_conditions: int = ScorecardSettings.max_conditions
    points_to_double: float = ScorecardSettings.points_to_double
    class_weight: ClassWeight = ScorecardSettings.class_weight


@parameters
class ScorecardRegressor(TreeRegressor, _FewRules):
    """Rules whose points add up to a number. A point is worth a power of ten.

    Its parameters are as in `ScorecardClassifier`.
    """

    _learner = SCORECARD

    max_conditions: int = ScorecardSettings.max_conditions
