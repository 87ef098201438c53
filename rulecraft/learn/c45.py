"""C4.5 release 8 (Quinlan, 1993 and 1996), as Weka's J48 grows and prunes it."""

from dataclasses import dataclass
from statistics import NormalDist

from rulecraft.learn.dataset import Dataset, Fitted
from rulecraft.learn.multiway.fitting import fit_multiway
from rulecraft.learn.multiway.records import Pruning
from rulecraft.learn.settings import SingleTreeSettings, check_flag, check_number


@dataclass(frozen=True, kw_only=True)
class C45Settings(SingleTreeSettings):
    """See `rulecraft.C45Classifier`."""

    min_samples_leaf: float = 2
    confidence: float = 0.25
    prune: bool = True
    subtree_raising: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("confidence", self.confidence, above=0, at_most=0.5)
        check_flag("prune", self.prune)
        check_flag("subtree_raising", self.subtree_raising)


def fit_c45(data: Dataset, settings: C45Settings) -> Fitted:
    confidence = float(settings.confidence)
    z = -NormalDist().inv_cdf(confidence)
    pruning = Pruning(bool(settings.prune), bool(settings.subtree_raising), confidence, z)
    return fit_multiway(data, settings, c45=True, pruning=pruning)
