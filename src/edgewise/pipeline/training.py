"""`train`: fit a baseline, test it on held-out data, and save all that `explain` needs."""

import copy
import math
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import Data
from torch_geometric.utils import is_undirected

from edgewise import models
from edgewise.core.wording import counted
from edgewise.errors import InputError, unknown
from edgewise.io import Loaded
from edgewise.io.table import listed
from edgewise.methods import Edgewise
from edgewise.pipeline import holdout
from edgewise.pipeline.fitting import default_method
from edgewise.pipeline.folder import FILES, Trained, build
from edgewise.pipeline.labels import label_matrix, label_width, outputs_of, task_of, with_labels
from edgewise.pipeline.outputs import clear
from edgewise.pipeline.progress import status
from edgewise.storage import write_csv

SPLIT = "split.csv"
OUTPUTS = (*FILES, SPLIT)
_FEWEST, _FAIR_TEST = 10, 50
_GRAPHS_SEEN, _EPOCHS, _NODE_EPOCHS = 70_000, (10, 100), 150
_MOST_FITTED = 5000
"""Graphs. The default method's detector needs no more to learn what is usual."""
_MOST_EDGES, _MOST_EDGES_FITTED = 10_000_000, 1_000_000
"""Columns of one graph's `edge_index`. Both the model and the detector take a step on all of them at once."""


@dataclass(frozen=True)
class Outcome:
    """How the model was trained, and how it did on the test part."""

    task: str
    split: str
    sizes: dict[str, int]
    unlabelled: int
    epochs: int
    seed: int
    metric: str
    score: float | None
    """None where the test part cannot give one, as for ROC AUC on a single class."""
    trivial: float | None
    """The score of one constant answer: the commonest class, or the mean."""
    names_suspects: bool

    @property
    def test(self) -> list[str]:
        """The score in sentences, for the terminal and the report."""
        if self.score is None or self.trivial is None:
            return [
                f"Warning: the test part has too few kinds of label to give a {self.metric}. The model is untested."
            ]
        regression, cases = self.task == "regression", self.sizes["test"]
        constant = "the mean" if regression else "the commonest answer"
        lines = [f"Test {self.metric}: {self.score:.3f}, against {self.trivial:.3f} for always giving {constant}."]
        if cases < _FAIR_TEST:
            lines.append(f"With only {counted(cases, 'test case')}, that figure is rough.")
        if not (self.score < self.trivial if regression else self.score > self.trivial):
            lines.append("Warning: the model is no better than that, so its explanations say little about your data.")
        return lines


