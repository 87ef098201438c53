"""The lines that a driver reads and writes, which spare it a JSON parser and any rounding.

    model 0 NAME…      the rows that follow are for model 0, and have these inputs
    row VALUE…         answered by: COLUMN… / SCORE… / PREDICTION / PROBABILITY…

The columns come from `decide`, and the last two parts from the code's other entry points. A value
is `-` if it is missing. Otherwise it is a letter and then: for `n` the bits of a double in hex,
for `t` UTF-8 in hex, for `b` 0 or 1, for `d` an ISO date, and for `i` a decimal integer.
"""

import math
import struct
from collections.abc import Iterable, Iterator, Mapping
from datetime import date
from typing import Any

from rulecraft.emit.code.program import Program
from rulecraft.errors import UnsupportedError

Row = Mapping[str, Any]
Result = dict[str, Any]


def request_lines(number: int, program: Program, rows: Iterable[Row]) -> Iterator[str]:
    names = [column.name for column in program.inputs]
    yield " ".join(["model", str(number), *map(_token, names)]) + "\n"
    for row in rows:
        yield " ".join(["row", *(_token(row[name]) for name in names)]) + "\n"


def _token(value: Any) -> str:
    if value is None or value != value:
        return "-"
    if isinstance(value, str):
        return f"t{value.encode().hex()}"
    if isinstance(value, bool):
        return f"b{value:d}"
    if isinstance(value, date):
        return f"d{value.isoformat()}"
    return f"n{struct.pack('>d', value).hex()}"


def _value(token: str) -> Any:
    kind, text = token[0], token[1:]
    if kind == "n":
        [number] = struct.unpack(">d", bytes.fromhex(text.zfill(16)))
        return None if math.isnan(number) else number
    if kind == "t":
        return bytes.fromhex(text).decode()
    if kind == "d":
        return date.fromisoformat(text)
    if kind == "b":
        return text == "1"
    return int(text) if kind == "i" else None


def read_result(line: str, program: Program) -> Result:
    columns, scores, [prediction], shares = (list(map(_value, p.split())) for p in line.split("/"))
    # Some drivers leave out what follows the last value that is present.
    columns += [None] * (len(program.columns) - len(columns))
    result = dict(zip(program.columns, columns, strict=True))
    first_share = 1 + len(program.outputs)
    decided = columns[first_share : first_share + len(program.classes)]
    if prediction != result["prediction"] or (prediction is not None and shares != decided):
        raise UnsupportedError(f"The entry points of the code disagree: {line}")
    # JavaScript has no integers and no dates.
    if program.classes and isinstance(prediction, float):
        result["prediction"] = int(prediction)
    for output in program.outputs:
        if output.type == "date" and isinstance(result[output.name], str):
            result[output.name] = date.fromisoformat(result[output.name])
    if program.ensemble is not None:
        result["scores"] = tuple(math.nan if score is None else score for score in scores)
    return result
