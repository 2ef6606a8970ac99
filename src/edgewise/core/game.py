"""Masks in, outputs out. A method sees a game, and never the model."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import torch
from torch import Tensor

from edgewise.core.predictor import Blocks, Predictor
from edgewise.core.probe import check_masks
from edgewise.core.task import Aim, ClassAim, Task, ValueAim
from edgewise.graph import Graphs, Table, segments
from edgewise.graph.schema import EDGE_FEATURES, VALUES
from edgewise.masking import Replay, prune, record


@dataclass(eq=False)
class Game:
    """A predictor bound to a union of instances. A mask has one entry per player of `graphs`."""

    predictor: Predictor
    task: Task
    graphs: Graphs
    drop_isolated: bool
    limit: int
    """How many edges to run at once."""

    def __post_init__(self) -> None:
        self._rehearsed = False
        self._replay: Replay | None = None

    def __len__(self) -> int:
        return len(self.graphs)

    def __call__(self, mask: Tensor) -> Tensor:
        """One row of outputs per instance. A boolean mask really deletes; a float mask is differentiable."""
        if mask.dtype == torch.bool:
            return self.predictor(self.graphs.keep(mask, self.drop_isolated))
        return (self._replay or self._masked)(mask)

    def _masked(self, mask: Tensor) -> Tensor:
        return self.predictor(self.graphs, mask.index_select(0, self.graphs.player))

    def rehearse(self) -> Self:
        """Prepare for many float masks: fold away what they cannot change, and check against deletion.

        Raises UnsupportedError if soft masks disagree with deletion on these very instances.
        """
        if not self._rehearsed and self.players:
            replay = record(self._masked, torch.full((self.players,), 0.5, device=self.graphs.device))
            pruned = prune(replay) if replay and self.graphs.roots.numel() else None
            soft = check_masks(self.predictor, self.graphs, self.whole, [pruned, replay, self._masked])
            self._rehearsed, self._replay = True, soft if isinstance(soft, Replay) else None
        return self

    def replays_faster(self, instances: Tensor) -> bool:
        """Whether a float mask on all instances costs less than a pass over just these."""
        edges = self.graphs.edge_counts
        return self._replay is not None and bool(self._replay.share * edges.sum() < 2 * edges[instances].sum())

    def on(self, graphs: Graphs) -> Self:
        """The same model and task on other instances."""
        return replace(self, graphs=graphs)

    def copies(self, instances: Tensor) -> Iterator[tuple[slice, Self, Tensor]]:
        """Games on copies of the listed instances, repeats included, for trying many masks in few passes.

        Each comes with its part of the list, and with the player here that each of its players copies.
        """
        graphs = self.graphs
        sizes = torch.maximum(graphs.node_counts, graphs.edge_counts)[instances].cpu()
        lengths = (segments.starts(sizes) // self.limit).unique_consecutive(return_counts=True)[1]
        for end, length in zip(lengths.cumsum(0).tolist(), lengths.tolist()):
            chosen = instances[end - length : end]
            game = self.on(graphs.take(chosen))
            game.whole, game.aim = self.whole[chosen], self.aim[chosen]
            yield slice(end - length, end), game, segments.members(graphs.player_counts, chosen)[0]

    @property
    def players(self) -> int:
        return len(self.graphs.leader)

    @property
    def differentiable(self) -> bool:
        """Whether float masks agree with deletion for this model. If not, use boolean masks only."""
        return self.predictor.obstacle is None

    @cached_property
    def whole(self) -> Tensor:
        """The outputs with every edge in place."""
        return self.predictor(self.graphs)

    @cached_property
    def aim(self) -> Aim:
        if self.task.name != "regression":
            return ClassAim.of(self.task, self.whole)
        edgeless = self.predictor(self.graphs.with_edges(self.graphs.pair[:0]))
        return ValueAim.of(self.task, self.whole, edgeless)

    @cached_property
    def embeddings(self) -> Blocks:
        """The model's node embeddings, layer by layer; its inputs, if it has no layer to read them from."""
        return self.predictor.embeddings(self.graphs) or self.node_features

    @cached_property
    def node_features(self) -> Blocks:
        return _blocks(self.graphs.nodes, ("x", "z"))

    @cached_property
    def edge_features(self) -> Blocks:
        return _blocks(self.graphs.edges, (*EDGE_FEATURES, VALUES))


def _blocks(table: Table, names: tuple[str, ...]) -> Blocks:
    found: Blocks = {}
    for kind, columns in enumerate(table.gather(names)):
        for name, values in columns.items():
            found[f"{name}/{kind}"] = (
                table.of_kind(kind),
                values.reshape(len(values), values.shape[1:].numel()),
            )
    if len(table.columns) > 1:
        found["type"] = slice(None), table.kind[:, None]
    return found
