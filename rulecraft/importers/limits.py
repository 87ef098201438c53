"""Sizes past which an imported model is refused. docs/importing.md lists them for users."""

COLUMNS = 100_000
CLASSES = 10_000
NODES = 20_000_000
TREE_DEPTH = 10_000
# Category values, summed over the splits on one column.
LISTED_VALUES = 20_000_000
# Columns times category lists, in a LightGBM model that does not say which belongs to which.
CATEGORY_PAIRINGS = 25_000_000
