"""Measure, on the user's own input, which shortcuts give this model's true outputs."""

import warnings
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace

import torch
from torch import Tensor

from edgewise.core.memory import if_it_runs
from edgewise.core.predictor import Predictor
from edgewise.errors import ModelError, UnsupportedError
from edgewise.graph import Graphs
from edgewise.masking import first_difference

Soft = Callable[[Tensor], Tensor]


class MaskMismatch(UnsupportedError):
    """Soft masks disagree with deletion at `obstacle`."""

    def __init__(self, obstacle: str) -> None:
        super().__init__(f"Soft edge masks do not agree with real deletion at {obstacle}.")
        self.obstacle = obstacle


def close(found: Tensor, true: Tensor, slack: float = 0.0) -> Tensor:
    """For each row, whether it is the true one up to rounding and `slack`."""
    if found.shape != true.shape:
        return torch.zeros(len(true), dtype=torch.bool, device=true.device)
    rounding = min(400 * max(torch.finfo(true.dtype).eps, torch.finfo(torch.float32).eps), 0.02)
    limit = rounding * _size(true) + slack
    return torch.isclose(found, true, rtol=0, atol=limit, equal_nan=True).all(1)


def _size(values: Tensor) -> float:
    return float(values.detach().nan_to_num(0, 0, 0).abs().max())


def check_repeatable(run: Callable[[], Tensor]) -> Tensor:
    """The outputs of `run`, which must be the same each time."""
    first = run()
    if not all(close(run(), first).all() for _ in range(2)):
        raise ModelError(
            "The model gives different outputs for the same input in eval mode, so it has no one prediction to "
            "explain. The usual cause is F.dropout(x, p) without training=self.training."
        )
    return first


def check_one_answer(predictor: Predictor, graph: Graphs, outputs: Tensor) -> None:
    """A flat output as long as a graph has nodes could hold its classes. A graph of twice the size tells."""
    if outputs.size(1) == 1 or outputs.size(1) not in graph.nodes.kind.bincount():
        return
    twice, width = graph + graph, outputs.size(1)
    with suppress(ModelError):
        one = replace(twice, batch=0 * twice.batch, roots=graph.roots, wholes=graph.wholes, sources=(None,))
        width = predictor.run(one).size(1)
    if width != outputs.size(1):
        raise ModelError("The model returned one number per node. Say which to explain: pass nodes=[...].")


def _coin(graphs: Graphs, draw: int) -> Tensor:
    return graphs.player_noise(0).uniform("probe", draw) < (0.5, 0.8)[draw]


def probe_batching(predictor: Predictor, sample: Graphs) -> None:
    """Batched against single. Thinned copies join the union, so that even one instance has company."""
    union = sample + sample.keep(_coin(sample, 0))
    predictor.batches = False
    alone = predictor(union)
    with suppress(ModelError):
        predictor.batches = bool(close(predictor.run(union), alone).all())


def probe_projection(predictor: Predictor, sample: Graphs) -> None:
    """Deferred wide features against copied ones. They pay only if the model never asks for the copy."""
    predictor.projects, agrees = sample.nodes.is_wide, False
    if predictor.projects:
        with if_it_runs():
            deferred, copied = predictor(sample), sample.nodes.copied_wide
            predictor.projects = False
            agrees = not copied and bool(close(deferred, predictor(sample)).all())
    predictor.projects = agrees


def probe_masks(predictor: Predictor, sample: Graphs) -> None:
    """Soft against deleted, with all edges kept and with some gone."""
    whole = predictor(sample)
    with suppress(ModelError):  # some layers cannot run without edges
        if len(sample.edges) and torch.equal(predictor(sample.with_edges(sample.pair[:0])), whole):
            message = "The model's output is the same without any edges. Does it ignore them, or keep a copy?"
            warnings.warn(message, stacklevel=2)

    def soft(mask: Tensor) -> Tensor:
        return predictor(sample, mask.index_select(0, sample.player))

    for sparse in (False, True) if sample.schema.matrices else (False,):
        predictor.masks_sparse, predictor.obstacle = sparse, None
        try:
            check_masks(predictor, sample, whole, [soft], draws=2)
            return
        except MaskMismatch as mismatch:
            predictor.obstacle = mismatch.obstacle


def check_masks(
    predictor: Predictor, graphs: Graphs, whole: Tensor, candidates: Iterable[Soft | None], draws: int = 1
) -> Soft:
    """The first candidate that agrees with real deletion and has a gradient."""
    keeps = [_coin(graphs, draw) for draw in range(draws)]
    trials = [(keep, predictor(graphs.keep(keep))) for keep in keeps]
    slack = 2e-3 * max(_size(true - whole) for _, true in trials)  # a small part of what deletion changes
    trials.append((torch.ones_like(keeps[0]), whole))
    failed = keeps[0]
    for soft in filter(None, candidates):
        with if_it_runs():
            wrong = (keep for keep, true in trials if not close(soft(keep.float()), true, slack).all())
            if (found := next(wrong, None)) is not None:
                failed = found
            elif _has_gradient(soft, keeps[0]):
                return soft
    raise MaskMismatch(
        first_difference(
            predictor.model,
            lambda: predictor(graphs.keep(failed)),
            lambda: predictor(graphs, failed.float()[graphs.player]),
        )
    )


def _has_gradient(soft: Soft, keep: Tensor) -> bool:
    mask = (0.4 + 0.4 * keep).requires_grad_()
    outputs = soft(mask)
    if not outputs.requires_grad:  # right only if the mask has no effect either
        return torch.equal(outputs, soft(torch.ones_like(mask)))
    return bool(torch.autograd.grad(outputs.sum(), mask, materialize_grads=True)[0].isfinite().all())
