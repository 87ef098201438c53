"""CART (Breiman et al., 1984), with exact splits.

Method. Every column is sorted once. Splitting a node partitions each sorted column stably, so
both children stay sorted, and the best threshold of a column is one pass with running sums. Text
columns are searched for the best subset of their levels. The grown tree is then pruned by cost
complexity, at an alpha that cross-validation may choose.

Arrays (`workspace` has the details). A node owns the positions `start:stop` of each row axis.

    words                    (column, row) int64    a value's rank above its row's id, sorted
    rows, labels, residuals  (row,)                 by id, renumbered at each split
    nodes                    (2 * leaves - 1,)      records; a node's two children are adjacent

Modules, in the order that `fitting` uses them: `problem` scales the data; `presort` makes the
words; `allocation` and `scheduling` run the kernel in `growth` on threads; that kernel calls
`partition` and `search` (with `scans`, `row_scans`, `subsets` and `constraints`); `pruning` and
`cross_validation` (with `node_losses`) choose a subtree of the grown `tree`; `assembly` and
`tracing` give the results.
"""

from rulecraft.learners.cart.fitting import fit_cart, pruning_path
from rulecraft.learners.settings.single_trees import CartSettings

__all__ = ["CartSettings", "fit_cart", "pruning_path"]
