"""Where a graph's nodes and their labels go, in points."""

from collections.abc import Iterator

import networkx as nx
import numpy as np
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path
from matplotlib.transforms import Bbox
from scipy.sparse.csgraph import shortest_path

from edgewise.pictures.scene import Scene

FONT = 7.5
_MARGIN, _LONGEST_EDGE, _GAP = np.array([34, 16]), 120, 6
_SIDES = [np.array([x, y]) / np.hypot(x, y) for x in (0, 1, -1) for y in (1, -1, 0) if x or y]
Places = dict[int, np.ndarray]


def lay_out(scene: Scene, size: tuple[float, float]) -> Places:
    """Kamada-Kawai, which needs no seed and keeps rings and grids recognisable."""
    graph = nx.Graph()
    graph.add_nodes_from(scene.labels)
    graph.add_edges_from(scene.ends.T.tolist())
    nx.add_path(graph, scene.roots, weight=1.6)  # an explained link is drawn too, and needs room between two hubs
    if len(graph) < 2:
        return {node: np.array(size) / 2 for node in graph}
    hops = shortest_path(nx.to_numpy_array(graph))
    hops[np.isinf(hops)] = hops[np.isfinite(hops)].max() * 0.6 + 1.5  # separate parts lie side by side
    start = nx.spring_layout(graph, seed=0)  # from NetworkX's own start, a circle, rings stay twisted
    distances = {node: dict(zip(graph, row)) for node, row in zip(graph, hops)}
    points = np.array([*nx.kamada_kawai_layout(graph, dist=distances, pos=start).values()])
    points -= points.mean(0)
    points = points @ np.linalg.svd(points, full_matrices=False)[2].T  # the long side lies flat
    points -= (points.max(0) + points.min(0)) / 2
    extent = np.ptp(points, axis=0).clip(1e-9)
    stretch = np.minimum((size - 2 * _MARGIN) / extent, _LONGEST_EDGE * hops.max() / extent[0])
    return dict(zip(graph, points * stretch.clip(max=1.4 * stretch.min()) + np.array(size) / 2))


def label_places(scene: Scene, places: Places, size: tuple[float, float]) -> Iterator[tuple[int, np.ndarray]]:
    """The centre of each label that finds room beside its node. Those at the best edges choose first."""
    dots = [Bbox([place - 3, place + 3]) for place in places.values()]
    if len(scene.roots) == 2:
        dots += [
            Bbox([point - 1, point + 1]) for point in np.linspace(places[scene.roots[0]], places[scene.roots[1]], 30)
        ]
    written: list[Bbox] = []
    for node in dict.fromkeys([*scene.roots, *scene.ends.T[scene.ranking()].ravel().tolist(), *places]):
        others = [dot for other, dot in zip(places, dots) if other != node]
        half = np.array([FONT * text_width(scene.labels[node]) / 2, FONT / 2 + 1])
        away = places[node] - np.mean([places[node], *(places[other] for other in _neighbours(scene, node))], 0)
        sides = sorted(_SIDES, key=lambda side: -side @ away)
        centres = [places[node] + np.sign(side) * half + side * (_GAP + 3 * (node in scene.roots)) for side in sides]
        boxes = [Bbox([centre - half, centre + half]) for centre in np.clip(centres, half, size - half)]
        free = [box for box in boxes if not box.count_overlaps(written)]
        clear = [box for box in free if not box.count_overlaps(dots)]
        clear.sort(key=lambda box: box.padded(_GAP + 2).count_overlaps(others))  # or it might pass for their label
        if options := clear or (free + boxes if node in scene.roots else []):
            written.append(options[0])
            yield node, (options[0].p0 + options[0].p1) / 2


def text_width(text: str) -> float:
    """In bold, per point of font size."""
    return text_to_path.get_text_width_height_descent(text, FontProperties(size=10, weight="bold"), False)[0] / 10


def _neighbours(scene: Scene, node: int) -> list[int]:
    return scene.ends[::-1][scene.ends == node].tolist()
