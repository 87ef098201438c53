"""The options of `learn` that are settings of a learner. Each has its setting's name.

The table of learners says which algorithms take an option, and with what default.
"""

from collections.abc import Callable
from typing import Any

import click

from rulecraft.learners.catalogue import LEARNERS, learners_taking


def _value(text: str) -> int | float | str:
    """A setting that may be a count, a share or a word. The learner checks it."""
    for convert in (int, float):
        try:
            return convert(text)
        except ValueError:
            continue
    return text


class _Setting(click.Option):
    """An option whose help ends with the algorithms that take it, and their defaults."""

    group = "Settings"

    def get_help_record(self, ctx: click.Context) -> tuple[str, str] | None:
        record = super().get_help_record(ctx)
        setting = "monotonic_cst" if self.name in ("increasing", "decreasing") else self.name or ""
        return record and (record[0], f"{record[1]} {_takers(setting)}".rstrip())


def _takers(setting: str) -> str:
    """Such as `[cart, forest: 2; chaid: 30]`."""
    by_default: dict[object, list[str]] = {}
    for learner in learners_taking(setting):
        default = learner.learn_defaults.get(setting, getattr(learner.settings_class, setting))
        by_default.setdefault(None if default == "default" else default, []).append(learner.name)
    parts = []
    for default, names in by_default.items():
        takers = "all" if len(names) == len(LEARNERS) else ", ".join(names)
        shown = ("on" if default else "off") if isinstance(default, bool) else default
        parts.append(takers if default is None else f"{takers}: {shown}")
    return "" if parts == ["all"] else f"[{'; '.join(parts)}]"


def _setting(flags: str, metavar: str, kind: Any, meaning: str) -> Callable[[Any], Any]:
    return click.option(*flags.split(), cls=_Setting, metavar=metavar, type=kind, help=meaning)


def _switch(flags: str, meaning: str) -> Callable[[Any], Any]:
    return click.option(*flags.split(), cls=_Setting, is_flag=True, default=None, help=meaning)


def _columns(flag: str, meaning: str) -> Callable[[Any], Any]:
    return click.option(flag, cls=_Setting, metavar="COL", multiple=True, help=meaning)


_OPTIONS = (
    _setting("--max-rules", "N", int, "At most this many rules. By default, validation chooses."),
    _setting("--max-conditions", "N", int, "At most this many tests in a rule."),
    _columns("--increasing", "The number, or the last label's probability, only rises with COL."),
    _columns("--decreasing", "The number, or the last label's probability, only falls with COL."),
    _setting("--find", "LABEL", str, "Mine rules for this one class."),
    _setting("--min-precision", "P", float, "The least share of flagged rows that have it."),
    _setting("--max-flagged", "SHARE", float, "The largest share of rows to flag."),
    _setting("--points-to-double", "N", _value, "The points that double the odds."),
    _setting("--max-depth", "N", int, "The most splits on the way to a rule."),
    _setting("--min-samples-leaf", "N", _value, "The fewest rows in a leaf, or a share."),
    _setting("--min-samples-split", "N", _value, "The fewest rows to split."),
    _setting("--class-weight", "balanced", str, "Give every class the same total weight."),
    _setting("--ccp-alpha", "X|cv", _value, "How hard to prune; 0 for none."),
    _setting("--criterion", "NAME", str, "One of gini, entropy or squared_error."),
    _setting("--max-leaf-nodes", "N", int, "The most leaves in a tree."),
    _setting("--max-features", "X", _value, "Columns tried at a split."),
    _setting("--confidence", "X", float, "Lower prunes more."),
    _switch("--prune/--no-prune", "Whether to prune."),
    _switch("--subtree-raising/--no-subtree-raising", "Whether pruning may raise a branch."),
    _setting("--alpha-merge", "X", float, "Categories merge above this p-value."),
    _setting("--alpha-split", "X", float, "A split needs a p-value below this."),
    _setting("--max-bins", "N", int, "Bins for a column of numbers."),
    _setting("--n-estimators --trees", "N", int, "Trees, or rounds."),
    _setting("--voting", "soft|hard", str, "Average the probabilities, or count votes."),
    _switch("--bootstrap/--no-bootstrap", "Whether each tree draws its own rows."),
    _setting("--max-samples", "N", _value, "Rows drawn for a tree, or a share."),
    _setting("--learning-rate", "X", float, "The step of each round."),
    _setting("--l2-regularization", "X", float, "The penalty on leaf values."),
    _setting("--subsample", "X", float, "The share of rows in each round."),
    _switch("--early-stopping/--no-early-stopping", "Stop when rounds no longer help."),
    _switch("--trace", "Show why each split won."),
    _setting("--seed random_state", "N", int, "Seeds all that is random."),
    _setting("--jobs n_jobs", "N", int, "Threads for learning; -1 is one per core."),
)


def settings_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options. Those that are not given arrive as None or empty."""
    for option in reversed(_OPTIONS):
        command = option(command)
    return command
