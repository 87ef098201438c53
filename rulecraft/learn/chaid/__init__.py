"""CHAID (Kass, 1980): merge the categories that do not differ, and split where most significant.

`predictors` turns columns into categories, `merging` groups them at a node with the tests in
`significance`, and `growing` builds the tree.
"""

from rulecraft.learn.chaid.growing import fit_chaid
from rulecraft.learn.settings.single_trees import ChaidSettings

__all__ = ["ChaidSettings", "fit_chaid"]
