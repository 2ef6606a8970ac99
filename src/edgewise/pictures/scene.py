"""What one panel of a picture shows, and how to cut it down to what a reader can take in."""

from dataclasses import dataclass, field, replace
from typing import Self

import networkx as nx
import numpy as np
from rdkit import Chem
from scipy.sparse import coo_array
from scipy.sparse.csgraph import dijkstra

MOST_EDGES = 500
_WHOLE, _TOP = 120, 30


def shorten(text: object, most: int = 28) -> str:
    """The user's text on one short line."""
    line = " ".join("".join(letter if letter.isprintable() else " " for letter in str(text)).split())
    return line if len(line) <= most else f"{line[: most - 1]}\N{HORIZONTAL ELLIPSIS}"


@dataclass(frozen=True, kw_only=True, eq=False)
class Scene:
    """The arrays have an entry per edge, an undirected one counting once. The dictionaries have one per node."""

    ends: np.ndarray
    one_way: np.ndarray
    scores: np.ndarray
    chosen: np.ndarray
    suspect: np.ndarray
    labels: dict[int, str]
    types: dict[int, str]
    roots: list[int]
    """The explained node, or the two ends of the explained link."""
    title: str
    molecule: Chem.Mol | None = None
    notes: list[str] = field(default_factory=list)

    def ranking(self) -> np.ndarray:
        """Suspects first, then the subgraph, then the rest, each by falling score."""
        return np.lexsort((-self.scores, ~self.chosen, ~self.suspect))

    def top(self, count: int | None) -> Self:
        """The first `count` edges of the ranking, joined to the roots, with a note on what is left out."""
        total = len(self.scores)
        if self.molecule is not None:
            return self
        count = count or (_WHOLE if total <= _WHOLE else _TOP)
        if total <= count and len(self.labels) <= 2 * count + 2:
            return self
        best = self.ranking()[:count].tolist()
        shown = best + self._links(best)
        nodes = sorted({*self.ends[:, shown].ravel().tolist(), *self.roots})
        if total <= count:
            notes = [f"{len(self.labels) - len(nodes):,} nodes without edges are not shown."]
        else:
            linking = f", and {len(shown) - count} to join them up" if len(shown) > count else ""
            notes = [f"Showing the top {count} of {total:,} edges{linking}."]
        for flags, noun in ((self.chosen, "edges in the subgraph"), (self.suspect, "suspects")):
            if flags[shown].sum() < flags.sum():
                notes.append(f"That is {flags[shown].sum()} of the {flags.sum():,} {noun}.")
        return replace(
            self,
            **{name: getattr(self, name)[..., shown] for name in ("ends", "one_way", "scores", "chosen", "suspect")},
            labels={node: self.labels[node] for node in nodes},
            types={node: self.types[node] for node in nodes},
            notes=self.notes + notes,
        )

    def _links(self, best: list[int]) -> list[int]:
        """Shortest paths to a root from the pieces that `best` form. The top of a large crop floats without them."""
        if not self.roots or not best:
            return []
        size, (low, high) = max(self.labels) + 1, np.sort(self.ends, 0)
        ranking = self.ranking()
        keys, rank = np.unique((low * size + high)[ranking], return_index=True)  # the best of parallel edges
        edges = ranking[rank]
        costs = 1 + rank / len(ranking) / 100  # among equally short paths, the better edges
        matrix = coo_array((costs, (low[edges].astype(np.int32), high[edges].astype(np.int32))), (size, size))
        far, before, _ = dijkstra(matrix, directed=False, indices=self.roots, min_only=True, return_predecessors=True)
        links = set()
        for piece in nx.connected_components(nx.from_edgelist(self.ends[:, best].T.tolist())):
            node = min(sorted(piece), key=far.__getitem__)
            while (parent := int(before[node])) >= 0:
                links.add(int(edges[np.searchsorted(keys, min(node, parent) * size + max(node, parent))]))
                node = parent
        return sorted(links - {*best})
