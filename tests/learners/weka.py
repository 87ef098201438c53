"""Tables as Weka was given them, and Weka's printed trees to compare with."""

import math
import re

import pandas as pd

from tests.support import reference, reference_table


def declared_table(name):
    """A reference table with Weka's categories. A class is its place in Weka's order."""
    X, y = reference_table(name)
    dtypes = {key: pd.CategoricalDtype(found) for key, found in reference(name)["levels"].items()}
    classes = y.astype(dtypes[y.name]).cat.codes.rename(y.name)
    return X.astype({key: dtypes[key] for key in X if key in dtypes}), classes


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
