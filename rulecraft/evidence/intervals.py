"""How far chance alone could move a rate."""

import math

# A normal variable lies within this many standard errors of its mean 95 times in 100.
Z_95 = 1.959963984540054


def rate_interval(hits: float, rows: float) -> tuple[float, float]:
    """Wilson's 95% interval for `hits / rows`. With no rows, the rate could be anything."""
    if rows <= 0:
        return 0.0, 1.0
    rate, spread = min(hits / rows, 1.0), Z_95**2 / rows
    middle = (rate + spread / 2) / (1 + spread)
    reach = math.sqrt(spread * (rate * (1 - rate) + spread / 4)) / (1 + spread)
    return (0.0 if rate == 0 else middle - reach), (1.0 if rate == 1 else middle + reach)
