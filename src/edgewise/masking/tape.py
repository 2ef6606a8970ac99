"""Record a masked pass once, and replay only the operations that depend on the mask.

Training a mask runs one model on one batch hundreds of times. Input projections, first-layer messages, index
arithmetic and all of the model's Python are the same each time, so the tape keeps their results as constants.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode, wrap_torch_function

from edgewise.masking.replay import Replay, Slot, Step, tensors_in

_FACTORIES = frozenset(
    {f"new_{kind}" for kind in ("zeros", "ones", "empty", "full")}
    | {f"{kind}_like" for kind in ("zeros", "ones", "empty", "full")}
)
_BORROW_SHAPE = frozenset({"expand_as", "view_as", "type_as", "to"})
_VIEWS = frozenset({"view", "reshape", "movedim", "flatten", "to", "contiguous", "dropout"})
_METADATA = frozenset({"__get__", "__len__", "size", "dim", "numel", "stride", "is_floating_point", "is_contiguous"})
_SHAPE_FROM_VALUES = frozenset({"nonzero", "masked_select", "unique", "argwhere", "bincount"})


def record(function: Callable[[Tensor], Tensor], example: Tensor) -> Replay | None:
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
    return Replay(tape.steps, slot)


@wrap_torch_function(lambda target, fresh: (target, fresh))
def overwrite_(target: Tensor, fresh: Tensor) -> Tensor:
    """`target.copy_(fresh)`, where nothing else refers to `fresh`. A replay can skip the copy."""
    return target.copy_(fresh)


class _Tape(TorchFunctionMode):
    def __init__(self) -> None:
        super().__init__()
        self.steps: list[Step] = []
        self.constants: list[tuple[Tensor, int]] = []
        self.token, self.slots, self.broken = object(), 0, False

    def track(self, tensor: Any) -> Slot:
        tensor._edgewise_slot = Slot(self.token, self.slots, tensor.shape, tensor.dtype)
        self.slots += 1
        return tensor._edgewise_slot

    def slot(self, value: object) -> Slot | None:
        slot = getattr(value, "_edgewise_slot", None)
        return slot if slot is not None and slot.tape is self.token else None

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, name = kwargs or {}, func.__name__
        operands = [*tensors_in((args, kwargs))]
        reads = [slot for tensor in operands if (slot := self.slot(tensor))]
        first = self.slot(args[0]) if args else None
        if not reads or name in _FACTORIES or (name in _BORROW_SHAPE and not first):
            return func(*args, **kwargs)
        in_place = name == "__setitem__" or (name.endswith("_") and not name.endswith("__"))
        in_place |= name in ("__ior__", "__iand__") or (bool(kwargs.get("inplace")) and name != "dropout")
        if in_place and not first:  # a constant is about to vary
            self.broken |= args[0]._base is not None
            if func is overwrite_ and _alike(*args):
                args[0]._edgewise_slot = reads[0]
                return func(*args)
            self.steps.append(Step(torch.clone, (args[0].clone(),), {}, [], [self.track(args[0])]))
            reads += self.steps[-1].writes
        templates, named = _map((args, kwargs), lambda tensor: self.slot(tensor) or tensor)
        constants = [(tensor, tensor._version) for tensor in operands if not self.slot(tensor)]
        result = func(*args, **kwargs)
        outputs = [*tensors_in(result)]
        if not outputs and not in_place:
            self.broken |= name not in _METADATA  # a value escapes into Python
        elif name in _VIEWS and first and _alike(result, args[0]) and result.data_ptr() == args[0].data_ptr():
            result._edgewise_slot = first
        else:
            self.broken |= not torch.is_grad_enabled()  # a custom gradient would be lost
            self.broken |= kwargs.get("out") is not None
            self.broken |= name in _SHAPE_FROM_VALUES or (name == "where" and len(operands) == 1)
            self.broken |= name == "__getitem__" and any(not slot.dtype.is_floating_point for slot in reads)
            self.constants += constants
            self.steps.append(Step(func, templates, named, reads, [self.track(tensor) for tensor in outputs], in_place))
        return result


def _alike(one: Tensor, other: Tensor) -> bool:
    if one.layout != torch.strided or other.layout != torch.strided:
        return False
    return (one.shape, one.stride(), one.dtype) == (other.shape, other.stride(), other.dtype)


def _map(value: Any, change: Callable[[Tensor], Any]) -> Any:
    if isinstance(value, Tensor):
        return change(value)
    if type(value) in (list, tuple):
        return type(value)(_map(item, change) for item in value)
    return {key: _map(item, change) for key, item in value.items()} if type(value) is dict else value
