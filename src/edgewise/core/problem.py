"""Everything about one call that does not depend on the method."""

import copy
import gc
import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from typing import Any, Self, TypeVar

import torch
from torch import Tensor, nn
from torch.nn.parameter import is_lazy

from edgewise.core.game import Game
from edgewise.core.inference import infer_task
from edgewise.core.memory import CPU_CHUNK, GPU_CHUNK, chunk_edges_for
from edgewise.core.predictor import Predictor
from edgewise.core.probe import check_one_answer, check_repeatable, probe_batching, probe_masks
from edgewise.core.question import Level, Question, find_roots, split_type
from edgewise.core.reach import narrowest, on_whole
from edgewise.core.shards import hollow
from edgewise.errors import InputError, ModelError, UnsupportedError
from edgewise.graph import Crops, GraphList, Graphs, Noise
from edgewise.graph.crop import Adjacency
from edgewise.graph.listing import runs

_PROBED, _LABELLED, _BACKGROUND_ROOTS = 8, 200, 512
Result = TypeVar("Result")


@contextmanager
def own_torch_state() -> Iterator[None]:
    """Gradients on, compilation and autocast off, whatever the caller's context. Their RNG stays as it was."""
    rng, eager = torch.random.fork_rng(devices=[]), torch.compiler.set_stance("force_eager")
    cpu, cuda = (torch.autocast(device, enabled=False) for device in ("cpu", "cuda"))
    with eager, rng, cpu, cuda, torch.inference_mode(False), torch.enable_grad():
        yield


