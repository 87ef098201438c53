"""The texts that lets and outputs work with, numbered so that columns of them are integers."""

import operator
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulecraft.ir import Input
from rulecraft.trees import Flags, Floats

NO_TEXT = 0
_TESTS: dict[str, Callable[[str, str], bool]] = {
    "starts with": str.startswith,
    "ends with": str.endswith,
    "contains": operator.contains,
}


class TextPool:
    """A model's pool has the texts that it names. A table gets a copy, with its own texts added."""

    def __init__(self) -> None:
        self._indices: dict[Any, int] = {None: NO_TEXT}
        self._codes: dict[str, Floats] = {}
        self._verdicts: dict[tuple[str, int], Flags] = {}

    def index(self, text: str | None) -> int:
        return self._indices.setdefault(text, len(self._indices))

    def indices(self, texts: Iterable[str | None]) -> NDArray[np.intp]:
        return np.fromiter(map(self.index, texts), np.intp)

    def set_codes(self, variables: Sequence[Input]) -> None:
        """Fix the code that kernels see for each text, in each of these variables."""
        places = [self.indices(variable.levels) for variable in variables]
        for variable, levels in zip(variables, places, strict=True):
            # The entry past the highest level stands for all texts from there on.
            codes = np.full(levels.max(initial=NO_TEXT) + 2, float(len(levels)))
            codes[levels], codes[NO_TEXT] = np.arange(len(levels)), np.nan
            self._codes[variable.name] = codes

    def extensible(self) -> "TextPool":
        pool = TextPool()
        pool._indices, pool._codes = self._indices.copy(), self._codes
        return pool

    @cached_property
    def texts(self) -> NDArray[np.object_]:
        """By index. No text may be added once this has been read."""
        return np.array(list(self._indices), object)

    def codes(self, variable: str, indices: NDArray[np.intp]) -> Floats:
        return self._codes[variable].take(indices, mode="clip")

    def tested(self, wholes: Any, op: str, parts: Any) -> Any:
        """Each distinct pair of texts is tested once."""
        test, texts = _TESTS[op], self.texts
        if isinstance(parts, int):
            if (op, parts) not in self._verdicts:
                self._verdicts[op, parts] = np.array(
                    [False, *map(test, texts[1:], repeat(texts[parts]))]
                )
            return self._verdicts[op, parts].take(wholes)
        pairs, places = np.unique(np.multiply(wholes, len(texts)) + parts, return_inverse=True)
        sides = zip(texts[pairs // len(texts)], texts[pairs % len(texts)], strict=True)
        verdicts = [
            whole is not None and part is not None and test(whole, part) for whole, part in sides
        ]
        return np.array(verdicts, np.bool_).take(places)
