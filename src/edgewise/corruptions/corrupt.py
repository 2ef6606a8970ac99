"""`corrupt`: the one wrapper that sets budgets, runs a corruption, and records what it did."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any

import torch
from torch import Tensor, nn

from edgewise.core import Game, Problem, Question
from edgewise.core.problem import CPU_CHUNK, own_torch_state
from edgewise.corruptions.edits import write_edits
from edgewise.corruptions.features import random_donors, write_features
from edgewise.corruptions.grabnel import Grabnel
from edgewise.corruptions.moves import MODES, Moves
from edgewise.corruptions.random_search import random_search
from edgewise.corruptions.victim import Victim
from edgewise.errors import InputError, ModelError, UnsupportedError, unknown
from edgewise.graph import AnyData, GraphList, Graphs
from edgewise.graph.listing import as_sequence
from edgewise.graph.pack import pack
from edgewise.parts import settings
from edgewise.parts.method import checked_seed

Attack = Callable[[Victim, int], None]
ATTACKS: dict[str, Attack] = {"grabnel": Grabnel(), "random-search": random_search}
KINDS = ("flip", "features", *ATTACKS)
MOST_QUERIES = 20_000
"""For one graph, as in the GRABNEL paper."""
_ATTACKED_AT_ONCE = 256  # each has a covariance matrix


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
) -> list[AnyData]:
    """Corrupted copies of the graphs. The model and the graphs are left as they are.

    Args:
        graphs: A Data or HeteroData, a Batch, a list or a Dataset.
        kind: "flip" toggles random node pairs, and "features" gives random nodes another node's features.
            "grabnel", or a configured `Grabnel`, and "random-search" look for edits that change the prediction.
        ratio: The number of toggled pairs, as a share of each graph's edges, an undirected edge counting
            once; for "features", a share of its nodes. An attack stops as soon as it succeeds.
        model: A graph-level model. Attacks need one; the other kinds only record its verdict.
        mode: "flip", "add", "remove", or "rewire", which moves one end of an edge and costs two toggles.
        queries_per_edit: An attack may run the model on a graph this many times per toggle in its budget.
        task, target, returns, tolerance, forward: How to read the model, as in `explain`. `target` picks the
            column of a multi-label or regression model.
        seed: The same seed gives the same result.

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
    with own_torch_state():
        problem = None if model is None else _problem(model, graphs, question, plan)
        if problem is None:
            chunks = GraphList(graphs).chunks(range(len(graphs)), 8 * CPU_CHUNK)
            return [graph for _, union in chunks for graph in plan.run(union, None)]
        plan.check_cost(problem.graphs)
        step = _ATTACKED_AT_ONCE if plan.attack else len(graphs)
        runs = (range(len(graphs))[first : first + step] for first in range(0, len(graphs), step))
        return [graph for run in runs for part in problem.games(run) for graph in _judged(plan, problem, *part)]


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

    def run(self, graphs: Graphs, game: Game | None) -> list[AnyData]:
        """The corrupted graphs of a union on the CPU, which `game` holds on the model's device."""
        moves, budget = Moves(graphs, self.mode), self.share(graphs.player_counts)
        made, queries = moves.own[:0], torch.zeros_like(budget)
        if self.attack and game:
            victim = Victim(game, self.mode, budget.to(game.graphs.device), self.queries_per_edit)
            self.attack(victim, self.seed)
            made, queries = victim.best.cpu(), victim.queries
        elif self.kind == "flip":
            noise = graphs.noise(self.seed).child("flip")
            made = moves.sample(torch.arange(len(graphs)), moves.affordable(budget), noise)[0]
        results = list(write_edits(graphs, moves.edits(made)))
        for result, count in zip(results, queries.tolist()):
            for store in result.stores:  # an earlier corruption's records
                store.pop("prediction_changed", None)
                store.pop("node_changed", None)
            result.queries = count
        if self.kind == "features":
            write_features(graphs, random_donors(graphs, self.share(graphs.node_counts), self.seed), results)
        return results


def _problem(model: nn.Module, graphs: Any, question: Question, plan: Corruption) -> Problem | None:
    """None if noise comes with a model that has no one prediction per graph, such as a node classifier."""
    try:
        problem = Problem(model, graphs, question)
    except ModelError as error:
        if plan.attack:
            raise ModelError(f"An attack needs one prediction per graph. {error}") from error
        warnings.warn(f"prediction_changed is left out, as it needs one prediction per graph. {error}", stacklevel=3)
        return None
    if question.target is not None and problem.task.name in ("multiclass", "binary"):
        raise InputError("target picks a column of a multi-label or regression model. Attacks are untargeted.")
    return problem


def _judged(plan: Corruption, problem: Problem, ids: list[int], game: Game) -> list[AnyData]:
    """The verdict comes from the very graphs that are returned, whatever an attack believes."""
    results, listed = plan.run(game.graphs.to(torch.device("cpu")), game), problem.graphs
    union = pack(results, [*map(listed.name, ids)], listed.schema, listed.needed).to(game.graphs.device)
    for result, changed in zip(results, game.aim.changed(game.predictor(union)).tolist()):
        result.prediction_changed = changed
    return results
