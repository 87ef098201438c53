"""PostgreSQL."""

from rulecraft.emit.sql import literals
from rulecraft.emit.sql.dialect import Dialect, Operators, Pair, Readings, Setting, boolean_words

_NOT_BLANK = "trim({x}::text) <> ''"
_NOT_TEXT = "bool,int2,int4,int8,float4,float8,numeric,money,bytea,date,time,timetz,timestamp,"
_NOT_TEXT += "timestamptz,interval"

POSTGRES = Dialect(
    name="postgres",
    title="PostgreSQL",
    quote=literals.postgres_name,
    case_sensitive=True,
    name_bytes=63,
    qualifies=False,  # t.count would call count(t).
    hidden_columns=frozenset({"tableoid", "xmin", "xmax", "cmin", "cmax", "ctid"}),
    number=literals.postgres_number,
    is_plain=lambda number: True,  # A numeric becomes a double by way of its exact digits.
    text=literals.postgres_text,
    infinity="'Infinity'::float8",
    types={"number": "float8", "text": "text", "boolean": "boolean", "date": "date"},
    readings=Readings(
        # Unlike ||, concat is not evaluated while planning, when a constant would set it off.
        stop="concat({message}, {x})::integer",
        stop_as_text="{stop}::text",
        text='{x}::text COLLATE "C"',
        number="NULLIF({x}::float8, 'NaN')",
        ordered_number="{x}::float8",
        casts_strictly=True,
        # COALESCE turns a domain into its base type.
        is_text=f"pg_typeof(COALESCE({{x}}, NULL)) <> ALL ('{{{{{_NOT_TEXT}}}}}'::regtype[])",
        # pg_typeof runs for each row, and this is settled while planning.
        number_is_text="COALESCE('01', {x})::text = '01'",
        numbers=(
            ("COALESCE('01', {x})::text <> '01' OR {x}::text ~* {decimal}", "{number}"),
            (_NOT_BLANK, "{stop}"),
        ),
        booleans=(*boolean_words("lower(trim({x}::text))"), (_NOT_BLANK, "{stop}::boolean")),
        dates=(
            ("pg_typeof({x}) IN ('date', 'timestamp') OR {x}::text ~ {iso_date}", "{x}::date"),
            (_NOT_BLANK, "{stop}::text::date"),
        ),
        whole_number=("{x}::text ~ {digits}", "split_part({x}::text, '.', 1)"),
        is_time="pg_typeof({x}) = 'time'::regtype",
        note="COALESCE('01', x) keeps its zero only if the column x is text.",
    ),
    tests_per_read=3,
    operators=Operators(
        nan_to_null="NULLIF({}, 'NaN')",
        extremes_skip_null=True,
        days_between="({0} - {1})::float8",
        text_tests={
            "starts with": "starts_with({0}, {1})",
            "ends with": "right({0}, length({1})) = {1}",
            "contains": "strpos({0}, {1}) > 0",
        },
        # Otherwise the result would sort by code point, and clash with the user's collation.
        results={"text": '{} COLLATE "default"'},
    ),
    has_bit_operators=True,
    underflow_raises=True,
    array="(ARRAY[{items}])[{index}]",
    scans_text_arrays=True,
    pair=Pair(literal="point '({}, {})'", halves=("{}[0]", "{}[1]")),
    barrier="OFFSET 0",
    # A stage with a set-returning function is never merged. A lateral subquery would do too, but
    # the planner caches it by every column that it mentions, which can cost 100 times the rules.
    open_barrier="generate_series(1, 1)",
    lateral="CROSS JOIN LATERAL",
    function_body="select",
    stage_terms=500,
    max_terms=1500,
    max_stages=200,
    max_columns=1600,
    settings=(
        Setting(
            name="jit",
            value="off",
            above_bytes=20_000,
            reason="PostgreSQL can take longer to compile a statement of this size than to run it",
        ),
    ),
)
