"""Rules as SQL.

`statement` takes a `survey` of the model and checks the engine's limits; `selects`, `functions` and
`dbt` lay the statement out. Its columns go into `stages`, in this order: `reading` and `operands`
turn the table's columns into clean inputs, `lets` computes values, and `outputs` writes the
results, with `ensembles` and `links` for sums of trees. A block becomes the steps of a CASE
(`trees`, `cases`, `conditions`): in its own order if it is small, and else by way of `splits`.
All that differs between engines is in `dialects` and `literals`.
"""

from rulecraft.emit.sql.dbt import emit_dbt
from rulecraft.emit.sql.dialect import Dialect
from rulecraft.emit.sql.dialects import DIALECTS
from rulecraft.emit.sql.header import requested_settings
from rulecraft.emit.sql.statement import emit_sql, emit_sql_expression

__all__ = [
    "DIALECTS",
    "Dialect",
    "emit_dbt",
    "emit_sql",
    "emit_sql_expression",
    "requested_settings",
]
