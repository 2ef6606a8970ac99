"""Checks that the explanations, the graphs and the model given to `evaluate` belong together."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace

import torch
from torch import Tensor

from edgewise.core import Explanation, Problem
from edgewise.errors import InputError
from edgewise.graph import AnyData
from edgewise.graph.schema import read
from edgewise.metrics.runs import Found

Results = Explanation | Found | Mapping[str, Found]
_ROUNDING = 0.02  # half precision, on another device


def by_name(found: Results, argument: str = "evaluate") -> dict[str, Found]:
    """One list of explanations per method."""
    lists = found if isinstance(found, Mapping) else {None: [found] if isinstance(found, Explanation) else found}
    if not lists or not all(map(_is_found, lists.values())):
        raise InputError(f"{argument} takes the list that explain returned, or a dictionary of such lists.")
    for part in lists.values():
        _check_alike(next(iter(lists.values())), part)
    return {part[0].method if name is None else str(name): part for name, part in lists.items()}


def matching(groups: dict[str, Found], other: Results, argument: str) -> dict[str, Found]:
    """Another run of the methods in `groups`. A plain list goes with a single method, whatever its name."""
    named = by_name(other, argument)
    if len(groups) == 1 and not isinstance(other, Mapping):
        named = dict(zip(groups, named.values()))
    if missing := [name for name in groups if name not in named]:
        raise InputError(f"{argument} has no explanations named {missing[0]!r}. Give it the same names as the others.")
    for name, part in groups.items():
        _check_alike(part, named[name])
    return {name: named[name] for name in groups}


def _is_found(part: object) -> bool:
    return isinstance(part, Sequence) and len(part) > 0 and all(isinstance(one, Explanation) for one in part)


def _check_alike(first: Found, other: Found) -> None:
    same_places = len(other) == len(first) and all(
        a.level.name == "graph" or a.index == b.index for a, b in zip(other, first)
    )
    # Two calls that write out the same forward= have different function objects.
    if not same_places or len({(e.level, replace(e.question, forward=None)) for e in (first[0], *other)}) > 1:
        raise InputError(
            "The explanations must be of the same graphs, nodes or links, with the same task, target, tolerance "
            "and drop_isolated. Evaluate the others in a call of their own."
        )


def clean_graphs(clean: Found) -> list[AnyData]:
    return [one.graph for one in (clean if clean[0].level.name == "graph" else clean[:1])]


def check_corrupted(problem: Problem, clean: Problem) -> None:
    """Each graph must have the nodes of its clean version, and say which of its edges are new."""
    for index in range(len(problem.graphs)):
        name = problem.graphs.name(index)
        now, before = (read(each.graphs.graphs[index], name) for each in (problem, clean))
        if not any("edge_added" in store for store in now.edges.values()):
            raise InputError(
                f"{name} has no edge_added. With clean=, pass the corrupted graphs: those from corrupt, or your "
                "own with edge_added, a flag on each new column of edge_index."
            )
        if [*now.node_counts.items(), *now.edges] != [*before.node_counts.items(), *before.edges]:
            raise InputError(f"{name} has other nodes or types than its clean version. Keep both in the same order.")


def warn_if_other_outputs(problem: Problem, found: Found, values: Tensor) -> None:
    """Other graphs of the same sizes, or other weights, show only in the model's outputs."""
    recorded = torch.tensor([one.value for one in found], dtype=values.dtype)
    if len(wrong := ((values - recorded).abs() > _ROUNDING * recorded.abs().max()).nonzero()):
        index = int(wrong[0])
        warnings.warn(
            f"The model gives {float(values[index]):.3g} for {problem.name(index)}, but gave "
            f"{found[index].value:.3g} when it was explained. Are these the same model and graphs, in the same order?",
            stacklevel=4,
        )
