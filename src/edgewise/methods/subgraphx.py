"""SubgraphX (Yuan, Yu, Wang, Li and Ji, ICML 2021)."""

from dataclasses import dataclass, field
from itertools import groupby
from typing import Self

import numpy as np
import torch
from torch import Tensor

from edgewise.core import Game
from edgewise.parts import settings
from edgewise.parts.limits import refuse_large
from edgewise.parts.method import Context, Method
from edgewise.parts.node_sets import NodeSets, Sets

_ROUNDING = 1e-4


@dataclass(eq=False)
class State:
    """A connected set of nodes, its Shapley value R, and the statistics N and W of the search."""

    nodes: Sets
    value: float
    visits: int = 0
    reward: float = 0.0
    children: list["State"] = field(default_factory=list)

    def __len__(self) -> int:
        return int(self.nodes.sum())


@dataclass(frozen=True, kw_only=True)
class SubgraphX(Method):
    """Monte Carlo tree search over connected node sets S. A step removes a node of low degree, choosing

        argmax  W / N + exploration * R * sqrt(sum of the children's N) / (1 + N)

    where R is the sampled Shapley value of S as one player among the nodes near it, and W sums the R of the
    leaves reached. The paper answers a size limit with the best set within it. Here an edge scores one over
    the node count of the smallest such answer that holds it, or 0, so one search serves every budget.

    Departures from the paper: an absent node loses its edges and not its features; R shares out the log-odds
    and not the probability; there are fewer samples than its 100, but all sets share them; a large set loses
    several nodes in a step, so that the depth grows with the logarithm of the size; and in a disconnected graph
    the first step chooses among the largest components, where the authors' code takes the largest.
    """

    rollouts: int = 20
    samples: int = 8
    children: int = 14
    exploration: float = 10.0
    hops: int = 3
    """How far from a set the other players lie."""
    leaf_nodes: int = 5
    fine_nodes: int = 32
    """A set of more nodes is cut into `children` runs by degree, and each step removes one run."""
    max_edges: int = 2500
    """Larger instances are refused."""

    def __post_init__(self) -> None:
        settings.counts(self, "rollouts", "samples", "hops", "fine_nodes", "max_edges")
        settings.counts(self, "children", "leaf_nodes", least=2)
        settings.non_negative(self, "exploration")

    def prepare(self, context: Context) -> Self:
        refuse_large(context.problem, self.max_edges, self.name)
        return self

    def score(self, game: Game, context: Context) -> Tensor:
        scores = []
        for instance in game.graphs.player_counts.nonzero():  # one expansion already fills a pass
            sets = NodeSets(next(game.copies(instance))[1], self.samples, self.hops, context.seed)
            scores.append(np.max([sets.inside(s.nodes) / len(s) for s in answers(self.search(sets))], axis=0))
        return torch.from_numpy(np.concatenate(scores)).float().to(game.graphs.device)

    def search(self, sets: NodeSets) -> list[State]:
        """Every state that was scored, the whole instance first."""
        root = State(sets.everything, sets.shapley(sets.everything[None])[0])
        states = {root.nodes.tobytes(): root}
        for _ in range(self.rollouts):
            path = [root]
            while len(path[-1]) > self.leaf_nodes:
                path[-1].children = path[-1].children or self._expand(path[-1].nodes, sets, states)
                path.append(self._select(path[-1].children))
            for state in path:
                state.visits += 1
                state.reward += path[-1].value
        return list(states.values())

    def _expand(self, nodes: Sets, sets: NodeSets, states: dict[bytes, State]) -> list[State]:
        pieces = sets.pieces(self.children) if nodes.all() and not sets.roots.any() else []
        found = {row.tobytes(): row for row in (pieces if len(pieces) > 1 else self._pruned(nodes, sets))}
        if new := [key for key in found if key not in states]:
            values = sets.shapley(np.stack([found[key] for key in new]))
            states.update((key, State(found[key], value)) for key, value in zip(new, values))
        return [states[key] for key in found]

    def _pruned(self, nodes: Sets, sets: NodeSets) -> Sets:
        order = sets.by_degree(nodes)
        runs = min(self.children, len(order)) if nodes.sum() > self.fine_nodes else len(order)
        removals = np.array_split(order, runs)[: self.children]
        smaller = np.tile(nodes, (len(removals), 1))
        for row, removed in zip(smaller, removals):
            row[removed] = False
        return sets.main_parts(smaller)

    def _select(self, children: list[State]) -> State:
        bonus = self.exploration * max(sum(child.visits for child in children), 1) ** 0.5
        return _best(children, [c.reward / max(c.visits, 1) + bonus * c.value / (1 + c.visits) for c in children])


def _best(states: list[State], merits: list[float]) -> State:
    """The first of those that are best up to rounding, which differs between passes of different sizes."""
    least = max(merits) - _ROUNDING * (max(map(abs, merits)) + _ROUNDING**0.5)
    return next(state for state, merit in zip(states, merits) if merit >= least)


def answers(states: list[State]) -> list[State]:
    """The paper's answer to each size limit, from the smallest: the state of the highest value within it."""
    found: list[State] = []
    for _, group in groupby(sorted(states, key=len), key=len):
        rivals = [*found[-1:], *group]
        found.append(_best(rivals, [state.value for state in rivals]))
    return found
