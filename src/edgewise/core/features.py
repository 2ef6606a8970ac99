"""Feature scores: how much support the prediction loses when a column is set to zero throughout an instance.

This asks nothing of the model, so it also serves integer features that pass through an embedding, where zero
is the first category.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

from edgewise.core.game import Game
from edgewise.core.memory import if_it_runs
from edgewise.graph import Graphs, Table, segments

_ATTRIBUTES = {"nodes": ("x", "z"), "edges": ("edge_attr",)}
_MEASURED = 32
"""Columns per instance that are really set to zero. The rest keep a first-order estimate of the same."""


def feature_scores(game: Game) -> dict[str, Tensor]:
    """For each feature attribute, a matrix with a row per instance and a column per feature."""
    schema, found = game.graphs.schema, {}
    for part, types in (("nodes", schema.node_types), ("edges", map("__".join, schema.edge_types))):
        for kind, (owner, columns) in enumerate(zip(types, getattr(game.graphs, part).columns)):
            for name in (name for name in _ATTRIBUTES[part] if name in columns):
                edit = partial(_edit, part=part, kind=kind, name=name)
                found[f"{owner}.{name}" if schema.heterogeneous else name] = _scores(game, edit)
    return found


Change = Callable[[Tensor, Tensor], Tensor]


def _edit(graphs: Graphs, change: Change, *, part: str, kind: int, name: str) -> Graphs:
    """Replace one attribute by `change(matrix, instance of each row)`."""
    table: Table = getattr(graphs, part).compact()
    owner = (graphs.batch if part == "nodes" else graphs.edge_batch)[table.of_kind(kind)]
    values = table.columns[kind][name]
    table.columns[kind][name] = change(values.view(len(values), values.shape[1:].numel()), owner).view(values.shape)
    return replace(graphs, **{part: table})  # type: ignore[arg-type]


def _scores(game: Game, edit: Callable[[Graphs, Change], Graphs]) -> Tensor:
    seen: list[Tensor] = []

    def watch(values: Tensor, owner: Tensor) -> Tensor:
        seen[:] = values.requires_grad_(values.is_floating_point() and values.size(1) > _MEASURED), owner
        return values

    support = game.aim.support(game.whole)
    with if_it_runs():  # the model may overwrite its input, or hand it to NumPy; then every column is measured
        support = game.aim.support(game.predictor(edit(game.graphs, watch)))
    values, owner = seen
    measure = segments.total((values != 0).float(), owner, len(game)) > 0
    scores = support.new_zeros(measure.shape)
    if support.requires_grad:
        gradient = torch.autograd.grad(support.sum(), values)[0]
        scores = segments.total(gradient * values.detach(), owner, len(game)).to(scores.dtype)
        measure &= torch.zeros_like(measure).scatter_(1, scores.abs().topk(_MEASURED).indices, True)
    instance, column = measure.nonzero().T
    for run, copies, _ in game.copies(instance):
        outputs = game.predictor(edit(copies.graphs, partial(_zero, column[run])))
        scores[instance[run], column[run]] = support.detach()[instance[run]] - copies.aim.support(outputs)
    return scores


def _zero(column: Tensor, values: Tensor, owner: Tensor) -> Tensor:
    return values.scatter_(1, column[owner, None], 0)
