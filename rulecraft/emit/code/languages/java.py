"""Java 11."""

from rulecraft.emit.code.language import C_FAMILY, COMPILED, Language, Options, helper_calls, words
from rulecraft.emit.code.names import camel_case
from rulecraft.emit.code.texts import line_remark, utf16_ascii, utf16_text

_KEYWORDS = words(
    """abstract assert boolean break byte case catch char class const continue default do double
    else enum extends false final finally float for goto if implements import instanceof int
    interface long native new null package private protected public return short static strictfp
    super switch synchronized this throw throws transient true try void volatile while java"""
)

LANGUAGE = Language(
    folder="java",
    # An operation takes at most 24 bytes, and HotSpot compiles methods of up to 8,000.
    limits=COMPILED._replace(largest_function=300),
    patterns={
        **C_FAMILY,
        **helper_calls(camel_case),
        **{f"input_{kind}": "row.{0}" for kind in ("number", "text", "boolean")},
        **{f"equals_{kind}": "{1}.equals({0})" for kind in ("text", "boolean")},
        **{f"differs_{kind}": "!{1}.equals({0})" for kind in ("text", "boolean")},
        **{f"coalesce_{kind}": "coalesce({0}, {1})" for kind in ("text", "boolean")},
        **{name: f"Math.{name}({{0}})" for name in ("abs", "floor", "ceil", "exp")},
        "input_date": "day(row.{0})",
        "missing_number": "Double.isNaN({0})",
        "present_number": "!Double.isNaN({0})",
        "in_text": "{1}.containsKey({0})",
        "not_in_text": "!{1}.containsKey({0})",
        "as_boolean": "Boolean.valueOf({0})",
        "min": "Math.min({0}, {1})",
        "max": "Math.max({0}, {1})",
        "label": "CLASSES.get({0})",
        "export_date": "date({0})",
        "long_text": 'String.join("", {0})',
        "true": "Boolean.TRUE",
        "false": "Boolean.FALSE",
        "no_number": "Double.NaN",
        "infinity": "Double.POSITIVE_INFINITY",
        "step_reason": "reasons.add({0});",
        "type_number": "double",
        "type_date": "double",
        "type_text": "String",
        "type_boolean": "Boolean",
        "type_truth": "boolean",
        "type_integer": "int",
        "type_scores": "double[]",
    },
    escape=utf16_text,
    remark=line_remark,
    identifier=camel_case,
    function_name=camel_case,
    table_name=str.upper,
    reserved=_KEYWORDS,
    reserved_for_options=_KEYWORDS
    | words(
        """ArrayList Arrays Boolean Cells Collections Collectors DateTimeException Decision Double
        HashMap IllegalArgumentException IllegalStateException Integer LinkedHashMap List LocalDate
        LocalDateTime Long Map MaskedTrees Math Number Object Packed Pattern Row String System
        Values WalkedTrees permits record sealed var yield"""
    ),
    options=Options(name="Model", package="", unicode=False),
    has_dotted_packages=True,
    ascii_source=utf16_ascii,
    # One constructor sets every field, and no method can pass 64 KB.
    most_inputs=5_000,
    # A constant holds 65,535 bytes, and a character takes at most six.
    longest_literal=10_000,
)
