"""A private copy of the user's model. Whatever happens during a run, even Ctrl-C, happens to the copy."""

import copy
import inspect
import weakref
from collections import OrderedDict
from functools import partial
from types import MethodType
from typing import Any, NoReturn

import torch
from torch import Tensor, nn
from torch.nn.parameter import is_lazy
from torch.utils.hooks import RemovableHandle

from edgewise.errors import ModelError
from edgewise.masking.rules import apply_rule


def twin(model: nn.Module) -> nn.Module:
    """A copy in eval mode, with frozen weights, no compilation and no cached edges."""
    if not isinstance(model, nn.Module):
        raise ModelError(
            f"The model must be a torch.nn.Module, not a {type(model).__name__}. To call it in a special way, "
            "pass the module along with forward=lambda model, data: ..."
        )
    clone = _clone(model, {})
    clone.eval()
    for layer in clone.modules():
        if isinstance(layer, torch.jit.ScriptModule):
            continue
        state = vars(layer)
        state.pop("_compiled_call_impl", None)
        if state.get("cached") is True:  # PyG's cached layers would ignore even real deletion
            state.update({key: None for key in state if key.startswith("_cached")}, cached=False)
        if any(map(is_lazy, layer.parameters(recurse=False))):
            layer.register_forward_pre_hook(_refuse_lazy, prepend=True)
        apply_rule(layer)
    return clone


def _refuse_lazy(layer: nn.Module, args: object) -> NoReturn:
    raise ModelError(f"The model's {type(layer).__name__} layer has no weights yet. Train or load it first.")


def _clone(value: Any, memo: dict[int, Any]) -> Any:
    """Copy modules, tensors and the containers that hold them, and share everything else.

    `copy.deepcopy` refuses models that keep an activation, a lock or a file, and copies whole data sets.
    """
    if not isinstance(value, _COPIED):
        return value
    if id(value) not in memo:
        memo[id(value)] = _copy(value, memo)
    return memo[id(value)]


_COPIED = (Tensor, nn.Module, dict, list, tuple, set, MethodType, partial, RemovableHandle)


def _copy(value: Any, memo: dict[int, Any]) -> Any:
    if type(value) in (dict, OrderedDict):
        entries = memo[id(value)] = type(value)()
        entries.update((key, _clone(item, memo)) for key, item in value.items())
        return entries
    if isinstance(value, nn.Module):
        return _copy_module(value, memo)
    if isinstance(value, Tensor):
        if is_lazy(value):
            return value
        data = value.detach().clone()
        return nn.Parameter(data, requires_grad=False) if isinstance(value, nn.Parameter) else data
    if type(value) in (list, tuple, set):
        return type(value)(_clone(item, memo) for item in value)
    if isinstance(value, MethodType):
        return MethodType(value.__func__, _clone(value.__self__, memo))
    if isinstance(value, partial):
        return partial(_clone(value.func, memo), *_clone(value.args, memo), **_clone(value.keywords, memo))
    if isinstance(value, RemovableHandle) and (hooks := value.hooks_dict_ref()) is not None:
        handle = object.__new__(RemovableHandle)  # lazy layers remove their own hook on the first call
        vars(handle).update(id=value.id, hooks_dict_ref=weakref.ref(_clone(hooks, memo)), extra_dict_ref=())
        return handle
    return value


def _copy_module(module: nn.Module, memo: dict[int, Any]) -> nn.Module:
    if isinstance(module, nn.DataParallel | nn.parallel.DistributedDataParallel):
        return _clone(module.module, memo)
    if isinstance(module, torch.jit.ScriptModule):
        with torch.no_grad():
            script = copy.deepcopy(module)
        for weight in script.parameters():
            weight.requires_grad_(False)
        return script
    if "_orig_mod" in module._modules:  # what torch.compile returns
        return _clone(module._orig_mod, memo)
    clone = memo[id(module)] = object.__new__(type(module))
    state = dict(vars(module))
    if "forward" in state and hasattr(state["forward"], "_torchdynamo_orig_callable"):
        state["forward"] = inspect.unwrap(state["forward"])
    vars(clone).update({key: _clone(item, memo) for key, item in state.items()})
    return clone
