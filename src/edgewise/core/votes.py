"""What the model says at each single node, with every edge in place."""

from contextlib import suppress
from dataclasses import replace

import torch
from torch import Tensor

from edgewise.core.game import Game
from edgewise.core.probe import close
from edgewise.core.problem import Problem
from edgewise.errors import ModelError
from edgewise.graph import Graphs


class Votes:
    """A node model has an output at every node. A graph model gets one when each node is pooled on its own."""

    def __init__(self, problem: Problem) -> None:
        self._everywhere = problem.everywhere
        plain = problem.level.name == "graph" and not problem.graphs.schema.heterogeneous
        self._pools = plain and problem.predictor.batches and _only_pools_by_graph(problem)

    def __call__(self, game: Game) -> Tensor | None:
        """A row of outputs per node of the game, or None if this model has no such thing."""
        if self._everywhere is not None:
            return self._everywhere[game.graphs.node_ids]
        return game.predictor(_node_by_node(game.graphs)) if self._pools else None


def _node_by_node(graphs: Graphs) -> Graphs:
    """Each node as an instance of its own, with the edges still running between them."""
    owner = graphs.batch
    each = torch.arange(len(owner), device=graphs.device)
    return replace(
        graphs, batch=each, wholes=graphs.wholes[owner], roots=graphs.roots[owner], sources=(None,) * len(each)
    )


def _only_pools_by_graph(problem: Problem) -> bool:
    """False if the layers too depend on which graph a node is in, as with a virtual node or global attention."""
    predictor, sample = problem.predictor, problem.sample()
    with suppress(ModelError):
        predictor(_node_by_node(sample))
        usual, apart = predictor.embeddings(sample), predictor.embeddings(_node_by_node(sample))
        same = (close(apart[name][1], rows).all() for name, (_, rows) in usual.items())
        return bool(usual) and usual.keys() == apart.keys() and all(same)
    return False
