"""The engines, one record each. docs/sql-engines.md gives the reason for each choice."""

from rulecraft.emit.sql.dialect import Dialect
from rulecraft.emit.sql.dialects.bigquery import BIGQUERY
from rulecraft.emit.sql.dialects.clickhouse import CLICKHOUSE
from rulecraft.emit.sql.dialects.duckdb import DUCKDB
from rulecraft.emit.sql.dialects.mysql import MYSQL
from rulecraft.emit.sql.dialects.postgres import POSTGRES
from rulecraft.emit.sql.dialects.snowflake import SNOWFLAKE
from rulecraft.emit.sql.dialects.spark import SPARK
from rulecraft.emit.sql.dialects.sqlite import SQLITE
from rulecraft.emit.sql.dialects.trino import TRINO
from rulecraft.emit.sql.dialects.tsql import TSQL
from rulecraft.errors import ParameterError, did_you_mean

DIALECTS = {
    dialect.name: dialect
    for dialect in (
        *(SQLITE, DUCKDB, POSTGRES, MYSQL, CLICKHOUSE, SPARK, TRINO),
        *(BIGQUERY, SNOWFLAKE, TSQL),
    )
}


def dialect_named(name: str) -> Dialect:
    if name not in DIALECTS:
        raise ParameterError(
            f"There is no SQL dialect {name!r}.{did_you_mean(str(name), DIALECTS)} "
            f"The dialects are {', '.join(DIALECTS)}."
        )
    return DIALECTS[name]
