"""The time that the plain model would take for the passes that a job makes."""

import copy
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

import torch
from common import cpu_time, seconds
from inputs import Input
from torch import Tensor
from torch_geometric.data import Batch
from torch_geometric.utils import k_hop_subgraph

from edgewise.core import Game
from edgewise.core.predictor import Predictor
from edgewise.graph import Graphs
from edgewise.parts.perturbation import Perturbed


@contextmanager
def counting() -> Iterator[Counter[bool]]:
    """Count the edges that go through the model, by whether the pass is differentiated."""
    edges: Counter[bool] = Counter()
    run, play, perturb = Predictor.run, Game.__call__, Perturbed.__call__

    def counted_run(predictor: Predictor, graphs: Graphs, *args: Any, **options: Any) -> Tensor:
        outputs = run(predictor, graphs, *args, **options)
        edges[outputs.requires_grad] += len(graphs.edges)
        return outputs

    def counted_play(game: Game, mask: Tensor) -> Tensor:
        if mask.is_floating_point() and game._replay:
            edges[mask.requires_grad] += len(game.graphs.edges)
        return play(game, mask)

    def counted_perturb(perturbed: Perturbed, *args: Any) -> Tensor:
        if perturbed._replay:
            edges[False] += len(perturbed._game.graphs.edges)
        return perturb(perturbed, *args)

    with (
        patch.object(Predictor, "run", counted_run),
        patch.object(Game, "__call__", counted_play),
        patch.object(Perturbed, "__call__", counted_perturb),
    ):
        yield edges


def floor(given: Input, edges: Counter[bool]) -> float:
    """CPU seconds for that many edges, at the rate of one hand-made batch of graphs or two-hop neighbourhoods."""
    model, graph = copy.deepcopy(given.model).eval().requires_grad_(False), given.graphs
    if "nodes" in given.options:
        nodes, edge_index, *_ = k_hop_subgraph(given.options["nodes"][:20], 2, graph.edge_index, relabel_nodes=True)
        x, rest = graph.x[nodes], (edge_index,)
    else:
        batch = Batch.from_data_list(graph[: max(2**14 // graph[0].num_edges, 1)])
        x, rest = batch.x, (batch.edge_index, batch.edge_attr, batch.batch)
    leaf = x.clone().requires_grad_()
    passes = {False: lambda: model(x, *rest), True: lambda: torch.autograd.grad(model(leaf, *rest).sum(), leaf)}
    return sum(count * seconds(passes[kind], 5, cpu_time) / rest[0].size(1) for kind, count in edges.items())
