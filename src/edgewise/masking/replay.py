"""A recorded pass as a list of steps, made lean and run again."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from edgewise.masking.dense import Dense

_NEVER_KEEP_THEIR_RESULT = frozenset({"linear", "batch_norm", "add", "add_", "sub", "mul", "carry", "fetch"})
"""Their gradients do not need their own output, so the next step may overwrite it."""


@dataclass(frozen=True, eq=False)
class Slot:
    """Stands for a tensor that an earlier step computes."""

    tape: object
    number: int
    shape: torch.Size
    dtype: torch.dtype


@dataclass
class Step:
    func: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    reads: list[Slot]
    writes: list[Slot]
    in_place: bool = False
    frees: list[int] = field(default_factory=list)


class Replay:
    """The function from the tensor in slot 0 to the one in slot `result`."""

    def __init__(self, steps: list[Step], result: Slot, share: float = 1.0) -> None:
        self.share = share
        """How much of the whole pass's work the steps do."""
        self.result, self.steps = result, _needed(steps, result)
        readers = Counter([result, *(slot for step in self.steps for slot in step.reads)])
        makers = {slot: step for step in self.steps for slot in step.writes}
        for step in self.steps:
            first = step.args[0] if step.args else None
            if isinstance(first, Slot) and readers[first] == 1 and first in makers:
                maker = makers[first]
                _merge(maker, step)
                if len(maker.reads) == 1 and readers[maker.reads[0]] == 1 and maker.reads[0] in makers:
                    _fold_sum(makers[maker.reads[0]], maker, step)
        self.steps = _needed(self.steps, result)

    @cached_property
    def _program(self) -> list[Step]:
        """The steps, with each linear map and any ReLU after it as one."""
        readers = Counter([self.result, *(slot for step in self.steps for slot in step.reads)])
        program: list[Step] = []
        for step in self.steps:
            last = program[-1] if program else step
            if step.func is F.linear and not step.kwargs and Dense.suits(*step.args[1:]):
                program.append(replace(step, func=Dense(*step.args[1:]), args=step.args[:1]))
            elif (
                step.func is torch.relu_
                and isinstance(last.func, Dense)
                and step.reads == last.writes
                and readers[step.reads[0]] == 1
            ):
                last.func.relu, last.writes = True, step.writes
            else:
                program.append(step)
        return program

    def __call__(self, argument: Tensor) -> Tensor:
        values = {0: argument}
        for step in self._program:
            result = step.func(*_filled(step.args, values), **{k: _filled(v, values) for k, v in step.kwargs.items()})
            for slot, tensor in zip(step.writes, (result,) if isinstance(result, Tensor) else tensors_in(result)):
                values[slot.number] = tensor
            for number in step.frees:
                del values[number]
        return values[self.result.number]


def _filled(item: Any, values: dict[int, Tensor]) -> Any:
    kind = type(item)
    if kind is Slot:
        return values[item.number]
    if kind is list or kind is tuple:
        return kind([values[part.number] if type(part) is Slot else _filled(part, values) for part in item])
    return item


def _needed(steps: list[Step], result: Slot) -> list[Step]:
    """The steps that the result depends on, each told which values it is the last to read."""
    live, kept = {result}, []
    for step in reversed(steps):
        if step.in_place or live.intersection(step.writes):
            step.frees = [slot.number for slot in {*step.reads, *step.writes} - live]
            live.update(step.reads)
            kept.append(step)
    return kept[::-1]


def _merge(maker: Step, step: Step) -> None:
    """Spare a pass over memory, given that only `step` reads what `maker` computes."""
    name, made_by, first = step.func.__name__, maker.func.__name__, step.args[0]
    if made_by not in _NEVER_KEEP_THEIR_RESULT or len(step.writes) != 1 or maker.in_place:
        return
    alone = len(maker.reads) == len(step.reads) == 1 and isinstance(maker.args[0], Slot) and not maker.kwargs
    if name == "relu":
        step.func, step.args, step.kwargs = torch.relu_, (first,), {}
    elif name == "add" and (first.shape, first.dtype) == (step.writes[0].shape, step.writes[0].dtype):
        step.func = Tensor.add_
    elif step.func is F.batch_norm and made_by == "linear" and len(first.shape) == 2 and alone:
        _fold_normalisation(maker, step)


def _fold_sum(carry: Step, add: Step, linear: Step) -> None:
    """A linear map of (constant messages summed under the mask, plus a constant) is applied to the constants, once."""
    chain = carry, add, linear
    if [step.func.__name__ for step in chain] != ["carry", "add_", "linear"] or add.in_place:
        return
    if any(len(step.reads) != 1 or step.kwargs for step in chain) or not isinstance(linear.args[0], Slot):
        return
    table, rest, (weight, *bias) = carry.args[0], add.args[1], linear.args[1:]
    if not (isinstance(table, Tensor) and isinstance(rest, Tensor) and rest.shape == add.writes[0].shape):
        return
    if weight.dim() == 2 and len(weight) <= 2 * table.size(1):  # wider messages cost more than the product saves
        carry.args = F.linear(table, weight), *carry.args[1:]
        linear.func, linear.args, linear.reads = Tensor.add_, (add.args[0], F.linear(rest, weight, *bias)), add.reads


def _fold_normalisation(linear: Step, norm: Step) -> None:
    """In eval mode, batch normalisation only scales and shifts the linear map before it."""
    call = dict(zip(("input", "running_mean", "running_var", "weight", "bias"), norm.args)) | norm.kwargs
    if call.get("training", True):
        return
    inputs, weight, bias = (*linear.args, None)[:3]
    scale = (call["running_var"] + call["eps"]).rsqrt() * (1 if call["weight"] is None else call["weight"])
    shift = ((0 if bias is None else bias) - call["running_mean"]) * scale
    norm.func, norm.kwargs, norm.reads = F.linear, {}, linear.reads
    norm.args = inputs, weight * scale[:, None], shift if call["bias"] is None else shift + call["bias"]


def tensors_in(value: Any) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from tensors_in(item)
