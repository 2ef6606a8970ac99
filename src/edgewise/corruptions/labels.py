"""Weisfeiler-Lehman labels, and how a move changes their counts."""

import torch
from torch import Tensor

from edgewise.corruptions.moves import Moves
from edgewise.graph import Graphs, segments
from edgewise.graph.noise import scramble

FEATURES = ("x", "z")
_HASHED_AT_ONCE = 2**20


def node_labels(graphs: Graphs) -> Tensor:
    """A 64-bit label for each node, equal for nodes of one type with equal features."""
    labels = scramble(graphs.nodes.kind)
    for kind, columns in enumerate(graphs.nodes.gather(FEATURES)):
        index = graphs.nodes.of_kind(kind)
        for values in columns.values():
            width = values.shape[1:].numel()
            blocks = values.reshape(len(values), width).split(1 + _HASHED_AT_ONCE // max(width, 1))
            salt = scramble(torch.arange(width, device=graphs.device))
            hashes = [scramble((block.double() + 0.0).view(torch.long) ^ salt).sum(1) for block in blocks]
            labels[index] = scramble(labels[index] + torch.cat(hashes))
    return labels


def _neighbours(graphs: Graphs, labels: Tensor) -> Tensor:
    """A hash of the multiset of labels that each node receives. It is a sum, so an edit updates it at once."""
    source, target = graphs.edge_index
    return segments.total(scramble(labels)[source], target, len(labels))


def _relabel(labels: Tensor, neighbours: Tensor) -> Tensor:
    return scramble(3 * labels + neighbours)


class WLFeatures:
    """The label counts after one round of relabelling, as differences from those of `graphs`.

    A move relabels only the nodes that it touches, so the cost does not grow with the graph. The round starts
    from the nodes' features, and again from the labels of each further round up to `depth` on `graphs`.
    """

    def __init__(self, moves: Moves, graphs: Graphs, depth: int) -> None:
        labels = [node_labels(graphs)]
        for _ in range(depth - 1):
            labels.append(_relabel(labels[-1], _neighbours(graphs, labels[-1])))
        self.moves, self.labels = moves, torch.stack(labels, 1)
        self.sent, self.received = scramble(self.labels), _neighbours(graphs, self.labels)
        self.before = _relabel(self.labels, self.received)

    def __call__(self, moves: Tensor) -> tuple[Tensor, Tensor]:
        """For each move, some labels, and how much their counts change. A label may be listed twice."""
        rows = self.moves.toggles(moves)
        copies = self.moves.copies(rows)
        step = torch.where(copies > 0, -copies, 1)
        steps = torch.stack([step * self.moves.two_way[rows[..., 0]], step], -1).flatten(-2)
        nodes, senders = rows[..., 1:].flatten(-2), rows[..., 1:].flip(-1).flatten(-2)
        change = steps[..., None] * self.sent[senders]
        if rows.size(-2) > 1:  # the node that a rewiring turns about is listed twice
            same = nodes[..., None] == nodes[..., None, :]
            change = (same[..., None] * change[..., None, :, :]).sum(-2) * ~same.tril(-1).any(-1)[..., None]
        after, counted = _relabel(self.labels[nodes], self.received[nodes] + change), (change != 0).double()
        labels = torch.cat([self.before[nodes], after], -1).flatten(-2)
        return labels, torch.cat([-counted, counted], -1).flatten(-2)
