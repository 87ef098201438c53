"""Tables that stay in their engine: time, memory, and the accuracy that a sample costs.

python -m benchmarks.warehouse parquet|postgres|spark|memory [--rows N] [--folder DIR]
"""

import argparse
import logging
import resource
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import rulecraft as rc

COLUMNS = [f"x{number}" for number in range(20)]
_PART_ROWS = 500_000


def part(seed, n_rows=_PART_ROWS):
    """Numbers with three decimals, and a class that about 3 rows in 100 have."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, len(COLUMNS))).round(3)
    risk = X[:, 0] + 0.8 * X[:, 1] * (X[:, 2] > 0) - 0.6 * np.abs(X[:, 3]) + 0.4 * X[:, 4] - 3.7
    return pd.DataFrame(X, columns=COLUMNS).assign(y=(random.logistic(size=n_rows) < risk) * 1)


def parts(folder, n_rows):
    """A folder of Parquet files, which is kept for the next run."""
    path = Path(folder, f"rows-{n_rows}")
    path.mkdir(parents=True, exist_ok=True)
    for number, start in enumerate(range(0, n_rows, _PART_ROWS), 1):
        if not (file := path / f"part-{number}.parquet").exists():
            part(number, min(_PART_ROWS, n_rows - start)).to_parquet(file)
    return path


def timed(what, work):
    start = time.perf_counter()
    result = work()
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(
        f"{what}: {time.perf_counter() - start:.1f} s, peak so far {megabytes:,.0f} MB", flush=True
    )
    return result


def learned(what, data):
    rules = timed(what, lambda: rc.learn(data, "y", max_rules=16, score=False))
    print(f"  held-out AUC {rc.evaluate(rules, part(0)).auc:.4f} with {rules.n_rules} rules")
    return rules


def whole_job(table):
    rules = learned("learn", table)
    timed("evaluate", lambda: rc.evaluate(rules, table))
    timed("monitor", lambda: rc.monitor(rules, table))


def parquet(path):
    from rulecraft.warehouse.table import ParquetTable

    whole_job(ParquetTable(path))


def memory(path):
    learned("learn from a sample", path)
    learned("learn from all rows in memory", pd.read_parquet(path))


def postgres(path):
    import duckdb
    import psycopg

    from tests.engines import postgres_server

    with postgres_server() as url, psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"CREATE UNLOGGED TABLE t ({' float8, '.join(COLUMNS)} float8, y int)")
        with tempfile.NamedTemporaryFile() as text:
            for file in path.iterdir():
                duckdb.read_parquet(str(file)).write_csv(
                    text.name, header=False, use_tmp_file=False
                )
                with connection.cursor().copy("COPY t FROM STDIN (FORMAT csv)") as copy:
                    copy.write(Path(text.name).read_bytes())
        connection.execute("ANALYZE t")
        whole_job(rc.Table(connection, "t"))


def spark(path):
    from pyspark.ml.classification import DecisionTreeClassifier
    from pyspark.ml.feature import VectorAssembler
    from pyspark.ml.functions import vector_to_array
    from pyspark.sql import SparkSession
    from sklearn.metrics import roc_auc_score

    settings = {
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.memory": "4g",
        "spark.sql.shuffle.partitions": "2",
        "spark.log.level": "OFF",
    }
    session = SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()
    rows = session.read.parquet(str(path))
    rows.createTempView("t")
    features = VectorAssembler(inputCols=COLUMNS, outputCol="features")
    tree = DecisionTreeClassifier(labelCol="y", maxDepth=4)
    # Both run once on a few rows first, so that neither pays for warming up the JVM.
    tree.fit(features.transform(rows.limit(20_000)))
    few = rc.Table(session, query="SELECT * FROM t WHERE x19 > 2.5")
    rc.learn(few, "y", max_rules=16, score=False, sample_rows=2_000)
    whole_job(rc.Table(session, "t"))
    model = timed("MLlib's tree of depth 4", lambda: tree.fit(features.transform(rows)))
    scored = model.transform(features.transform(session.createDataFrame(part(0, 100_000))))
    found = scored.select("y", vector_to_array("probability")[1].alias("p")).toPandas()
    print(f"  held-out AUC {roc_auc_score(found['y'], found['p']):.4f}")


def main():
    jobs = {job.__name__: job for job in (parquet, memory, postgres, spark)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("--rows", type=int, default=2_000_000)
    parser.add_argument("--folder", help="keep the generated table here")
    options = parser.parse_args()
    logging.getLogger("rulecraft").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as scratch:
        jobs[options.job](parts(options.folder or scratch, options.rows))


if __name__ == "__main__":
    main()
