"""The table of forms that rules can be written in. `Rules`, `compile` and `verify` all read it."""

from pathlib import PurePath
from typing import Literal, NamedTuple

from rulecraft.errors import ParameterError, did_you_mean

Kind = Literal["code", "sql", "model", "table"]


class Target(NamedTuple):
    """`name` is what `--to` takes. Code also has a record in `emit/code/languages/<name>.py` and
    a folder `templates/code/<name>/`."""

    name: str
    title: str
    kind: Kind
    suffixes: tuple[str, ...]


TARGETS = {
    target.name: target
    for target in (
        Target("python", "Python", "code", (".py",)),
        Target("c", "C", "code", (".c", ".h")),
        Target("csharp", "C#", "code", (".cs",)),
        Target("go", "Go", "code", (".go",)),
        Target("java", "Java", "code", (".java",)),
        Target("javascript", "JavaScript", "code", (".js", ".mjs")),
        Target("typescript", "TypeScript", "code", (".ts", ".mts")),
        Target("sql", "SQL", "sql", (".sql",)),
        Target("table", "a decision table", "table", (".xlsx", ".csv")),
        Target("rules", "rule text", "model", (".rules",)),
        Target("json", "JSON", "model", (".json",)),
    )
}
LANGUAGES = tuple(name for name, target in TARGETS.items() if target.kind == "code")


def target_for_path(path: PurePath) -> Target | None:
    """The form that a file's extension stands for, if any."""
    suffix = path.suffix.lower()
    return next((target for target in TARGETS.values() if suffix in target.suffixes), None)


def code_target(language: str) -> Target:
    if language not in LANGUAGES:
        raise ParameterError(
            f"The language must be one of {', '.join(LANGUAGES)}, not {language!r}."
            + did_you_mean(str(language), LANGUAGES)
        )
    return TARGETS[language]
