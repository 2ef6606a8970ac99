"""Cut a replay down to the rows that its result depends on.

A node's prediction needs the last layer at that node alone, the one before at its neighbours, and so on. Most
of a crop is there only for the first layer, or only to be counted in a degree.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

import torch
from torch import Tensor

from edgewise.graph.sums import Route, carry, fetch, lookup
from edgewise.masking.replay import Replay, Slot, Step

_ELEMENTWISE = frozenset(
    {"add", "sub", "mul", "div", "pow", "clamp", "clone", "masked_fill", "eq"}
    | {"relu", "leaky_relu", "elu", "gelu", "silu", "tanh", "sigmoid"}
)
_ROW_BY_ROW = frozenset({"linear", "batch_norm", "layer_norm"})
_RESHAPES = frozenset({"view", "reshape", "flatten", "squeeze", "unsqueeze", "getitem"})


@dataclass(frozen=True)
class _Plan:
    """How to compute some rows of a step: `func(*args(*parts))`, given these rows of these operands."""

    func: Callable[..., Any]
    parts: list[tuple[Any, Tensor]]
    args: Callable[..., tuple[Any, ...]]


def prune(replay: Replay) -> Replay:
    """The same function. A step that is not understood keeps all rows; callers check the result all the same."""
    wanted: dict[Slot, Tensor | None] = {replay.result: None}  # sorted row numbers, or None for all
    plans = []
    for step in reversed(replay.steps):
        plans.append(plan := _plan(step, wanted))
        wanted |= {} if plan else dict.fromkeys((*step.reads, *step.writes))
        for slot, rows in plan.parts if plan else ():
            if isinstance(slot, Slot) and (known := wanted.get(slot, rows)) is not None:
                wanted[slot] = torch.cat([known, rows]).unique()

    steps: list[Step] = []
    numbers = count(-1, -1)

    def part(operand: Any, rows: Tensor) -> Any:
        if isinstance(operand, Tensor):
            return operand.index_select(0, rows)
        held = wanted[operand] if operand.number else None  # the argument comes whole
        if len(rows) == (operand.shape[0] if held is None else len(held)):
            return operand
        chosen = replace(operand, number=next(numbers))
        places = rows if held is None else torch.searchsorted(held, rows)
        steps.append(Step(Tensor.index_select, (operand, 0, places), {}, [operand], [chosen]))
        return chosen

    for step, plan in zip(replay.steps, reversed(plans)):
        if plan:
            args = plan.args(*(part(*each) for each in plan.parts))
            kwargs = step.kwargs if plan.func is step.func else {}
            step = Step(plan.func, args, kwargs, [arg for arg in args if isinstance(arg, Slot)], step.writes)
        steps.append(replace(step))
    return Replay(steps, replay.result, _share(replay, wanted))


def _share(replay: Replay, wanted: dict[Slot, Tensor | None]) -> float:
    """Of all the numbers that the replay computes, the share that is wanted."""
    whole = left = 0
    for slot in (slot for step in replay.steps for slot in step.writes):
        rows, size = wanted.get(slot), slot.shape.numel()
        whole, left = whole + size, left + (size if rows is None else len(rows) * slot.shape[1:].numel())
    return left / max(whole, 1)


def _plan(step: Step, wanted: dict[Slot, Tensor | None]) -> _Plan | None:
    name, args = step.func.__name__.strip("_"), step.args
    if len(step.writes) != 1 or step.writes[0] not in wanted or not (shape := step.writes[0].shape):
        return None
    if sum(isinstance(arg, Slot) for arg in args) != len(step.reads):
        return None
    rows = wanted[step.writes[0]]
    if (index := _gathered(name, args)) is not None:
        needed, places = (index if rows is None else index[rows]).unique(return_inverse=True)
        return _Plan(fetch, [(args[0], needed)], lambda table: (table, lookup(places, len(needed))))
    if rows is None:
        return None
    if name == "carry":
        edges, targets = _arriving(args[2].target, rows)
        needed, sources = args[2].source[edges].unique(return_inverse=True)
        route = Route(sources, targets, (len(rows), len(needed)))
        return _Plan(carry, [(args[0], needed), (args[1], edges)], lambda table, weight: (table, weight, route))
    if name == "index_add" and len(args) == 4 and args[1] == 0 and isinstance(args[2], Tensor):
        edges, targets = _arriving(args[2], rows)
        return _Plan(step.func, [(args[0], rows), (args[3], edges)], lambda out, values: (out, 0, targets, values))
    if name in _RESHAPES and _keeps_rows(name, args, shape):
        return _Plan(torch.reshape, [(args[0], rows)], lambda values: (values, (len(rows), *shape[1:])))
    if name in _ELEMENTWISE and not any(isinstance(value, Tensor) for value in step.kwargs.values()):
        shapes: list[tuple[int, ...]] = [getattr(arg, "shape", ()) for arg in args]
        cut = [place for place, own in enumerate(shapes) if len(own) == len(shape) and own[0] == shape[0]]
    elif name in _ROW_BY_ROW and len(shape) == 2 and len(step.reads) == 1 and not step.kwargs.get("training"):
        cut = [0]
    else:
        return None
    if any(isinstance(arg, Slot) and place not in cut for place, arg in enumerate(args)):
        return None
    parts = [(args[place], rows) for place in cut]
    return _Plan(step.func, parts, lambda *new: tuple((dict(enumerate(args)) | dict(zip(cut, new))).values()))


def _gathered(name: str, args: tuple[Any, ...]) -> Tensor | None:
    """The rows that a step copies out of its first operand, if that is all it does."""
    if name == "fetch":
        return args[1].source
    picks = (name == "index_select" and len(args) == 3 and args[1] == 0) or name == "getitem"
    index = args[-1]
    return index if picks and isinstance(index, Tensor) and index.dtype == torch.long and index.dim() == 1 else None


def _arriving(target: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
    """The edges that end in one of `rows`, and in which."""
    edges = torch.isin(target, rows).nonzero().view(-1)
    return edges, torch.searchsorted(rows, target[edges])


def _keeps_rows(name: str, args: tuple[Any, ...], shape: torch.Size) -> bool:
    plain = name != "getitem" or (isinstance(args[1], tuple) and all(k is None or k == slice(None) for k in args[1]))
    return plain and args[0].shape[:1] == shape[:1] and args[0].shape.numel() == shape.numel()
