"""What a user can say about a table file, to settle what the file itself leaves open."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Literal, get_args

import msgspec

from rulecraft.errors import ParameterError, did_you_mean
from rulecraft.ir import InputType

# The delimiter of columns that are lined up with any number of spaces.
ALIGNED = "space"


@dataclass(frozen=True)
class ReadOptions:
    """Each field is the command-line option of that name. None leaves the matter to the file.

    Rows count from 1 at the top of the file, as a spreadsheet shows them.
    """

    encoding: str = "utf-8"
    delimiter: str | None = None
    sheet: str | None = None
    header_row: int | range | None = None
    no_header: bool = False
    skip_rows: tuple[range, ...] = ()
    odd_rows: Literal["skip", "keep"] | None = None
    keep_empty_rows: bool = False
    rename_repeats: bool = False
    types: Mapping[str, InputType] = field(default_factory=dict)
    missing: tuple[str, ...] = ()
    keep_na: bool = False
    units: tuple[str, ...] = ()
    decimal: Literal["point", "comma"] | None = None
    accounting: bool = False
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    date_serials: Literal["1900", "1904"] | None = None
    fold_text: bool | None = None

    @property
    def last_header_row(self) -> int:
        """The last row that `header_row` names, or 0."""
        return self.header_row[-1] if isinstance(self.header_row, range) else self.header_row or 0

    @staticmethod
    def from_keywords(**given: Any) -> "ReadOptions":
        """Checked options, from values as the command line or a Python caller gives them."""
        types = {field.name: field.type for field in fields(ReadOptions)}
        checked: dict[str, Any] = {}
        for name, value in given.items():
            if name not in types:
                raise ParameterError(f"There is no option {name!r}.{did_you_mean(name, types)}")
            if value is None:
                continue
            try:
                convert = _CONVERTERS.get(name)
                checked[name] = convert(value) if convert else msgspec.convert(value, types[name])
            except (TypeError, ValueError) as error:
                reason = str(error) if name in _CONVERTERS else _expected(types[name])
                option = "--" + name.replace("_", "-")
                raise ParameterError(f"{name} ({option}): {reason}.") from None
        if checked.get("no_header") and "header_row" in checked:
            raise ParameterError("--no-header and --header-row contradict each other.")
        return ReadOptions(**checked)


def _expected(annotation: Any) -> str:
    choices = [choice for part in get_args(annotation) for choice in get_args(part)]
    if choices:
        return f"it takes {' or '.join(map(repr, choices))}"
    return "it takes text" if annotation is str else "it takes True or False"


def _several(given: Any) -> Iterable[Any]:
    return [given] if isinstance(given, str | int | float | range) else given


def _texts(given: Any) -> tuple[str, ...]:
    return tuple(map(str, _several(given)))


def _rows(given: Any) -> range:
    found = re.fullmatch(r"(\d{1,15})(?:-(\d{1,15}))?", str(given).strip())
    rows = range(int(found[1]), int(found[2] or found[1]) + 1) if found else given
    if not (isinstance(rows, range) and rows and rows.start > 0 and rows.step == 1):
        raise ValueError(f"{given!r} is not a row number or a range such as 10-12")
    return rows


def _header_rows(given: Any) -> int | range:
    rows = _rows(given)
    return rows if len(rows) > 1 else rows.start


def _skipped_rows(given: Any) -> tuple[range, ...]:
    lists = (item.split(",") if isinstance(item, str) else [item] for item in _several(given))
    return tuple(_rows(part) for parts in lists for part in parts)


def _delimiter(given: Any) -> str:
    if given in ("tab", "\\t"):
        return "\t"
    is_character = isinstance(given, str) and len(given) == 1 and given.isascii()
    if given != ALIGNED and (not is_character or given in '"\r\n'):
        raise ValueError(f"give one ASCII character, or the word tab or {ALIGNED}")
    return str(given)


def _types(given: Any) -> dict[str, InputType]:
    types = dict(given)
    if not set(types.values()) <= set(get_args(InputType)):
        raise ValueError(f"the types are {', '.join(get_args(InputType))}")
    return types


_CONVERTERS: dict[str, Callable[[Any], object]] = {
    "delimiter": _delimiter,
    "sheet": str,
    "header_row": _header_rows,
    "skip_rows": _skipped_rows,
    "types": _types,
    "missing": _texts,
    "units": _texts,
    "date_serials": lambda given: msgspec.convert(str(given), Literal["1900", "1904"]),
}
