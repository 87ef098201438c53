"""Restoring the columns that `pandas.get_dummies` spread over `column_value` columns."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

import numpy as np

from rulecraft.errors import DataError, ParameterError, UnsupportedError
from rulecraft.importers.features import Column, Feature, categories_of, key_of
from rulecraft.importers.nodes import Nodes
from rulecraft.importers.steps import Expect, Key, Lookup
from rulecraft.ir import Input

# The original columns, alone or each with its values. True leaves it to the data.
Dummies = bool | str | Sequence[str] | Mapping[str, Sequence[Any]] | None

_MISSING = ("nan", "<NA>", "NaT")


def restore_dummies(
    names: Sequence[str], present: Mapping[str, Column], dummies: Dummies, underscores: bool
) -> dict[str, Feature]:
    """A feature for each of the model's columns that is a dummy."""
    if dummies is False:
        return {}
    asked = _asked_for(dummies, present)
    taken = set(names)
    originals = {name: column for name, column in present.items() if name not in taken} | asked
    if underscores:
        originals = {name.replace(" ", "_"): column for name, column in originals.items()}
    groups: dict[str, list[int]] = {}
    lengths = sorted(set(map(len, originals)))
    for at, name in enumerate(names):
        prefix = None if name in present else _prefix(name, originals, lengths)
        if prefix is None:
            continue
        if not isinstance(dummies, Mapping) or _is_listed(
            name[len(prefix) + 1 :], originals[prefix]
        ):
            groups.setdefault(prefix, []).append(at)
    found = {originals[prefix].name for prefix in groups}
    if unmatched := sorted(asked.keys() - found):
        name = unmatched[0]
        raise ParameterError(
            f"dummies names {name!r}, but the model has no column such as '{name}_value', or the "
            "data has those columns too. Pass the data as it was before get_dummies."
        )
    restored: dict[str, Feature] = {}
    for prefix, places in groups.items():
        column = originals[prefix]
        if column.seen is None and places[-1] - places[0] >= len(places):
            raise _doubtful(column, "they are not side by side")
        suffixes = [names[at][len(prefix) + 1 :] for at in places]
        features = _features(column, suffixes, underscores)
        restored |= {names[at]: one for at, one in zip(places, features, strict=True)}
    return restored


def check_guessed_dummies(given: Sequence[Feature], nodes: Nodes) -> None:
    """Refuse a column that only its name makes a dummy, if a threshold shows other values."""
    for at, feature in enumerate(given):
        if feature.is_encoded and feature.column.seen is None:
            for index in np.unique(nodes.splits.index[nodes.feature == at]):
                if not all(-1 < cut <= 1 for cut in nodes.splits.sets[index].cuts):
                    raise _doubtful(feature.column, "one holds other numbers than 0 and 1")


def _doubtful(column: Column, reason: str) -> UnsupportedError:
    return UnsupportedError(
        f"Not all of the columns that start with '{column.name}_' can be dummies: {reason}. "
        "Pass data, or give dummies as a mapping from each column to its values."
    )


def _is_listed(suffix: str, column: Column) -> bool:
    levels = column.seen.levels if column.seen else ()
    spelled = (level.replace(" ", "_") for level in levels)
    return not levels or suffix in _MISSING or suffix.replace(" ", "_") in spelled


def _asked_for(dummies: Dummies, present: Mapping[str, Column]) -> dict[str, Column]:
    if dummies is True and not present:
        raise ParameterError(
            "dummies=True needs data with the original columns. Without data, name them: "
            'dummies=["job", "region"].'
        )
    if dummies is None or isinstance(dummies, bool):
        return {}
    asked = {}
    for name in [dummies] if isinstance(dummies, str) else dummies:
        asked[name] = column = present.get(name) or Column(name)
        if isinstance(dummies, Mapping):
            _, expected = categories_of(list(dummies[name]), column)
            levels = tuple(key for key in expected.known if isinstance(key, str))
            asked[name] = replace(column, seen=Input(name, expected.kind, levels))
    return asked


def _prefix(name: str, originals: Mapping[str, Column], lengths: list[int]) -> str | None:
    """The column that a dummy belongs to. If several fit, as `job` and `job_type` fit
    `job_type_a`, it is the one that has the value, or else the one with the longest name."""
    prefixes = [name[:length] for length in lengths if name[length : length + 1] == "_"]
    fitting = [prefix for prefix in prefixes if prefix in originals]
    if len(fitting) > 1:
        for prefix in fitting:
            seen = originals[prefix].seen
            if seen is not None and name[len(prefix) + 1 :] in seen.levels:
                return prefix
    return fitting[-1] if fitting else None


def _features(column: Column, suffixes: list[str], underscores: bool) -> list[Feature]:
    seen = column.seen or Input(column.name, "text")
    levels = {level.replace(" ", "_") if underscores else level: level for level in seen.levels}
    keys = [_key(suffix, column, levels, underscores) for suffix in suffixes]
    known = dict.fromkeys([*seen.levels, *(key for key in keys if key is not None)])
    expected = Expect(seen.type, list(known))
    lookups = [
        Lookup({}, 0.0, 1.0) if key is None else Lookup({key: 1.0}, 0.0, 0.0) for key in keys
    ]
    return [Feature(column, (expected, lookup), np.dtype(bool)) for lookup in lookups]


def _key(suffix: str, column: Column, levels: Mapping[str, str], underscores: bool) -> Key | None:
    kind = column.seen.type if column.seen else "text"
    if suffix in levels:
        return levels[suffix]
    if suffix in _MISSING:
        return None
    if kind == "text":
        if underscores and "_" in suffix:
            raise UnsupportedError(
                f"LightGBM stores spaces as underscores, so the value {suffix!r} of "
                f"{column.name!r} is uncertain. Pass data that holds it."
            )
        return suffix
    try:
        if kind == "date":
            return key_of(datetime.fromisoformat(suffix), column)
        return float(suffix == "True") if suffix in ("True", "False") else float(suffix)
    except ValueError:
        raise DataError(
            f"The data has no column '{column.name}_{suffix}', and that is no dummy of the "
            f"{kind} column {column.name!r}."
        ) from None
