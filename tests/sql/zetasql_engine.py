"""BigQuery's dialect on ZetaSQL's reference evaluator, which is not the service itself."""

import json
from datetime import date, timedelta

from rulecraft.emit.sql import DIALECTS
from rulecraft.emit.sql.names import quote
from rulecraft.verification.engines import Engine


class ZetaSQL(Engine):
    dialect = "bigquery"

    def __init__(self):
        from zetasql import types
        from zetasql.api import CatalogBuilder
        from zetasql.core import ZetaSqlLocalService

        super().__init__(ZetaSqlLocalService.get_instance())
        language = types.LanguageOptions.maximum_features()
        functions = types.ZetaSQLBuiltinFunctionOptions(language_options=language)
        self._options = types.AnalyzerOptions(language_options=language)
        catalog = CatalogBuilder("empty").with_builtin_functions(functions).build()
        self._catalog = self.connection.register_catalog(simple_catalog=catalog).registered_id

    def _query(self, sql):
        service = self.connection
        prepared = service.prepare_query(
            sql=sql, options=self._options, registered_catalog_id=self._catalog
        ).prepared.prepared_query_id
        try:
            answer = service.evaluate_query(prepared_query_id=prepared).to_proto()
        finally:
            service.unprepare_query(prepared_query_id=prepared)
        return [tuple(map(_plain, row.cell)) for row in answer.content.table_data.row]

    def _query_on(self, scratch, sql):
        dialect = DIALECTS["bigquery"]
        fields = ", ".join(
            f"{quote(dialect, c.name)} {dialect.types[c.type]}" for c in scratch.columns
        )
        rows = ", ".join(f"STRUCT({', '.join(map(_cell, row))})" for row in scratch.rows)
        table = f"SELECT * FROM UNNEST(ARRAY<STRUCT<{fields}>>[{rows}])"
        return self._query(f"WITH {scratch.name} AS ({table}) SELECT * FROM (\n{sql}\n)")

    def _describe(self, select):
        raise NotImplementedError("The evaluator has no tables.")


def _cell(value):
    """Not through the emitter's literals, which would hide a fault in them."""
    if isinstance(value, str):
        return f"CAST(FROM_HEX('{value.encode().hex()}') AS STRING)"
    if isinstance(value, float):
        return f"CAST('{value!r}' AS FLOAT64)"
    return f"DATE '{value}'" if isinstance(value, date) else json.dumps(value)


def _plain(cell):
    field = cell.WhichOneof("value")
    value = field and getattr(cell, field)
    return date(1970, 1, 1) + timedelta(value) if field == "date_value" else value
