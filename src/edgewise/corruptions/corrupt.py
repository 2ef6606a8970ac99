"""`corrupt`: the one wrapper that sets budgets, runs a corruption, and records what it did."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import chain
from numbers import Real
from typing import Any

import torch
from torch import Tensor, nn

from edgewise.core import Game, Problem, Question
from edgewise.core.memory import CPU_CHUNK
from edgewise.core.problem import own_torch_state
from edgewise.core.shards import hollow, joined, stream
from edgewise.corruptions.edits import write_edits
from edgewise.corruptions.features import random_donors, write_features
from edgewise.corruptions.grabnel import Grabnel
from edgewise.corruptions.judge import graph_problem, record_verdicts
from edgewise.corruptions.moves import MODES, Moves
from edgewise.corruptions.random_search import random_search
from edgewise.corruptions.victim import Victim
from edgewise.errors import InputError, UnsupportedError, unknown
from edgewise.graph import AnyData, GraphList, Graphs
from edgewise.graph.listing import as_sequence, runs
from edgewise.parts import settings
from edgewise.parts.method import checked_seed
from edgewise.workers import Workers, executor

Attack = Callable[[Victim, int], None]
ATTACKS: dict[str, Attack] = {"grabnel": Grabnel(), "random-search": random_search}
KINDS = ("flip", "features", *ATTACKS)
MOST_QUERIES = 20_000
"""For one graph, as in the GRABNEL paper."""
_AT_ONCE = 256  # graphs; under GRABNEL, each has a covariance matrix


def corrupt(
    graphs: Any,
    kind: str | Grabnel,
    *,
    ratio: float,
    model: nn.Module | None = None,
    mode: str = "flip",
    queries_per_edit: int = 40,
    task: str | None = None,
    target: int | None = None,
    returns: str | None = None,
    tolerance: float | None = None,
    forward: Callable[[Any, Any], Any] | None = None,
    seed: int = 0,
    workers: Workers = None,
) -> list[AnyData]:
    """Corrupted copies of the graphs. The model and the graphs are left as they are.

    Args:
        graphs: A Data or HeteroData, a Batch, a list or a Dataset.
        kind: "flip" toggles random node pairs, and "features" gives random nodes another node's features.
            "grabnel", or a configured `Grabnel`, and "random-search" look for edits that change the prediction.
        ratio: The number of toggled pairs, as a share of each graph's edges, an undirected edge counting
            once; for "features", a share of its nodes. It is rounded to the nearest whole number. An attack stops
            as soon as it succeeds. A graph with nothing left to change stays as it is, with a warning.
        model: Attacks need a graph-level model. The other kinds only record its verdict, and ignore a node-level one.
        mode: "flip", "add", "remove", or "rewire", which moves one end of an edge and costs two toggles.
        queries_per_edit: An attack may run the model on a graph this many times per toggle in its budget.
        task, target, returns, tolerance, forward: How to read the model, as in `explain`. `target` picks the
            column of a multi-label or regression model.
        seed: The same seed gives the same result.
        workers: A number of local processes, or the address of a Dask scheduler, to share out the graphs.

    Returns:
        New graphs. `edge_added` flags the new columns of `edge_index`, `removed_edge_index` lists the columns
        that went, `queries` counts the attack's queries, and with a model, `prediction_changed` is its verdict.
    """
    plan = Corruption(kind, ratio, mode, queries_per_edit, checked_seed(seed))
    if plan.attack and model is None:
        raise InputError("An attack needs the model to attack: pass model=.")
    question = Question(task=task, target=target, returns=returns, tolerance=tolerance, forward=forward)
    if not len(graphs := as_sequence(graphs)):
        return []
    with own_torch_state(), executor(workers) as pool:
        problem = None if model is None else graph_problem(model, graphs, question, plan.attack is not None)
        if problem is None:
            listed = GraphList(graphs)
            shards, listed = runs(range(len(listed)), listed.sizes.__getitem__, 4 * CPU_CHUNK), hollow(listed)
            work = partial(_without_model, plan, listed)
        else:
            plan.check_cost(problem.graphs)
            shards = chain.from_iterable(map(problem.shards, runs(range(len(graphs)), lambda _: 1, _AT_ONCE)))
            problem = problem.for_workers()
            listed, work = problem.graphs, partial(_with_model, plan, problem)
        outcomes = joined(stream(pool, work, shards, graphs, listed.graphs))
    if stuck := [place for place, (_, idle) in enumerate(outcomes) if idle]:
        cause = "no node has another's features to take" if kind == "features" else f"no pair is left to {mode}"
        warnings.warn(
            f"{len(stuck)} graph(s) stay as they are, the first being graph {stuck[0]}: {cause}.", stacklevel=2
        )
    return [result for result, _ in outcomes]


def _without_model(plan: "Corruption", listed: GraphList, ids: list[int]) -> list[tuple[AnyData, bool]]:
    """Each graph's corrupted copy, and whether its budget found nothing to change."""
    with own_torch_state():
        found, idle = plan.run(listed.take(ids), None)
    return [*zip(found, idle.tolist())]


