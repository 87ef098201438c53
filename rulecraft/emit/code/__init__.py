"""Rules as source code in a programming language.

`lowering` turns the executable IR into a neutral `Program`. A language is a record in `languages`,
by which a `Writer` spells the program's steps, and a folder of templates, which frame them.
"""

import re
from typing import Any

from rulecraft.compiler.compiled import CompiledModel
from rulecraft.emit.code.language import Language, Limits, Options
from rulecraft.emit.code.languages import language_named
from rulecraft.emit.code.lowering import lower
from rulecraft.emit.code.writer import Writer
from rulecraft.emit.targets import LANGUAGES, TARGETS
from rulecraft.emit.templating import render
from rulecraft.errors import LimitError, ParameterError, UnsupportedError, did_you_mean
from rulecraft.support.files import PathLike
from rulecraft.support.garbage import collector_paused

_IDENTIFIER = "[A-Za-z][A-Za-z0-9_]*"


def emit_code(rules: CompiledModel, language: str, **options: Any) -> str:
    """One source file with no dependency. `options` are `reasons`, and those of `Options`."""
    return render_module(language, template_context(rules, language, **options))


@collector_paused()
def render_module(language: str, context: dict[str, Any]) -> str:
    source = render(f"code/{language_named(language).folder}/module.j2", **context)
    return _in_source_encoding(source, language, context["options"])


def _in_source_encoding(source: str, language: str | None, options: Options) -> str:
    as_ascii = None if language is None else language_named(language).ascii_source
    return source if as_ascii is None or options.unicode else as_ascii(source)


def render_template(
    rules: CompiledModel, template: PathLike, language: str | None = None, **options: Any
) -> str:
    """Fill a user's template in a sandbox, with the context that `language`'s own would get."""
    from rulecraft.emit.code.sandbox import render_sandboxed

    context = template_context(rules, language, **options)
    return _in_source_encoding(render_sandboxed(template, context), language, context["options"])


def template_context(
    rules: CompiledModel, language: str | None, reasons: int | None = None, **options: Any
) -> dict[str, Any]:
    """With no language, nothing is split or tabled, and the writer starts from JavaScript's."""
    for option in options:
        if option not in Options._fields:
            hint = did_you_mean(option, ["reasons", *Options._fields])
            raise ParameterError(f"Generated code has no option {option!r}.{hint}")
    given = {option: value for option, value in options.items() if value is not None}
    record = language_named("javascript" if language is None else language)
    if language is not None:
        _check_options(language, record, given)
    program = lower(rules, Limits() if language is None else record.limits, reasons)
    if language is not None:
        _check_fit(TARGETS[language].title, record, len(program.inputs), rules)
    chosen = record.options._replace(**given)
    return {"program": program, "code": Writer(program, record), "options": chosen}


def _check_options(language: str, record: Language, given: dict[str, Any]) -> None:
    for option, value in given.items():
        if getattr(record.options, option) is None:
            takers = [
                n for n in LANGUAGES if getattr(language_named(n).options, option) is not None
            ]
            raise ParameterError(f"{option} (--{option}) applies only to {', '.join(takers)}.")
        if option not in ("name", "package"):
            continue
        is_dotted = option == "package" and record.has_dotted_packages
        for part in value.split(".") if is_dotted and isinstance(value, str) else [value]:
            is_word = isinstance(part, str) and re.fullmatch(_IDENTIFIER, part)
            if not is_word or (part in record.reserved_for_options and _clashes(option, part)):
                raise ParameterError(
                    f"{value!r} cannot be the {option} (--{option}) in {TARGETS[language].title}. "
                    "Use ASCII letters, digits and underscores, starting with a letter, and no "
                    "word that the language or the generated code has a use for."
                )


def _clashes(option: str, reserved_word: str) -> bool:
    """A package may share a name with a class, but not with a keyword."""
    return option == "name" or reserved_word.islower()


def _check_fit(title: str, record: Language, n_inputs: int, rules: CompiledModel) -> None:
    if record.most_inputs is not None and n_inputs > record.most_inputs:
        raise LimitError(
            f"These rules test {n_inputs:,} inputs, and {title} can take {record.most_inputs:,}."
        )
    for label in rules.classes:
        if isinstance(label, int) and abs(label) > record.largest_label:
            raise UnsupportedError(f"{title} cannot hold the label {label} exactly. Make it text.")
