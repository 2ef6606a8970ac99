"""The user's own code, named as `package.module:function`: a model, a method, graphs, or a featuriser."""

import re
import sys
from collections.abc import Callable
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

import pandas as pd
from torch import nn
from torch_geometric.data import Batch, Data

from edgewise.errors import InputError
from edgewise.graph.listing import as_sequence
from edgewise.io import Loaded
from edgewise.methods import resolve
from edgewise.parts.method import Method

_NAME = re.compile(r"[^\W\d][\w.]*:[^\W\d]\w*")


def names_code(text: str) -> bool:
    return bool(_NAME.fullmatch(text)) and not Path(text).exists()


def names_graphs(text: str) -> bool:
    """As data, "tu:NAME" is a TU data set."""
    return names_code(text) and not text.lower().startswith("tu:")


def _function(name: str) -> Callable[..., Any]:
    """The named function. Whatever it raises is the user's to mend, so it is told without our traceback."""
    if not _NAME.fullmatch(name):
        raise InputError(f"{name!r} does not have the form package.module:function.")
    module, attribute = name.split(":")
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.insert(0, here)  # as `python -m` does
    try:
        function = getattr(import_module(module.removesuffix(".py")), attribute)
    except Exception as error:
        raise InputError(f"Cannot import {name}: {type(error).__name__}: {error}") from error

    def call(*arguments: Any) -> Any:
        try:
            return function(*arguments)
        except Exception as error:
            raise InputError(f"{name} failed with {type(error).__name__}: {error}") from error

    return call


def own_model(name: str) -> nn.Module:
    if not isinstance(model := _function(name)(), nn.Module):
        raise InputError(f"{name} returned a {type(model).__name__}, and it must return a torch.nn.Module.")
    return model


def own_method(name: str) -> Method:
    if not isinstance(method := _function(name)(), Method):
        raise InputError(f"{name} returned a {type(method).__name__}, and it must return an edgewise.Method.")
    return method


def method(name: str) -> Method:
    """One of ours by its name, or the user's own."""
    return own_method(name) if names_code(name) else resolve(name)


def own_graphs(name: str) -> Loaded:
    """One Data is a network, whose nodes are explained. A list or Dataset has a prediction per graph."""
    given = _function(name)()
    graphs = [*as_sequence(given)]
    if not graphs or not all(isinstance(graph, Data) for graph in graphs):
        raise InputError(f"{name} must return a Data, or a list or Dataset of them. For HeteroData, use ew.explain.")
    if isinstance(given, Data) and not isinstance(given, Batch):
        kind, ids = "network", getattr(given, "node_names", range(given.num_nodes))
    else:
        kind, ids = "graphs", [getattr(graph, "name", place) for place, graph in enumerate(graphs)]
        graphs = [graph.clone().update({"name": str(name)}) for graph, name in zip(graphs, ids)]
    rows = pd.DataFrame({"row": range(len(ids)), "id": [*map(str, ids)], "item": range(len(ids)), "error": ""})
    encoding: dict[str, Any] = {"kind": kind, "task": None, "targets": [], "classes": None}
    return Loaded(kind=kind, graphs=graphs, rows=rows, problems=[], encoding=encoding)


def featurised(data: Loaded, name: str) -> Loaded:
    """The molecules with the user's features in place of ours. One that their function refuses becomes a bad row."""
    if data.kind != "molecules":
        raise InputError("--featuriser makes graphs from SMILES, and this input holds no molecules.")
    graphs: list[Data] = []
    function, errors, drawable = _function(name), {}, True
    for item, ours in enumerate(data.graphs):
        try:
            theirs = function(ours.smiles)
        except InputError as error:
            errors[item] = str(error)
            continue
        if not isinstance(theirs, Data):
            raise InputError(f"{name} returned a {type(theirs).__name__}, and it must return a PyG Data.")
        theirs.name, theirs.smiles = ours.name, ours.smiles
        drawable = drawable and _bonds(theirs) == _bonds(ours)
        graphs.append(theirs)
    if not graphs:
        raise InputError(next(iter(errors.values())))
    if not drawable:
        # Drawn as molecules, their scores would land on the wrong atoms.
        data.notes.append(f"{name} has other atoms or bonds than RDKit's, so its graphs are not drawn as molecules.")
        for graph in graphs:
            del graph.smiles
    return replace(data.without(errors), graphs=graphs)


def _bonds(graph: Data) -> tuple[int, set[frozenset[int]]]:
    pairs = [] if graph.edge_index is None else graph.edge_index.T.tolist()
    return graph.num_nodes, {frozenset(pair) for pair in pairs if pair[0] != pair[1]}
