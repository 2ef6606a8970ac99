"""A file's labels in the form that the baseline networks learn from."""

import copy

import torch
import torch.nn.functional as F
from torch import Tensor
from torch_geometric.data import Data

from edgewise.io.loaded import Encoding, Loaded


def task_of(encoding: Encoding) -> str:
    """Two classes get one output, so that they are scored by ROC AUC, which a rare class cannot fool."""
    if encoding["task"] in ("multilabel", "regression"):
        return str(encoding["task"])
    return "binary" if len(encoding["classes"]) == 2 else "multiclass"


def outputs_of(encoding: Encoding) -> int:
    return len(encoding["classes"] if task_of(encoding) == "multiclass" else encoding["targets"])


def label_matrix(data: Loaded) -> Tensor:
    """A row per graph or node and a column per target, with NaN where the label is missing."""
    count = data.graphs[0].num_nodes if data.kind == "network" else len(data.graphs)
    if data.graphs[0].y is None:
        return torch.full((count, len(data.encoding["targets"])), torch.nan)
    labels = torch.cat([graph.y.reshape(-1) for graph in data.graphs]).reshape(count, -1).float()
    return labels.masked_fill(labels < 0, torch.nan) if task_of(data.encoding) in ("binary", "multiclass") else labels


def with_labels(graph: Data, labels: Tensor, encoding: Encoding, standard: Tensor) -> Data:
    """The network with its known labels after the columns of `x`. An unknown label is all zeros.

    `standard` is `labels` in standard units, which matters for regression.
    """
    known, task = ~labels.isnan(), task_of(encoding)
    if task == "multiclass":
        columns = F.one_hot(labels[:, 0].nan_to_num().long(), outputs_of(encoding)) * known
    elif task == "regression":
        columns = torch.cat([standard.nan_to_num(), known], 1)
    else:
        columns = torch.cat([labels == 0, labels == 1], 1)
    graph = copy.copy(graph)
    graph.x = torch.cat([graph.x.float(), columns.float()], 1)
    return graph


def label_width(encoding: Encoding) -> int:
    """How many columns `with_labels` adds."""
    return outputs_of(encoding) * (1 if task_of(encoding) == "multiclass" else 2)
