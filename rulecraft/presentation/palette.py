"""The colours of classes, which plots, notebooks and the report share."""

import colorsys
from collections.abc import Mapping, Sequence

from rulecraft.ir import Ensemble, Label, Model

# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442")
_GOLDEN_TURN = 0.381966

NUMBER_COLOUR = _COLOURS[0]


def class_colours(classes: Sequence[Label]) -> dict[Label, str]:
    return {label: _colour(index) for index, label in enumerate(classes)}


def _colour(index: int) -> str:
    if index < len(_COLOURS):
        return _COLOURS[index]
    lightness = (0.38, 0.52, 0.66)[index % 3]
    return _hex(colorsys.hls_to_rgb(index * _GOLDEN_TURN % 1, lightness, 0.55))


def points_colour(model: Model, score: int, points: float, colours: Mapping[Label, str]) -> str:
    """That of the class towards which a scorecard's points move a row."""
    assert isinstance(model.body, Ensemble)
    classes, scoring = model.target.classes, model.body.scoring
    if not classes:
        return NUMBER_COLOUR if points > 0 else tint(NUMBER_COLOUR, 0.45)
    if len(scoring.start) == 1:
        score = scoring.favoured if points > 0 else 1 - scoring.favoured
    return colours[classes[score]]


def tint(colour: str, strength: float) -> str:
    """The colour thinned with white; at strength 0 it is white."""
    return _hex([1 - strength * (1 - channel / 255) for channel in bytes.fromhex(colour[1:])])


def _hex(channels: Sequence[float]) -> str:
    return "#" + bytes(round(255 * channel) for channel in channels).hex()
