"""`evaluate`: one row of metrics per method, and a random baseline."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
import torch
from torch import Tensor, nn

from edgewise.core import Explanation, Game, Problem
from edgewise.core.problem import own_torch_state
from edgewise.errors import InputError
from edgewise.graph import Graphs
from edgewise.metrics.measures import Tally, edge_flags
from edgewise.parts.method import checked_seed

_DRAWS = 5
Found = Sequence[Explanation]


def evaluate(model: nn.Module, graphs: Any, found: Found | Mapping[str, Found], *, seed: int = 0) -> pd.DataFrame:
    """Measure explanations against the model, and against ground truth where graphs have `edge_truth`.

    Args:
        model: The model that was explained.
        graphs: The graphs that were explained, in the same order.
        found: What `explain` returned, or several such lists by name. They must answer the same question.
        seed: For the baseline, which is the mean of five random rankings cut to the same subgraph sizes.

    Returns:
        A row per method and a row "random". Methods whose subgraphs differ in size get a baseline each.
    """
    groups, seed = _by_name(found), checked_seed(seed)
    first = next(iter(groups.values()))
    level, places = first[0].level, [one.index for one in first]
    asked = {} if level.name == "graph" else {f"{level.name}s": (level.kind, places)}
    tallies: dict[str, Tally] = defaultdict(Tally)
    baselines: dict[str, list[Tally]] = defaultdict(lambda: [Tally() for _ in range(_DRAWS)])
    twins = {name: next(k for k in groups if _sizes(groups[k]) == _sizes(groups[name])) for name in groups}
    with own_torch_state():
        problem = Problem(model, graphs, first[0].question, asked.get("nodes"), asked.get("links"))
        if len(problem) != len(first):
            raise InputError(f"There are {len(problem)} graphs but {len(first)} explanations.")
        for ids, game in problem.games():
            truth = edge_flags(problem, ids, game, "edge_truth")
            for name, explanations in groups.items():
                scores, chosen = _place([explanations[i] for i in ids], game.graphs, problem, ids)
                tallies[name].add(game, scores, chosen, truth)
                for draw, tally in enumerate(baselines[name] if twins[name] == name else []):
                    tally.add(game, *_random(game, chosen, seed, draw), truth)
    rows = {"random (given)" if name == "random" else name: tally.row() for name, tally in tallies.items()}
    for name, draws in baselines.items():
        label = "random" if len(baselines) == 1 else f"random (sizes of {name})"
        rows[label] = pd.DataFrame(tally.row() for tally in draws).mean().to_dict()
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("method")


def _by_name(found: Any) -> dict[str, Found]:
    lists = found if isinstance(found, Mapping) else {None: [found] if isinstance(found, Explanation) else found}
    if not lists or not all(len(part) and all(isinstance(e, Explanation) for e in part) for part in lists.values()):
        raise InputError("evaluate takes the list that explain returned, or a dictionary of such lists.")
    first = next(iter(lists.values()))
    for part in lists.values():
        same_places = len(part) == len(first) and all(
            a.level.name == "graph" or a.index == b.index for a, b in zip(part, first)
        )
        if not same_places or any((e.level, e.question) != (first[0].level, first[0].question) for e in part):
            raise InputError(
                "The explanations must be of the same graphs, nodes or links, with the same task, target and "
                "drop_isolated. Evaluate the others in a call of their own."
            )
    return {part[0].method if name is None else str(name): part for name, part in lists.items()}


def _sizes(found: Found) -> list[int]:
    return [len(one.subgraph) for one in found]


def _place(found: Found, graphs: Graphs, problem: Problem, ids: list[int]) -> tuple[Tensor, Tensor]:
    """The explanations' scores and subgraphs, per player of the union. Unscored edges rank last."""
    scores, chosen = [], []
    for one, columns, index in zip(found, graphs.edge_ids.cpu().split(graphs.edge_counts.tolist()), ids):
        if torch.equal(one.edge_ids, columns):
            scores.append(one.edge_scores)
        elif one.level.name == "graph":
            raise InputError(
                f"{problem.name(index)} has {len(columns)} edges, but its explanation has {len(one.edge_ids)}. "
                "Pass the graphs that were explained, in the same order."
            )
        else:
            known = torch.isin(columns, one.edge_ids)
            lowest = torch.full((len(columns),), torch.finfo().min)
            scores.append(lowest.masked_scatter(known, one.edge_scores[torch.isin(one.edge_ids, columns)]))
        chosen.append(torch.isin(columns, one.subgraph))
    return torch.cat(scores).to(graphs.device)[graphs.leader], torch.cat(chosen).to(graphs.device)[graphs.leader]


def _random(game: Game, chosen: Tensor, seed: int, draw: int) -> tuple[Tensor, Tensor]:
    scores = game.graphs.player_noise(seed).uniform("baseline", draw)
    return scores, game.graphs.top(scores, game.graphs.total(chosen.long()), seed)
