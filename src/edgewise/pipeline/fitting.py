"""The default method, with a fit whose cost stays bounded."""

from collections.abc import Sequence

from torch_geometric.data import Data

from edgewise.methods import Edgewise

_EDGES_SEEN, _FEWEST_STEPS = 12_000_000, 30


def default_method(background: Sequence[Data]) -> Edgewise:
    """A step of the fit takes at least one whole graph, so a large network gets few steps, each on many edges."""
    edges = sum(graph.num_edges for graph in background) // len(background)
    return Edgewise(steps=min(max(_EDGES_SEEN // max(edges, 1), _FEWEST_STEPS), Edgewise.steps))
