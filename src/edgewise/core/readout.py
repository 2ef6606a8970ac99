"""The model's own vector for a masked instance."""

from torch import Tensor

from edgewise.core.game import Game
from edgewise.graph import Graphs, unpack
from edgewise.masking import watch_layers


def pooled(rows: Tensor, graphs: Graphs) -> Tensor:
    """From a row per node to a row per instance: the mean over its roots, or else over all of its nodes."""
    if graphs.roots.numel():
        return rows[graphs.roots].mean(1)
    return graphs.node_mean(rows)


def read_out(game: Game, mask: Tensor) -> tuple[Tensor, Tensor]:
    """What `game(mask)` gives, and from the same pass the pooled result of the model's last graph layer.

    The outputs stand in for that where no such layer has a row for every node of a union.
    """
    if game.graphs.schema.heterogeneous or not game.predictor.batches:
        outputs = game(mask)
        return outputs, game.task.logits(outputs)
    graphs = game.graphs if mask.is_floating_point() else game.graphs.keep(mask, game.drop_isolated)
    with watch_layers(game.predictor.model, unpack(graphs, (), None)) as layers:
        outputs = game.predictor(graphs, mask[graphs.player] if mask.is_floating_point() else None)
    return outputs, pooled(list(layers.values())[-1].float(), graphs) if layers else game.task.logits(outputs)
