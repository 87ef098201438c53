"""ID3, C4.5 and CHAID as estimators."""

from rulecraft.estimators.base import SingleTree, TreeClassifier, TreeRegressor, parameters
from rulecraft.learners.catalogue import C45, CHAID, ID3
from rulecraft.learners.settings import ClassWeight, RandomState
from rulecraft.learners.settings.single_trees import (
    C45Settings,
    ChaidSettings,
    Id3Settings,
    Ordinal,
)


@parameters
class ID3Classifier(SingleTree, TreeClassifier):
    """ID3: a branch per category, chosen by information gain, with no pruning.

    Parameters
    ----------
    max_depth : the most splits on any path, or None.
    min_samples_leaf : the rows that two branches of a split must each have; a float is a share.
    class_weight : "balanced", or a mapping from label to weight.
    trace : whether to record in `trace_` why each split won.
    n_jobs : the number of threads; -1 is every core. It never changes the tree.
    random_state : accepted so that all estimators take it. Nothing here is random.
    """

    _learner = ID3

    max_depth: int | None = Id3Settings.max_depth
    min_samples_leaf: float = Id3Settings.min_samples_leaf
    class_weight: ClassWeight = Id3Settings.class_weight
    trace: bool = Id3Settings.trace
    n_jobs: int | None = Id3Settings.n_jobs
    random_state: RandomState = Id3Settings.random_state


@parameters
class C45Classifier(SingleTree, TreeClassifier):
    """C4.5 release 8. It grows and prunes the tree that Weka's J48 does.

    In prediction, J48 blends the branches for a missing value. Here a missing value takes the
    one branch that gets most of the training rows with that gap right.

    Parameters
    ----------
    confidence : the confidence factor of pruning (J48's -C). Lower values prune more.
    min_samples_leaf : the rows that two branches of a split must each have (J48's -M).
    prune : whether to prune by estimated error. False is J48's -U.
    subtree_raising : whether pruning may replace a node by its largest branch.
    max_depth, class_weight, trace, n_jobs, random_state : as in `ID3Classifier`.
    """

    _learner = C45

    confidence: float = C45Settings.confidence
    min_samples_leaf: float = C45Settings.min_samples_leaf
    prune: bool = C45Settings.prune
    subtree_raising: bool = C45Settings.subtree_raising
    max_depth: int | None = C45Settings.max_depth
    class_weight: ClassWeight = C45Settings.class_weight
    trace: bool = C45Settings.trace
    n_jobs: int | None = C45Settings.n_jobs
    random_state: RandomState = C45Settings.random_state


@parameters
class _CHAID(SingleTree):
    _learner = CHAID

    max_depth: int | None = ChaidSettings.max_depth
    min_samples_split: float = ChaidSettings.min_samples_split
    min_samples_leaf: float = ChaidSettings.min_samples_leaf
    alpha_merge: float = ChaidSettings.alpha_merge
    alpha_split: float = ChaidSettings.alpha_split
    max_bins: int = ChaidSettings.max_bins
    ordinal: Ordinal = ChaidSettings.ordinal
    trace: bool = ChaidSettings.trace
    n_jobs: int | None = ChaidSettings.n_jobs
    random_state: RandomState = ChaidSettings.random_state


@parameters
class CHAIDClassifier(_CHAID, TreeClassifier):
    """CHAID: merges categories that do not differ, and splits on the most significant column.

    The test is Pearson's chi-square, with Bonferroni's adjustment for the merging.

    Parameters
    ----------
    max_depth : the most splits on any path, or None.
    min_samples_split : the rows that a node needs to be split; a float is a share.
    min_samples_leaf : a group with fewer rows joins the one most like it; a float is a share.
    alpha_merge : two groups merge while the p-value of their difference is above this.
    alpha_split : a node is split if its best adjusted p-value is at most this.
    max_bins : numbers and dates are first cut into this many bins of about equal size.
    ordinal : text columns in which only neighbours may merge: a list of names, or a mapping from
        name to the levels in order. Ordered categoricals are ordinal without it.
    class_weight, trace, n_jobs, random_state : as in `ID3Classifier`.
    """

    class_weight: ClassWeight = ChaidSettings.class_weight


@parameters
class CHAIDRegressor(_CHAID, TreeRegressor):
    """CHAID for a number, with the F test of equal means in place of chi-square.

    The parameters are those of `CHAIDClassifier`, without `class_weight`.
    """
