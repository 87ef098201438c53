"""Rules as SQL.

`statement` picks the shape from a `survey` of the model, and checks the engine's limits. `outputs`,
`ensembles` and `links` write the columns into `stages`. A block becomes `splits`, then the steps of
a CASE (`trees`, `cases`), whose `conditions` read their `operands`. All that differs between
engines is in `dialects` and `literals`.
"""

from rulecraft.emit.sql.dialect import Dialect
from rulecraft.emit.sql.dialects import DIALECTS
from rulecraft.emit.sql.settings import requested_settings
from rulecraft.emit.sql.statement import emit_sql, emit_sql_expression

__all__ = ["DIALECTS", "Dialect", "emit_sql", "emit_sql_expression", "requested_settings"]
