"""Supervised training and scoring."""

import math
from collections.abc import Sequence
from copy import deepcopy
from typing import TypeVar

import torch
from rich.console import Console
from rich.progress import Progress, TextColumn
from torch import Tensor, nn
from torch_geometric.data import Batch, Data

from edgewise.errors import InputError, ModelError
from edgewise.models._examples import Examples, examples
from edgewise.models._mate import MATE, Adapter
from edgewise.models._seeding import seeded
from edgewise.models._tasks import Task, find_task

Model = TypeVar("Model", bound=nn.Module)


def train(
    model: Model,
    graphs: Data | Sequence[Data],
    *,
    valid: Sequence[Data] | None = None,
    task: str | None = None,
    epochs: int | None = None,
    batch_size: int = 64,
    lr: float | None = None,
    weight_decay: float = 0.05,
    mate: MATE | bool = False,
    seed: int = 0,
    progress: bool = True,
) -> Model:
    """Train `model` in place, on its own device, and return it in eval mode.

    `graphs` is a list or Dataset with a label `y` per graph, or one graph with a label per node, of which
    `train_mask` picks the training nodes. With `valid`, or that graph's `val_mask`, the weights of the best
    validation epoch are kept. `task` is read from the labels and the output width unless given. NaN labels
    are skipped, except in multiclass tasks. The optimiser is AdamW, on a one-cycle schedule that peaks at
    `lr`. The defaults are 55 epochs at 0.003 for graphs, and 1,000 epochs at 0.02 for nodes.
    `mate=True`, or a configured `MATE`, also trains the model to be easy to explain (MetaGNN).
    """
    node_level = isinstance(graphs, Data) and not isinstance(graphs, Batch)
    usual_epochs, usual_lr = (1000, 0.02) if node_level else (55, 0.003)
    epochs, lr = usual_epochs if epochs is None else epochs, usual_lr if lr is None else lr
    if not (epochs >= 1 and batch_size >= 1 and lr > 0):
        raise InputError(f"epochs, batch_size and lr must be positive, not {epochs}, {batch_size} and {lr}.")
    if not isinstance(mate, MATE | bool):
        raise InputError(f"mate must be True, False or a MATE, not {mate!r}.")
    meta = MATE() if mate is True else mate or None
    if node_level and valid is None and "val_mask" in graphs:
        valid = graphs
    device = _device(model)
    training = examples(graphs, device, "train_mask")
    held_out = None if valid is None else examples(valid, device, "val_mask")
    ids = torch.arange(len(training.labels), device=device)
    steps = epochs * len(training.batches(ids, batch_size))
    best_rank, best_weights = (-math.inf, -math.inf), None

    with seeded(seed, device), torch.enable_grad(), _progress_bar(progress) as bar:
        labels = training.labels if held_out is None else _labels_of_both(training, held_out)
        width = _predict(model, training, ids[:1], batch_size).size(1)
        kind = find_task(task, labels, width)
        adapter = None if meta is None else Adapter(meta, model, graphs, training.nodes, kind.name, width)
        optimiser = torch.optim.AdamW(model.parameters(), lr, weight_decay=weight_decay, foreach=True)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, lr, total_steps=steps)
        row = bar.add_task("Training", total=steps, status="")
        try:
            for epoch in range(1, epochs + 1):
                model.train()
                for batch in training.batches(torch.randperm(len(ids)).to(device), batch_size):
                    if adapter:
                        adapter.step(pace=float(schedule.get_last_lr()[0]) / lr)
                    loss = kind.loss(training.outputs(model, batch), training.labels[batch])
                    loss.backward()
                    if meta:
                        nn.utils.clip_grad_norm_(model.parameters(), meta.max_norm)
                    optimiser.step()
                    optimiser.zero_grad()
                    schedule.step()
                    bar.advance(row)
                if not loss.isfinite():
                    raise ModelError(f"The loss became {loss.item()} in epoch {epoch}. Try a lower lr than {lr}.")
                status = f"loss {loss.item():.3f}"
                if held_out is not None:
                    value, rank = _validate(model, held_out, kind, batch_size)
                    status += f", validation {kind.metric_name} {value:.3f}"
                    if rank > best_rank:
                        best_rank, best_weights = rank, deepcopy(model.state_dict())
                bar.update(row, status=status)
        finally:  # an interrupted run, too, leaves the best model so far
            if best_weights is not None:
                model.load_state_dict(best_weights)
            model.eval()
    return model


def score(model: nn.Module, graphs: Data | Sequence[Data], *, task: str | None = None, batch_size: int = 256) -> float:
    """Accuracy (multiclass), ROC AUC (binary; the mean for multilabel) or RMSE (regression).

    One graph with node labels is scored on its `test_mask`, or on all nodes if it has none.
    """
    if batch_size < 1:
        raise InputError(f"batch_size must be positive, not {batch_size}.")
    tested = examples(graphs, _device(model), "test_mask")
    outputs = _predict(model, tested, None, batch_size)
    return find_task(task, tested.labels, outputs.size(1)).metric(outputs, tested.labels)


def _validate(model: nn.Module, held_out: Examples, task: Task, batch_size: int) -> tuple[float, tuple[float, float]]:
    """The score, and a key that ranks epochs by it. The loss decides where scores are tied or undefined."""
    outputs = _predict(model, held_out, None, batch_size)
    value = task.metric(outputs, held_out.labels)
    merit = -math.inf if math.isnan(value) else value if task.higher_is_better else -value
    return value, (merit, -task.loss(outputs, held_out.labels).item())


@torch.no_grad()
def _predict(model: nn.Module, source: Examples, ids: Tensor | None, batch_size: int) -> Tensor:
    """Outputs in eval mode for the examples `ids`, or for all. Every layer gets its own mode back."""
    ids = torch.arange(len(source.labels), device=source.labels.device) if ids is None else ids
    modes = {layer: layer.training for layer in model.modules()}
    model.eval()
    try:
        return torch.cat([source.outputs(model, batch) for batch in source.batches(ids, batch_size)])
    finally:
        for layer, mode in modes.items():
            layer.training = mode


def _labels_of_both(training: Examples, held_out: Examples) -> Tensor:
    if training.labels.size(1) != held_out.labels.size(1):
        raise InputError("The training and validation graphs differ in the width of y.")
    return torch.cat([training.labels, held_out.labels])


def _device(model: nn.Module) -> torch.device:
    return next(model.parameters(), torch.empty(0)).device


def _progress_bar(wanted: bool) -> Progress:
    console = Console(stderr=True)
    columns = *Progress.get_default_columns(), TextColumn("{task.fields[status]}")
    return Progress(*columns, console=console, transient=True, disable=not (wanted and console.is_terminal))
