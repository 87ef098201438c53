"""CART (Breiman et al., 1984), with exact splits.

`presort` sorts each column once. `grower` runs the kernel in `growth` over threads; that kernel
divides a node's rows (`routing`, `partition`) and searches its columns (`search`, `scans`,
`row_scans`, `subsets`). `pruning` and `validation` choose a subtree, and `assembly` turns it into
`Trees`.
"""

from rulecraft.learn.cart.fit import fit_cart, pruning_path
from rulecraft.learn.settings.single_trees import CartSettings

__all__ = ["CartSettings", "fit_cart", "pruning_path"]
