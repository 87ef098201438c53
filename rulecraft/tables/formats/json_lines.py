"""JSON Lines: one object a line. A key that a line lacks is a missing value."""

import json
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from rulecraft.errors import DataError
from rulecraft.tables.formats.source import (
    Batch,
    Source,
    StoredNumber,
    is_undecoded,
    not_text,
    open_text,
    rows_per_batch,
)
from rulecraft.tables.options import ReadOptions
from rulecraft.tables.spellings import Fold, by_spelling, shown


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        key = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise ValueError(f"the key {key!r} is repeated")
    return record


# Numbers stay as they were typed, so that a kept column loses no digit.
_DECODER = json.JSONDecoder(
    parse_float=StoredNumber,
    parse_int=StoredNumber,
    parse_constant=StoredNumber,
    object_pairs_hook=_unique,
)


def open_json_lines(path: Path, name: str, options: ReadOptions) -> Source:
    key_lists = Counter(tuple(record) for _, record in _records(path, name, options))
    if not any(key_lists):
        raise DataError(f"{name} is empty: there are no column names.")
    renamed = {} if options.fold_text is False else _respelled_keys(key_lists)
    keys = (renamed.get(key, key) for key_list in key_lists for key in key_list)
    headers = list(dict.fromkeys(keys))

    def batches() -> Iterator[Batch]:
        records = _records(path, name, options)
        while part := list(islice(records, rows_per_batch(len(headers)) // 4 + 1)):
            rows = []
            for _, record in part:
                if renamed:
                    record = {renamed.get(key, key): value for key, value in record.items()}
                rows.append([record.get(key, "") for key in headers])
            yield Batch.of_rows(rows, len(headers), np.array([number for number, _ in part]))

    folds = tuple(Fold(usual, key, usual, 0) for key, usual in renamed.items())
    return Source(name, headers, batches, folds=folds)


def _respelled_keys(key_lists: Counter[tuple[str, ...]]) -> dict[str, str]:
    """Keys that stand for a commoner spelling, since no line has both."""
    uses: Counter[str] = Counter()
    for key_list, lines in key_lists.items():
        uses.update(dict.fromkeys(key_list, lines))
    renamed = {}
    for group in by_spelling(uses).values():
        if len(group) > 1 and all(len(set(group) & set(keys)) < 2 for keys in key_lists):
            usual = max(group, key=uses.__getitem__)
            renamed.update({key: usual for key in group if key != usual})
    return renamed


def _records(path: Path, name: str, options: ReadOptions) -> Iterator[tuple[int, dict[str, str]]]:
    with open_text(path, name, options.encoding) as text:
        for number, line in enumerate(text, 1):
            if line.isspace() or any(number in span for span in options.skip_rows):
                continue
            if is_undecoded(line):
                raise DataError(f"{name}, row {number}: {not_text(options.encoding)}")
            try:
                yield number, _record(line)
            except (ValueError, RecursionError) as error:
                raise DataError(
                    f"{name}, row {number}: {shown(line.strip())} is not one JSON object "
                    f"({getattr(error, 'msg', error)}). JSON Lines has one on each line; "
                    f"--skip-rows {number} leaves this one out."
                ) from None


def _record(line: str) -> dict[str, str]:
    record = _DECODER.decode(line)
    if not isinstance(record, dict):
        raise ValueError("it is another kind of value")
    for key, value in record.items():
        if value is None:
            record[key] = ""
        elif isinstance(value, bool):
            record[key] = "true" if value else "false"
        elif not isinstance(value, str):
            record[key] = json.dumps(json.loads(line)[key], ensure_ascii=False)
    if "\\u" in line:  # Half of a surrogate pair is no text, and fails here.
        "".join([*record, *record.values()]).encode()
    return record
