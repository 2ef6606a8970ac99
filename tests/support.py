"""Models and graphs that several test files use."""

from functools import cache

from edgewise import datasets, models


@cache
def planted():
    """A GIN that tells whether a molecule has a nitro group, its training graphs, and 24 new graphs that have one."""
    train, test = datasets.split(datasets.nci(count=400), (0.75, 0.25))
    model = models.train(models.GIN(13, 2, 5, hidden=32), train, epochs=20, lr=0.01, progress=False)
    return model, train, sorted((graph for graph in test if graph.y == 1), key=lambda graph: graph.num_nodes)[:24]
