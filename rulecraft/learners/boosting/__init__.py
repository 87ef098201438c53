"""Gradient boosting on histograms, as in LightGBM and scikit-learn's HistGradientBoosting.

Method. Each round takes the gradient and hessian of the loss for every row, and grows a tree per
score, best leaf first. A node's histogram sums those derivatives by bin code. Only the smaller
child's is built from rows; the larger's is the parent's less that. A leaf takes a Newton step.
Derivatives are scaled to integers, so sums are exact, and no result depends on the threads.

Arrays (`workspace` has the details).

    bins.by_row       (row, column)      bin codes
    rows.scores       (output, row)      the raw scores so far
    rows.derivatives  (output, 2 * row)  a gradient, then a hessian
    shards.cells      (shard, 2 * cell)  one thread's histogram; a cell is one code of one column
    histograms.sums   (slot, 2, cell)    running sums over the codes, a slot for each waiting leaf

Modules: `fitting` runs the rounds. All threads run the one kernel in `growth`, where the leader
chooses each step (`planning`) and the team carries it out (`losses`, `scales`, `shards`, `search`).
"""

from rulecraft.learners.boosting.fitting import boosted_scores, fit_boosting
from rulecraft.learners.settings.ensembles import BoostingSettings

__all__ = ["BoostingSettings", "boosted_scores", "fit_boosting"]
