import runpy
import sys

import pandas as pd

import rulecraft as rc
from tests.support import EXAMPLES


def test_the_example_scores_a_partitioned_table(spark_session, tmp_path, monkeypatch):
    table = pd.read_csv(EXAMPLES / "penguins.csv")
    labels = table.pop("species")
    rules = rc.compile(rc.CARTClassifier(max_depth=4).fit(table, labels))
    rules.save(tmp_path / "model.rules")
    table.assign(id=table.index).to_parquet(tmp_path / "in", partition_cols=["island"])
    paths = [str(tmp_path / name) for name in ("model.rules", "in", "out")]
    monkeypatch.setattr(sys, "argv", ["spark_scoring.py", *paths, "id"])

    runpy.run_path(str(EXAMPLES / "spark_scoring.py"), run_name="__main__")

    scored = pd.read_parquet(tmp_path / "out").sort_values("id")
    assert scored["prediction"].tolist() == rules.predict(table).tolist()
    assert scored.filter(like="p_").to_numpy().tolist() == rules.predict_proba(table).tolist()