def _with_model(plan: "Corruption", problem: Problem, ids: list[int]) -> list[tuple[AnyData, bool]]:
    def work(run: list[int], game: Game) -> list[tuple[AnyData, bool]]:
        found, idle = plan.run(game.graphs.to(torch.device("cpu")), game)
        record_verdicts(problem, run, game, found)
        return [*zip(found, idle.tolist())]

    with own_torch_state():
        return problem.each(work, ids)


@dataclass(frozen=True)
class Corruption:
    kind: str | Grabnel
    ratio: float
    mode: str
    queries_per_edit: int
    seed: int

    def __post_init__(self) -> None:
        if not isinstance(self.kind, Grabnel) and self.kind not in KINDS:
            raise unknown("corruption", self.kind, KINDS)
        if self.mode not in [*MODES]:
            raise unknown("mode", self.mode, MODES)
        if self.kind == "features" and self.mode != "flip":
            raise InputError("mode is for edges, and 'features' changes none.")
        if isinstance(self.ratio, bool) or not isinstance(self.ratio, Real) or not 0 <= self.ratio <= 1:
            raise InputError(f"ratio must be a share from 0 to 1, not {self.ratio!r}.")
        settings.counts(self, "queries_per_edit")

    @property
    def attack(self) -> Attack | None:
        return ATTACKS.get(self.kind) if isinstance(self.kind, str) else self.kind

    def share(self, counts: Tensor) -> Tensor:
        return (counts.double() * float(self.ratio)).round().long()

    def check_cost(self, graphs: GraphList) -> None:
        """Refuse, before any work, an attack that would take too long."""
        most = self.share(torch.tensor(graphs.sizes)) * self.queries_per_edit
        for index in (most > MOST_QUERIES).nonzero().view(-1).tolist() if self.attack else ():
            queries = int(self.share(graphs.take([index]).player_counts)) * self.queries_per_edit
            if queries > MOST_QUERIES:
                raise UnsupportedError(
                    f"Attacking {graphs.name(index)} would take up to {queries:,} queries, and the limit is "
                    f"{MOST_QUERIES:,}. Lower ratio or queries_per_edit, or use 'flip'."
                )

    def run(self, graphs: Graphs, game: Game | None) -> tuple[list[AnyData], Tensor]:
        """The corrupted graphs, and flags on those that have a budget but nothing to spend it on."""
        moves, budget = Moves(graphs, self.mode), self.share(graphs.player_counts)
        made, queries = moves.own[:0], torch.zeros_like(budget)
        if self.attack and game is not None:
            victim = Victim(game, self.mode, budget.to(game.graphs.device), self.queries_per_edit)
            self.attack(victim, self.seed)
            made, queries = victim.best.cpu(), victim.queries.cpu()
        elif self.kind == "flip":
            noise = graphs.noise(self.seed).child("flip")
            made = moves.sample(torch.arange(len(graphs)), moves.affordable(budget), noise)[0]
        results = list(write_edits(graphs, moves.edits(made)))
        for result, count in zip(results, queries.tolist()):
            for store in result.stores:  # an earlier corruption's records
                store.pop("prediction_changed", None)
                store.pop("node_changed", None)
            result.queries = count
        touched = graphs.batch[made[:, 1]]
        if self.kind == "features":
            budget = self.share(graphs.node_counts)
            donors = random_donors(graphs, budget, self.seed)
            write_features(graphs, donors, results)
            touched = graphs.batch[donors != torch.arange(len(donors))]
        return results, (budget >= MODES[self.mode]) & (touched.bincount(minlength=len(graphs)) + queries == 0)
