"""CHAID (Kass, 1980): merge the categories that do not differ, and split where most significant.

Method. Every column becomes categories, with numbers cut into bins. At a node, each column's two
most similar groups merge until all that remain differ significantly. The column with the smallest
p-value, after Bonferroni's adjustment, gets a branch per group.

Arrays.

    codes     (column, row)              categories, with missing as the last
    table     (category, 1 + class)      one column's weights at one node; for a number, 3 sums
    group_of  (all columns' categories,) the group that each one joined
    tests     (column,)                  the test of the final groups

Modules: `predictors` makes the categories, `merging` groups them with the p-values from
`significance`, and `fitting` builds the tree.
"""

from rulecraft.learners.chaid.fitting import fit_chaid
from rulecraft.learners.settings.single_trees import ChaidSettings

__all__ = ["ChaidSettings", "fit_chaid"]
