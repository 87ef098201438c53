"""The chance that two samples from one population would differ as much as these do."""

import numpy as np
from numpy.typing import ArrayLike


def homogeneity_p_value(counts: ArrayLike) -> float:
    """Pearson's chi-squared test, on a table with a row for each sample."""
    from scipy.special import chdtrc  # SciPy takes longer to import than most tables to read.

    table = np.asarray(counts, np.float64)
    table = table[table.sum(axis=1) > 0][:, table.sum(axis=0) > 0]
    if min(table.shape) < 2:
        return 1.0
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    freedom = (table.shape[0] - 1) * (table.shape[1] - 1)
    return float(chdtrc(freedom, ((table - expected) ** 2 / expected).sum()))


def rates_p_value(hits: float, rows: float, other_hits: float, other_rows: float) -> float:
    """Fisher's exact test, two-sided. It stays right where a rate is near 0 or the rows are few."""
    from scipy.stats import fisher_exact

    table = np.rint([[hits, rows - hits], [other_hits, other_rows - other_hits]])
    # The exact sums grow with the counts, and past these the approximation is as good.
    if table.min() > 1_000 or table.sum() > 2**31:
        return homogeneity_p_value(table)
    return float(fisher_exact(table.astype(np.int64)).pvalue)


def student_p_value(difference: float, standard_error: float, freedom: float) -> float:
    """The t test of a difference between two means, two-sided."""
    from scipy.special import stdtr

    if freedom < 1 or not difference:
        return 1.0
    return float(2 * stdtr(freedom, -abs(difference) / standard_error)) if standard_error else 0.0
