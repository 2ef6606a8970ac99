"""Work out how to call a model from the names of its parameters."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn
from torch_geometric.data import HeteroData
from torch_geometric.nn.models.basic_gnn import BasicGNN

from edgewise.core.question import Level
from edgewise.errors import ModelError
from edgewise.graph import AnyData
from edgewise.graph.schema import EDGE_FEATURES, MATRICES, NODE_FEATURES

HOOK = "forward=lambda model, data: ..."
LINKS = "edge_label_index"

_SYNONYMS = {
    "x": ("h", "feat", "feats", "features", "node_feat", "node_feats", "node_features", "node_attr", "inputs"),
    "edge_index": ("edges", "edge_idx", "edge_indices", "edge_list", *MATRICES),
    "edge_attr": ("edge_feat", "edge_feats", "edge_features", "edge_attrs"),
    "edge_weight": ("edge_weights",),
    "batch": ("batch_index", "batch_idx", "batch_vec", "batch_vector"),
    "num_graphs": ("batch_size",),
}
_MEANING = {name: meaning for meaning, names in _SYNONYMS.items() for name in names}
_WHOLE = ("data", "graph", "batched_data", "batch_data", "g")
_MAY_BE_NONE = (*NODE_FEATURES, *EDGE_FEATURES)


@dataclass(frozen=True)
class Call:
    """`run(model, data)` gives the model's output. It reads the attributes in `names`, or any if None."""

    run: Callable[[nn.Module, AnyData], Any]
    names: frozenset[str] | None


def plan_call(model: nn.Module, level: Level) -> Call:
    """Call `forward`; for links, `decode` its embeddings if the model is built that way."""
    decodes = level.name == "link" and hasattr(model, "decode") and LINKS not in _parameters(model.forward)
    method = "encode" if decodes and hasattr(model, "encode") and not _has_forward(model) else "forward"
    parameters = _parameters(getattr(model, method))
    if not parameters:
        parameters = _parameters(getattr(model, "encoder", model).forward) or {"x": True, "edge_index": True}

    if isinstance(model, BasicGNN) and getattr(model.convs[0], "edge_dim", None) is None:
        parameters.pop("edge_attr", None)  # PyG's ready-made models take it even when built without a use for it

    def run(model: Any, data: AnyData) -> Any:
        args, kwargs = _arguments(parameters, data, level, not decodes)
        output = (model if method == "forward" else model.encode)(*args, **kwargs)
        if not decodes:
            return output
        return model.decode(output, _links(data, level))

    if _takes_data(parameters):
        return Call(run, None)
    names = {name.removesuffix("_dict") for name in parameters}
    return Call(run, frozenset(names | {_MEANING.get(name, name) for name in names} | {"x"}))


def _has_forward(model: nn.Module) -> bool:
    return type(model).forward is not nn.Module.forward


def _parameters(function: Any) -> dict[str, bool]:
    """Each named parameter, and whether it is required."""
    if isinstance(function, torch.ScriptMethod):
        return {arg.name: not arg.has_default_value() for arg in function.schema.arguments[1:]}
    found = inspect.signature(function).parameters.values()
    return {p.name: p.default is p.empty for p in found if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}


def _takes_data(parameters: dict[str, bool]) -> bool:
    """Whether the first parameter is the whole graph: by its name, or since no other could take the edges."""
    first, *others = (name.removesuffix("_dict") for name in parameters)
    if first in _WHOLE:
        return True
    has_edges = any(_MEANING.get(name, name) == "edge_index" for name in (first, *others))
    return not has_edges and sum(parameters.values()) <= 1 and first not in NODE_FEATURES[1:]


def _arguments(
    parameters: dict[str, bool], data: AnyData, level: Level, wants_links: bool
) -> tuple[list[Any], dict[str, Any]]:
    """Every argument after the first goes by name, so `edge_attr` can never arrive as `edge_weight`."""
    whole = _takes_data(parameters)
    claimed = {_MEANING.get(key, key) for key in (name.removesuffix("_dict") for name in parameters)}
    kwargs = {}
    for position, (name, required) in enumerate(parameters.items()):
        key = name.removesuffix("_dict")
        if whole and position == 0:
            kwargs[name] = data
        elif key == LINKS and level.name != "link":
            if required:
                raise ModelError("The model scores links. Say which to explain: links=[(source, target), ...].")
        elif key == LINKS:
            kwargs[name] = _attribute(data, LINKS) if name != key else _links(data, level)
        elif (value := _attribute(data, key, _MEANING.get(key, key))) is not None and (required or key != "y"):
            kwargs[name] = value
        elif not required:
            continue
        elif _MEANING.get(key, key) in _MAY_BE_NONE:
            kwargs[name] = None
        elif not whole and position < 2 and (usual := ("x", "edge_index")[position]) not in claimed:
            kwargs[name] = _attribute(data, usual)
        elif level.name == "link" and wants_links and LINKS not in claimed:
            claimed.add(LINKS)
            kwargs[name] = _links(data, level)
        else:
            raise ModelError(
                f"The model takes {name!r}, and the graphs have no such attribute. Add it to them, or show how "
                f"to call the model with {HOOK}"
            )
    first = next(iter(parameters))
    return ([kwargs.pop(first)] if first in kwargs else []), kwargs


def _links(data: AnyData, level: Level) -> Any:
    return (data[level.kind] if isinstance(data, HeteroData) else data)[LINKS]


def _attribute(data: AnyData, *keys: str) -> Any:
    """The first of `keys` that the graph has; for a heterogeneous graph, as a dictionary by type."""
    for key in keys:
        if key == "num_graphs":
            return data.num_graphs
        if isinstance(data, HeteroData) and (by_type := data.collect(key, allow_empty=True)):
            return by_type
        if key in data.stores[0]:
            return data[key]
    return None
