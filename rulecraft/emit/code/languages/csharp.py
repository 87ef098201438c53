"""C# 10, for .NET 6."""

from rulecraft.emit.code.language import C_FAMILY, COMPILED, Language, Options, helper_calls, words
from rulecraft.emit.code.names import pascal_case
from rulecraft.emit.code.texts import line_remark, utf16_text

_MEMBERS = words(
    """Array Cells Decision Equals Finalize From GetHashCode GetType MemberwiseClone
    ReferenceEquals Row ToDictionary ToString Values"""
)

LANGUAGE = Language(
    folder="csharp",
    # The JIT stops optimising a method at about 2,000 branches.
    limits=COMPILED._replace(largest_function=500),
    patterns={
        **C_FAMILY,
        **helper_calls(pascal_case),
        **{f"input_{kind}": "row.{0}" for kind in ("text", "boolean")},
        # The properties are nullable. The fields behind them hold NaN, which is quicker to test.
        **{f"input_{kind}": "row._{0}" for kind in ("number", "date")},
        **{f"coalesce_{kind}": "Coalesce({0}, {1})" for kind in ("text", "boolean")},
        "missing_number": "double.IsNaN({0})",
        "present_number": "!double.IsNaN({0})",
        "abs": "Math.Abs({0})",
        "floor": "Math.Floor({0})",
        "ceil": "Math.Ceiling({0})",
        "exp": "Math.Exp({0})",
        "min": "Math.Min({0}, {1})",
        "max": "Math.Max({0}, {1})",
        "label": "Labels[{0}]",
        "export_number": "Cells.ToNumber({0})",
        "export_date": "Cells.ToDate({0})",
        "no_number": "double.NaN",
        "infinity": "double.PositiveInfinity",
        "step_reason": "reasons.Add({0});",
        "result_number": "result.Prediction",
        "result_probability": "result.Probabilities[{0}]",
        "type_number": "double",
        "type_date": "double",
        "type_text": "string?",
        "type_boolean": "bool?",
        "type_truth": "bool",
        "type_integer": "int",
        "type_scores": "double[]",
    },
    escape=utf16_text,
    remark=line_remark,
    identifier=pascal_case,
    function_name=pascal_case,
    table_name=pascal_case,
    # Keywords are in lower case, so no field can be one.
    reserved=_MEMBERS,
    reserved_for_options=_MEMBERS.union(
        map(pascal_case, helper_calls(pascal_case)),
        words(
            """abstract as base bool break byte case catch char checked class const continue decimal
            default delegate do double else enum event explicit extern false finally fixed float for
            foreach goto if implicit in int interface internal is lock long namespace new null
            object operator out override params private protected public readonly ref return sbyte
            sealed short sizeof stackalloc static string struct switch this throw true try typeof
            uint ulong unchecked unsafe ushort using virtual void volatile while
            BitOperations Classes Coalesce Convert CultureInfo DateOnly
            DateTime Decide Labels MaskedTrees Math Positions Predict PredictProba
            Prepare Rank Regex RuleLabels RuleNames RuleNumbers RuleProbabilities RuleReasons
            RulesHash Softmax System Vector WalkedTrees"""
        ),
    ),
    options=Options(name="Model", package=""),
    has_dotted_packages=True,
    most_inputs=30_000,
)
