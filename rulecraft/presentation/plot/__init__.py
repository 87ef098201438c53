"""Draws rules as a tree: `branches` shapes it, `layout` places it, and SVG or PNG shows it."""

import math
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from rulecraft.analysis.places import Source
from rulecraft.compiler.passes.nest_rules import nest_rules
from rulecraft.emit.templating import render
from rulecraft.emit.wording import plain_text
from rulecraft.errors import ParameterError, UnsupportedError
from rulecraft.ir import Block, Ensemble, Model
from rulecraft.ir.nodes import member_width
from rulecraft.presentation.describing import is_list, value_rows
from rulecraft.presentation.palette import class_colours
from rulecraft.presentation.plot.branches import grow, in_reading_order, trim
from rulecraft.presentation.plot.layout import lay_out
from rulecraft.presentation.plot.points import lay_out_points
from rulecraft.presentation.plot.scene import PAPER, Scene
from rulecraft.runtime.arguments import require_count, require_rules
from rulecraft.runtime.runnable import RunnableModel
from rulecraft.support.counting import counted
from rulecraft.support.files import PathLike, write_bytes

LEAVES_DRAWN = 200
_DEEPEST_ON_A_PAGE = 12
_VALUES_SHOWN = 12


@dataclass(frozen=True, repr=False)
class Picture:
    """A drawn tree. A notebook shows it."""

    scene: Scene

    @property
    def svg(self) -> str:
        return render("tree.svg.j2", scene=self.scene, paper=PAPER)

    @property
    def png(self) -> bytes:
        if find_spec("matplotlib") is None:
            raise UnsupportedError(
                'PNG needs matplotlib: run pip install -e ".[plot]" in the checkout. SVG does not.'
            )
        from rulecraft.presentation.plot.png import draw_png

        return draw_png(self.scene)

    def save(self, path: PathLike) -> None:
        suffix = Path(path).suffix.lower()
        if suffix not in (".svg", ".png"):
            raise ParameterError(f"Cannot write {path}. A plot is an .svg or a .png file.")
        write_bytes(path, self.png if suffix == ".png" else self.svg.encode())

    def __str__(self) -> str:
        return self.svg

    def __repr__(self) -> str:
        return f"<Picture of {self.scene.title!r}>"

    def _repr_svg_(self) -> str:
        return self.svg


def plot(
    rules: RunnableModel,
    path: PathLike | None = None,
    *,
    tree: int | None = None,
    max_leaves: int = LEAVES_DRAWN,
    max_depth: int | None = None,
    title: str | None = None,
) -> Picture:
    """Draw the rules, and save the picture if given an `.svg` or `.png` path.

    `tree` picks one of an ensemble, counting from 1. Past `max_leaves` or `max_depth`, the
    branches with the fewest rows are drawn closed. A scorecard is drawn as bars of points.
    """
    require_rules("plot", rules)
    for name, value in (("tree", tree), ("max_leaves", max_leaves), ("max_depth", max_depth)):
        require_count(name, value)
    model, body = rules.ir, rules.ir.body
    heading = plain_text(model.target.name if title is None else title)
    if isinstance(body, Ensemble) and body.is_scorecard and tree is None:
        picture = Picture(lay_out_points(model, heading, max_leaves))
    else:
        picture = Picture(_tree_scene(model, heading, tree, max_leaves, max_depth))
    if path is not None:
        picture.save(path)
    return picture


def plot_within(rules: RunnableModel, width: float, max_leaves: int) -> Picture:
    """The tree down to the deepest level that fits in this many pixels."""
    heading = plain_text(rules.ir.target.name)
    return Picture(_tree_scene(rules.ir, heading, None, max_leaves, _DEEPEST_ON_A_PAGE, width))


def _tree_scene(
    model: Model,
    heading: str,
    tree: int | None,
    max_leaves: int,
    max_depth: int | None,
    max_width: float = math.inf,
) -> Scene:
    block, which = _chosen_block(model if is_list(model) else nest_rules(model), tree)
    root = grow(block, Source(model), as_list=is_list(model))
    values = [f"{each.name} = {each.formula}" for each in value_rows(model)]
    if len(values) > _VALUES_SHOWN:
        values[_VALUES_SHOWN:] = [f"and {counted(len(values) - _VALUES_SHOWN, 'more value')}"]
    while True:
        trim(root, max_leaves, max_depth)
        drawn = sum(branch.n_rules for branch in in_reading_order(root) if branch.rule is not None)
        size = counted(root.n_rules, "rule") + (
            f", {drawn:,} drawn" if drawn < root.n_rules else ""
        )
        evidence = "" if root.support is None else "numbers count the rows of the evidence"
        subtitle = " · ".join(filter(None, [which, size, evidence]))
        scene = lay_out(root, heading, [subtitle, *values], class_colours(model.target.classes))
        if scene.width <= max_width or max_depth in (None, 1):
            return scene
        max_depth = (max_depth or 1) - 1


def _chosen_block(model: Model, tree: int | None) -> tuple[Block, str]:
    body, number = model.body, tree or 1
    n_trees = 1 if isinstance(body, Block) else len(body.members)
    if number > n_trees:
        raise ParameterError(f"There is no tree {number:,}: the model has {n_trees:,}.")
    if isinstance(body, Block):
        return body, ""
    member, classes = body.members[number - 1], model.target.classes
    which = f"Tree {number:,} of {n_trees:,}"
    if classes and member_width(member) == 1:
        label = classes[member.output if len(body.scoring.start) > 1 else body.scoring.favoured]
        which += f", adding to the score for {plain_text(label)}"
    return member.block, which
