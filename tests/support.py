"""Models and graphs that several test files use."""

from dataclasses import replace
from functools import cache

import torch

from edgewise import METHODS, datasets, models
from edgewise.core import Problem, Question

NO_MASKS = {"SAGEConv, product", "MFConv", "own layer through NumPy", "EdgePooling", "TorchScript"}
"""The cases of the zoo in which soft masks cannot agree with deletion."""


def game_of(model, graphs, nodes=None, links=None, **question):
    problem = Problem(model, graphs, Question(**question), nodes, links)
    return problem, next(problem.games())[1]


@cache
def planted():
    """A GIN that tells whether a molecule has a nitro group, its training graphs, and 24 new graphs that have one."""
    train, test = datasets.split(datasets.nci(count=400), (0.75, 0.25))
    model = models.train(models.GIN(13, 2, 5, hidden=32), train, epochs=20, lr=0.01, progress=False)
    return model, train, sorted((graph for graph in test if graph.y == 1), key=lambda graph: graph.num_nodes)[:24]


def quick(name):
    """The named method with few steps or samples, for tests of what must hold at any setting."""
    method = METHODS[name]()
    limits = {"steps": 4, "warmup": 1, "samples": 12, "rollouts": 2, "tuning_steps": 2, "rounds": 2}
    limits |= {"order_steps": 1, "set_steps": 1, "locator_steps": 2, "max_nodes": 5, "episodes": 2}
    return replace(method, **{k: min(v, getattr(method, k)) for k, v in limits.items() if hasattr(method, k)})


def same_results(ones, others, atol=0.0):
    return all(
        torch.allclose(a.edge_scores, b.edge_scores, rtol=0, atol=atol) and (atol or a.subgraph.equal(b.subgraph))
        for a, b in zip(ones, others, strict=True)
    )
