"""`explain`: from a model and graphs to verified explanations."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any, Self

import torch
from torch import Tensor, nn

from edgewise.core import Explanation, Game, Problem, Question
from edgewise.core.features import feature_scores
from edgewise.core.problem import own_torch_state
from edgewise.core.shards import Held, joined, stream
from edgewise.core.verdict import explanations
from edgewise.errors import InputError, UnsupportedError
from edgewise.graph.listing import as_sequence
from edgewise.methods import DEFAULT, METHODS, resolve
from edgewise.parts.method import Context, Method, checked_seed, share_of, with_fallback
from edgewise.parts.search import Search, as_search
from edgewise.workers import Workers, executor


def explain(
    model: nn.Module,
    graphs: Any,
    *,
    nodes: Any = None,
    links: Any = None,
    method: str | Method | None = None,
    background: Any = None,
    budget: float | int | None = None,
    search: bool | Search | None = None,
    drop_isolated: bool = False,
    target: int | None = None,
    task: str | None = None,
    returns: str | None = None,
    tolerance: float | None = None,
    forward: Callable[[Any, Any], Any] | None = None,
    features: bool = False,
    seed: int = 0,
    chunk_edges: int | None = None,
    workers: Workers = None,
) -> list[Explanation]:
    """Score the edges behind each prediction, pick a subgraph, and check it by real deletion.

    The model and the graphs are left as they are. The work runs on the model's device.

    Args:
        model: A trained module.
        graphs: A Data or HeteroData, a Batch, a list or a Dataset.
        nodes: Explain these nodes of one graph: numbers or a mask, or `(node_type, numbers)`.
        links: Explain these `(source, target)` pairs of one graph, or `(edge_type, pairs)`.
        method: A name in `METHODS`, or a configured method, fitted or not.
        background: Ordinary graphs to learn from or mix with; by default, what is being explained. Given clean
            ones, the default method also names suspect edges.
        budget: The subgraph's size: a share (float) or a count (int) of the edges, an undirected edge
            counting once. None lets the method choose.
        search: Search for a subgraph that is sufficient and necessary, and not just take the best-ranked
            edges. With no budget, it looks for the smallest. None means yes for the default method only.
        drop_isolated: Whether nodes that a deletion leaves without an edge go too.
        target: The class or output column. By default, the model's own prediction.
        task: "multiclass", "binary", "multilabel" or "regression", if the labels do not tell.
        returns: "logits", "probabilities" or "log_probabilities", to override what is detected.
        tolerance: For regression, how far a value may move and still be the same prediction.
        forward: `forward(model, data)` gives the output for a batch, if the model needs a special call.
        features: Also score the feature columns.
        seed: The same seed gives the same result.
        chunk_edges: How many edges run at once. This changes speed and memory, not results.
        workers: A number of local processes, or the address of a Dask scheduler, to share out the chunks.

    Returns:
        One explanation per graph, node or link, in order.
    """
    chosen, seed = resolve(method), checked_seed(seed)
    _check_budget(budget)
    searcher = as_search(chosen.searches if search is None else search)
    question = Question(
        task=task,
        target=target,
        returns=returns,
        tolerance=tolerance,
        drop_isolated=drop_isolated,
        forward=forward,
    )
    if not len(graphs := as_sequence(graphs)):
        return []
    with own_torch_state(), executor(workers) as pool:
        problem = Problem(model, graphs, question, nodes, links, chunk_edges)
        context, everything = Context(problem, background, seed), range(len(problem))

        def work() -> list[Explanation]:
            if searcher and not chosen.needs_masks():
                problem.probe_masks()  # slopes guide the search where they can
            job = _Job(problem.within_memory(lambda: chosen.prepare(context)), context, budget, searcher, features)
            if pool.is_here:
                return problem.each(job.explain, everything)
            # All that is decided once per call has been by now, so no shard can come to another decision.
            job = job.for_workers()
            parts = stream(pool, job.shard, problem.shards(everything), graphs, job.context.problem.graphs.graphs)
            return [replace(one, graphs=problem.graphs.graphs, question=problem.asked) for one in joined(parts)]

        others = (repr(name) for name, make in METHODS.items() if name != DEFAULT and not make().needs_gradients)
        return with_fallback(chosen, problem, work, others) if len(problem) else []


@dataclass(frozen=True)
class _Job:
    """A method that is ready to score, and the rest of what turns a game into explanations."""

    method: Method
    context: Context
    budget: float | int | None
    searcher: Search | None
    features: bool

    def explain(self, ids: list[int], game: Game) -> list[Explanation]:
        method, context, problem, seed = self.method, self.context, self.context.problem, self.context.seed
        scores = _scores(method, game, context)
        if suspects := method.suspects(game, scores, context):
            scores = suspects.rerank(scores)
        sizes = _sizes(game, self.budget)
        if self.searcher and game.players:
            subgraph = self.searcher(game, scores, sizes, seed)
        else:
            subgraph = game.graphs.top(scores, method.size(game, scores) if sizes is None else sizes, seed)
        extras = feature_scores(game) if self.features else None, suspects
        return [*explanations(problem, ids, game, scores, subgraph, *extras, method.name, method.path(problem))]

    def for_workers(self) -> Self:
        context = Context(self.context.problem.for_workers(), None, self.context.seed)
        if self.method.scores_with_background():
            context.background = self.context.background
        else:  # reading it must fail, and not find the shard in its place
            context.background_graphs = Held(1)
        return replace(self, context=context)

    def shard(self, ids: list[int]) -> list[Explanation]:
        """On a worker. What the caller owns stays out of the reply."""
        with own_torch_state():
            found = self.context.problem.each(self.explain, ids)
        return [replace(one, graphs=(), question=Question()) for one in found]


def _check_budget(budget: object) -> None:
    count = isinstance(budget, Integral) and not isinstance(budget, bool) and int(budget) >= 0
    share = isinstance(budget, Real) and not isinstance(budget, Integral) and 0 <= float(budget) <= 1
    if not (budget is None or count or share):
        raise InputError(f"budget must be a share of the edges from 0.0 to 1.0, or a count (int), not {budget!r}.")


def _scores(method: Method, game: Game, context: Context) -> Tensor:
    if not game.players:
        return torch.zeros(0, device=game.graphs.device)
    scores = method.score(game, context).detach().float()
    if scores.shape != (game.players,) or not scores.isfinite().all():
        raise UnsupportedError(f"{method.name} did not give one finite score per edge for this model.")
    return scores


def _sizes(game: Game, budget: float | int | None) -> Tensor | None:
    if budget is None:
        return None
    if isinstance(budget, Integral):
        return game.graphs.player_counts.clamp(max=int(budget))
    return share_of(game, float(budget))
