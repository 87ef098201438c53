"""ID3 (Quinlan, 1986): split by information gain until no split gains anything.

Numbers get thresholds, and rows with a missing value are shared among the branches, as in C4.5.
"""

from rulecraft.learners.dataset import Dataset, Fitted
from rulecraft.learners.multiway.fitting import fit_multiway
from rulecraft.learners.multiway.workspace import Pruning
from rulecraft.learners.settings.single_trees import Id3Settings


def fit_id3(data: Dataset, settings: Id3Settings) -> Fitted:
    return fit_multiway(data, settings, c45=False, pruning=Pruning())
