"""The line that each edge follows."""

from collections import Counter
from collections.abc import Mapping

import numpy as np
from matplotlib.bezier import BezierSegment
from matplotlib.path import Path

from edgewise.pictures.layout import Places
from edgewise.pictures.scene import Scene

Pair = tuple[int, ...]
_BENDS = (0, 0.25, -0.25, 0.45, -0.45)


def along(path: Path, shares: np.ndarray) -> np.ndarray:
    """Points of an edge, from 0 for its start to 1 for its end."""
    return BezierSegment(path.vertices)(shares)


def edge_paths(scene: Scene, places: Places, given: Mapping[Pair, Path]) -> list[Path]:
    """A path per edge, unless its pair has a `given` one. Parallel edges fan out, so that none hides another."""
    pairs = [tuple(sorted(ends)) for ends in scene.ends.T.tolist()]
    counts, seen, paths = Counter(pairs), Counter[Pair](), []
    for (source, target), pair in zip(scene.ends.T.tolist(), pairs):
        if source == target:
            radius = 6 + 2 * seen[pair]
            paths.append(Path.circle(places[source] + np.array([0, radius]), radius))
        else:
            bend = (seen[pair] - (counts[pair] - 1) / 2) * 0.6 / counts[pair] if scene.molecule is None else 0
            paths.append(given.get(pair, _arc(places[source], places[target], bend if source < target else -bend)))
        seen[pair] += 1
    return paths


def bond_paths(pairs: set[Pair], places: Places, bond: float) -> dict[Pair, Path]:
    """Paths for bonds that the layout made no room for: the straightest that keeps clear of the other atoms."""
    paths: dict[Pair, Path] = {}
    for first, second in sorted(pairs):
        others = np.array([place for atom, place in places.items() if atom not in (first, second)]).reshape(-1, 1, 2)
        arcs = [_arc(places[first], places[second], bend) for bend in _BENDS]
        gaps = [np.linalg.norm(others - along(arc, np.linspace(0, 1, 30)), axis=2) for arc in arcs]
        paths[first, second] = arcs[np.argmax([gap.min(initial=0.7 * bond) for gap in gaps])]
    return paths


def _arc(start: np.ndarray, end: np.ndarray, bend: float) -> Path:
    control = (start + end) / 2 + bend * (end - start)[::-1] * (1, -1)
    return Path([start, control, end], [Path.MOVETO, Path.CURVE3, Path.CURVE3])
