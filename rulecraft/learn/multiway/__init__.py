"""The tree that ID3 and C4.5 share: a branch per category, and fractional rows for gaps.

`table` codes the columns and `records` declares the arrays. `growing` builds the tree with
`scoring` and `dividing`; `pruning` simplifies it and routes missing values; `assembling` and
`tracing` turn it into a model and a trace. `fitting` runs these in order.
"""
