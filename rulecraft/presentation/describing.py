"""What kind of rules these are and how they decide, in sentences for people who will not read the
language."""

import math
from typing import NamedTuple

from rulecraft.emit.wording import plain_text
from rulecraft.ir import Block, Ensemble, Model
from rulecraft.ir.links import class_probabilities
from rulecraft.ir.paths import is_tree
from rulecraft.ir.scorecards import point_rules, points_to_double
from rulecraft.ir.spelling import spell_expression
from rulecraft.ir.validation import orders_of
from rulecraft.ir.walk import rules_in
from rulecraft.support.counting import counted


class NamedValue(NamedTuple):
    name: str
    formula: str
    comment: str


def is_list(model: Model) -> bool:
    """Whether the rules are best read as they are written, from the top down.

    A learned tree may be one chain of single tests. The evidence on every line gives it away.
    """
    body = model.body
    if not isinstance(body, Block) or any(isinstance(line.then, Block) for line in body.lines):
        return False
    is_learned = all(getattr(rule.then, "support", None) is not None for rule in rules_in(body))
    return not (is_learned and is_tree(body))


def kind_of(model: Model) -> str:
    if isinstance(model.body, Ensemble):
        return "scorecard" if model.body.is_scorecard else "ensemble"
    if is_list(model):
        return "list"
    return "tree" if is_tree(model.body) else "nested list"


def value_rows(model: Model) -> list[NamedValue]:
    orders = orders_of(model)
    return [
        NamedValue(
            plain_text(let.name),
            spell_expression(let.expression, orders),
            " ".join(text.strip() for text in (*let.comments.above, let.comments.beside) if text),
        )
        for let in model.lets
    ]


def scoring_sentences(model: Model) -> list[str]:
    """How a scorecard or an ensemble comes to its answer, and the cut-off if there is one."""
    sentences = []
    if isinstance(model.body, Ensemble):
        describe = _scorecard_sentences if model.body.is_scorecard else _ensemble_sentences
        sentences = [*describe(model, model.body), *_decision_sentences(model, model.body)]
    if cutoff := model.target.cutoff:
        label, share = plain_text(cutoff.label), _percent(cutoff.probability)
        sentences.append(f"The cut-off gives {label} wherever its probability is {share} or more.")
    return sentences


def _scorecard_sentences(model: Model, card: Ensemble) -> list[str]:
    scoring, classes = card.scoring, model.target.classes
    if len(scoring.start) > 1:
        pairs = zip(classes, scoring.start, strict=True)
        start = ", ".join(f"{plain_text(points)} for {plain_text(c)}" for c, points in pairs)
        sentences = [f"Each label has a score, which starts at {start}."]
    else:
        sentences = [f"The score starts at {plain_text(scoring.start[0])} points."]
    sentences.append("Every rule that holds adds its points.")
    if not classes:
        return [*sentences, f"The prediction is the score times {plain_text(scoring.scale)}."]
    doubling = plain_text(points_to_double(scoring.scale))
    if len(scoring.start) > 1:
        return [*sentences, f"A label's odds against another double every {doubling} points."]
    return [
        *sentences,
        f"The odds of {plain_text(classes[scoring.favoured])} are even at "
        f"{plain_text(scoring.offset)} points, and double every {doubling}.",
    ]


def _ensemble_sentences(model: Model, ensemble: Ensemble) -> list[str]:
    scoring = ensemble.scoring
    start = ", ".join(f"{score:.6g}" for score in scoring.start)
    trees = counted(len(ensemble.members), "tree")
    return [
        f"The {scoring.combine} of {trees}, starting from {start}, with the {scoring.link} link."
    ]


def _decision_sentences(model: Model, ensemble: Ensemble) -> list[str]:
    scoring, classes = ensemble.scoring, model.target.classes
    if len(scoring.start) > 1:
        return ["The first highest score decides."]
    if not classes:
        return []
    high, low = (plain_text(classes[at]) for at in (scoring.favoured, 1 - scoring.favoured))
    bound = f"{scoring.cutoff:.6g}"
    scores = f"of {bound} or more" if scoring.cutoff_inclusive else f"above {bound}"
    return [f"A score {scores} gives {high}, and any other gives {low}."]


def score_scale(card: Ensemble, steps: int = 8) -> list[tuple[float, tuple[float, ...]]]:
    """Round scores across the range that a single score can reach, with their probabilities."""
    # A rule with a condition adds its points or nothing.
    points = [(r.points[0], r.points[0] if r.condition is None else 0.0) for r in point_rules(card)]
    lowest, highest = (card.scoring.start[0] + sum(map(end, points)) for end in (min, max))
    step = round_step(max(highest - lowest, steps) / steps)
    scores = [n * step for n in range(math.ceil(lowest / step), math.floor(highest / step) + 1)]
    return [(score, class_probabilities([score], card.scoring)) for score in scores]


def round_step(least: float) -> float:
    """The smallest 1, 2 or 5 times a power of ten that is at least this."""
    power = 10.0 ** math.floor(math.log10(least))
    return next(factor * power for factor in (1, 2, 5, 10) if factor * power >= least)


def _percent(share: float) -> str:
    return f"{100 * share:.3g}%"
