"""A last row that sums up the others, where only the whole table can show it."""

import numpy as np
import pyarrow as pa

from rulecraft.tables.spellings import spelling_key

# Among fewer numbers, the last may equal the sum of the others by chance.
_TERMS_OF_A_TOTAL = 5
# Words that mark a summary row. They can be categories too, so they count only if no other row
# has them.
_AVERAGES = ("average", "avg", "mean", "overall", "平均", "平均値", "全体")


def summary_cell(typed: list[pa.ChunkedArray]) -> int | None:
    """The column whose last cell gives the row away, if there is one."""
    for at, values in enumerate(typed):
        last = values[-1].as_py() if pa.types.is_dictionary(values.type) else None
        is_average = last is not None and spelling_key(last) in _AVERAGES
        if is_average and len(values) > _TERMS_OF_A_TOTAL and values.to_pylist().count(last) == 1:
            return at
    return _totals_column(typed)


@np.errstate(over="ignore", invalid="ignore")
def _totals_column(typed: list[pa.ChunkedArray]) -> int | None:
    """A column whose last number is the sum of the others, if that holds for all in the row."""
    numbers = [at for at, values in enumerate(typed) if values.type == pa.float64()]
    totals = []
    for at in numbers:
        values = np.asarray(typed[at])
        if np.isnan(last := values[-1]):
            continue
        if not abs(np.nansum(values[:-1]) - last) <= 1e-6 * abs(last):
            return None
        if last and np.count_nonzero(np.nan_to_num(values[:-1])) >= _TERMS_OF_A_TOTAL:
            totals.append(at)
    has_gaps = any(not values[-1].is_valid for values in typed)
    return totals[0] if len(totals) + has_gaps >= 2 else None
