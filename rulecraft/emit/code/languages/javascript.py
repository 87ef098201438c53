"""An ES2020 module. Variables are locals, because an engine boxes each double in an object."""

from rulecraft.emit.code.language import C_FAMILY, COMPILED, Language, helper_calls, words
from rulecraft.emit.code.names import camel_case
from rulecraft.emit.code.texts import javascript_remark, javascript_text

_KINDS = ("number", "text", "boolean")


def _private(name: str) -> str:
    return f"_{camel_case(name)}"


LANGUAGE = Language(
    folder="javascript",
    limits=COMPILED._replace(largest_function=500),
    patterns={
        **C_FAMILY,
        **helper_calls(_private),
        **{f"input_{kind}": "{0}" for kind in (*_KINDS, "date")},
        **{f"equals_{kind}": "{0} === {1}" for kind in _KINDS},
        **{f"differs_{kind}": "{0} !== {1}" for kind in _KINDS},
        **{f"missing_{kind}": "{0} === null" for kind in ("text", "boolean")},
        **{f"present_{kind}": "{0} !== null" for kind in ("text", "boolean")},
        **{f"in_{kind}": "{1}.has({0})" for kind in ("number", "text")},
        **{f"not_in_{kind}": "!{1}.has({0})" for kind in ("number", "text")},
        **{f"coalesce_{kind}": "_coalesce({0}, {1})" for kind in _KINDS},
        **{name: f"Math.{name}({{0}})" for name in ("abs", "floor", "ceil", "exp")},
        "missing_number": "Number.isNaN({0})",
        "present_number": "!Number.isNaN({0})",
        "min": "Math.min({0}, {1})",
        "max": "Math.max({0}, {1})",
        "label": "CLASSES[{0}]",
        "export_number": "_optional({0})",
        "export_date": "_isoDate({0})",
        "no_number": "NaN",
        "infinity": "Infinity",
        "value": "{0}",
        "step_define": "const {0} = {1};",
        "step_score": "const {0} = {1}({2});",
        "step_reason": "reasons.push({0});",
    },
    escape=javascript_text,
    remark=javascript_remark,
    identifier=camel_case,
    function_name=_private,
    table_name=lambda name: f"_{name.upper()}",
    reserved=words(
        """arguments await break case catch class const continue debugger default delete do else
        enum eval export extends false finally for function if implements import in instanceof
        interface let new null package private protected public return static super switch this
        throw true try typeof undefined var void while with yield
        abstract as async declare exports module namespace require type
        columns reasons result row score scores share shares"""
    ),
    indent="  ",
    has_local_variables=True,
    largest_label=2**53,
)
