"""What a user can say about a table file, to settle what the file itself leaves open."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from rulecraft.ir import InputType


@dataclass(frozen=True)
class ReadOptions:
    """Each field is the command-line option of that name. None leaves the matter to the file.

    Rows count from 1 at the top of the file, as a spreadsheet shows them.
    """

    encoding: str = "utf-8"
    delimiter: str | None = None
    sheet: str | None = None
    header_row: int | None = None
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
