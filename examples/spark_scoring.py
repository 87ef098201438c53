"""Score a Parquet table on Spark. The rules become one query, so no Python runs on the workers.

spark-submit examples/spark_scoring.py MODEL INPUT OUTPUT [KEPT_COLUMN ...]
"""

import sys

from pyspark.sql import SparkSession

import rulecraft as rc


def score(spark, rules, source, destination, keep=()):
    spark.read.parquet(source).createOrReplaceTempView("to_score")
    sql = rules.to_sql("to_score", "spark", keep=keep, proba=len(rules.classes) > 0)
    spark.sql(sql).write.parquet(destination)


if __name__ == "__main__":
    model, source, destination, *keep = sys.argv[1:]
    score(SparkSession.builder.getOrCreate(), rc.load(model), source, destination, keep)
