"""Compiles generated code with the toolchain on the PATH, and runs rows through it."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from rulecraft.compiler.compiled import CompiledModel
from rulecraft.emit.code import emit_code, render_module, template_context
from rulecraft.emit.code.program import Program
from rulecraft.emit.targets import code_target
from rulecraft.emit.templating import render
from rulecraft.errors import UnsupportedError
from rulecraft.ir.reading import read_value
from rulecraft.verification.toolchains.commands import ENVIRONMENT, TOOLCHAINS
from rulecraft.verification.toolchains.protocol import Result, Row, read_result, request_lines

__all__ = ["Run", "can_hold", "require_toolchain", "run_code", "run_models"]

_LONGEST_MESSAGE = 2_000


class Run(NamedTuple):
    """For each model, a result for each row. `warnings` is all that the compiler printed."""

    results: list[list[Result]]
    warnings: str = ""


def require_toolchain(language: str) -> None:
    target = code_target(language)
    programs = TOOLCHAINS[language].programs() if language in TOOLCHAINS else ()
    if absent := [program for program in programs if shutil.which(program) is None]:
        raise UnsupportedError(
            f"Running {target.title} needs {' and '.join(absent)}, which "
            f"{'is' if len(absent) == 1 else 'are'} not on the PATH."
        )


def can_hold(language: str, value: object) -> bool:
    """Texts travel as UTF-8, and in C they end at a NUL."""
    if language == "python" or not isinstance(value, str):
        return True
    is_unicode = value.encode(errors="ignore").decode() == value
    return is_unicode and not (language == "c" and "\0" in value)


def run_code(rules: CompiledModel, language: str, rows: Sequence[Row]) -> list[Result]:
    """What `decide` gives for each row, and under `scores` an ensemble's raw scores."""
    with tempfile.TemporaryDirectory(prefix="rulecraft-") as folder:
        return run_models([(rules, rows)], language, Path(folder)).results[0]


def run_models(
    jobs: Sequence[tuple[CompiledModel, Sequence[Row]]], language: str, folder: Path
) -> Run:
    """Builds all the models in `folder` as one program, because compilers are slow to start."""
    require_toolchain(language)
    if language not in TOOLCHAINS:
        return Run([_run_python(rules, rows) for rules, rows in jobs])
    toolchain = TOOLCHAINS[language]
    programs, sources = write_sources([rules for rules, _ in jobs], language, folder)
    warnings = "".join(_call(command, folder) for command in toolchain.build(folder, sources))
    lines = (
        line
        for number, (program, (rules, rows)) in enumerate(zip(programs, jobs, strict=True))
        for line in request_lines(
            number, program, _typed(rules, rows) if toolchain.is_typed else rows
        )
    )
    answers = iter(_call(toolchain.run(folder), folder, "".join(lines)).splitlines())
    results = [
        [read_result(next(answers), program) for _ in rows]
        for program, (_, rows) in zip(programs, jobs, strict=True)
    ]
    return Run(results, warnings)


def _typed(rules: CompiledModel, rows: Sequence[Row]) -> Iterator[Row]:
    """A typed row has no room for "NA" among numbers, so the caller reads such cells."""
    for row in rows:
        yield dict(row) | {
            column.name: read_value(column, cell)
            for column in rules.inputs
            if isinstance(cell := row.get(column.name), bool if column.type == "text" else str)
        }


def write_sources(
    models: Sequence[CompiledModel], language: str, folder: Path
) -> tuple[list[Program], list[str]]:
    """The programs, and the names of the files to compile: the models', then the driver's."""
    toolchain = TOOLCHAINS[language]
    files: dict[str, str] = {}
    contexts = []
    for number, rules in enumerate(models):
        name = f"Model{number}"
        options: dict[str, Any] = {toolchain.naming_option: name} if toolchain.naming_option else {}
        contexts.append(context := template_context(rules, language, **options))
        files[toolchain.model_file.format(name)] = render_module(language, context)
    sources = [*files, toolchain.driver_file]
    files[toolchain.driver_file] = render(toolchain.driver_template, models=contexts)
    for name, text in (files | dict(toolchain.project_files)).items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    return [context["program"] for context in contexts], sources


def _call(command: Sequence[str], folder: Path, given: str | None = None) -> str:
    """What a compiler prints anywhere, or what a driver that is `given` rows answers."""
    try:
        done = subprocess.run(
            [shutil.which(command[0]) or command[0], *command[1:]],
            input=given or "",
            cwd=folder,
            env=ENVIRONMENT | dict(os.environ),
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
    except OSError as error:
        raise UnsupportedError(f"Cannot run {command[0]}: {error.strerror}.") from None
    printed = done.stdout + done.stderr if given is None else done.stderr
    if done.returncode:
        name = Path(command[0]).name
        raise UnsupportedError(f"{name} failed ({done.returncode}): {printed[:_LONGEST_MESSAGE]}")
    return printed if given is None else done.stdout


def _run_python(rules: CompiledModel, rows: Sequence[Row]) -> list[Result]:
    module: dict[str, Any] = {"__name__": "generated_rules"}
    exec(compile(emit_code(rules, "python"), "<generated Python>", "exec"), module)
    decide, scores = module["decide"], module.get("predict_scores")
    return [decide(row) | ({"scores": scores(row)} if scores else {}) for row in rows]
