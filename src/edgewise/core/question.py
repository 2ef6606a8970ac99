"""What the caller asks about a model: which output, read how, at which nodes or links."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
import torch
from torch import Tensor

from edgewise.errors import InputError, unknown
from edgewise.graph import EdgeType, Graphs
from edgewise.graph.schema import EDGE, NODE

TASKS = ("multiclass", "binary", "multilabel", "regression")
RETURNS = ("logits", "probabilities", "log_probabilities")


@dataclass(frozen=True, kw_only=True)
class Question:
    """The options of `explain` that define the game, whatever the method."""

    task: str | None = None
    target: int | None = None
    returns: str | None = None
    tolerance: float | None = None
    drop_isolated: bool = False
    forward: Callable[[Any, Any], Any] | None = None

    def __post_init__(self) -> None:
        if self.task not in (None, *TASKS):
            raise unknown("task", self.task, TASKS)
        if self.returns not in (None, *RETURNS):
            raise unknown("kind of output", self.returns, RETURNS)
        if self.target is not None:
            target = self.target.item() if isinstance(self.target, Tensor) and self.target.numel() == 1 else self.target
            if not isinstance(target, Integral) or target < 0:
                raise InputError(f"target must be the number of one class or output column, not {self.target!r}.")
            object.__setattr__(self, "target", int(target))
        if self.tolerance is not None and not (isinstance(self.tolerance, Real) and self.tolerance > 0):
            raise InputError(f"tolerance must be a positive number, not {self.tolerance!r}.")
        if not isinstance(self.drop_isolated, bool | np.bool_):
            raise InputError(f"drop_isolated must be True or False, not {self.drop_isolated!r}.")
        if self.forward is not None and not callable(self.forward):
            raise InputError("forward must be a function of (model, data).")


@dataclass(frozen=True)
class Level:
    """Whether the model is read per graph, per node of one type, or per link of one type."""

    name: str = "graph"
    kind: str | EdgeType = NODE

    @property
    def node_types(self) -> tuple[str, ...]:
        """The type of each root."""
        return (self.kind,) if isinstance(self.kind, str) else (self.kind[0], self.kind[2])


def split_type(nodes: Any, links: Any) -> tuple[Level, Any]:
    """The level and the numbers in `nodes=` or `links=`. As in PyG's loaders, a type may come first."""
    if nodes is not None and links is not None:
        raise InputError("Pass nodes or links, not both.")
    if nodes is None and links is None:
        return Level(), None
    given, level = (nodes, Level("node", NODE)) if links is None else (links, Level("link", EDGE))
    if isinstance(given, tuple) and len(given) == 2:
        kind = given[0]
        if links is not None and isinstance(kind, str):
            raise InputError(f"An edge type is (source type, relation, target type), not {kind!r}.")
        if isinstance(kind if links is None else (kind[0] if isinstance(kind, tuple) else None), str):
            return Level(level.name, kind), given[1]
    return level, given


def find_roots(graph: Graphs, level: Level, given: Any) -> Tensor:
    """One row per instance, holding its root nodes in the union's numbering."""
    schema, word = graph.schema, level.name
    if schema.heterogeneous and level.kind in (NODE, EDGE):
        example = f"{schema.node_types[0]!r}, [0, 1]" if word == "node" else f"{schema.edge_types[0]}, [(0, 1)]"
        raise InputError(f"The graph is heterogeneous, so name the type: {word}s=({example}).")
    if not isinstance(level.kind, str) and len(level.kind) != 3:
        raise InputError(f"An edge type is (source type, relation, target type), not {level.kind!r}.")
    for kind in level.node_types:
        if kind not in schema.node_types:
            raise (
                unknown("node type", kind, schema.node_types)
                if schema.heterogeneous
                else InputError(f"The graph is homogeneous, so {word}s takes numbers only.")
            )
    relations = getattr(graph.sources[0], "edge_types", [EDGE])  # some hold only the links to predict
    if word == "link" and level.kind not in relations:
        raise unknown("edge type", level.kind, relations)
    pools = [graph.node_ids[graph.nodes.of_kind(schema.node_types.index(kind))] for kind in level.node_types]
    numbers = _numbers(given, word, len(pools[0]))
    for kind, pool, column in zip(level.node_types, pools, numbers.T):
        if (wrong := (column < 0) | (column >= len(pool))).any():
            row = numbers[wrong][0].tolist()
            raise InputError(
                f"{word.capitalize()} {row[0] if word == 'node' else tuple(row)} does not exist: the graph has "
                f"{len(pool)} {f'{kind} nodes'.strip()}, numbered from 0."
            )
    return torch.stack([pool[column] for pool, column in zip(pools, numbers.T)], 1)


def _numbers(given: Any, word: str, node_count: int) -> Tensor:
    wanted = "node numbers, or a boolean mask of the nodes" if word == "node" else "(source, target) pairs"
    try:
        numbers = given.cpu() if isinstance(given, Tensor) else torch.from_numpy(np.array(given))
    except (TypeError, ValueError):
        raise InputError(f"{word}s must be {wanted}.") from None
    if word == "node" and numbers.dtype == torch.bool and numbers.shape == (node_count,):
        return numbers.nonzero()
    if numbers.numel() and (numbers.is_floating_point() or numbers.dtype == torch.bool):
        raise InputError(f"{word}s must be {wanted}, not {numbers.dtype} values of shape {list(numbers.shape)}.")
    if word == "node":
        return numbers.long().reshape(-1, 1)
    if isinstance(given, Tensor) and numbers.shape == (2, 2):
        raise InputError("A 2 x 2 tensor of links could hold them in rows or in columns. Pass a list of pairs.")
    if isinstance(given, Tensor) and numbers.dim() == 2 and len(numbers) == 2:
        numbers = numbers.T  # like edge_label_index
    if numbers.numel() and (numbers.dim() not in (1, 2) or numbers.size(-1) != 2):
        raise InputError(f"links must be {wanted}, not values of shape {list(numbers.shape)}.")
    return numbers.long().reshape(-1, 2)
