"""The options of `learn` that are settings of a learner. Each has its setting's name."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from importlib import import_module
from typing import TYPE_CHECKING, Any

import click

from rulecraft.errors import ParameterError

if TYPE_CHECKING:
    from rulecraft.learn.dataset import Dataset, Fitted

# Each module of `rulecraft.learn` has a `fit_` function of its name, and this class of settings.
ALGORITHMS = {
    "cart": "CartSettings",
    "id3": "Id3Settings",
    "c45": "C45Settings",
    "chaid": "ChaidSettings",
    "forest": "ForestSettings",
    "boosting": "BoostingSettings",
}
_COMMAND_DEFAULTS = {"cart": {"ccp_alpha": "cv"}}


def _value(text: str) -> int | float | str:
    """A setting that may be a count, a share or a word. The learner checks it."""
    for convert in (int, float):
        try:
            return convert(text)
        except ValueError:
            continue
    return text


def _setting(flags: str, metavar: str, kind: Any, meaning: str) -> Callable[[Any], Any]:
    return click.option(*flags.split(), metavar=metavar, type=kind, help=meaning)


def _switch(flags: str, meaning: str) -> Callable[[Any], Any]:
    return click.option(*flags.split(), is_flag=True, default=None, help=meaning)


_OPTIONS = (
    _setting("--max-depth", "N", int, "The most splits on the way to a rule."),
    _setting("--min-samples-leaf", "N", _value, "The fewest rows in a leaf, or a share."),
    _setting("--min-samples-split", "N", _value, "cart, chaid, forest: the fewest rows to split."),
    _setting("--class-weight", "balanced", str, "Give every class the same total weight."),
    _setting("--max-rules", "N", int, "cart: at most this many rules."),
    _setting("--ccp-alpha", "X|cv", _value, "cart: how hard to prune; 0 for none. Default: cv."),
    _setting("--criterion", "NAME", str, "cart, forest: gini, entropy or squared_error."),
    _setting("--max-leaf-nodes", "N", int, "cart, forest, boosting: the most leaves in a tree."),
    _setting("--max-features", "X", _value, "cart, forest, boosting: columns tried at a split."),
    _setting("--confidence", "X", float, "c45: lower prunes more."),
    _switch("--prune/--no-prune", "c45: whether to prune."),
    _switch("--subtree-raising/--no-subtree-raising", "c45: whether pruning may raise a branch."),
    _setting("--alpha-merge", "X", float, "chaid: categories merge above this p-value."),
    _setting("--alpha-split", "X", float, "chaid: a split needs a p-value below this."),
    click.option(
        "--ordinal",
        metavar="COL[=A,B,…]",
        multiple=True,
        help="chaid: a text column whose categories are ranks, in this order or else sorted.",
    ),
    _setting("--max-bins", "N", int, "chaid, forest, boosting: bins for a column of numbers."),
    _setting("--n-estimators --trees", "N", int, "forest, boosting: trees, or rounds."),
    _setting("--voting", "soft|hard", str, "forest: average the probabilities, or count votes."),
    _switch("--bootstrap/--no-bootstrap", "forest: whether each tree draws its own rows."),
    _setting("--max-samples", "N", _value, "forest: rows drawn for a tree, or a share."),
    _setting("--learning-rate", "X", float, "boosting: the step of each round."),
    _setting("--l2-regularization", "X", float, "boosting: the penalty on leaf values."),
    _setting("--subsample", "X", float, "boosting: the share of rows in each round."),
    _switch("--early-stopping/--no-early-stopping", "boosting: stop when rounds no longer help."),
    _switch("--trace", "cart, id3, c45, chaid: show why each split won."),
    _setting("--seed random_state", "N", int, "Seeds all that is random. Default: 0."),
    _setting("--jobs n_jobs", "N", int, "Threads for learning. Default: one per core."),
)


def settings_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options. Those that are not given arrive as None or empty."""
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


@dataclass(frozen=True)
class Learner:
    algorithm: str
    settings: Any

    @staticmethod
    def of(algorithm: str, options: Mapping[str, Any]) -> "Learner":
        """Check the options that were given, and name any fault by its option."""
        given = {name: value for name, value in options.items() if value not in (None, ())}
        flags = {p.name or "": p.opts[0] for p in click.get_current_context().command.params}
        for name in given:
            if not _takes(algorithm, name):
                others = " or ".join(other for other in ALGORITHMS if _takes(other, name))
                raise ParameterError(
                    f"{flags[name]} does not apply to {algorithm}. It needs --algorithm {others}."
                )
        if given.get("max_features") in ("all", "none"):
            given["max_features"] = 1.0
        try:
            settings = _settings_class(algorithm)(**_COMMAND_DEFAULTS.get(algorithm, {}) | given)
        except ParameterError as error:
            message = re.sub(r"^\w+", lambda found: flags.get(found[0], found[0]), str(error))
            raise ParameterError(message) from None
        return Learner(algorithm, settings)

    def changed(self, **changes: Any) -> "Learner":
        """With these changes, as far as the algorithm has such settings."""
        known = {name: value for name, value in changes.items() if _takes(self.algorithm, name)}
        return Learner(self.algorithm, replace(self.settings, **known))

    def for_columns(self, data: "Dataset") -> "Learner":
        """With each --ordinal turned into a column and its order."""
        levels = {column.name: column.levels for column in data.inputs}
        orders = {}
        for given in getattr(self.settings, "ordinal", None) or ():
            name, _, order = (given, "", "") if given in levels else given.partition("=")
            orders[name] = order.split(",") if order else list(levels.get(name, ()))
        return self.changed(ordinal=orders or None)

    def fit(self, data: "Dataset") -> "Fitted":
        fit = getattr(import_module(f"rulecraft.learn.{self.algorithm}"), f"fit_{self.algorithm}")
        fitted: Fitted = fit(data, self.settings)
        return fitted


def _settings_class(algorithm: str) -> Any:
    return getattr(import_module(f"rulecraft.learn.{algorithm}"), ALGORITHMS[algorithm])


def _takes(algorithm: str, setting: str) -> bool:
    return any(field.name == setting for field in fields(_settings_class(algorithm)))
