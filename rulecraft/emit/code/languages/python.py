"""Python 3.11. Variables are locals, which are the quickest to read."""

import builtins
import keyword

from rulecraft.emit.code.language import C_FAMILY, Language, Limits, helper_calls, words
from rulecraft.emit.code.names import python_identifier
from rulecraft.emit.code.texts import python_remark, python_text

_BUILT_IN = [
    name for name, it in vars(builtins).items() if getattr(it, "__module__", "") == "builtins"
]
_SIGNS, _TYPES = ("<", "<="), ("number", "text", "boolean", "date")

LANGUAGE = Language(
    folder="python",
    # An interpreter gains most from the nested, indexed form, so no size keeps its order.
    limits=Limits(
        largest_function=5_000, most_ordered_rules=0, longest_run=1, sets_hold_missing=True
    ),
    patterns={
        **C_FAMILY,
        **helper_calls(lambda name: f"_{name}"),
        **{f"{a} x {b}": f"{{0}} {a} {{1}} {b} {{2}}" for a in _SIGNS for b in _SIGNS},
        **{f"input_{kind}": "{0}" for kind in _TYPES},
        **{f"missing_{kind}": "{0} is None" for kind in ("text", "boolean")},
        **{f"present_{kind}": "{0} is not None" for kind in ("text", "boolean")},
        **{f"in_{kind}": "{0} in {1}" for kind in ("number", "text")},
        **{f"not_in_{kind}": "{0} not in {1}" for kind in ("number", "text")},
        **{f"coalesce_{kind}": "_coalesce({0}, {1})" for kind in ("number", "text", "boolean")},
        "equals_boolean": "{0} is {1}",
        "differs_boolean": "{0} is not {1}",
        "missing_number": "math.isnan({0})",
        "present_number": "not math.isnan({0})",
        "and": " and ",
        "or": " or ",
        "not": "not {0}",
        "choose": "{1} if {0} else {2}",
        "as_boolean": "_as_boolean({0})",
        "abs": "abs({0})",
        "min": "_min({0}, {1})",
        "max": "_max({0}, {1})",
        "floor": "_floor({0})",
        "ceil": "_ceil({0})",
        "exp": "_exp({0})",
        "label": "CLASSES[{0}]",
        "first_highest": "scores.index(max(scores))",
        "score": "score_{0}",
        "export_number": "_optional({0})",
        "export_date": "_as_date({0})",
        "true": "True",
        "false": "False",
        "no_number": "math.nan",
        "no_text": "None",
        "no_boolean": "None",
        "infinity": "math.inf",
        "date": "{0}_{1}_{2}.0",
        "value": "{0}",
        "step_if": "if {0}:",
        "step_else_if": "elif {0}:",
        "step_else": "else:",
        "step_end": "",
        "step_define": "{0}: Any = {1}",
        "step_clean": "{0} = {1}",
        "step_score": "{0} = {1}({2})",
        "step_assign": "{0} = {1}",
        "step_add": "{0} += {1}",
        "step_run": "{0}",
        "step_return": "return {0}",
        "step_reason": "reasons.append({0})",
        "step_comment": "# {0}",
        "beside": "{0}  # {1}",
    },
    escape=python_text,
    remark=python_remark,
    identifier=python_identifier,
    function_name=lambda name: f"_{name}",
    table_name=lambda name: f"_{name.upper()}",
    # Names that start with an underscore are the module's own too. Linters reject l, I and O.
    reserved=words("row math score scores reasons Any CLASSES l I O").union(
        keyword.kwlist, _BUILT_IN
    ),
    has_local_variables=True,
    has_local_scores=True,
    has_set_literals=True,
    has_loose_not=True,
)
