"""Sums along edges, and their gradients, without a message tensor per edge.

On the CPU, `embedding_bag` adds up rows six to ten times faster than `scatter_add`, but wants them sorted by
destination. A `Route` sorts once for many sums.
"""

import warnings
from functools import cached_property
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.overrides import wrap_torch_function

SMALLEST = 2**14
"""With fewer numbers than this in all messages, plain indexing costs less than the set-up."""


class Route:
    """Edge e carries row `source[e]` of a table to row `target[e]` of a result. Shape: (targets, sources)."""

    def __init__(self, source: Tensor, target: Tensor, shape: tuple[int, int]) -> None:
        self.source, self.target, self.shape = source, target, shape

    @cached_property
    def reverse(self) -> "Route":
        return Route(self.target, self.source, self.shape[::-1])

    @cached_property
    def _sorted(self) -> tuple[Tensor, Tensor, Tensor]:
        order = self.target.argsort(stable=True)
        offsets = F.pad(self.target.bincount(minlength=self.shape[0]).cumsum(0), (1, 0))
        return order, self.source.index_select(0, order), offsets

    def apply(self, table: Tensor, weight: Tensor | None) -> Tensor:
        order, source, offsets = self._sorted
        weight = None if weight is None else weight.index_select(0, order)
        return F.embedding_bag(
            source,
            table.contiguous(),
            offsets,
            mode="sum",
            per_sample_weights=weight,
            include_last_offset=True,
        )

    def products(self, targets: Tensor, sources: Tensor) -> Tensor:
        """For each edge, the dot product of its target's row and its source's row."""
        pattern = self._pattern.to(targets.dtype)
        values = torch.sparse.sampled_addmm(pattern, targets.contiguous(), sources.contiguous().T).values()
        return torch.empty_like(values).scatter_(0, self._sorted[0], values)

    @cached_property
    def _pattern(self) -> Tensor:
        _, source, offsets = self._sorted
        with warnings.catch_warnings(action="ignore"):  # PyTorch calls its CSR layout "beta"
            return torch.sparse_csr_tensor(
                offsets, source, torch.zeros(len(source)), self.shape, check_invariants=False
            )


class _Carry(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, table: Tensor, weight: Tensor, route: Route) -> Tensor:
        ctx.route = route
        ctx.save_for_backward(table if ctx.needs_input_grad[1] else None, weight)
        return route.apply(table.detach(), weight.detach())

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        table, weight = ctx.saved_tensors
        if not torch.is_grad_enabled():  # embedding_bag takes a slower path for what may need a gradient
            weight = weight.detach()
        for_table = ctx.route.reverse.apply(grad, weight) if ctx.needs_input_grad[0] else None
        return for_table, ctx.route.products(grad, table) if ctx.needs_input_grad[1] else None, None


class _Fetch(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, table: Tensor, route: Route) -> Tensor:
        ctx.route = route
        return table.index_select(0, route.source)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        return ctx.route.reverse.apply(grad.flatten(1), None).view(-1, *grad.shape[1:]), None


def _suits_bags(table: Tensor, route: Route) -> bool:
    plain = table.is_cpu and table.dtype in (torch.float32, torch.float64)
    width, edges = table.shape[1:].numel(), len(route.source)
    fits = edges <= route.shape[0] * route.shape[1]  # parallel edges could overfill a sparse matrix
    return plain and fits and width > 1 and edges * width >= SMALLEST


# The decorators make each function one step for a TorchFunctionMode, such as the tape.
@wrap_torch_function(lambda table, weight, route: (table, weight))
def carry(table: Tensor, weight: Tensor, route: Route) -> Tensor:
    """Row t of the result is the sum, over edges into t, of `weight[e] * table[source[e]]`."""
    if _suits_bags(table, route):
        return _Carry.apply(table, weight, route)
    messages = table.index_select(0, route.source) * weight.unsqueeze(1)
    return table.new_zeros(route.shape[0], table.size(1)).index_add_(0, route.target, messages)


@wrap_torch_function(lambda table, route: (table,))
def fetch(table: Tensor, route: Route) -> Tensor:
    """`table[source]`, for a route made by `lookup`."""
    if table.requires_grad and _suits_bags(table, route):
        return _Fetch.apply(table, route)
    return table.index_select(0, route.source)


def lookup(index: Tensor, rows: int) -> Route:
    """The route that copies row `index[e]` of a table to row e."""
    return Route(index, torch.arange(len(index), device=index.device), (len(index), rows))
