"""Random forests (Breiman, 2001) on binned columns.

Method. Each tree is one kernel call on its own bootstrap sample, and trees are spread over threads.
At a node, a few columns are drawn. For each, the node's rows are summed into a histogram by bin
code, and running sums over the codes that occur give the gain of every split. Text levels are first
put in order (`level_order`). The node's rows are then partitioned in place.

Arrays (`workspace` has the details).

    bins.by_column, by_row  (column, row), (row, column)  bin codes, read whichever way is cheaper
    samples                 (rows in the bag,)            row, weight and target; a node is a slice
    histogram.sums          (code, 2)                     weight, and weight times target
    histogram.cells         (code, class)                 weights, for the classes in the node

Modules: `fitting` runs the whole; `bags` draws the rows and scores those left out; `growth` is the
kernel, which calls `search` for each node and `scans` for each column.
"""

from rulecraft.learners.forest.fitting import fit_forest
from rulecraft.learners.settings.ensembles import ForestSettings

__all__ = ["ForestSettings", "fit_forest"]
