"""Mask rules for layers that reach their neighbours by some means other than a tensor scatter."""

from collections.abc import Callable
from functools import partial
from typing import Any

from torch import nn

from edgewise.masking.mode import active

Rule = Callable[..., Any]
_rules: dict[type[nn.Module], Rule] = {}


def register_mask_rule(layer_type: type[nn.Module], rule: Rule | None) -> None:
    """Say how layers of this class and its subclasses apply a soft edge mask. `None` removes the rule.

    In masked passes `rule(layer, mask_of, *args, **kwargs)` runs in place of `layer.forward`.
    `mask_of(edge_index)` gives one weight from 0 to 1 per column. At weights of 0 and 1 the rule must give
    what the layer gives on the edges of weight 1; the probe checks that it does.
    """
    if rule is None:
        _rules.pop(layer_type, None)
    else:
        _rules[layer_type] = rule


def apply_rule(layer: nn.Module) -> None:
    """Make a layer of a twin follow its rule, if it has one."""
    rule = next((_rules[cls] for cls in type(layer).__mro__ if cls in _rules), None)
    if rule is None:
        return
    forward = partial(_follow, rule, layer, layer.forward)  # unlike a closure, this can be sent to a worker
    vars(forward)["__wrapped__"] = layer.forward
    layer.forward = forward


def _follow(rule: Rule, layer: nn.Module, plain: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    mode = active.get()
    if mode is None:
        return plain(*args, **kwargs)
    with mode.paused():
        ruled, layer.forward = layer.forward, plain  # a rule may well call the layer, say with weights
        try:
            return rule(layer, mode.mask_of, *args, **kwargs)
        finally:
            layer.forward = ruled
