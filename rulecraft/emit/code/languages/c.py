"""C99, which also compiles as C++. Nothing is allocated and every table is constant."""

from rulecraft.emit.code.language import C_FAMILY, COMPILED, Language, Options, helper_calls, words
from rulecraft.emit.code.names import ascii_identifier
from rulecraft.emit.code.texts import c_remark, c_text

LANGUAGE = Language(
    folder="c",
    limits=COMPILED._replace(largest_function=1_000, builds_masks=False, sweeps_batches=True),
    patterns={
        **C_FAMILY,
        **helper_calls(str),
        **{f"input_{kind}": "row->{0}" for kind in ("number", "text", "boolean")},
        **{name: f"{name}({{0}})" for name in ("floor", "ceil", "exp")},
        "input_date": "day(row->{0})",
        "equals_text": "equals({0}, {1})",
        "differs_text": "!equals({0}, {1})",
        "missing_number": "isnan({0})",
        "present_number": "!isnan({0})",
        "missing_text": "{0} == NULL",
        "present_text": "{0} != NULL",
        "missing_boolean": "{0} == MISSING",
        "present_boolean": "{0} != MISSING",
        "in_number": "in_number({0}, {1}, COUNT({1}))",
        "not_in_number": "!in_number({0}, {1}, COUNT({1}))",
        "in_text": "position({0}, {1}, COUNT({1})) >= 0",
        "not_in_text": "position({0}, {1}, COUNT({1})) < 0",
        "text_number": "text_number({0}, {1}, COUNT({1}))",
        "respell": "respell({0}, {1}, COUNT({1}), {2})",
        "multiply": "multiply({0}, {1})",
        "abs": "fabs({0})",
        "min": "minimum({0}, {1})",
        "max": "maximum({0}, {1})",
        "label": "CLASSES[{0}]",
        "first_highest": "first_highest(scores, n_scores)",
        "export_date": "as_date({0})",
        "true": "1",
        "false": "0",
        "no_number": "NAN",
        "no_text": "NULL",
        "no_boolean": "MISSING",
        "infinity": "HUGE_VAL",
        "date": "{0}{1}{2}.0",
        "value": "v->{0}",
        "step_score": "{1}({2}, {0});",
        "step_reason": "add_reason(reasons, {0});",
        "step_comment": "/* {0} */",
        "beside": "{0} /* {1} */",
        "result_number": "result->prediction",
        "result_probability": "result->probabilities[{0}]",
        "result_output": "result->{0}",
        "type_number": "double",
        "type_date": "double",
        "type_text": "const char *",
        "type_boolean": "int",
        "type_truth": "int",
        "type_integer": "int",
    },
    escape=c_text,
    remark=c_remark,
    identifier=ascii_identifier,
    function_name=str,
    table_name=str,
    # The keywords of C and C++, and the macros in lower case that common headers define.
    reserved=words(
        """alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t
        char16_t char32_t class co_await co_return co_yield compl concept const const_cast consteval
        constexpr constinit continue decltype default delete do double dynamic_cast else enum
        explicit export extern false float for friend goto if inline int long mutable namespace new
        noexcept not not_eq nullptr operator or or_eq private protected public register
        reinterpret_cast requires restrict return short signed sizeof static static_assert
        static_cast struct switch template this thread_local throw true try typedef typeid typename
        typeof typeof_unqual union unsigned using virtual void volatile wchar_t while xor xor_eq
        complex errno far i386 imaginary interface linux math_errhandling near noreturn small
        stderr stdin stdout sun unix"""
    ),
    # With these prefixes, the type of dates would be named like a helper.
    reserved_for_options=words("as is"),
    options=Options(name="model", header=False),
)