class Problem:
    """A model and the instances to explain, checked and probed."""

    everywhere: Tensor | None = None
    """A node model's outputs at all nodes of a homogeneous graph."""

    def __init__(
        self,
        model: nn.Module,
        graphs: Any,
        question: Question,
        nodes: Any = None,
        links: Any = None,
        chunk_edges: int | None = None,
    ) -> None:
        if chunk_edges is not None and not (isinstance(chunk_edges, int) and chunk_edges > 0):
            raise InputError(f"chunk_edges must be a positive integer, not {chunk_edges!r}.")
        self.level, given = split_type(nodes, links)
        self.question, self.predictor = question, Predictor(model, self.level, question)
        self.limit = chunk_edges or chunk_edges_for(self.predictor.model, self.predictor.device)
        self._probed = _PROBED
        self.graphs = GraphList(graphs, self.predictor.call.names or ())
        self.instances: GraphList | Crops = self.graphs
        if given is not None:
            if len(self.graphs) > 1:
                raise InputError(f"{self.level.name}s= needs one graph, not {len(self.graphs)}.")
            graph = self.graphs.take([0])
            self.instances = Crops(Adjacency(graph), find_roots(graph, self.level, given))
        if len(self):
            self.within_memory(self._probe)
            if given is not None and not chunk_edges and self.predictor.device.type == "cpu":
                # A replay leaves most of a crop out, so more of them fit in the cache; copies of wide features do not.
                copies = graph.nodes.is_wide and not self.predictor.projects
                self.limit = max(self.limit // 2, 1) if copies else 2 * self.limit

    def __len__(self) -> int:
        return len(self.instances)

    def _probe(self) -> None:
        predictor, instances, labels = self.predictor, self.instances, self._labels()
        if labels is not None and labels.size(1) == 1:
            predictor.reader.classes = int(labels.nan_to_num().max()) + 1
        try:
            if isinstance(instances, Crops):
                whole = self._on_whole(instances)
                self._check_finite(whole, range(len(self)))
                self.instances = instances = narrowest(predictor, instances, whole, self.limit)
            first = instances.take([0]).to(predictor.device)
            outputs = check_repeatable(lambda: predictor(first))
            if isinstance(instances, GraphList):
                check_one_answer(predictor, first, outputs)
        except ModelError as error:
            raise ModelError(f"graph 0: {error}") from error.__cause__
        sample = self.sample()
        if isinstance(instances, GraphList):
            probe_batching(predictor, sample)
        self.task = infer_task(lambda: predictor(sample), labels, self.level, self.question)

    def _on_whole(self, crops: Crops) -> Tensor:
        graph = crops.adjacency.graph
        if self.level.name == "link" or graph.schema.heterogeneous:
            return on_whole(self.predictor, graph, crops.roots)
        self.everywhere = on_whole(self.predictor, graph, graph.node_ids[:, None])
        return self.everywhere[crops.roots[:, 0].to(self.predictor.device)]

    def _labels(self) -> Tensor | None:
        """A matrix with a row per labelled instance. It tells the task; no method sees it."""
        if self.level.name == "graph":
            rows = [self.graphs.graphs[i].stores[0].get("y") for i in range(min(len(self), _LABELLED))]
            rows = [torch.as_tensor(y).reshape(1, -1) for y in rows if isinstance(y, Tensor | int | float)]
            rows = [row.cpu() for row in rows if row.shape == rows[0].shape and row.numel()]
            return torch.cat(rows).double() if rows else None
        graph, key = self.graphs.graphs[0], "y" if self.level.name == "node" else "edge_label"
        stores = dict([*graph.node_items(), *graph.edge_items()]) if self.graphs.schema.heterogeneous else {}
        labels = stores.get(self.level.kind, graph.stores[0]).get(key)
        return labels.reshape(len(labels), -1).double() if isinstance(labels, Tensor) and labels.numel() else None

    def sample(self) -> Graphs:
        """A few instances for the probe: those with the most edges among some spread over the call."""
        spread = range(0, len(self), -(-len(self) // (3 * _PROBED)))
        union = next(self.instances.chunks(spread, CPU_CHUNK))[1]
        largest = union.edge_counts.argsort(descending=True, stable=True)[: self._probed]
        return union.take(largest).to(self.predictor.device)

    def probe_masks(self) -> str | None:
        """The layer at which soft masks disagree with deletion on these instances, if there is one."""
        if self.predictor.obstacle is None:
            self.within_memory(lambda: probe_masks(self.predictor, self.sample()))
        return self.predictor.obstacle

    @cached_property
    def asked(self) -> Question:
        """The question, with the task and the kind of output filled in."""
        return replace(self.question, task=self.task.name, returns=self.task.returns)

    def name(self, index: int) -> str:
        if isinstance(self.instances, GraphList):
            return self.instances.name(index)
        return f"{self.level.name} {self.place(index)}"

    def place(self, index: int) -> int | tuple[int, ...]:
        """The caller's number for an instance: a graph's position, a node, or the two ends of a link."""
        if isinstance(self.instances, GraphList):
            return index
        ends = self.instances.adjacency.graph.nodes.row[self.instances.roots[index]].tolist()
        return ends[0] if len(ends) == 1 else tuple(ends)

    def _check_finite(self, outputs: Tensor, ids: Sequence[int]) -> None:
        if len(wrong := (outputs.isnan() | outputs.isposinf()).any(1).nonzero()):
            raise ModelError(f"The model's output for {self.name(ids[int(wrong[0])])} is NaN or infinite.")

    def game(self, graphs: Graphs) -> Game:
        numbered = isinstance(self.instances, Crops) and self.instances.intact
        drop = self.question.drop_isolated and not numbered  # such a model cannot lose a node
        return Game(self.predictor, self.task, graphs.to(self.predictor.device), drop, self.limit)

    def games(self, ids: Sequence[int] | None = None, limit: int | None = None) -> Iterator[tuple[list[int], Game]]:
        """The instances, or those in `ids`, as games of about `limit` edges, with their numbers."""
        for run, graphs in self.instances.chunks(range(len(self)) if ids is None else ids, limit or self.limit):
            game = self.game(graphs)
            try:
                whole = game.whole
            except ModelError:
                self._name_the_failure(game, run)
                raise
            self._check_finite(whole, run)
            yield run, game

    def each(self, work: Callable[[list[int], Game], list[Result]], ids: Sequence[int]) -> list[Result]:
        """What `work` gives for each instance, game by game. A game that runs out of memory is cut smaller."""
        results: list[Result] = []

        def rest() -> list[Result]:
            for run, game in self.games(ids[len(results) :]):
                results.extend(work(run, game))
            return results

        return self.within_memory(rest)

    def within_memory(self, work: Callable[[], Result]) -> Result:
        """`work()`, tried again with chunks of half the size for as long as the device runs out of memory."""
        while True:
            with suppress(torch.OutOfMemoryError):
                return work()
            if self.limit == self._probed == 1:
                raise UnsupportedError(
                    f"The device {self.predictor.device} ran out of memory even with the smallest chunks. Free some "
                    "of its memory, or use the CPU."
                )
            self.limit, self._probed = max(self.limit // 2, 1), max(self._probed // 2, 1)
            gc.collect()  # the error's traceback may still hold tensors

    def shards(self, ids: Sequence[int]) -> Iterator[list[int]]:
        """The instances of each of `games(ids)`. A worker that is given these gets even the same rounding."""
        if isinstance(self.instances, GraphList):
            return runs(ids, self.instances.sizes.__getitem__, self.limit)
        return (run for run, _ in self.instances.chunks(ids, self.limit))

    def for_workers(self) -> Self:
        """All that the probes found, without the graphs, which go shard by shard. Nodes and links share theirs."""
        other = copy.copy(self)
        if isinstance(self.instances, GraphList):
            other.instances = other.graphs = hollow(self.graphs)
        return other

    def _name_the_failure(self, game: Game, ids: list[int]) -> None:
        for place, index in enumerate(ids):
            try:
                self.predictor(game.graphs.take(torch.tensor([place], device=game.graphs.device)))
            except ModelError as error:
                raise ModelError(f"{self.name(index)}: {error}") from error.__cause__

    def with_background(self, graphs: Any, seed: int) -> Self:
        """The same model on ordinary graphs: each graph, or a sample of the nodes or links in them."""
        other = copy.copy(self)
        other.everywhere = None
        other.instances = other.graphs = GraphList(graphs, self.graphs.needed, "background graph")
        ours, theirs = (problem.graphs.schema for problem in (self, other))
        if ours.layout() != theirs.layout():
            raise InputError(
                f"The background graphs have {theirs.describe()}, but the graphs to explain have "
                f"{ours.describe()}. Their types and feature widths must be the same."
            )
        if isinstance(self.instances, Crops):
            union = next(other.graphs.chunks(range(len(other.graphs)), GPU_CHUNK))[1]
            other.instances = Crops(Adjacency(union), _some_roots(union, self.level, seed)).like(self.instances)
        return other

    @cached_property
    def fingerprint(self) -> str:
        """Identifies the model's weights, on any device."""
        digest = hashlib.sha256()
        for weight in self.predictor.model.parameters():
            if not is_lazy(weight):
                digest.update(weight.detach().float().cpu().contiguous().numpy().data)
        return digest.hexdigest()


def _some_roots(graph: Graphs, level: Level, seed: int) -> Tensor:
    """Random nodes of the level's type; for links, edges between the two types, or else random pairs."""
    kinds = torch.tensor([graph.schema.node_types.index(kind) for kind in level.node_types])
    roots = graph.edge_index.T[(graph.nodes.kind[graph.edge_index.T] == kinds).all(1)] if len(kinds) == 2 else kinds[:0]
    if not len(roots):
        pools = [(graph.nodes.kind == kind).nonzero().view(-1) for kind in kinds]
        count = min(map(len, pools))
        roots = torch.stack([pool[Noise(pool).uniform(seed, i).argsort()[:count]] for i, pool in enumerate(pools)], 1)
    return roots[Noise(torch.arange(len(roots))).uniform(seed).argsort()[:_BACKGROUND_ROOTS]]
