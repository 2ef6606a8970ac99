"""Linear maps that are applied again and again to inputs of one shape.

PyTorch gives float32 products to MKL, which leaves half of an AMD CPU's vector width unused. oneDNN, which it also
ships, is twice as fast there and applies a ReLU on the way out, but it first builds a kernel for each shape.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

_SMALLEST = 2**22
"""Multiplications, below which the call costs more than it saves."""
_LENGTH_BITS = 5


class Dense:
    """`F.linear` with constant weights, and then a ReLU if `relu` is set."""

    def __init__(self, weight: Tensor, bias: Tensor | None = None) -> None:
        self.weight, self.transposed, self.relu = weight.contiguous(), weight.T.contiguous(), False
        self.bias = None if bias is None else bias.expand(len(weight)).contiguous()  # oneDNN ignores its strides

    @staticmethod
    def suits(weight: object, bias: object = None) -> bool:
        plain = isinstance(weight, Tensor) and weight.is_cpu and weight.dtype == torch.float32 and weight.dim() == 2
        usual = bias is None or (isinstance(bias, Tensor) and bias.dim() == 1)
        return plain and usual and torch.backends.mkldnn.is_available()

    def __call__(self, rows: Tensor) -> Tensor:
        if rows.dim() == 2 and len(rows) * self.weight.numel() >= _SMALLEST:
            return _Product.apply(rows, self)
        result = F.linear(rows, self.weight, self.bias)
        return result.relu_() if self.relu else result


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, dense: Dense) -> Tensor:
        result = _linear(rows, dense.weight, dense.bias, dense.relu)
        ctx.dense = dense
        ctx.save_for_backward(result if dense.relu else None)
        return result

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        dense, (result,), rectify = ctx.dense, ctx.saved_tensors, torch.ops.aten.threshold_backward
        if torch.is_grad_enabled():  # for a second derivative, which oneDNN's product does not have
            return (rectify(grad, result, 0) if dense.relu else grad) @ dense.weight, None
        if dense.relu:
            grad = rectify.grad_input(grad, result, 0, grad_input=_with_room(grad))
        return _linear(grad, dense.transposed, None, False), None


def _padded(rows: Tensor) -> tuple[int, int]:
    """One of a few shapes: oneDNN keeps every kernel, and hundreds of them fragment the heap."""
    step = 2 ** max(len(rows).bit_length() - _LENGTH_BITS, 0)
    return -(-len(rows) // step) * step, rows.size(1)


def _with_room(like: Tensor) -> Tensor:
    """An empty tensor that can be padded without a copy."""
    rows = like.new_empty(_padded(like))
    rows[len(like) :].zero_()
    return rows.resize_(like.shape)


def _linear(rows: Tensor, weight: Tensor, bias: Tensor | None, relu: bool) -> Tensor:
    shape, room = _padded(rows), rows.untyped_storage().nbytes() // rows.element_size() - rows.storage_offset()
    if not rows.is_contiguous() or room < shape[0] * shape[1]:  # the result of an earlier product has room
        rows = _with_room(rows).copy_(rows)
    padded = rows.as_strided(shape, (shape[1], 1))
    result = torch.ops.mkldnn._linear_pointwise(padded, weight, bias, "relu" if relu else "none", [], "")
    return result.resize_(len(rows), len(weight))
