"""Draws a scene with matplotlib."""

from io import BytesIO

from matplotlib import font_manager, style
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import LineCollection, PatchCollection
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font
from matplotlib.patches import FancyBboxPatch

from rulecraft.errors import UnsupportedError
from rulecraft.presentation.plot.scene import PAPER, Scene

_POINTS_PER_INCH = 72  # So that a point is one of the scene's pixels.
_SHARPNESS = 2.0
_MOST_PIXELS, _LONGEST_SIDE = 80e6, 60_000
_FIRST_FONT = "DejaVu Sans"  # It comes with matplotlib.
_SIDES = {"start": "left", "middle": "center", "end": "right"}


def draw_png(scene: Scene) -> bytes:
    area, side = scene.width * scene.height, max(scene.width, scene.height)
    sharpness = min(_SHARPNESS, (_MOST_PIXELS / area) ** 0.5, _LONGEST_SIDE / side)
    if sharpness < 1:
        raise UnsupportedError("This tree is too large for a PNG. Draw fewer leaves, or use .svg.")
    fonts = _fonts_for({character for each in scene.texts for character in each.text})
    with style.context("default"):  # A user's settings, such as TeX, must not change the picture.
        inches = scene.width / _POINTS_PER_INCH, scene.height / _POINTS_PER_INCH
        figure = Figure(inches, _POINTS_PER_INCH * sharpness, facecolor=PAPER)
        _draw(figure, scene, fonts)
        content = BytesIO()
        FigureCanvasAgg(figure).print_png(content)  # type: ignore[no-untyped-call]
    return content.getvalue()


def _draw(figure: Figure, scene: Scene, fonts: list[str]) -> None:
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, scene.width), ylim=(scene.height, 0))
    axes.set_axis_off()
    strokes = LineCollection(
        [stroke.points for stroke in scene.strokes],
        colors=[stroke.colour for stroke in scene.strokes],
        linestyles=[":" if stroke.dotted else "-" for stroke in scene.strokes],
        linewidths=[stroke.width for stroke in scene.strokes],
        zorder=0,
    )
    boxes = [
        FancyBboxPatch((x, y), w, h, f"round,pad=0,rounding_size={radius}", fc=fill, ec=stroke)
        for x, y, w, h, fill, stroke, radius in scene.boxes
    ]
    axes.add_collection(strokes, autolim=False)
    axes.add_collection(PatchCollection(boxes, match_original=True), autolim=False)
    for x, y, text, size, colour, bold, anchor in scene.texts:
        weight, side = "bold" if bold else "normal", _SIDES[anchor]
        axes.text(
            x, y, text, size=size, c=colour, family=fonts, weight=weight, ha=side, parse_math=False
        )


def _fonts_for(characters: set[str]) -> list[str]:
    """Installed families that together have every character. Japanese forms of kanji come first."""
    installed = sorted(
        (font for font in font_manager.fontManager.ttflist if "Last Resort" not in font.name),
        key=lambda font: (
            font.name != _FIRST_FONT,
            not font.name.endswith(("JP", "Gothic", "Meiryo", "Hiragino Sans")),
            "Sans" not in font.name or "Mono" in font.name,
            (font.style, font.weight) != ("normal", 400),
            font.name,
        ),
    )
    families, lacking = [], set(map(ord, characters))
    for font in installed:
        face = FT2Font(font.fname)
        if face.scalable and (found := lacking & face.get_charmap().keys()):
            families.append(font.name)
            lacking -= found
        if not lacking:
            return families
    shown = " ".join(map(chr, sorted(lacking)[:8]))
    raise UnsupportedError(
        f"No font that matplotlib knows can draw {shown}. Write .svg, which needs none, or install "
        "one (Noto Sans CJK for Japanese) and delete matplotlib's font cache."
    )
