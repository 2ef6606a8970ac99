"""One scene in one set of axes, whose unit is the point."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.lines import Line2D
from matplotlib.patches import FancyArrowPatch, PathPatch
from matplotlib.path import Path
from matplotlib.patheffects import withStroke

from edgewise.pictures.curves import along, bond_paths, edge_paths
from edgewise.pictures.layout import FONT, Places, label_places, lay_out
from edgewise.pictures.molecules import added_bonds
from edgewise.pictures.scene import Scene
from edgewise.pictures.skeleton import draw_skeleton

INK, GREY, BLUE = "#222222", "#666666", "#0060a8"  # blue stays apart from orange in every kind of colour blindness
_SAMPLE = "#fb9a4b"
Legend = dict[str, Any]


def draw_panel(
    axes: Axes, scene: Scene, size: tuple[float, float], scale: ScalarMappable, shapes: Mapping[str, str]
) -> Legend:
    """Draw the scene, with a marker from `shapes` for each node type. Returns what the legend must explain."""
    if scene.molecule is not None:
        places, bond = draw_skeleton(axes, scene.molecule, size)
        added = bond_paths(added_bonds(scene.molecule), places, bond)
        legend = _edges(axes, scene, edge_paths(scene, places, added), scale, wide=0.42 * bond, narrow=0.14 * bond)
        for path in added.values():
            points = along(path, np.linspace(0, 1, 60))
            clear = np.linalg.norm(points[:, None] - points[[0, -1]], axis=2).min(1) > bond / 4  # of atoms' symbols
            (legend["bond that the SMILES lacks"],) = axes.plot(*points[clear].T, ":", color=INK, lw=1.1, clip_on=False)
    else:
        places = lay_out(scene, size)
        wide = 5 if len(scene.scores) < 60 else 3.5
        legend = _edges(axes, scene, edge_paths(scene, places, {}), scale, wide=wide, narrow=1.3)
        legend |= _nodes(axes, scene, places, shapes)
        for node, centre in label_places(scene, places, size):
            axes.text(
                centre[0],
                centre[1],
                scene.labels[node],
                size=FONT,
                weight="bold" if node in scene.roots else "normal",
                color=INK,
                ha="center",
                va="center",
                parse_math=False,
                path_effects=[withStroke(linewidth=2, foreground="white")],
                zorder=7,
            )
    return legend | _roots(axes, scene, places, shapes)


def _edges(axes: Axes, scene: Scene, paths: list[Path], scale: ScalarMappable, wide: float, narrow: float) -> Legend:
    colours = scale.to_rgba(scene.scores)
    for edge in scene.ranking()[::-1]:
        width, path = wide if scene.chosen[edge] else narrow, paths[edge]
        line: dict[str, Any] = {"fill": False, "capstyle": "round", "zorder": 1, "clip_on": False}
        if scene.suspect[edge]:
            axes.add_artist(PathPatch(path, color=BLUE, linewidth=width + 4, **line))
        axes.add_artist(PathPatch(path, color=colours[edge], linewidth=width, label="edge", **line))
        if scene.one_way[edge] and scene.molecule is None:
            start, middle, end = along(path, np.array([0, 0.5, 1]))
            step = (end - start) / (np.hypot(*(end - start)) or 1) * 4
            head = FancyArrowPatch(middle - step, middle + step, arrowstyle="-|>", shrinkA=0, shrinkB=0)
            head.set(mutation_scale=12, color=INK, linewidth=0, zorder=3)
            axes.add_artist(head)
    legend: Legend = {}
    if scene.chosen.any():
        legend["in the subgraph"] = Line2D([], [], color=_SAMPLE, linewidth=6, solid_capstyle="round")
    if not scene.chosen.all():
        legend["not in it"] = Line2D([], [], color=_SAMPLE, linewidth=1.6)
    if scene.suspect.any():
        legend["suspect"] = tuple(
            Line2D([], [], color=colour, linewidth=width, solid_capstyle="round")
            for colour, width in ((BLUE, 8), (_SAMPLE, 4))
        )
    return legend


def _nodes(axes: Axes, scene: Scene, places: Places, shapes: Mapping[str, str]) -> Legend:
    legend = {}
    for kind in dict.fromkeys(scene.types.values()):
        points = np.array([place for node, place in places.items() if scene.types[node] == kind])
        (dots,) = axes.plot(*points.T, shapes[kind], markersize=6, color=GREY, markerfacecolor="white", zorder=5)
        if kind:
            legend[kind] = dots
    return legend


def _roots(axes: Axes, scene: Scene, places: Places, shapes: Mapping[str, str]) -> Legend:
    if not scene.roots:
        return {}
    look: dict[str, Any] = {"color": INK, "markersize": 9, "markeredgecolor": "white", "zorder": 6}
    for node in scene.roots:
        # A filled marker would hide an atom's symbol.
        look |= {} if scene.molecule is None else {"markersize": 20, "markeredgecolor": INK, "fillstyle": "none"}
        (dot,) = axes.plot(*places[node], shapes[scene.types[node]], **look)
    if len(scene.roots) == 1:
        return {"explained node": dot}
    ends = np.array([places[node] for node in scene.roots])
    return {"explained link": axes.plot(*ends.T, color=INK, linewidth=1.3, linestyle="--", zorder=4)[0]}
