"""The attention that a model itself pays to each edge."""

import torch
from torch import Tensor

from edgewise.core.game import Game
from edgewise.core.probe import close
from edgewise.errors import ModelError
from edgewise.graph import segments
from edgewise.masking.attention import AttentionReader


def own_attention(game: Game) -> Tensor | None:
    """Each player's mean attention over heads, layers and directions; None if there is none to be read."""
    graphs, predictor = game.graphs, game.predictor
    found, attends = [], False
    for instances, part in predictor.passes(graphs):
        reader = AttentionReader(part.edge_index, traced=bool(part.roots.numel()))
        try:
            outputs = predictor.run(part, reader)
        except ModelError:  # it runs as it is, but not while its edges are followed
            return None
        if not close(outputs.detach(), game.whole[instances]).all():
            return None
        found.append(torch.stack(reader.weights(outputs), 1))
        attends |= bool(reader.softmaxes)
    weights, counts = segments.total(torch.cat(found), graphs.player, game.players).T
    return weights / counts.clamp(min=1) if attends else None
