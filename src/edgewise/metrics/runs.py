"""Explanations in the terms of a game, so that a method and its random baseline are measured by the same code."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from typing import Any, Self

import torch
from torch import Tensor, nn

from edgewise.core import Explanation, Game, Problem
from edgewise.core.verdict import Verdict
from edgewise.errors import InputError
from edgewise.graph import Graphs
from edgewise.graph.schema import read

DRAWS = 5
"""The baseline is the mean of this many random rankings."""
Found = Sequence[Explanation]
Ids = tuple[int, ...]


class Subject:
    """The model and the instances that `found` is about."""

    def __init__(self, model: nn.Module, graphs: Any, found: Found) -> None:
        level, places = found[0].level, [one.index for one in found]
        asked: dict[str, Any] = {} if level.name == "graph" else {f"{level.name}s": (level.kind, places)}
        self.problem = Problem(model, graphs, found[0].question, **asked)
        if len(self.problem) != len(found):
            raise InputError(f"There are {len(self.problem)} graphs but {len(found)} explanations.")
        # Every method and every draw asks for the same games and flags in turn.
        self.game, self._columns = lru_cache(2)(self._game), lru_cache(2)(self._read)

    def _game(self, ids: Ids) -> Game:
        return self.problem.game(self.problem.instances.take(ids))

    def _read(self, name: str, ids: Ids) -> Tensor:
        listed, parts = self.problem.graphs, [torch.zeros(0, dtype=torch.bool)]
        for index in ids:
            stores = read(listed.graphs[index], listed.name(index))
            for kind, count in stores.edge_counts.items():
                parts.append(torch.as_tensor(stores.edges[kind].get(name, torch.zeros(count))).flatten().cpu() != 0)
                if len(parts[-1]) != count:
                    raise InputError(
                        f"{listed.name(index)}: {name} has {len(parts[-1])} entries, but there are {count} edges."
                    )
        return torch.cat(parts)

    def flags(self, name: str, ids: Ids, graphs: Graphs) -> Tensor:
        if self.problem.level.name == "graph":
            columns = self._columns(name, ids)
        else:
            columns = self._columns(name, (0,))[graphs.edge_ids.cpu()]
        return graphs.per_player(columns.to(graphs.device).float()) > 0


@dataclass(frozen=True, eq=False)
class Run:
    """A ranking and a subgraph for each instance of a subject."""

    subject: Subject
    pick: Callable[[Ids, Graphs], tuple[Tensor, Tensor]]
    seed: int
    clean: Self | None = None
    """The same method before the graphs were corrupted."""
    repeats: tuple[Self, ...] = ()
    """The same method with other seeds."""
    draw: int | None = None
    """Which of the baseline's rankings this is."""

    @classmethod
    def of(cls, subject: Subject, found: Found, seed: int) -> Self:
        return cls(subject, partial(_place, found, subject.problem), seed)

    def on(self, ids: Ids, game: Game | None = None) -> "Answer":
        game = self.subject.game(ids) if game is None else game
        return Answer(self, ids, game, *self.pick(ids, game.graphs))

    @cached_property
    def _sizes(self) -> Tensor:
        problem = self.subject.problem
        chunks = problem.instances.chunks(range(len(problem)), problem.limit)
        return torch.cat([graphs.total(self.pick(tuple(ids), graphs)[1].long()) for ids, graphs in chunks])

    def sizes(self) -> list[list[int]]:
        """All that the baseline takes from this run: the number of players in each subgraph."""
        return [run._sizes.tolist() for run in (self, self.clean, *self.repeats) if run]

    def baseline(self, draw: int, *role: object) -> Self:
        """Random rankings cut to the same sizes. Those for the clean graphs and the repeats are independent."""

        def pick(ids: Ids, graphs: Graphs) -> tuple[Tensor, Tensor]:
            scores = graphs.player_noise(self.seed).uniform("baseline", draw, *role)
            return scores, graphs.top(scores, self._sizes[list(ids)].to(graphs.device), self.seed)

        repeats = tuple(run.baseline(draw, number) for number, run in enumerate(self.repeats))
        clean = self.clean and self.clean.baseline(draw, "clean")
        return replace(self, pick=pick, clean=clean, repeats=repeats, draw=draw)


@dataclass(frozen=True, eq=False)
class Answer:
    """What a metric measures: a score for each player of `game`, and a flag on those in the subgraph."""

    run: Run
    ids: Ids
    game: Game
    scores: Tensor
    chosen: Tensor

    @cached_property
    def verdict(self) -> Verdict:
        return Verdict.of(self.game, self.chosen)

    def flags(self, name: str) -> Tensor:
        """A boolean edge attribute of the caller's graphs, per player. False where a graph lacks it."""
        return self.run.subject.flags(name, self.ids, self.game.graphs)

    def count(self, players: Tensor) -> Tensor:
        """How many players of each instance are flagged."""
        return self.game.graphs.total(players.float())

    def share(self, part: Tensor, of: Tensor) -> Tensor:
        """For each instance, the share of the players in `of` that are in `part`; NaN if `of` has none."""
        return self.count(part & of) / self.count(of)


def _place(found: Found, problem: Problem, ids: Ids, graphs: Graphs) -> tuple[Tensor, Tensor]:
    """The explanations' scores and subgraphs, per player of the union. Unscored edges rank last."""
    scores, chosen = [], []
    for index, columns in zip(ids, graphs.edge_ids.cpu().split(graphs.edge_counts.tolist())):
        one = found[index]
        if torch.equal(one.edge_ids, columns):
            scores.append(one.edge_scores)
        elif one.level.name == "graph":
            raise InputError(
                f"{problem.name(index)} has {len(columns)} edges, but its explanation has {len(one.edge_ids)}. "
                "Pass the graphs that were explained, in the same order."
            )
        else:
            known = torch.isin(columns, one.edge_ids)
            lowest = torch.full((len(columns),), torch.finfo(one.edge_scores.dtype).min, dtype=one.edge_scores.dtype)
            scores.append(lowest.masked_scatter(known, one.edge_scores[torch.isin(one.edge_ids, columns)]))
        chosen.append(torch.isin(columns, one.subgraph))
    return torch.cat(scores).to(graphs.device)[graphs.leader], torch.cat(chosen).to(graphs.device)[graphs.leader]
