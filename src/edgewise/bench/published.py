"""The papers' own graphs (NumPy archives) and fixed models (safetensors), from a folder of such files."""

import json
import re
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn.functional import normalize
from torch_geometric.data import Data
from torch_geometric.nn import global_add_pool, global_max_pool

from edgewise.models import GCN, GIN

_OUR_NAMES = {
    r"conv(\d)\.": lambda layer: f"convs.{int(layer[1]) - 1}.",
    r"lin\.": "head.",
    r"lin1\.": "head.0.",
    r"lin2\.": "head.2.",
    r"node_emb\.": "embed_nodes.",
    r"edge_emb\.": "embed_edges.",
    r"batch_norms\.": "norms.",
}


def _arrays(path: Path) -> dict[str, Tensor]:
    with np.load(path, allow_pickle=False) as archive:
        return {name: torch.from_numpy(values) for name, values in archive.items()}


def network(path: Path) -> Data:
    """One graph with node labels. The models were trained on features that sum to 1 in each row."""
    graph = Data(**_arrays(path))
    graph.x = graph.x / graph.x.sum(1, keepdim=True)
    return graph


def graphs(path: Path) -> list[Data]:
    """Graphs that are stored end to end, each numbering its own nodes from 0."""
    arrays = _arrays(path)
    nodes, edges = (arrays[name].tolist() for name in ("num_nodes", "num_edges"))
    columns = {
        "x": arrays["x"].split(nodes),
        "edge_index": arrays["edge_index"].long().split(edges, dim=1),
        "edge_truth": arrays["edge_truth"].split(edges),
        "y": arrays["y"].split(1),
    }
    return [Data(**dict(zip(columns, values))) for values in zip(*columns.values(), strict=True)]


def split(path: Path, everything: list[Data]) -> tuple[list[Data], ...]:
    """The file lists the validation and test graphs. The others are for training."""
    listed = json.loads(path.read_text(encoding="utf-8"))
    rest = sorted({*range(len(everything))} - {*listed["valid"], *listed["test"]})
    return tuple([everything[index] for index in part] for part in (rest, listed["valid"], listed["test"]))


def weights(path: Path) -> dict[str, Tensor]:
    """A state dict, under the names that the same layers have in `edgewise.models`."""
    state = load_file(path)
    for theirs, ours in _OUR_NAMES.items():
        state = {re.sub(f"^{theirs}", ours, name): values for name, values in state.items()}  # type: ignore[call-overload]
    return state


def narrow_gin() -> GIN:
    """The widths in the V-InfoR code."""
    model = GIN(14, 2, 3, hidden=32)
    for conv in model.convs:
        conv.nn = nn.Sequential(nn.Linear(32, 75), nn.ReLU(), nn.Linear(75, 32))
    model.head = nn.Sequential(nn.Linear(32, 16), nn.ReLU(), nn.Linear(16, 2))
    return model


class PaddedGCN(GCN):
    """The poster's Mutagenicity model. It was trained on graphs filled up with blank nodes, and pools them too."""

    NODES = 418

    def forward(
        self, x: Tensor, edge_index: Tensor, edge_attr: Tensor | None = None, batch: Tensor | None = None
    ) -> Tensor:
        blank = x.new_zeros(1, x.size(1))
        conv: Any
        for conv in self.convs:
            x = normalize(conv(x, edge_index)).relu()
            blank = normalize(conv.lin(blank) + conv.bias).relu()  # such a node has only its self-loop
        mean = blank + global_add_pool(x - blank, batch) / self.NODES
        return self.head(torch.cat([global_max_pool(x, batch).maximum(blank), mean], dim=1))
