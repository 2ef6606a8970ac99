"""Node features for a network that has none: how connected each node is, and where it lies."""

import numpy as np
from scipy import sparse
from torch import Tensor

from edgewise.errors import InputError
from edgewise.io.loaded import Encoding

KINDS = ("degree", "position")
HUBS = 16
_STEPS, _RESTART = 20, 0.15


def describe(kind: str, edge_index: Tensor, ids: list[str]) -> Encoding:
    block: Encoding = {"kind": kind, "name": kind}
    if kind == "position":
        adjacency = _adjacency(edge_index, len(ids))
        degree = adjacency.sum(1)
        appeal, hubs = degree + 1, {}
        for _ in range(min(HUBS, len(ids))):
            hub = int(appeal.argmax())
            hubs[ids[hub]] = int(degree[hub])
            appeal[adjacency[[hub]].indices] /= 2  # or all the hubs would lie in the densest community
            appeal[hub] = 0
        # A list, since a JSON writer may sort a dictionary's keys.
        block["hubs"] = [list(pair) for pair in hubs.items()]
    return block


def values(edge_index: Tensor, ids: list[str], block: Encoding) -> np.ndarray:
    adjacency = _adjacency(edge_index, len(ids))
    degree = adjacency.sum(1)
    walk = sparse.diags_array(1 / degree.clip(1)) @ adjacency
    if block["kind"] == "degree":
        sent, received = (np.bincount(ends, minlength=len(ids)) for ends in edge_index.numpy())
        return np.log1p(np.stack([sent, received, walk @ degree, walk.sum(0)], axis=1))

    places = {node: place for place, node in enumerate(ids)}
    start = np.zeros((len(ids), len(block["hubs"])))
    alike = 0
    for column, (hub, size) in enumerate(block["hubs"]):
        if hub in places:
            start[places[hub], column] = 1 / max(degree[places[hub]], 1)
            alike += size / 2 <= degree[places[hub]]
    if 2 * alike < len(block["hubs"]):
        raise InputError(
            "The model places nodes by the hubs of the network that it was trained on, and this network lacks them. "
            "For a model that carries over to other networks, train with the option features set to 'degree'."
        )
    # Personalised PageRank: how often a short walk from the node ends at each hub, as a share of all the hubs.
    reach = start
    for _ in range(_STEPS):
        reach = _RESTART * start + (1 - _RESTART) * (walk @ reach)
    return np.sqrt(reach / reach.sum(1, keepdims=True).clip(1e-30))


def _adjacency(edge_index: Tensor, count: int) -> sparse.csr_array:
    """Without direction or weights."""
    matrix = sparse.csr_array((np.ones(edge_index.size(1)), tuple(edge_index.numpy())), (count, count))
    return ((matrix + matrix.T) > 0).astype(float)
