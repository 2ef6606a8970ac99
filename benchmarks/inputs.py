"""Models with as many instances as a benchmark asks for. Real data comes from the folder in EDGEWISE_DATA.

`times` repeats the same instances, so that growth is not a matter of the sample.
"""

import os
import shutil
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import torch
from common import CACHE, mutagenicity, trained
from torch import Tensor, nn
from torch_geometric.data import Data
from torch_geometric.datasets import Planetoid
from torch_geometric.nn import GCN, GraphSAGE

import edgewise as ew

DEGREE, FEATURES = 10, 32


class Input(NamedTuple):
    model: nn.Module
    graphs: Any
    options: dict[str, Any]
    """Says which nodes to explain, if any."""


def data_folder() -> Path:
    return Path(os.environ["EDGEWISE_DATA"])


_molecules = cache(mutagenicity)


def molecules(count: int, times: int = 1) -> Input:
    model, train, _, _ = _molecules()
    return Input(model, train[:count] * times, {})


@cache
def _proteins() -> tuple[nn.Module, list[Data]]:
    graphs, _ = ew.datasets.split(ew.datasets.tu("DD"), (0.5, 0.5))
    return trained("dd", ew.models.GIN(graphs[0].num_features, 2, hidden=32), graphs, epochs=5), graphs


def proteins(count: int, times: int = 1) -> Input:
    model, graphs = _proteins()
    return Input(model, graphs[:count] * times, {})


class _Pages(nn.Module):
    def __init__(self, words: int, classes: int) -> None:
        super().__init__()
        self.embed, self.layers = nn.Linear(words, FEATURES), GraphSAGE(FEATURES, FEATURES, 2, classes)

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        return self.layers(self.embed(x).relu(), edge_index)


@cache
def _pages() -> tuple[nn.Module, Data]:
    folder = data_folder() / "facebook_page_page"
    tables = {"nodes": folder / "facebook_target.csv", "features": folder / "facebook.json"}
    (graph,) = ew.read(folder / "facebook_edges.csv", target="page_type", **tables).graphs
    torch.manual_seed(0)
    return trained("facebook", _Pages(graph.num_features, 4), graph, epochs=30, lr=0.01), graph


def pages(count: int, times: int = 1) -> Input:
    return Input(*_pages(), {"nodes": [*range(count)] * times})


def papers(count: int, times: int = 1) -> Input:
    raw = data_folder() / "planetoid" / "Cora" / "raw"
    shutil.copytree(raw, CACHE / "Cora" / "raw", dirs_exist_ok=True, copy_function=shutil.copyfile)
    graph = Planetoid(CACHE, "Cora")[0]
    torch.manual_seed(0)
    model = trained("cora", GCN(graph.num_features, 16, 2, 7, dropout=0.5), graph, epochs=200)
    return Input(model, graph, {"nodes": graph.test_mask.nonzero().view(-1)[:count].tolist() * times})


def network(count: int, times: int = 1, edges: int = 1_000_000, hub: int = 0) -> Input:
    """A random graph, with `times` the edges. Node 0 gets a further neighbour for every `hub` of them."""
    torch.manual_seed(0)
    edges *= times
    spokes = torch.arange(1, edges // hub + 1 if hub else 1)
    pairs = torch.cat([torch.randint(edges // DEGREE, (2, edges // 2)), torch.stack([0 * spokes, spokes])], 1)
    graph = Data(x=torch.randn(edges // DEGREE, FEATURES), edge_index=torch.cat([pairs, pairs.flip(0)], 1))
    return Input(GCN(FEATURES, 32, 2, 5).eval(), graph, {"nodes": [*range(count)]})


INPUTS: dict[str, Callable[..., Input]] = {
    "molecules": molecules,
    "DD": proteins,
    "Cora": papers,
    "Facebook": pages,
    "generated": network,
    "hub": partial(network, edges=200_000, hub=100),
}