def train(
    data: Loaded,
    folder: Path,
    *,
    split: str | None = None,
    epochs: int | None = None,
    neighbour_labels: bool = True,
    seed: int = 0,
    device: torch.device | None = None,
    overwrite: bool = False,
) -> Outcome:
    if not data.encoding["targets"] and not data.columns:
        hint = " Give a table with a label for each node with --nodes." if data.kind == "network" else ""
        raise InputError(f"The input has no column to predict.{hint}")
    if not data.encoding["targets"]:
        raise InputError(f"Say which column to predict with --target. The columns are {listed(data.columns)}.")
    if (edges := max(graph.num_edges for graph in data.graphs)) > _MOST_EDGES:
        raise InputError(
            f"The graph has {edges:,} edges, counting each direction, and train takes at most {_MOST_EDGES:,}. "
            "Train on a part of it, or explain a model of your own."
        )
    labels, task = label_matrix(data), task_of(data.encoding)
    how, parts = _hold_out(data, labels, split, seed)
    settings = _settings(data, neighbour_labels) | {"seed": seed}
    trained = Trained(build(data.encoding, settings), settings, data.encoding)
    _measure_units(trained.model, data, labels[parts[0]] if task == "regression" else None)
    trained.model.to(device)

    network, (train_ids, _, test_ids) = data.kind == "network", parts
    epochs = epochs or (_NODE_EPOCHS if network else min(max(_GRAPHS_SEEN // len(train_ids), _EPOCHS[0]), _EPOCHS[1]))
    if network:
        graph = _masked(trained, data.graphs[0], labels, parts)
        models.train(trained.model, graph, task=task, epochs=epochs, lr=0.02, seed=seed)
        test: Any = graph
    else:
        graphs, valid, test = ([_labelled(data.graphs[i], labels[i]) for i in part] for part in parts)
        size = min(max(len(graphs) // 8, 16), 64)  # a small table needs small batches, to get enough steps
        models.train(trained.model, graphs, valid=valid, task=task, epochs=epochs, batch_size=size, seed=seed)
    metric, trivial = models.trivial_score(labels[train_ids], labels[test_ids], task)
    score, constant = (None if math.isnan(v) else v for v in (models.score(trained.model, test, task=task), trivial))
    sizes = dict(zip(holdout.PARTS, map(len, parts)))

    with status("Learning which edges are usual"):
        trained = replace(trained, method=_fit_method(trained, data, train_ids, seed))
    unlabelled = len(labels) - sum(sizes.values())
    outcome = Outcome(task, how, sizes, unlabelled, epochs, seed, metric, score, constant, bool(trained.method))
    part_of = {item: name for name, part in zip(holdout.PARTS, parts) for item in part}
    clear(folder, OUTPUTS, overwrite)
    write_csv(
        data.rows[["row", "id"]].assign(part=data.rows["item"].map(part_of), error=data.rows.error), folder / SPLIT
    )
    replace(trained, test=" ".join(outcome.test)).save(folder, asdict(outcome))
    return outcome


def _hold_out(data: Loaded, labels: Tensor, split: str | None, seed: int) -> tuple[str, list[list[int]]]:
    """The kind of split, and the labelled graphs or nodes in each part."""
    if split not in (None, "scaffold", "random"):
        raise unknown("split", split, ["scaffold", "random"])
    if split == "scaffold" and data.kind != "molecules":
        raise InputError("Only molecules have scaffolds. Use --split random.")
    ids, targets = (~labels.isnan()).any(1).nonzero().view(-1).tolist(), data.encoding["targets"]
    if len(ids) < _FEWEST:
        raise InputError(f"Training needs at least {_FEWEST} rows with a label, and there are {len(ids)}.")
    if all(len(column[~column.isnan()].unique()) < 2 for column in labels.T):
        raise InputError(f"{', '.join(targets)} has the same value in every row, so there is nothing to learn.")
    how, parts = "scaffold", None
    if data.kind == "molecules" and split != "random":
        parts = holdout.by_group([holdout.scaffold(data.graphs[i].smiles) for i in ids], seed)
        if parts is None and split:
            raise InputError("These molecules have too few scaffolds to hold some out. Use --split random.")
    if parts is None:
        classes = task_of(data.encoding) in ("binary", "multiclass")
        how, parts = "random", holdout.stratified(labels[ids, 0].tolist() if classes else [0] * len(ids), seed)
    return how, [[ids[place] for place in part] for part in parts]


def _settings(data: Loaded, neighbour_labels: bool) -> dict[str, Any]:
    first = data.graphs[0]
    settings = {
        "features": _width([graph.x for graph in data.graphs]),
        "edge_features": 0 if first.edge_attr is None else _width([graph.edge_attr for graph in data.graphs]),
        "outputs": outputs_of(data.encoding),
    }
    if data.kind != "network":
        return settings | {"size": round(sum(graph.num_nodes for graph in data.graphs) / len(data.graphs))}
    labels = label_width(data.encoding) if neighbour_labels else 0
    return settings | {"labels": labels, "directed": not is_undirected(first.edge_index)}


def _width(blocks: list[Tensor]) -> int | list[int]:
    return blocks[0].size(1) if blocks[0].is_floating_point() else (torch.cat(blocks).amax(0) + 1).tolist()


def _measure_units(model: models.Baseline, data: Loaded, values: Tensor | None) -> None:
    sample = data.graphs[:: -(-len(data.graphs) // _MOST_FITTED)]
    model.nodes.measure(torch.cat([graph.x for graph in sample]))
    if model.edges is not None:
        model.edges.measure(torch.cat([graph.edge_attr for graph in sample]))
    if values is not None:
        model.units.measure(values)


def _labelled(graph: Data, labels: Tensor) -> Data:
    return Data(x=graph.x, edge_index=graph.edge_index, edge_attr=graph.edge_attr, y=labels)


def _masked(trained: Trained, graph: Data, labels: Tensor, parts: list[list[int]]) -> Data:
    """The network with its parts marked. Only the training nodes show their labels to their neighbours."""
    masks = [torch.isin(torch.arange(len(labels)), torch.tensor(part)) for part in parts]
    if trained.settings["labels"]:
        shown = labels.masked_fill(~masks[0][:, None], torch.nan)
        graph = with_labels(graph, shown, trained.encoding, trained.model.units.standard(shown))
    return copy.copy(graph).update(dict(zip(("train_mask", "val_mask", "test_mask"), masks), y=labels))


def _fit_method(trained: Trained, data: Loaded, ids: list[int], seed: int) -> Edgewise | None:
    graphs, nodes = trained.inputs(data), None
    if data.kind == "network":
        nodes = ids[:8]  # the detector learns from the whole network, and these only show how to call the model
    else:
        graphs = [graphs[i] for i in ids[:: -(-len(ids) // _MOST_FITTED)]]
    if not 0 < max(graph.num_edges for graph in graphs) <= _MOST_EDGES_FITTED:
        return None
    task = task_of(data.encoding)
    target = 0 if task == "regression" else None
    method = default_method(graphs)
    return method.fit(trained.model, graphs, nodes=nodes, task=task, target=target, returns="logits", seed=seed)
