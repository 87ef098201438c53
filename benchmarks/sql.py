"""Generated SQL: query time on real engines, and the time from model to SQL."""

import contextlib
import sqlite3
from functools import cache, partial
from importlib.util import find_spec

import duckdb
import numpy as np
import pyarrow as pa
from sklearn import ensemble, tree
from sklearn.base import is_classifier
from sklearn.pipeline import make_pipeline

import rulecraft as rc
from benchmarks.harness import OURS, Case, NotRun
from benchmarks.scoring import small_models

_ROWS = {"duckdb": 300_000, "sqlite": 100_000, "postgres": 100_000}


@cache
def _models():
    table, models = small_models()
    boosted = {"n_estimators": 50, "max_depth": 5, "max_features": 5, "random_state": 0}
    models["boosting, 50 of depth 5"] = ensemble.GradientBoostingClassifier(**boosted).fit(
        table.X, table.y
    )
    # Up to 256 rules, the SQL is written for the reader, and must still keep up with orbital's.
    for size in (32, 250):
        small = tree.DecisionTreeClassifier(max_leaf_nodes=size, random_state=0)
        models[f"tree, {size} rules"] = small.fit(table.X, table.y)
    regressors = {
        "regression tree, 250 rules": tree.DecisionTreeRegressor(
            max_leaf_nodes=250, random_state=0
        ),
        "regression tree, depth 10": tree.DecisionTreeRegressor(max_depth=10, random_state=0),
        "regression boosting, 50 of depth 5": ensemble.GradientBoostingRegressor(**boosted),
    }
    y = table.X @ np.random.default_rng(0).normal(size=table.X.shape[1])
    return table, models | {name: model.fit(table.X, y) for name, model in regressors.items()}


def _our_sql(model, dialect):
    return rc.compile(model).to_sql("t", dialect, proba=is_classifier(model))


def _orbital_sql(model, dialect):
    import orbital
    from orbital.types import DoubleColumnType

    features = {name: DoubleColumnType() for name in model.feature_names_in_}
    return orbital.export_sql("t", orbital.parse_pipeline(make_pipeline(model), features), dialect)


def _nested_sql(model, dialect):
    """What one would write by hand: a CASE per split, no care for NaN, and one value per tree."""

    def double(number):
        return f"'{float(number)!r}'::float8" if dialect == "postgres" else f"{number:.16e}"

    def case(nodes, node):
        if nodes.children_left[node] < 0:
            return double(nodes.value[node, 0, -1])
        test = f"x{nodes.feature[node]} <= {double(nodes.threshold[node])}"
        left, right = (
            case(nodes, side[node]) for side in (nodes.children_left, nodes.children_right)
        )
        return f"CASE WHEN {test} THEN {left} ELSE {right} END"

    trees = np.ravel(getattr(model, "estimators_", [model]))
    total = " + ".join(case(member.tree_, 0) for member in trees)
    if isinstance(model, ensemble.GradientBoostingRegressor):
        start = model.init_.constant_[0, 0]
        return f"SELECT {double(start)} + {double(model.learning_rate)} * ({total}) FROM t"
    if not is_classifier(model):
        return f"SELECT {total} FROM t"
    if isinstance(model, ensemble.GradientBoostingClassifier):
        start = np.log(model.init_.class_prior_[1] / model.init_.class_prior_[0])
        share = f"1 / (1 + exp(-({double(start)} + {double(model.learning_rate)} * ({total}))))"
    else:
        share = f"({total}) / {double(len(trees))}"
    barrier = {"sqlite": "LIMIT -1 OFFSET 0", "postgres": "OFFSET 0", "duckdb": ""}[dialect]
    label = "CASE WHEN p > 0.5 THEN 1 ELSE 0 END"
    return f"SELECT {label} AS y, 1 - p AS q, p FROM (SELECT {share} AS p FROM t {barrier}) AS s"


@contextlib.contextmanager
def _database(dialect, X):
    """Yields a connection on which `t` holds the rows."""
    if dialect == "duckdb":
        connection = duckdb.connect()
        connection.from_arrow(pa.Table.from_pandas(X, preserve_index=False)).create("t")
        yield connection
    elif dialect == "sqlite":
        connection = sqlite3.connect(":memory:")
        X.to_sql("t", connection, index=False)
        yield connection
    else:
        import psycopg

        from tests.engines import postgres_server

        with postgres_server() as url, psycopg.connect(url, autocommit=True) as connection:
            connection.execute(f"CREATE TABLE t ({', '.join(f'{name} float8' for name in X)})")
            with connection.cursor().copy("COPY t FROM STDIN (FORMAT csv)") as copy:
                copy.write(X.to_csv(index=False, header=False))
            # The server is not pinned to cores, and JIT slows every contender.
            connection.execute("ANALYZE t; SET max_parallel_workers_per_gather = 0; SET jit = off")
            yield connection


def _query(connection, dialect, write_sql, model):
    def prepare(threads):
        sql = write_sql(model, dialect)
        if dialect == "duckdb":
            connection.execute(f"SET threads = {threads}")
        # Averaging every column makes the engine compute all of them, and send only one row.
        names = "yqp" if is_classifier(model) else "y"
        means = ", ".join(f"avg({name})" for name in names)
        totals = f"WITH r({', '.join(names)}) AS (\n{sql}\n) SELECT {means} FROM r"

        def run():
            try:
                return connection.execute(totals).fetchone()
            except Exception as error:  # Drivers share no base class.
                raise NotRun(str(error).splitlines()[0][:60]) from None

        return run

    return prepare


def _has_postgres():
    if not (find_spec("psycopg") and find_spec("pytest")):
        return False
    from tests.engines import find_initdb

    return find_initdb() is not None


def query(options):
    """SQL query time for a number, or for the label and both probabilities"""
    table, models = _models()
    writers = {OURS: _our_sql, "orbital": _orbital_sql, "nested CASE": _nested_sql}
    for dialect in filter(options.wants, _ROWS):
        if dialect == "postgres" and not _has_postgres():
            print("\nPostgreSQL: not run, since it needs the server, psycopg and pytest.")
            continue
        rows = min(_ROWS[dialect], max(options.rows))
        X = table.X_test.iloc[np.arange(rows) % len(table.X_test)]
        with _database(dialect, X) as connection:
            for name, model in models.items():
                queries = {who: _query(connection, dialect, w, model) for who, w in writers.items()}
                yield Case(
                    f"{dialect}, {rows:,} rows, {name}", queries, answers=list, serial={OURS}
                )


def generate(options):
    """From a fitted scikit-learn model to DuckDB SQL"""
    for name, model in _models()[1].items():
        contenders = {
            who: lambda threads, write=write, model=model: partial(write, model, "duckdb")
            for who, write in ((OURS, _our_sql), ("orbital", _orbital_sql))
        }
        yield Case(name, contenders, serial={OURS})
