"""ID3, C4.5 and CHAID as estimators."""

from rulecraft.estimators.base import SingleTree, TreeClassifier, TreeRegressor
from rulecraft.learn.c45 import C45Settings, fit_c45
from rulecraft.learn.chaid import ChaidSettings, fit_chaid
from rulecraft.learn.chaid.settings import Ordinal
from rulecraft.learn.id3 import Id3Settings, fit_id3
from rulecraft.learn.settings import ClassWeight, RandomState


class ID3Classifier(TreeClassifier, SingleTree):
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

    _settings = Id3Settings
    _learner = staticmethod(fit_id3)

    def __init__(
        self,
        *,
        max_depth: int | None = None,
        min_samples_leaf: float = 1,
        class_weight: ClassWeight = None,
        trace: bool = False,
        n_jobs: int | None = -1,
        random_state: RandomState = 0,
    ) -> None:
        self.max_depth = max_depth
        self.min_samples_leaf = min_samples_leaf
        self.class_weight = class_weight
        self.trace = trace
        self.n_jobs = n_jobs
        self.random_state = random_state


class C45Classifier(TreeClassifier, SingleTree):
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

    _settings = C45Settings
    _learner = staticmethod(fit_c45)

    def __init__(
        self,
        *,
        confidence: float = 0.25,
        min_samples_leaf: float = 2,
        prune: bool = True,
        subtree_raising: bool = True,
        max_depth: int | None = None,
        class_weight: ClassWeight = None,
        trace: bool = False,
        n_jobs: int | None = -1,
        random_state: RandomState = 0,
    ) -> None:
        self.confidence = confidence
        self.min_samples_leaf = min_samples_leaf
        self.prune = prune
        self.subtree_raising = subtree_raising
        self.max_depth = max_depth
        self.class_weight = class_weight
        self.trace = trace
        self.n_jobs = n_jobs
        self.random_state = random_state


class CHAIDClassifier(TreeClassifier, SingleTree):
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

    _settings = ChaidSettings
    _learner = staticmethod(fit_chaid)

    def __init__(
        self,
        *,
        max_depth: int | None = 3,
        min_samples_split: float = 30,
        min_samples_leaf: float = 10,
        alpha_merge: float = 0.05,
        alpha_split: float = 0.05,
        max_bins: int = 10,
        ordinal: Ordinal = None,
        class_weight: ClassWeight = None,
        trace: bool = False,
        n_jobs: int | None = -1,
        random_state: RandomState = 0,
    ) -> None:
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.alpha_merge = alpha_merge
        self.alpha_split = alpha_split
        self.max_bins = max_bins
        self.ordinal = ordinal
        self.class_weight = class_weight
        self.trace = trace
        self.n_jobs = n_jobs
        self.random_state = random_state


class CHAIDRegressor(TreeRegressor, SingleTree):
    """CHAID for a number, with the F test of equal means in place of chi-square.

    The parameters are those of `CHAIDClassifier`, without `class_weight`.
    """

    _settings = ChaidSettings
    _learner = staticmethod(fit_chaid)

    def __init__(
        self,
        *,
        max_depth: int | None = 3,
        min_samples_split: float = 30,
        min_samples_leaf: float = 10,
        alpha_merge: float = 0.05,
        alpha_split: float = 0.05,
        max_bins: int = 10,
        ordinal: Ordinal = None,
        trace: bool = False,
        n_jobs: int | None = -1,
        random_state: RandomState = 0,
    ) -> None:
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.alpha_merge = alpha_merge
        self.alpha_split = alpha_split
        self.max_bins = max_bins
        self.ordinal = ordinal
        self.trace = trace
        self.n_jobs = n_jobs
        self.random_state = random_state
