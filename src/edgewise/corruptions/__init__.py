"""Ways to corrupt graphs, to see whether explanations survive them."""

from numbers import Real
from typing import Any

from torch import nn

from edgewise.core.problem import CPU_CHUNK
from edgewise.corruptions.edits import write_edits
from edgewise.corruptions.flip import random_flips
from edgewise.errors import InputError, unknown
from edgewise.graph import AnyData, GraphList
from edgewise.graph.listing import as_sequence
from edgewise.parts.method import checked_seed

KINDS = {"flip": random_flips}


def corrupt(
    graphs: Any, kind: str, *, ratio: float, model: nn.Module | None = None, seed: int = 0
) -> list[AnyData]:
    """Corrupted copies of the graphs.

    Args:
        graphs: A Data or HeteroData, a Batch, a list or a Dataset.
        kind: "flip" toggles random node pairs: an edge goes, and a non-edge appears.
        ratio: The number of edits, as a share of each graph's edges, an undirected edge counting once.
        model: Accepted by every kind; "flip" does not use it.
        seed: The same seed gives the same result.

    Returns:
        New graphs. `edge_added` flags the new columns of `edge_index`, and `removed_edge_index` lists the
        columns that went. A new edge has the features of a random edge of its graph.
    """
    if kind not in KINDS:
        raise unknown("corruption", kind, KINDS)
    if isinstance(ratio, bool) or not isinstance(ratio, Real) or not 0 <= ratio <= 1:
        raise InputError(f"ratio must be a share of the edges from 0 to 1, not {ratio!r}.")
    if not len(graphs := as_sequence(graphs)):
        return []
    listed, corrupted = GraphList(graphs), []
    for _, union in listed.chunks(range(len(listed)), 8 * CPU_CHUNK):
        counts = (union.player_counts.double() * ratio).round().long()
        corrupted += write_edits(union, KINDS[kind](union, counts, checked_seed(seed)))
    return corrupted
