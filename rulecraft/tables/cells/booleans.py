"""Booleans in their usual spellings."""

import pyarrow as pa

from rulecraft.tables.cells.column import Cells, distinct, spread, tidy

# What programs write. Only these make a column boolean when its type is guessed: a column of
# "yes" and "no" is text in a frame or a database, where the rules must also run.
LITERALS = {
    "true": True, "false": False, "wahr": True, "falsch": False, "vrai": True, "faux": False,
    "verdadero": True, "falso": False,
}  # fmt: skip
_YES = "yes y t 1 1.0 on ja oui はい 有 あり 有り 真 ○ 〇 ◯"
_NO = "no n f 0 0.0 off nein non いいえ 無 なし 無し 偽 × ✕"
SPELLINGS = LITERALS | dict.fromkeys(_YES.split(), True) | dict.fromkeys(_NO.split(), False)


def read_booleans(cells: Cells) -> pa.ChunkedArray:
    if pa.types.is_boolean(cells.values.type):
        return cells.values
    cells = cells.as_strings()
    written, codes = distinct(cells.values)
    words = tidy(pa.chunked_array([written], pa.string())).to_pylist()
    for code, word in enumerate(words):
        if word is not None and word not in SPELLINGS:
            raise cells.misfit(int((codes == code).argmax()), "true or false")
    return spread([SPELLINGS.get(word) for word in words], codes, pa.bool_())
