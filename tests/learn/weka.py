"""Tables as Weka was given them, and Weka's printed trees to compare with."""

import math
import re

import pandas as pd

from tests.support import real_table, reference


def declared_table(name):
    """A reference table with the categories and class order that Weka had."""
    X, y = real_table(name)
    dtypes = {key: pd.CategoricalDtype(found) for key, found in reference(name)["levels"].items()}
    return X.astype({key: dtypes[key] for key in X if key in dtypes}), y.astype(dtypes[y.name])


def printed_nodes(tree):
    """Each line of a printed tree as (depth, condition, weight). J48's leaves have a weight."""
    nodes = []
    for line in tree.splitlines():
        condition, _, leaf = line.lstrip("| ").partition(": ")
        weight = re.search(r"\(([\d.]+)", leaf)
        if leaf != "null" and (weight is None or float(weight[1]) > 0):
            nodes.append((line.count("|") + 1, condition, weight and float(weight[1])))
    return nodes


def traced_nodes(model):
    """The nodes below the root of a fitted tree, in the form that `printed_nodes` gives."""
    return [
        (
            node.depth,
            re.sub('[`"]', "", node.branch),
            None if node.chosen else _as_printed(node.rows),
        )
        for node in model.trace_[1:]
    ]


def _as_printed(weight):
    return math.floor(weight * 100 + 0.5) / 100
