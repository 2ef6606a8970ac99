"""Record a masked pass once, and replay only the operations that depend on the mask.

Training a mask runs one model on one batch hundreds of times. Input projections, first-layer messages, index
arithmetic and all of the model's Python are the same each time, so the tape keeps their results as constants.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

_FACTORIES = frozenset(
    {f"new_{kind}" for kind in ("zeros", "ones", "empty", "full", "tensor")}
    | {f"{kind}_like" for kind in ("zeros", "ones", "empty", "full")}
)
_BORROW_SHAPE = frozenset({"expand_as", "view_as", "type_as", "to"})
_METADATA = frozenset(
    {"__get__", "__len__", "size", "dim", "numel", "stride", "is_floating_point", "is_contiguous"}
)
_SHAPE_FROM_VALUES = frozenset({"__getitem__", "nonzero", "masked_select", "unique", "argwhere", "bincount"})


@dataclass(frozen=True)
class _Slot:
    """Stands for the result of an earlier step."""

    tape: object
    number: int


@dataclass
class _Step:
    func: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    reads: list[int]
    writes: list[int]
    in_place: bool = False
    frees: list[int] = field(default_factory=list)


def record(function: Callable[[Tensor], Tensor], example: Tensor) -> Callable[[Tensor], Tensor] | None:
    """A faster `function`, or None if its control flow or its shapes depend on the argument's values.

    Code that bypasses PyTorch's Python API is invisible here, so callers check the replay on a new input.
    """
    tape, example = _Tape(), example.detach().clone()
    tape.track(example)
    with torch.enable_grad(), tape:
        result = function(example)
    slot = tape.slot(result)
    if tape.broken or slot is None or any(tensor._version != version for tensor, version in tape.constants):
        return None
    return _Replay(_needed(tape.steps, slot.number), slot.number)


class _Tape(TorchFunctionMode):
    def __init__(self) -> None:
        super().__init__()
        self.steps: list[_Step] = []
        self.constants: list[tuple[Tensor, int]] = []
        self.token, self.slots, self.broken = object(), 0, False

    def track(self, tensor: Any) -> int:
        tensor._edgewise_slot = _Slot(self.token, self.slots)
        self.slots += 1
        return self.slots - 1

    def slot(self, value: object) -> _Slot | None:
        slot = getattr(value, "_edgewise_slot", None)
        return slot if slot is not None and slot.tape is self.token else None

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, name = kwargs or {}, func.__name__
        operands = [*_tensors((args, kwargs))]
        varying = [tensor for tensor in operands if self.slot(tensor)]
        if not varying or name in _FACTORIES or (name in _BORROW_SHAPE and not self.slot(args[0])):
            return func(*args, **kwargs)
        in_place = name == "__setitem__" or (name.endswith("_") and not name.endswith("__"))
        in_place |= name in ("__ior__", "__iand__") or bool(kwargs.get("inplace"))
        if in_place and not self.slot(args[0]):  # a constant is about to vary: replays need their own copy
            self.broken |= args[0]._base is not None
            self.steps.append(_Step(torch.clone, (args[0].clone(),), {}, [], [self.track(args[0])]))
        inputs = _map((args, kwargs), lambda tensor: self.slot(tensor) or tensor)
        reads = [slot.number for tensor in operands if (slot := self.slot(tensor))]
        constants = [(tensor, tensor._version) for tensor in operands if not self.slot(tensor)]
        result = func(*args, **kwargs)
        outputs = [*_tensors(result)]
        if not outputs and not in_place:
            self.broken |= name not in _METADATA  # a value escapes into Python
            return result
        self.broken |= not torch.is_grad_enabled() or "out" in kwargs  # a custom gradient would be lost
        self.broken |= name in _SHAPE_FROM_VALUES and any(not t.is_floating_point() for t in varying)
        self.broken |= name in _SHAPE_FROM_VALUES - {"__getitem__"} or (
            name == "where" and len(operands) == 1
        )
        self.constants += constants
        self.steps.append(_Step(func, *inputs, reads, [self.track(tensor) for tensor in outputs], in_place))
        return result


def _needed(steps: list[_Step], result: int) -> list[_Step]:
    """The steps that the result depends on, each told which values it is the last to read."""
    live, kept = {result}, []
    for step in reversed(steps):
        if step.in_place or live.intersection(step.writes):
            step.frees = [*{*step.reads, *step.writes} - live]
            live.update(step.reads)
            kept.append(step)
    return kept[::-1]


@dataclass(frozen=True)
class _Replay:
    steps: list[_Step]
    result: int

    def __call__(self, argument: Tensor) -> Tensor:
        values = {0: argument}

        def fill(item: Any) -> Any:
            kind = type(item)
            if kind is _Slot:
                return values[item.number]
            return kind(map(fill, item)) if kind is list or kind is tuple else item

        for step in self.steps:
            result = step.func(*map(fill, step.args), **{k: fill(v) for k, v in step.kwargs.items()})
            values.update(zip(step.writes, [result] if isinstance(result, Tensor) else _tensors(result)))
            for number in step.frees:
                del values[number]
        return values[self.result]


def _tensors(value: Any) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _tensors(item)


def _map(value: Any, change: Callable[[Tensor], Any]) -> Any:
    if isinstance(value, Tensor):
        return change(value)
    if type(value) in (list, tuple):
        return type(value)(_map(item, change) for item in value)
    return {key: _map(item, change) for key, item in value.items()} if type(value) is dict else value
