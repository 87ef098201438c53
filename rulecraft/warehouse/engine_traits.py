"""What grouping, sampling and writing need to know of each engine."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from rulecraft.errors import UnsupportedError

# A row's hash is a whole number below this, so a double holds it exactly.
HASH_RANGE = 2**52
_MASK = HASH_RANGE - 1
# SQLite has no hash function, so one is lent to the connection under this name.
SQLITE_HASH = "rulecraft_row_hash"


class Traits(NamedTuple):
    row_hash: Callable[[Sequence[str], int], str]  # Of some columns, and a seed.
    # Makes GROUP BY tell texts apart by their code points, whatever the column's collation.
    exact_text: str = "{}"
    one: str = "1e0"  # As a double, so that a product with it cannot overflow.
    has_transactional_ddl: bool = False
    create_table: str = "CREATE TABLE {} AS"
    rename_table: str = "ALTER TABLE {} RENAME TO {}"


def _listed(pattern: str, columns: Sequence[str], separator: str = ", ") -> str:
    return separator.join(map(pattern.format, columns))


def _sqlite_hash(columns: Sequence[str], seed: int) -> str:
    cells = _listed("quote({})", columns, " || ',' || ")
    return f"{SQLITE_HASH}('{seed},' || {cells})"


def _duckdb_hash(columns: Sequence[str], seed: int) -> str:
    return f"CAST(hash(hash({seed}, {_listed('{}', columns)})) >> 12 AS BIGINT)"


def _postgres_hash(columns: Sequence[str], seed: int) -> str:
    record = f"hash_record_extended(ROW({_listed('{}', columns)}), {seed})"
    return f"(hashint8extended({record}, {seed}) & {_MASK})"


def _mysql_hash(columns: Sequence[str], seed: int) -> str:
    cells = _listed("IFNULL(CAST({} AS BINARY), '')", columns)
    return f"CAST(CONV(LEFT(SHA2(CONCAT_WS(',', {seed}, {cells}), 256), 13), 16, 10) AS SIGNED)"


def _clickhouse_hash(columns: Sequence[str], seed: int) -> str:
    cells = _listed("ifNull(toString({}), '')", columns)
    return f"toInt64(bitShiftRight(sipHash64({seed}, {cells}), 12))"


def _spark_hash(columns: Sequence[str], seed: int) -> str:
    return f"(xxhash64({seed}, {_listed('{}', columns)}) & {_MASK})"


def _trino_hash(columns: Sequence[str], seed: int) -> str:
    cells = f"array_join(ARRAY['{seed}', {_listed('CAST({} AS VARCHAR)', columns)}], ',', '')"
    return f"bitwise_and(from_big_endian_64(xxhash64(to_utf8({cells}))), {_MASK})"


_TRAITS = {
    "sqlite": Traits(_sqlite_hash, "{} COLLATE BINARY", has_transactional_ddl=True),
    "duckdb": Traits(_duckdb_hash, 'CAST({} AS VARCHAR) COLLATE "C"', has_transactional_ddl=True),
    "postgres": Traits(
        _postgres_hash, '{}::text COLLATE "C"', "1::float8", has_transactional_ddl=True
    ),
    "mysql": Traits(_mysql_hash, "CAST(CONVERT({} USING utf8mb4) AS BINARY)"),
    "clickhouse": Traits(
        _clickhouse_hash,
        "toString({})",
        create_table="CREATE TABLE {} ENGINE = MergeTree ORDER BY tuple() AS",
        rename_table="RENAME TABLE {} TO {}",
    ),
    "spark": Traits(_spark_hash, "{} COLLATE UTF8_BINARY"),
    "trino": Traits(_trino_hash),
}


def traits_of(dialect: str) -> Traits:
    if dialect not in _TRAITS:
        raise UnsupportedError(f"rulecraft cannot work on a table in {dialect}.")
    return _TRAITS[dialect]
