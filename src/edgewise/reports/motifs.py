"""The connected pieces of a subgraph and their small parts, in a form that is equal wherever they occur."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import combinations, pairwise, permutations

import networkx as nx

LARGEST = 40
"""Pieces with more edges hardly ever recur, and are slow to compare."""
LARGEST_RING = 6
_TOLD_BY_COLOURS = 5
"""For a tree of so few nodes, equal colours prove isomorphism."""

Arc = tuple[int, int, bool]
"""Source, target, and whether the edge is directed."""
Role = tuple[str | None, bool]
"""A node's kind, and whether it is what was explained."""


def pieces(arcs: Iterable[Arc]) -> list[list[Arc]]:
    arcs = [*arcs]
    parts = nx.utils.UnionFind()
    for source, target, _ in arcs:
        parts.union(source, target)
    grouped: dict[int, list[Arc]] = {}
    for arc in arcs:
        grouped.setdefault(parts[arc[0]], []).append(arc)
    return [*grouped.values()]


def shapes(piece: list[Arc], roles: Mapping[int, Role], rooted: bool) -> list["Shape"]:
    """The piece, if it is small, with its rings and short paths. Large pieces seldom recur whole, but these do.

    If a node or link is explained (`rooted`), only the parts that touch it count.
    """
    found = [*_paths(piece, roles, rooted), *([piece, *_rings(piece, roles, rooted)] if len(piece) <= LARGEST else ())]
    return [*dict.fromkeys(Shape.of(part, roles) for part in found)]


def _paths(piece: list[Arc], roles: Mapping[int, Role], rooted: bool) -> Iterator[list[Arc]]:
    """Those of one and two edges that say something: they pass a node of a known kind, or join a link's ends."""
    arms: dict[int, dict[object, dict[int, Arc]]] = defaultdict(lambda: defaultdict(dict))
    for arc in piece:
        for near, far, way in ((arc[0], arc[1], arc[2]), (arc[1], arc[0], -arc[2])):
            if near != far and len(alike := arms[near][roles[far], way]) < 2:  # more would give the same paths again
                alike[far] = arc
    for centre, around in arms.items():
        spokes = [spoke for alike in around.values() for spoke in alike.items()]
        for chosen in (*zip(spokes), *combinations(spokes, 2)):
            passed = [roles[node] for node in {centre, *(far for far, _ in chosen)}]
            roots = sum(root for _, root in passed)
            if len(passed) > len(chosen) and roots >= rooted and (roots == 2 or any(kind for kind, _ in passed)):
                yield [arc for _, arc in chosen]


def _rings(piece: list[Arc], roles: Mapping[int, Role], rooted: bool) -> Iterator[list[Arc]]:
    pairs = {(min(a, b), max(a, b)) for a, b, _ in piece if a != b}
    if len(pairs) >= len({end for pair in pairs for end in pair}):  # or it is a tree
        for ring in map(set, nx.chordless_cycles(nx.from_edgelist(sorted(pairs)), LARGEST_RING)):
            if not rooted or any(roles[node][1] for node in ring):
                yield [arc for arc in piece if arc[0] != arc[1] and ring.issuperset(arc[:2])]


@dataclass(frozen=True, eq=False)
class Shape:
    """A small graph. It equals the graphs that are isomorphic to it, roles and directions included."""

    roles: tuple[Role, ...]
    arcs: tuple[Arc, ...]

    @staticmethod
    def of(piece: list[Arc], roles: Mapping[int, Role]) -> "Shape":
        places = {node: place for place, node in enumerate(sorted({end for arc in piece for end in arc[:2]}))}
        arcs = sorted((places[source], places[target], directed) for source, target, directed in piece)
        return _shared(tuple(roles[node] for node in places), tuple(arcs))

    def parts(self) -> list["Shape"]:
        return shapes([*self.arcs], dict(enumerate(self.roles)), rooted=any(root for _, root in self.roles))

    def _steps(self) -> list[tuple[int, ...]]:
        return [step for a, b, directed in self.arcs for step in [(a, b), (b, a)][: 2 - directed]]

    @cached_property
    def _colours(self) -> list[int]:
        """Weisfeiler-Lehman colours. They tell most shapes apart, and guide the exact test for the rest."""
        colours, steps = [*map(hash, self.roles)], self._steps()
        for _ in range(4):
            around: list[list[tuple[int, int]]] = [[] for _ in colours]
            for source, target in steps:
                around[source].append((0, colours[target]))
                around[target].append((1, colours[source]))
            colours = [hash((own, *sorted(seen))) for own, seen in zip(colours, around)]
        return colours

    @cached_property
    def _hash(self) -> int:
        return hash(tuple(sorted(self._colours)))

    def _network(self) -> nx.MultiDiGraph:
        network = nx.MultiDiGraph(self._steps())
        nx.set_node_attributes(network, dict(enumerate(zip(self._colours, self.roles))), "colour")
        return network

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Shape) or hash(self) != hash(other):
            return False
        if len(self.arcs) < len(self.roles) <= _TOLD_BY_COLOURS:
            return True
        return nx.is_isomorphic(self._network(), other._network(), node_match=lambda a, b: a == b)

    def name(self, link: bool = False) -> str:
        """Its form in words, and the kinds of its nodes."""
        nodes, edges = len(self.roles), len(self.arcs)
        degrees = Counter(end for arc in self.arcs for end in arc[:2]).values()
        if nodes == edges + 1 <= 3 and all(kind or root for kind, root in self.roles):
            return self._spelt("an end" if link else "the node")
        if edges == 1:
            form = "One edge" if nodes == 2 else "Self-loop"
        elif edges == nodes - 1:
            form = f"{'Path' if max(degrees) == 2 else 'Star' if max(degrees) == edges else 'Tree'} of {nodes} nodes"
        elif max(degrees) == 2 and nodes > 2:
            form = "Triangle" if nodes == 3 else f"Ring of {nodes} nodes"
        else:
            form = f"{nodes} nodes, {edges} edges"
        roots = sum(root for _, root in self.roles)
        place = ["", " at one end" if link else " at the node", " at both ends"][roots]
        kinds = Counter(kind for kind, root in self.roles if kind is not None and not root)
        listed = ", ".join(f"{count} \N{MULTIPLICATION SIGN} {kind}" for kind, count in kinds.most_common())
        return f"{form}{place}: {listed}" if listed else form + place

    def _spelt(self, explained: str) -> str:
        """A path of one or two edges, node by node."""
        words = [(f"the {kind}" if kind else explained) if root else str(kind) for kind, root in self.roles]
        signs = {(a, b): "\N{EN DASH}" for arc in self.arcs for a, b in (arc[:2], arc[1::-1])}
        for source, target, _ in (arc for arc in self.arcs if arc[2]):
            signs[source, target], signs[target, source] = "\N{RIGHTWARDS ARROW}", "\N{LEFTWARDS ARROW}"
        walks = (walk for walk in permutations(range(len(words))) if all(step in signs for step in pairwise(walk)))
        walk = min(walks, key=lambda walk: (not self.roles[walk[0]][1], words[walk[0]]))
        return words[walk[0]] + "".join(f" {signs[step]} {words[step[1]]}" for step in pairwise(walk))


_shared = lru_cache(maxsize=4096)(Shape)  # the same object needs no comparing
Motif = str | Shape
"""A fragment's SMILES, or a shape."""
