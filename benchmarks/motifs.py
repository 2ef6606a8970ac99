"""Tasks whose true explanation is known, each with a freshly trained model.

The molecule sets "benzene" and "fluoride-carbonyl" are those of Sanchez-Lengeling et al. 2020, read from
graph_attribution/ in the folder named by EDGEWISE_DATA.
"""

import json
import os
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import torch
from common import trained
from rdkit import Chem
from torch import Tensor, nn
from torch_geometric import nn as gnn
from torch_geometric.data import Data

from edgewise import datasets

WIDTH, DEPTH, EXPLAINED = 32, 3, 100
LAYERS: dict[str, Callable[[], nn.Module]] = {
    "GIN": lambda: gnn.GINConv(nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.ReLU(), nn.Linear(WIDTH, WIDTH))),
    "GCN": lambda: gnn.GCNConv(WIDTH, WIDTH),
    "SAGE": lambda: gnn.SAGEConv(WIDTH, WIDTH),
    "GAT": lambda: gnn.GATConv(WIDTH, WIDTH // 4, heads=4, residual=True),
    "Transformer": lambda: gnn.TransformerConv(WIDTH, WIDTH // 2, heads=2),
}


class Net(nn.Module):
    def __init__(self, layer: str, features: int, classes: int, pool: str | None) -> None:
        super().__init__()
        self.embed, self.head = nn.Linear(features, WIDTH), nn.Linear(WIDTH, classes)
        self.layers = nn.ModuleList(LAYERS[layer]() for _ in range(DEPTH))
        self.norms = nn.ModuleList(nn.BatchNorm1d(WIDTH) for _ in range(DEPTH))
        self.pool = pool and gnn.resolver.aggregation_resolver(pool)

    def forward(self, x: Tensor, edge_index: Tensor, edge_attr: Any = None, batch: Tensor | None = None) -> Tensor:
        x = self.embed(x)
        for layer, norm in zip(self.layers, self.norms):
            x = norm(layer(x, edge_index)).relu()
        return self.head(self.pool(x, batch) if self.pool else x)


def attribution_set(folder: str) -> list[Data]:
    """A balanced sample. A bond is true if it lies within a true atom set, or holds a lone atom of one."""
    path = Path(os.environ["EDGEWISE_DATA"], "graph_attribution", folder, "ground_truth.jsonl")
    rows = [json.loads(line) for line in path.read_text().splitlines()]
    graphs = []
    for pair in zip(*([row for row in rows if row["y"] == label][:1000] for label in (0, 1))):
        for row in pair:
            graph = datasets.from_smiles(row["smiles"])
            graph.y, graph.edge_truth = torch.tensor([row["y"]]), torch.zeros(graph.num_edges, dtype=torch.bool)
            for atoms in map(torch.tensor, row["explanations"][:-1] or row["explanations"]):
                inside = torch.isin(graph.edge_index, atoms).all(0)
                lone = atoms[~torch.isin(atoms, graph.edge_index[:, inside])]
                graph.edge_truth |= inside | torch.isin(graph.edge_index, lone).any(0)
            graphs.append(graph)
    return graphs


DATA: dict[str, Callable[[], Any]] = {
    "benzene": partial(attribution_set, "benzene"),
    "fluoride-carbonyl": partial(attribution_set, "logic7_fluoride_carbonyl"),
    "nitro": datasets.nci,
    "ester": partial(datasets.nci, "[#6]C(=O)O[#6]"),
    "amide": partial(datasets.nci, "C(=O)N"),
    "sulfonyl": partial(datasets.nci, "S(=O)=O"),
    "nitrile": partial(datasets.nci, "C#N"),
    "acid": partial(datasets.nci, "C(=O)[OH]"),
    "pyridine": partial(datasets.nci, "c1ccncc1"),
    "BA-2motifs": datasets.ba_2motifs,
    "BA-3Motifs": partial(datasets.ba_3motifs, 1500),
    "BA-Shapes": datasets.ba_shapes,
    "Tree-Cycles": datasets.tree_cycles,
    "Tree-Grid": datasets.tree_grid,
}


class Task(NamedTuple):
    model: nn.Module
    graphs: Any
    options: dict[str, Any]
    """For `explain`: the background, or the nodes."""


@cache
def _data(name: str) -> Any:
    """A name that ends in "+" has the atom features that chemists often add to the element."""
    data = DATA[name.removesuffix("+")]()
    for graph in data if name.endswith("+") else ():
        atoms = Chem.MolFromSmiles(graph.smiles).GetAtoms()
        facts = torch.tensor([[atom.GetDegree(), atom.GetTotalNumHs(), atom.GetIsAromatic()] for atom in atoms])
        graph.x = torch.cat([graph.x, torch.eye(5)[facts.clamp(max=4)].flatten(1)], 1)
    return data


def task(name: str, layer: str, pool: str | None, part: str = "test") -> Task:
    """The instances of `part` ("valid" or "test") that have a motif. Node tasks have no pooling."""
    torch.manual_seed(0)
    data, key = _data(name), f"{name}-{layer}-{pool}"
    if isinstance(data, Data):
        model = trained(key, Net(layer, data.num_features, int(data.y.max()) + 1, None), data, epochs=400)
        nodes = (data.y > 0).nonzero().view(-1)[part == "test" :: 2]
        return Task(model, data, {"nodes": nodes[torch.randperm(len(nodes))[:EXPLAINED]].sort().values})
    train, valid, test = datasets.split(data, (0.7, 0.15, 0.15))
    model = Net(layer, train[0].num_features, 1 + max(int(graph.y) for graph in train), pool)
    model = trained(key, model, train, valid=valid, epochs=40, lr=0.01)
    graphs = [graph for graph in {"valid": valid, "test": test}[part] if graph.edge_truth.any()]
    return Task(model, graphs[:EXPLAINED], {"background": train})
