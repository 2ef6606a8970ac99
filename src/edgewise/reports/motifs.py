"""The connected pieces of a subgraph, in a form that is equal wherever the same piece occurs."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache

import networkx as nx

LARGEST = 40
"""Pieces with more edges hardly ever recur, and are slow to compare."""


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


@dataclass(frozen=True, eq=False)
class Shape:
    """A small graph. It equals the graphs that are isomorphic to it, roles and directions included."""

    roles: tuple[Role, ...]
    arcs: tuple[Arc, ...]

    @staticmethod
    def of(piece: list[Arc], roles: dict[int, Role]) -> "Shape":
        places = {node: place for place, node in enumerate(sorted({end for arc in piece for end in arc[:2]}))}
        arcs = sorted((places[source], places[target], directed) for source, target, directed in piece)
        return _shared(tuple(roles[node] for node in places), tuple(arcs))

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

    def _network(self) -> nx.MultiDiGraph:
        network = nx.MultiDiGraph(self._steps())
        nx.set_node_attributes(network, dict(enumerate(zip(self._colours, self.roles))), "colour")
        return network

    def __hash__(self) -> int:
        return hash(tuple(sorted(self._colours)))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Shape) or hash(self) != hash(other):
            return False
        return nx.is_isomorphic(self._network(), other._network(), node_match=lambda a, b: a == b)

    @property
    def name(self) -> str:
        """Its form in words, and the kinds of its nodes."""
        nodes, edges = len(self.roles), len(self.arcs)
        degrees = Counter(end for arc in self.arcs for end in arc[:2]).values()
        if edges == 1:
            form = "One edge" if nodes == 2 else "Self-loop"
        elif edges == nodes - 1:
            form = f"{'Path' if max(degrees) == 2 else 'Star' if max(degrees) == edges else 'Tree'} of {nodes} nodes"
        elif max(degrees) == 2 and nodes > 2:
            form = "Triangle" if nodes == 3 else f"Ring of {nodes} nodes"
        else:
            form = f"{nodes} nodes, {edges} edges"
        roots = sum(root for _, root in self.roles)
        place = ["", " at the node", " at both ends"][roots]
        kinds = Counter(kind for kind, root in self.roles if kind is not None and not root)
        listed = ", ".join(f"{count} \N{MULTIPLICATION SIGN} {kind}" for kind, count in kinds.most_common())
        return f"{form}{place}: {listed}" if listed else form + place


_shared = lru_cache(maxsize=4096)(Shape)  # the same object needs no comparing
Motif = str | Shape
"""A fragment's SMILES, or a shape."""
