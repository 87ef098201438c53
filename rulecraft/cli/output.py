"""Where results go: the options and writers that commands share."""

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING

import click

from rulecraft.emit.targets import target_for_path
from rulecraft.errors import ParameterError
from rulecraft.support.files import PathLike, standard_output, unwritable, write_all, write_bytes

if TYPE_CHECKING:
    from rulecraft.rules import Rules

FINDING = 1

model_argument = click.argument("model", type=click.Path(path_type=Path))
output_option = click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write to this file, not to standard output.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")


def protect_inputs(output: PathLike | None, *inputs: PathLike | None) -> None:
    """Refuse an output path that is one of the inputs, under any name."""
    if output is None:
        return
    for path in ("/dev/stdin" if given == "-" else given for given in inputs if given):
        if os.path.isdir(path) and _is_part_of_table(Path(output), Path(path)):
            raise ParameterError(f"The output would become part of the input {path}. Name another.")
        if os.path.exists(output) and os.path.isfile(path) and os.path.samefile(path, output):
            raise ParameterError(f"The output would overwrite the input {path}. Name another file.")


def _is_part_of_table(file: Path, folder: Path) -> bool:
    return file.suffix == ".parquet" and file.resolve().is_relative_to(folder.resolve())


def check_rules_output(output: Path | None, *inputs: PathLike | None) -> None:
    """Refuse a path that rules cannot go to before making them, which may take long."""
    protect_inputs(output, *inputs)
    if output is None:
        return
    if (form := target_for_path(output)) is not None and form.kind != "model":
        raise ParameterError("This writes .rules or .json. `compile` turns those into code.")
    if not output.parent.is_dir():
        raise unwritable(output, "its folder does not exist")


def write_result(text: str, output: PathLike | None = None) -> None:
    """Write UTF-8, whatever the locale, so that redirected rules load again."""
    content = text.encode() if text.endswith("\n") else text.encode() + b"\n"
    if output is None:
        write_all(standard_output(), content)
    else:
        write_bytes(output, content)


def write_json(result: object) -> None:
    write_result(json.dumps(_plain(result), ensure_ascii=False, indent=2, default=str))


def _plain(value: object) -> object:
    # JSON has no NaN or infinity.
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and value - value != 0:
        return None if value != value else str(value)
    return value


def write_rules(rules: "Rules", output: PathLike | None) -> None:
    if output is None:
        write_result(rules.to_text())
    else:
        rules.save(output)
