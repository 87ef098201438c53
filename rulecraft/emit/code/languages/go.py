"""Go 1.18.

Arithmetic is done in helpers, which the compiler inlines. Written in place, constants would be
folded exactly and not as doubles, and a product could be fused with a sum.
"""

from rulecraft.emit.code.language import C_FAMILY, COMPILED, Language, Options, helper_calls, words
from rulecraft.emit.code.names import camel_case, exported_identifier
from rulecraft.emit.code.texts import go_remark, go_text

LANGUAGE = Language(
    folder="go",
    limits=COMPILED._replace(largest_function=1_000),
    patterns={
        **{name: pattern.removesuffix(";") for name, pattern in C_FAMILY.items()},
        **helper_calls(camel_case),
        **{name: f"{name}({{0}}, {{1}})" for name in ("add", "subtract", "multiply")},
        **{name: f"math.{name.title()}({{0}})" for name in ("abs", "floor", "ceil", "exp")},
        **{f"export_{kind}": f"export{kind.title()}({{0}})" for kind in ("number", "text", "date")},
        "export_boolean": "exportBoolean({0})",
        "input_number": "number(row.{0})",
        "input_text": "text(row.{0})",
        "input_boolean": "boolean(row.{0})",
        "input_date": "day(row.{0})",
        "missing_number": "math.IsNaN({0})",
        "present_number": "!math.IsNaN({0})",
        "missing_text": "{0} == noText",
        "present_text": "{0} != noText",
        "missing_boolean": "{0} == unknown",
        "present_boolean": "{0} != unknown",
        "choose": "choose({0}, {1}, {2})",
        "negate": "negate({0})",
        "min": "minimum({0}, {1})",
        "max": "maximum({0}, {1})",
        "label": "labels[{0}]",
        "true": "yes",
        "false": "no",
        "no_number": "nan",
        "no_text": "noText",
        "no_boolean": "unknown",
        "infinity": "math.Inf(1)",
        "negative_zero": "math.Copysign(0, -1)",
        "step_if": "if {0} {",
        "step_else_if": "} else if {0} {",
        "step_score": "{1}({2}, {0}[:])",
        "step_reason": "*reasons = append(*reasons, {0})",
        "result_number": "result.Prediction",
        "result_probability": "result.Probabilities[{0}]",
        "type_number": "float64",
        "type_date": "float64",
        "type_text": "string",
        "type_boolean": "answer",
        "type_truth": "bool",
        "type_integer": "int",
    },
    escape=go_text,
    remark=go_remark,
    identifier=exported_identifier,
    function_name=camel_case,
    table_name=camel_case,
    reserved=frozenset(),
    reserved_for_options=words(
        """break case chan const continue default defer else fallthrough for func go goto if import
        interface map package range return select struct switch type var"""
    ),
    indent="\t",
    options=Options(package="model"),
)
