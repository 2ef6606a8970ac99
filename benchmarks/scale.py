"""Time and peak memory as the input grows, each case in a process of its own: python benchmarks/scale.py"""

import resource
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Any

import pandas as pd
import torch
from common import mutagenicity, seconds, show
from torch_geometric.data import Data
from torch_geometric.nn import GCN

import edgewise as ew

DEGREE, FEATURES, NODES = 10, 32, range(200)


def network(edges: int, hub: int = 0) -> dict[str, Any]:
    """A random graph with this many columns. Node 0 gets `hub` further neighbours."""
    torch.manual_seed(0)
    nodes = edges // DEGREE
    spokes = torch.stack([torch.zeros(hub, dtype=torch.long), torch.arange(1, hub + 1)])
    pairs = torch.cat([torch.randint(nodes, (2, edges // 2)), spokes], 1)
    graph = Data(x=torch.randn(nodes, FEATURES), edge_index=torch.cat([pairs, pairs.flip(0)], 1))
    return {"model": GCN(FEATURES, 32, 2, 5), "graphs": graph, "nodes": [0] if hub else NODES}


def molecules(count: int) -> dict[str, Any]:
    model, train, _, _ = mutagenicity()
    return {"model": model, "graphs": [train[i % len(train)] for i in range(count)]}


CASES = {
    "200 nodes of 200,000 edges": partial(network, 200_000),
    "200 nodes of 2,000,000 edges": partial(network, 2_000_000),
    "A hub with 20,000 neighbours, of 2,000,000 edges": partial(network, 2_000_000, 20_000),
    "2,000 molecules": partial(molecules, 2_000),
    "20,000 molecules": partial(molecules, 20_000),
}


def measure(case: str, method: str | None) -> dict[str, float]:
    work = partial(ew.explain, **CASES[case](), method=method)
    time = seconds(work, repeats=1)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**30 if sys.platform == "darwin" else 2**20)
    return {f"{method or 'default'}: s": time, f"{method or 'default'}: peak GB": peak}


if __name__ == "__main__":
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        methods = sys.argv[1:] or ["gnnexplainer", None]
        rows = {
            case: {k: v for m in methods for k, v in pool.submit(measure, case, m).result().items()} for case in CASES
        }
    show(pd.DataFrame.from_dict(rows, orient="index").rename_axis("Input"))
