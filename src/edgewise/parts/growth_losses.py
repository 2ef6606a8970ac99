"""The losses of RG-Explainer's stages. Those that return to the same minibatches compute their targets once."""

from collections.abc import Iterable, Iterator
from itertools import cycle, islice

import torch
import torch.nn.functional as F
from torch import Tensor

from edgewise.core import Game
from edgewise.graph import Noise, segments
from edgewise.parts.growth_episodes import Episodes, following, likeliest
from edgewise.parts.growth_policy import Grower
from edgewise.parts.neighbours import Neighbours

_LEAST_SPREAD = 0.02


def locating(grower: Grower, tries: Iterable[Episodes], steps: int, by_policy: bool) -> Iterator[Tensor]:
    """The KL divergence of the locator's softmax over random seeds from the softmax of their rewards."""

    @torch.no_grad()
    def lesson(episodes: Episodes) -> tuple[Episodes, Tensor, Tensor]:
        seeds, choice = episodes.random_seeds(), likeliest(episodes.node_noise, episodes.around.batch)
        if not by_policy:
            return episodes, seeds, episodes.rewards(episodes.balls(seeds))
        joined, _ = grower.policy.grow(episodes.original, episodes.around, seeds, choice)
        return episodes, seeds, episodes.rewards(joined)

    if grower.locator is None:
        return
    for episodes, seeds, rewards in islice(cycle(map(lesson, tries)), steps):
        logits = grower.locator(episodes.original).repeat(episodes.count)
        tried = segments.total(logits * seeds, episodes.around.batch, episodes.around.size).view_as(rewards)
        yield F.kl_div(tried.log_softmax(0), rewards.softmax(0), reduction="sum") / rewards.size(1)


def imitating(grower: Grower, tries: Iterable[Episodes], order_steps: int, set_steps: int) -> Iterator[Tensor]:
    """Minus the log-probability of each instance's best breadth-first episode: in its order, then in any."""

    def lesson(episodes: Episodes) -> tuple[Game, Neighbours, Tensor]:
        game = episodes.original
        orders = episodes.breadth_first(_seeds(grower, episodes), grower.policy.room(game))
        return game, Neighbours(game.graphs), episodes.best(orders)

    for step, (game, around, order) in zip(range(order_steps + set_steps), cycle(map(lesson, tries))):
        _, likelihood = grower.policy.grow(game, around, order == 0, following(order, in_order=step < order_steps))
        yield -likelihood.mean()


def reinforcing(grower: Grower, episodes: Episodes) -> Tensor:
    """REINFORCE, on rewards that are standardised among an instance's episodes.

    Raw rewards let the few episodes that lose the prediction outweigh all else, and the policy never stops.
    """
    seeds = _seeds(grower, episodes)
    joined, likelihood = grower.policy.grow(episodes.original, episodes.around, seeds, episodes.sampled)
    rewards = episodes.rewards(joined)
    advantage = (rewards - rewards.mean(0)) / (rewards.std(0) + _LEAST_SPREAD)
    return -(advantage.flatten() * likelihood).mean()


def _seeds(grower: Grower, episodes: Episodes) -> Tensor:
    """The same seeds in every copy."""
    first_copy = Noise(episodes.node_noise.keys.view(episodes.count, -1)[0])
    return grower.seeds(episodes.original, first_copy).repeat(episodes.count)
