"""Each learner's settings, as a frozen dataclass that states their defaults and checks them.

`rulecraft learn --help` reads these classes, so NumPy is imported only inside functions here.
"""

from rulecraft.learners.settings.checks import (
    check_choice,
    check_flag,
    check_monotonic,
    check_number,
    check_rows,
    check_whole,
    is_number,
    is_whole,
    refuse,
)
from rulecraft.learners.settings.shared import (
    ClassWeight,
    ImpuritySettings,
    MonotonicCst,
    RandomState,
    Settings,
    SingleTreeSettings,
    feature_count,
    row_count,
    seed_of,
)

__all__ = [
    "ClassWeight",
    "ImpuritySettings",
    "MonotonicCst",
    "RandomState",
    "Settings",
    "SingleTreeSettings",
    "check_choice",
    "check_flag",
    "check_monotonic",
    "check_number",
    "check_rows",
    "check_whole",
    "feature_count",
    "is_number",
    "is_whole",
    "refuse",
    "row_count",
    "seed_of",
]
