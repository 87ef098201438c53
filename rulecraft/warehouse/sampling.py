"""Samples that the engine draws, by a hash of each row's values and a seed.

So the same table gives the same sample in the same order, however the engine stores or scans it.
Equal rows have equal hashes. Where a table has many, they are counted first and drawn together.
"""

import math
import zlib
from collections.abc import Sequence
from hashlib import blake2b
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from rulecraft.warehouse.engine_traits import HASH_RANGE, SQLITE_HASH
from rulecraft.warehouse.queries import Query, plain

# A sample is taken to be spoilt by equal rows past these bounds.
_LEAST_DISTINCT_SHARE = 0.95
_STANDARD_ERRORS = 5


class Sample(NamedTuple):
    rows: pa.Table
    weights: NDArray[np.float64]  # How many rows of the table each stands for.


def uniform_sample(table: Query, columns: Sequence[str], size: int, n_rows: int) -> pa.Table:
    """About `size` of the table's `n_rows` rows."""
    columns = columns or list(table.types)[:1]
    return _Drawer(table, columns, None, [n_rows], size, seed=0).draw().rows


def stratified_sample(
    table: Query,
    columns: Sequence[str],
    by: str | None,
    counts: Sequence[int],
    size: int,
    seed: int,
) -> Sample:
    """About `size` rows, of which each value of the column `by` gets an equal share, or all of its
    rows if it has fewer. `counts` are the rows of each value. Rows with NULL there are left out."""
    return _Drawer(table, columns, by, counts, size, seed).draw()


def _quota(counts: Sequence[int], size: int) -> int:
    """The most rows that a stratum gives, such that all together give `size`."""
    for at, rows in enumerate(sorted(counts)):
        if rows * (len(counts) - at) > size:
            return max(size // (len(counts) - at), 1)
        size -= rows
    return max(counts, default=1)


class _Drawer:
    def __init__(
        self,
        table: Query,
        columns: Sequence[str],
        by: str | None,
        counts: Sequence[int],
        size: int,
        seed: int,
    ) -> None:
        self._table, self._columns = table, list(columns)
        self._quota = _quota(counts, size)
        self._expected = sum(min(rows, self._quota) for rows in counts)
        self._is_whole = self._expected == sum(counts)
        # Engines take seeds of 31 bits.
        self._hash = table.traits.row_hash(
            list(map(table.column, columns)), zlib.crc32(b"%d" % seed) >> 1
        )
        self._source, self._stratum_rows = table.source, str(sum(counts))
        if by is not None:
            key = table.column(by)
            strata = f"SELECT {key} AS k, COUNT(*) AS n FROM {table.source} GROUP BY {key}"
            self._source += f" JOIN ({strata}) AS strata ON {key} = strata.k"
            self._stratum_rows = "strata.n"
        self._is_stratified = by is not None
        if table.engine.dialect == "sqlite":
            table.engine.connection.create_function(SQLITE_HASH, 1, _text_hash, deterministic=True)

    def draw(self) -> Sample:
        rows = self._fetch(self._each_row())
        if not self._is_whole and self._is_spoilt(rows):
            rows = self._fetch(self._each_distinct_row())
        hashes, stratum_rows, copies = (np.asarray(c, np.float64) for c in rows.columns[-3:])
        # A row that stands `copies` times is drawn as often as their share, rounded at random.
        rate = np.minimum(self._quota / stratum_rows, 1)
        times = np.maximum(np.ceil(copies * rate - hashes / HASH_RANGE), 1).astype(np.intp)
        order = np.argsort(hashes, kind="stable")
        drawn = np.repeat(order, times[order])
        drawn = drawn[np.random.default_rng(0).permutation(len(drawn))]
        table = pa.table(rows.columns[:-3], names=self._columns).take(drawn)
        return Sample(table, 1 / rate[drawn])

    def _is_spoilt(self, rows: pa.Table) -> bool:
        is_off = abs(len(rows) - self._expected) > _STANDARD_ERRORS * math.sqrt(self._expected)
        return is_off or len(rows.columns[-3].unique()) < _LEAST_DISTINCT_SHARE * len(rows)

    def _listed(self, values: Sequence[str], *more: str) -> str:
        return ", ".join(f"{value} AS c{at}" for at, value in enumerate([*values, *more]))

    def _is_drawn(self, row_hash: str, copies: str) -> str:
        bound = f"{float(self._quota * HASH_RANGE):.17e}"
        return f"{row_hash} * {self._table.traits.one} * {self._stratum_rows} < {copies} * {bound}"

    def _each_row(self) -> str:
        listed = self._listed(
            list(map(self._table.exact, self._columns)), self._hash, self._stratum_rows, "1"
        )
        chosen = "" if self._is_whole else f" WHERE {self._is_drawn(self._hash, '1')}"
        return f"SELECT {listed} FROM {self._source}{chosen} LIMIT {2 * self._expected + 100}"

    def _each_distinct_row(self) -> str:
        values = list(map(self._table.exact, self._columns))
        keys = [*values, self._stratum_rows] if self._is_stratified else values
        least = f"MIN({self._hash})"
        return (
            f"SELECT {self._listed(values, least, self._stratum_rows, 'COUNT(*)')} "
            f"FROM {self._source} GROUP BY {', '.join(keys)} "
            f"HAVING {self._is_drawn(least, 'COUNT(*)')}"
        )

    def _fetch(self, sql: str) -> pa.Table:
        rows = self._table.engine.fetch(self._table.settings + sql)
        width = len(self._columns) + 3
        columns = list(zip(*rows, strict=True)) if rows else [()] * width
        return pa.table(list(map(_array, columns)), names=[f"c{at}" for at in range(width)])


def _array(cells: Sequence[Any]) -> pa.Array:
    try:
        array = pa.array(cells)
    except (pa.ArrowException, OverflowError):  # Mixed types, as SQLite allows, or an odd one.
        return pa.array([None if cell is None else str(plain(cell)) for cell in cells])
    return pa.array(map(plain, cells), pa.string()) if pa.types.is_binary(array.type) else array


def _text_hash(text: str) -> int:
    return int.from_bytes(blake2b(text.encode(), digest_size=8).digest()) % HASH_RANGE
