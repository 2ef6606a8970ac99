"""Follows edges, gathered messages and totals through the tensor operations of a model."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from edgewise.masking.notes import Blank, Detached, Origin, Rows, Total, attach, note_on

# Operations that rearrange their first argument: applied to a note's tensor, they rearrange the note.
_MOVES = frozenset(
    {"__getitem__", "index_select", "gather", "masked_select", "narrow", "select", "split", "chunk", "unbind"}
    | {"view", "view_as", "reshape", "flatten", "squeeze", "unsqueeze", "expand", "expand_as", "broadcast_to"}
    | {"t", "T", "transpose", "permute", "flip", "roll", "repeat", "repeat_interleave", "tile"}
)
_COPIES = frozenset({"clone", "contiguous", "detach", "to", "type", "type_as", "long", "int", "float", "cpu"})
_ARITHMETIC = frozenset({"add", "sub", "mul", "div", "remainder", "minimum", "maximum", "__floordiv__", "__rsub__"})
_JOINS = frozenset({"cat", "concat", "concatenate", "stack", "vstack", "hstack"})
_ZEROS = frozenset({"zeros", "new_zeros", "zeros_like"})
_GUARD = 1e-3  # anything smaller that is added to a total only guards a division

WATCHED = _MOVES | _COPIES | _ARITHMETIC | _JOINS | _ZEROS | {"clamp", "clamp_min", "sqrt"}


def follow(name: str, func: Callable[..., Any], args: Any, kwargs: Any, result: Any, no_edge: int) -> None:
    """Give `result` the note that follows from the notes on its operands."""
    first = result[0] if isinstance(result, tuple) and result else result
    if not isinstance(first, Tensor) or (args and result is args[0]):
        return
    if name in _ZEROS:
        attach(result, Blank())
    elif not args:
        return
    elif first.dtype in (torch.int64, torch.int32):
        _follow_origin(name, func, args, kwargs, result, no_edge)
    elif name == "detach":
        attach(result, Detached())
    elif result is first and first.is_floating_point():
        _follow_total(name, func, args, kwargs, result)
        if name == "mul" and len(args) == 2:
            _follow_rows(args[0], args[1], result)
            _follow_rows(args[1], args[0], result)


def _follow_origin(name: str, func: Callable[..., Any], args: Any, kwargs: Any, result: Any, no_edge: int) -> None:
    if name in _JOINS:
        origins = [note_on(part, Origin) for part in args[0]]
        if any(origins):
            parts = [o.edges if o else torch.full_like(p, no_edge, dtype=torch.long) for o, p in zip(origins, args[0])]
            attach(result, Origin(func(parts, *args[1:], **kwargs)))
    elif name in _MOVES and (origin := note_on(args[0], Origin)):
        moved = func(origin.edges.contiguous() if "view" in name else origin.edges, *args[1:], **kwargs)
        for part, edges in zip(result, moved) if isinstance(result, tuple) else [(result, moved)]:
            attach(part, Origin(edges))
    elif isinstance(result, Tensor):  # arithmetic, a cast, or a look-up such as batch[edge_index[0]]
        for operand in args:
            if (origin := note_on(operand, Origin)) and operand.shape == result.shape:
                attach(result, origin)
                return


def _follow_total(name: str, func: Callable[..., Any], args: Any, kwargs: Any, result: Tensor) -> None:
    if not (total := note_on(args[0], Total)):
        return
    if name in _MOVES:

        def presence() -> Tensor | None:
            source = total.presence()
            return None if source is None else func(source.contiguous(), *args[1:], **kwargs)

        attach(result, Total(presence))
    elif name in _COPIES or name == "sqrt":
        attach(result, total)
    elif name in ("add", "clamp", "clamp_min"):
        amount = args[1] if len(args) > 1 else kwargs.get("min")
        if isinstance(amount, float) and 0 <= amount < _GUARD:
            attach(result, total)


def _follow_rows(messages: Any, weight: Any, result: Tensor) -> None:
    rows = note_on(messages, Rows)
    if rows and isinstance(weight, Tensor) and weight.shape == (*messages.shape[:-1], 1):
        # A copy, since the layer may overwrite its own weights before it aggregates.
        weight = weight.clone() if rows.weight is None else rows.weight * weight
        attach(result, replace(rows, weight=weight))
