"""C4.5 release 8 (Quinlan, 1993 and 1996), as Weka's J48 grows and prunes it."""

from statistics import NormalDist

from rulecraft.learners.dataset import Dataset, Fitted
from rulecraft.learners.multiway.fitting import fit_multiway
from rulecraft.learners.multiway.workspace import Pruning
from rulecraft.learners.settings.single_trees import C45Settings


def fit_c45(data: Dataset, settings: C45Settings) -> Fitted:
    confidence = float(settings.confidence)
    z = -NormalDist().inv_cdf(confidence)
    pruning = Pruning(bool(settings.prune), bool(settings.subtree_raising), confidence, z)
    return fit_multiway(data, settings, c45=True, pruning=pruning)
