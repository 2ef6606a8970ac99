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


class WLFeatures:
    """The label counts after one round of relabelling, as differences from those of `graphs`.

    A node's new label hashes its own and a sum of hashes of its senders' labels. A move changes that sum only
    at the nodes that it touches, so the cost does not grow with the graph. No move changes the counts of round 0.
    """

    def __init__(self, moves: Moves, graphs: Graphs) -> None:
        labels, (source, target) = node_labels(graphs), graphs.edge_index
        self.moves, self.sent = moves, scramble(labels)
        self.sums = labels + segments.total(self.sent[source], target, len(labels))

    def __call__(self, moves: Tensor) -> tuple[Tensor, Tensor]:
        """For each move, some labels, and how much their counts change. A label may be listed twice."""
        rows = self.moves.toggles(moves)
        copies = self.moves.copies(rows)
        step = torch.where(copies > 0, -copies, 1)
        steps = torch.stack([step * self.moves.two_way[rows[..., 0]], step], -1).flatten(-2)
        nodes, senders = rows[..., 1:].flatten(-2), rows[..., 1:].flip(-1).flatten(-2)
        change = steps * self.sent[senders]
        if rows.size(-2) > 1:  # the node that a rewiring turns about is listed twice
            same = nodes[..., None] == nodes[..., None, :]
            change = (same * change[..., None, :]).sum(-1) * ~same.tril(-1).any(-1)
        before, counted = self.sums[nodes], (change != 0).double()
        labels, counts = scramble(torch.cat([before, before + change], -1)), torch.cat([-counted, counted], -1)
        return labels * (counts != 0), counts
