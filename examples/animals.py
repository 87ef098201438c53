"""ID3 on five animals: the entropy after each possible split, and the three rules."""

from pathlib import Path

import pandas as pd

import rulecraft as rc

animals = pd.read_csv(Path(__file__).with_name("animals.csv"))
model = rc.ID3Classifier(trace=True).fit(animals.drop(columns=["名前", "分類"]), animals["分類"])
print(model.trace_)
print(rc.compile(model).to_text())
