"""What the audits may ask of a table that is too large to fetch. `warehouse.Table` answers it."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, NamedTuple

from rulecraft.ir import Label
from rulecraft.runtime.runnable import RunnableModel

if TYPE_CHECKING:
    from rulecraft.evidence.profile import Profile
    from rulecraft.evidence.summary import Summary


class Crossing(NamedTuple):
    """Rows that two versions of some rules treat alike.

    Where the rules predict a number, `was` and `now` are the least among these rows. The last
    three say whether the probabilities, any output and any reason differ.
    """

    rows: int
    old_rule: str | None
    new_rule: str | None
    was: Label | float | None
    now: Label | float | None
    outcome: Label | None
    is_changed: bool
    probabilities: bool
    outputs: bool
    reasons: bool


class RemoteTable(ABC):
    """Outcomes, weights and groups are given as the names of columns."""

    @abstractmethod
    def has_column(self, name: str) -> bool: ...

    @abstractmethod
    def summary(
        self,
        rules: RunnableModel,
        outcome: Any = None,
        weight: Any = None,
        group: Any = None,
        positive: Label | None = None,
        ranked: bool = True,
    ) -> "Summary":
        """What a `Summariser` would count."""

    @abstractmethod
    def profile(self, rules: RunnableModel, outcome: Any, has_baseline: bool) -> "Profile":
        """What a `Profiler` would count."""

    @abstractmethod
    def leaf_rows(self, rules: RunnableModel) -> list[float]:
        """What a `LeafCounter` would count."""

    @abstractmethod
    def empty_inputs(self, rules: RunnableModel) -> list[str]:
        """The needed inputs that are missing in every row."""

    @abstractmethod
    def crossings(self, old: RunnableModel, new: RunnableModel, outcome: Any) -> list[Crossing]: ...

    @abstractmethod
    def sample_for(self, rules: RunnableModel, size: int) -> Any:
        """About `size` random rows of the needed inputs, as a table in memory."""
