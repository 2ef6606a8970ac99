"""Scenes side by side, with one colour scale and one legend."""

import io
from collections.abc import Sequence
from itertools import cycle
from math import ceil
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from edgewise.errors import InputError
from edgewise.pictures import glyphs
from edgewise.pictures.layout import text_width
from edgewise.pictures.panel import GREY, INK, Legend, draw_panel
from edgewise.pictures.scene import MOST_EDGES, Scene

MOST_PANELS = 24
# One hue that darkens reads the same with any colour blindness. The darkest part would swallow atoms' symbols.
_COLOURS = ListedColormap(colormaps["Oranges"](np.linspace(0.17, 0.69, 256)))
_MOLECULE, _NETWORK = (290, 190), (460, 340)
_TITLE, _LINE, _FOOT = 30, 12, 36  # all sizes are in points


class Picture(Figure):
    """A figure that notebooks show without pyplot, which would keep every figure alive."""

    savefig = glyphs.quietly()(Figure.savefig)

    def _repr_png_(self) -> bytes:
        self.savefig(image := io.BytesIO(), format="png")
        return image.getvalue()


def draw(scenes: Sequence[Scene], most_edges: int | None = None) -> Picture:
    if most_edges is not None and not (isinstance(most_edges, int | np.integer) and 1 <= most_edges <= MOST_EDGES):
        raise InputError(f"most_edges must be a whole number from 1 to {MOST_EDGES}, not {most_edges!r}.")
    with glyphs.quietly():
        figure = _compose(scenes, most_edges)
    parts: list[Any] = [*figure.axes, *figure.legends]
    glyphs.warn_of_missing(text.get_text() for part in parts for text in part.texts)
    return figure


def _compose(scenes: Sequence[Scene], most_edges: int | None) -> Picture:
    scores = np.concatenate([scene.scores for scene in scenes])
    low, high = (scores.min(), scores.max()) if len(scores) else (0, 1)
    scale = ScalarMappable(Normalize(low, high) if low < high else Normalize(low - 0.5, high + 0.5), _COLOURS)
    scenes = [scene.top(most_edges) for scene in scenes]
    shapes = dict(zip(dict.fromkeys(kind for scene in scenes for kind in scene.types.values()), cycle("os^DvPXhp*")))

    small = len(scenes) > 1 and all(scene.molecule is not None for scene in scenes)
    width, height = size = _MOLECULE if small else _NETWORK if scenes[0].molecule is None else (_NETWORK[0], 250)
    columns = min(len(scenes), 3 if small else 2)
    rows, head = ceil(len(scenes) / columns), _TITLE + _LINE * max(len(scene.notes) for scene in scenes)
    key_rows = 1 + len(shapes) // 3 + any(scene.suspect.any() or scene.roots for scene in scenes) * (columns == 1)
    foot = _FOOT + _LINE * key_rows
    page = np.array([columns * width, rows * (height + head) + foot])
    figure = Picture(figsize=tuple(page / 72), dpi=130, facecolor="white")
    figure.set_layout_engine("none")  # whatever the user's Matplotlib settings say

    def box(*points: float) -> Any:
        return tuple(np.array(points) / np.tile(page, 2))

    legend: Legend = {}
    for place, scene in enumerate(scenes):
        row, column = divmod(place, columns)
        axes = figure.add_axes(box(column * width, foot + (rows - 1 - row) * (height + head), width, height))
        axes.set(xlim=(0, width), ylim=(0, height))
        axes.set_axis_off()
        legend |= draw_panel(axes, scene, size, scale, shapes)
        words: dict[str, Any] = {"ha": "center", "va": "top", "parse_math": False}
        fitting = min(10.5, (width - 12) / text_width(scene.title))
        axes.text(width / 2, height + head - 10, scene.title, size=fitting, weight="bold", color=INK, **words)
        axes.text(width / 2, height + head - 26, "\n".join(scene.notes), size=8.5, color=GREY, linespacing=1.4, **words)

    bar = figure.colorbar(scale, figure.add_axes(box(24, foot / 2 - 6, 120, 7)), orientation="horizontal")
    bar.locator, bar.formatter = MaxNLocator(4, steps=[1, 2, 2.5, 5, 10]), StrMethodFormatter("{x:g}")
    bar.ax.set_title("edge score: darker matters more", size=8, color=INK, pad=4)
    bar.ax.tick_params(labelsize=7.5, length=2, color=GREY)
    bar.ax.spines[:].set_visible(False)
    if legend:
        key = figure.legend(
            legend.values(),
            legend.keys(),
            loc="center right",
            bbox_to_anchor=box(0, 0, page[0] - 12, foot),
            ncols=min(len(legend), 2 if columns == 1 else 4 if small and columns == 2 else 6),
            frameon=False,
            fontsize=8,
        )
        for text in key.get_texts():
            text.set_parse_math(False)
    return figure
