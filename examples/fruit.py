"""A tree of depth 2 on colour and size, tested on six rows that it has not seen."""

from pathlib import Path

import pandas as pd

import rulecraft as rc

fruit = pd.read_csv(Path(__file__).with_name("fruit.csv"))
X, y = fruit[["色", "サイズ"]], fruit["フルーツ"]
test = fruit.index.isin([2, 11, 13, 20, 23, 25])
model = rc.CARTClassifier(max_depth=2).fit(X[~test], y[~test])
right = model.predict(X) == y
print(rc.compile(model).to_text())
print(f"Held-out rows: {right[test].sum()} of {test.sum()} right")
print(f"All rows: {right.sum()} of {len(y)} right")
