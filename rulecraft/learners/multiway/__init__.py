"""The tree that ID3 and C4.5 share: a branch per category, and fractional rows for missing values.

Method. Columns become whole-number codes. The tree grows a batch of nodes at a time: each column's
best split is scored by information gain or gain ratio, and the winner partitions the node's rows.
A row that lacks the tested value goes down every branch, with a share of its weight. Pruning then
walks the rows down the tree again, and also chooses one branch for missing values at each split.

Arrays (`workspace` has the records).

    table.codes  (column, row)   a category's index, or a value's rank
    entries      (entry,)        a row, its class, and the part of its weight that came this far
    parts        (node,)         the slices of `entries` that belong to each node of a batch
    scores       (column, node)  each column's best split
    tree.counts  (node, class)   weights

Modules, in the order that `fitting` uses them: `table`; `growth`, with `search` and `partition`;
`pruning`; and `assembly` and `tracing`, which give the results.
"""
