"""How far an explanation lies from its graph, as the model sees the two."""

from dataclasses import dataclass
from typing import ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor

from edgewise.core import Game
from edgewise.errors import UnsupportedError
from edgewise.graph import Crops, Graphs, Noise, segments
from edgewise.graph.mixing import side_by_side
from edgewise.metrics.metric import Columns, Metric, Values
from edgewise.metrics.runs import Answer, Ids
from edgewise.parts import settings


@dataclass(frozen=True, kw_only=True)
class DistributionShift(Metric):
    """The shift that MixupExplainer reduces (Zhang, Luo and Wei, KDD 2023).

    The distance from an instance's embedding to that of its subgraph: alone, and mixed as in Algorithm 1 with
    all but the subgraph of a random other instance. So that it exists for any model, the embedding here is the
    output of every graph layer, joined: averaged over a graph's nodes, or read at the node or the link's ends.
    """

    better: ClassVar[Columns] = {
        "cosine shift": "lower",
        "Euclidean shift": "lower",
        "mixed cosine shift": "lower",
        "mixed Euclidean shift": "lower",
    }
    cross_edges: int = 5

    def __post_init__(self) -> None:
        settings.counts(self, "cross_edges", least=0)

    def measure(self, answer: Answer) -> Values:
        whole, alone, mixed = self.embeddings(answer)
        return dict(zip(self.better, (*distances(whole, alone), *distances(whole, mixed))))

    def embeddings(self, answer: Answer) -> Tensor:
        """Three matrices with a row per instance: whole, its subgraph alone, and mixed (NaN where it cannot be)."""
        game, instances = answer.game, answer.run.subject.problem.instances
        forms = [game.graphs, game.graphs.keep(answer.chosen, game.drop_isolated)]
        needs_own_nodes = isinstance(instances, Crops) and instances.intact
        if len(instances) > 1 and not needs_own_nodes:
            forms.append(self._mixed(answer))
        found = [_embed(game, graphs) for graphs in forms]
        if not (layers := [name for name in found[0] if all(name in blocks for blocks in found)]):
            raise UnsupportedError(
                "The distribution shift needs node embeddings, and no graph layer of this model can be read. "
                "If it is TorchScript, pass the module that it was made from."
            )
        joined = [torch.cat([blocks[name] for name in layers], 1) for blocks in found]
        return torch.stack([*joined, torch.full_like(joined[0], torch.nan)][:3])

    def _mixed(self, answer: Answer) -> Graphs:
        other, count = answer.run.on(_partners(answer)), len(answer.game)
        both = answer.game.graphs + other.game.graphs
        numbers = torch.arange(2 * count, device=both.device)
        mixture = side_by_side(both, numbers.roll(count), self.cross_edges, both.noise(answer.run.seed).child("shift"))
        stays = torch.cat([answer.chosen, ~other.chosen])[mixture.source] | (mixture.source < 0)
        return mixture.graphs.keep(stays, answer.game.drop_isolated).take(numbers[:count])


def _partners(answer: Answer) -> Ids:
    """Each instance's successor in one random cycle through the whole call, so that chunks do not matter."""
    order = Noise(torch.arange(len(answer.run.subject.problem))).uniform("partner", answer.run.seed).argsort()
    return tuple(order.roll(-1)[order.argsort()[list(answer.ids)]].tolist())


def _embed(game: Game, graphs: Graphs) -> dict[str, Tensor]:
    """For each graph layer, a row per instance."""
    found = {}
    for name, (rows, values) in game.predictor.embeddings(graphs).items():
        values, owner = values.to(torch.promote_types(values.dtype, torch.float32)), graphs.batch[rows]
        if graphs.roots.numel():
            table = values.new_zeros(len(graphs.nodes), values.size(1))
            table[rows] = values
            found[name] = table[graphs.roots].flatten(1)
        else:
            counts = owner.bincount(minlength=len(graphs)).clamp(min=1)
            found[name] = segments.total(values, owner, len(graphs)) / counts[:, None]
    return found


def distances(whole: Tensor, part: Tensor) -> Tensor:
    """Between rows: the cosine distances, above the Euclidean ones."""
    euclidean = (whole - part).norm(dim=1)
    return torch.stack([(1 - F.cosine_similarity(whole, part)).masked_fill(euclidean == 0, 0), euclidean])
