"""From CatBoost's hashes back to the caller's categories.

Every name that the data offers is hashed, and so is every combination of them. A hash that the
model lists and that none of these gives is a category that the data lacks, and the import stops.
"""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from clickhouse_cityhash.cityhash import CityHash64

from rulecraft.errors import DataError, LimitError, UnsupportedError
from rulecraft.importers import limits
from rulecraft.importers.catboost.ctrs import Bands
from rulecraft.importers.catboost.saved import Hashes
from rulecraft.importers.features import Feature
from rulecraft.importers.nodes import Integers
from rulecraft.importers.steps import Computation, Expect, Key, Lookup, Replace
from rulecraft.ir import InputType

_MULTIPLIER = np.uint64(0x4906BA494954CB65)
# CatBoost refuses a gap in a categorical column, so its users write one of these in its place.
_GAP_NAMES = ("", "nan", "NaN", "NA", "N/A", "<NA>", "None", "null", "NULL", "missing", "Missing")


def hash_of(name: str) -> int:
    """The low half of CityHash64, in its first version, as a signed integer."""
    low = int(CityHash64(name.encode(errors="surrogatepass"))) % 2**32
    return low - 2**32 if low >= 2**31 else low


class Candidate(NamedTuple):
    """A name that the model may know, and the value that reaches it as that name."""

    name: str
    key: Key | None


class Names:
    """The candidates for one categorical column, and which of them the model turns out to know."""

    def __init__(self, feature: Feature, stored: Sequence[str]) -> None:
        self.feature = feature
        self._is_text, keys = _values_reaching(feature)
        candidates = [Candidate(name, key) for key in keys for name in _spellings(key)]
        if self._is_text:
            candidates += [Candidate(name, name) for name in stored]
        candidates += [Candidate(name, None) for name in _GAP_NAMES]
        # Values with one hash are one category to CatBoost.
        self._by_hash: dict[int, list[Candidate]] = {}
        for candidate in candidates:
            self._by_hash.setdefault(hash_of(candidate.name), []).append(candidate)
        self.hashes = np.array(list(self._by_hash), np.int64)
        self._known: set[int] = set()

    def confirm(self, hashes: Iterable[int]) -> bool:
        """Note that the model knows these hashes, and say whether all of them have names."""
        wanted = set(hashes)
        self._known |= wanted & self._by_hash.keys()
        return wanted <= self._by_hash.keys()

    def hashed(self) -> Feature:
        """The feature as the hash of its category, or as missing if the model does not know it."""
        table: dict[Key, float] = {}
        gaps: dict[str, float] = {}
        names: dict[Key | None, str] = {}
        for code, candidates in self._by_hash.items():
            for name, key in candidates if code in self._known else ():
                if key is None:
                    gaps[name] = float(code)
                    key = name if self._is_text else None
                if key is not None:
                    if table.setdefault(key, float(code)) != code:
                        raise self._spelled_twice(names[key], name)
                    names[key] = name
        # With several such names, nothing says which of them stood for a gap.
        gap = None
        if len(gaps) == 1:
            ((names[None], gap),) = gaps.items()
        column = self.feature.column
        if not self.feature.steps:
            column.category_names = {**(column.category_names or {}), **names}
        kind: InputType = "text" if self._is_text else "number"
        # A value that no tree singles out is still no stranger to the model.
        ordinary = column.distinct_values() if self._is_text else []
        known = list(dict.fromkeys([*ordinary, *table]))
        return self.feature.then(Expect(kind, known), Lookup(table, None, gap))

    def _spelled_twice(self, first: str, second: str) -> UnsupportedError:
        return UnsupportedError(
            f"The model knows {first!r} and {second!r} as two categories of "
            f"{self.feature.column.name!r}, which the data holds as numbers. Pass it as text."
        )


def _values_reaching(feature: Feature) -> tuple[bool, list[Key]]:
    """Whether the values that reach the model are text, and those that the data shows."""
    column = feature.column
    is_text = column.seen is None or column.seen.type == "text"
    if column.seen is not None and column.seen.type == "date":
        raise UnsupportedError(f"{column.name!r} is a category to CatBoost. Pass it as text.")
    keys: list[Key | None] = list(column.distinct_values())
    for step in feature.steps:
        if isinstance(step, Replace):
            keys.append(step.new)
        elif isinstance(step, Lookup):
            is_text, keys = False, [*step.table.values(), step.other, step.missing]
        elif isinstance(step, Computation):
            raise UnsupportedError(
                f"{column.name!r} is computed on before CatBoost takes it as a category."
            )
    return is_text, [key for key in dict.fromkeys(keys) if key is not None]


def _spellings(key: Key) -> list[str]:
    """How a value may have been written when the model was fitted."""
    if isinstance(key, str):
        return [key]
    spellings = [str(int(key))] if key.is_integer() else []
    if key in (0, 1):
        spellings += [str(bool(key)), str(bool(key)).lower()]
    return [*spellings, repr(key)]


def combinations_of(
    bands: Sequence[Bands], factors: Sequence[Integers], described: str
) -> list[tuple[Integers, Integers]]:
    """For each CTR of one combination, the cells that it lists and that the factors explain.

    A factor is the hashes of a column's candidates, or the two outcomes of a test. A cell is a
    row with a value of each factor, and comes with its band.
    """
    shape = [len(factor) for factor in factors]
    if math.prod(shape) > limits.COMBINATION_CELLS:
        raise too_many_combinations(
            f"The categories of {described} combine in more ways than the limit of "
            f"{limits.COMBINATION_CELLS:,}."
        )
    hashes = _combined_hashes(factors)
    listed = np.unique(np.concatenate([one.hashes for one in bands]))
    places = np.flatnonzero(np.isin(hashes, listed))
    indices = np.unravel_index(places, shape)
    cells = np.column_stack([factor[at] for factor, at in zip(factors, indices, strict=True)])
    found = []
    for one in bands:
        own = np.isin(hashes[places], one.hashes)
        found.append((cells[own], one.bands[np.searchsorted(one.hashes, hashes[places[own]])]))
    return found


def _combined_hashes(factors: Sequence[Integers]) -> Hashes:
    """CatBoost's hash of each cell of the product of the factors. The last varies fastest."""
    hashes = np.zeros(1, np.uint64)
    for factor in factors:
        hashes = (_MULTIPLIER * (hashes[:, None] + _MULTIPLIER * factor.view(np.uint64))).ravel()
    return hashes


def too_many_combinations(problem: str) -> LimitError:
    return LimitError(
        f"{problem} Train with max_ctr_complexity=1, so that CatBoost combines no features."
    )


def check_named(lacking: Iterable[Sequence[Names]]) -> None:
    """`lacking` has the columns of each test or CTR that lists a hash with no name."""
    # Existing rules need not list every number that is a category. They only ask the model.
    faults = [
        [names.feature.column for names in group]
        for group in lacking
        if not any(names.feature.column.is_from_rules for names in group)
    ]
    if not faults:
        return
    columns = min(faults, key=len)
    named = " or ".join(repr(column.name) for column in columns)
    if any(column.seen is None for column in columns):
        raise DataError(
            f"CatBoost stores only hashes of the categories of {named}. Pass the training data "
            "as data (--data), to supply their names."
        )
    raise DataError(
        f"The data lacks a category of {named} that the model knows. CatBoost stores only their "
        "hashes, so the data must hold every category that it was fitted on, spelled the same."
    )
