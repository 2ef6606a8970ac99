"""RG-Explainer (Shan, Shen, Zhang, Li and Li, NeurIPS 2021)."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import torch
from torch import Tensor

from edgewise.core import Game
from edgewise.parts import settings
from edgewise.parts.batches import Batches
from edgewise.parts.growth_episodes import Costs, Episodes, likeliest
from edgewise.parts.growth_losses import imitating, locating, reinforcing
from edgewise.parts.growth_policy import Grower, readable
from edgewise.parts.learned import Learned, Slots
from edgewise.parts.loop import Scorer
from edgewise.parts.method import Context
from edgewise.parts.neighbours import Neighbours
from edgewise.parts.scorers import Slot

_PRETRAINING_BATCHES, _REFIT_BATCHES, _REFIT_EVERY, _REFIT_STEPS = 8, 2, 5, 10


@dataclass(frozen=True, kw_only=True)
class RGExplainer(Learned):
    """A policy grows a connected set S from a seed, one neighbour at a time, until it stops. It is rewarded with

        -[CE(f(S), prediction) + size_weight * edges + depth_weight * depth + distance_weight * |z(S) - z(G)|]

    where z is the model's embedding. It first imitates the best of some random breadth-first episodes, in their
    order and then as sets, and goes on by policy gradient. The seed is the explained node, or both ends of a
    link. For a graph a locator picks it, fitted to the rewards reached from each node: first by three-hop
    balls, then by the policy. An edge of S scores (max_nodes - i) / (max_nodes - 1) if it came at step i, and
    the others 0. With no budget, the subgraph is S.

    Departures from the authors' code: an episode's reward is standardised among those from its seed, in place of
    five completions of every prefix; both networks read the features and the model's embeddings; the locator
    learns from `episodes` random nodes of a graph and not from all; the distance is relative to |z(G)|; and the
    policy cannot stop before its first step.
    """

    steps: int = 30
    """Updates by policy gradient."""
    lr: float = 0.01
    batch_edges: int = 2048
    max_nodes: int = 20
    episodes: int = 6
    """Tries per instance: of the policy, of breadth-first orders, and of seeds."""
    order_steps: int = 10
    set_steps: int = 20
    """With `order_steps`: the updates of the two stages of imitation."""
    locator_steps: int = 200
    """Updates of the locator before the policy exists."""
    size_weight: float = 0.02
    depth_weight: float = 0.01
    distance_weight: float = 0.1

    def __post_init__(self) -> None:
        super().__post_init__()
        settings.counts(self, "max_nodes", least=3)
        settings.counts(self, "episodes", least=2)
        settings.counts(self, "order_steps", "set_steps", "locator_steps", least=0)
        settings.non_negative(self, "size_weight", "depth_weight", "distance_weight")

    def slots(self, game: Game) -> Slots:
        return {"nodes": Slot.list(readable(game))}

    def build(self, slots: Slots, rooted: bool, generator: torch.Generator) -> Scorer:
        return Grower(slots["nodes"], rooted, self.hidden, self.max_nodes, generator)

    def learn(self, scorer: Scorer, batches: Batches, seed: int) -> None:
        assert isinstance(scorer, Grower)
        costs = Costs(self.size_weight, self.depth_weight, self.distance_weight)
        tries = (Episodes(g, self.episodes, costs, g.graphs.noise(seed).child(i)) for i, g in enumerate(batches))
        optimiser = torch.optim.Adam(scorer.parameters(), lr=self.lr, fused=True)
        for loss in self._schedule(scorer, tries):
            if loss.requires_grad:  # not so if no seed has a neighbour
                optimiser.zero_grad()
                loss.backward()
                optimiser.step()

    def _schedule(self, grower: Grower, tries: Iterator[Episodes]) -> Iterator[Tensor]:
        """One loss per update."""
        yield from locating(grower, islice(tries, _PRETRAINING_BATCHES), self.locator_steps, by_policy=False)
        yield from imitating(grower, islice(tries, _PRETRAINING_BATCHES), self.order_steps, self.set_steps)
        for update in range(1, self.steps + 1):
            yield reinforcing(grower, next(tries))
            if update % _REFIT_EVERY == 0:
                yield from locating(grower, islice(tries, _REFIT_BATCHES), _REFIT_STEPS, by_policy=True)

    def score(self, game: Game, context: Context) -> Tensor:
        assert self.fitted is not None and isinstance(self.fitted.scorer, Grower)
        grower, around = self.fitted.scorer.to(game.graphs.device), Neighbours(game.graphs)
        noise = game.graphs.node_noise(context.seed)
        joined, _ = grower.policy.grow(game, around, grower.seeds(game, noise), likeliest(noise, around.batch))
        first, last = joined[around.ends].amin(0), joined[around.ends].amax(0)
        return (first >= 0) * (self.max_nodes - last.clamp(min=1)) / (self.max_nodes - 1)

    def size(self, game: Game, scores: Tensor) -> Tensor:
        return game.graphs.total((scores > 0).long())
