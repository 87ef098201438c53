"""CART on indicator columns: the gain of each split, by Gini and by entropy."""

from pathlib import Path

import pandas as pd

import rulecraft as rc

stars = pd.read_csv(Path(__file__).with_name("stars.csv"))
# rulecraft needs no indicators. They are here so that each category gets its own figure.
X = pd.get_dummies(stars.drop(columns="y"))
by_gini = rc.CARTClassifier(trace=True).fit(X, stars["y"])
by_entropy = rc.CARTClassifier(criterion="entropy", trace=True).fit(X, stars["y"])
print(by_gini.trace_)
print(by_entropy.trace_)
