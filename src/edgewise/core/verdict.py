"""Check a chosen subgraph by real deletion, and hand out the results."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import Tensor

from edgewise.core.explanation import Explanation
from edgewise.core.game import Game
from edgewise.core.problem import Problem


@dataclass(frozen=True)
class Verdict:
    """One entry per instance. The fields mean what they mean in `Explanation`."""

    sufficient: Tensor
    necessary: Tensor
    value: Tensor
    value_kept: Tensor
    value_removed: Tensor

    @classmethod
    def of(cls, game: Game, chosen: Tensor) -> Self:
        aim, kept, removed = game.aim, game(chosen), game(~chosen)
        return cls(aim.same(kept), aim.changed(removed), *map(aim.value, (game.whole, kept, removed)))


@dataclass(frozen=True)
class Suspects:
    """Per player: how unlike the background it is, whether that is unusual, and whether it is also decisive."""

    scores: Tensor
    unusual: Tensor
    decisive: Tensor
    prediction: Tensor
    """Per instance, without the decisive players."""

    def rerank(self, scores: Tensor) -> Tensor:
        """Scores from 0 to 1, with the suspects on top and the other unusual edges near the bottom."""
        return torch.where(self.decisive, 1.0, torch.where(self.unusual, scores * (1 - self.scores), scores))


def explanations(
    problem: Problem,
    ids: list[int],
    game: Game,
    scores: Tensor,
    chosen: Tensor,
    features: dict[str, Tensor] | None,
    suspects: Suspects | None,
    method: str,
    path: str,
) -> Iterator[Explanation]:
    """One explanation per instance, from a score and a flag per player."""
    graphs, aim = game.graphs, game.aim
    edge_scores = scores[graphs.player]
    node_scores = scores.new_zeros(len(game)).scatter_reduce(0, graphs.player_batch, scores, "amin")[graphs.batch]
    node_scores.scatter_reduce_(0, graphs.edge_index.flatten(), edge_scores.repeat(2), "amax")
    sides = (graphs.player_sizes - 1).to(torch.int8)
    edge_sides = (-sides[graphs.player]).index_copy_(0, graphs.leader, sides)

    def columns(flags: Tensor) -> tuple[Tensor, Tensor]:
        inside = flags[graphs.player]
        return graphs.edge_ids[inside], graphs.edge_batch[inside].bincount(minlength=len(game))

    pieces = {
        "edge_ids": (graphs.edge_ids, graphs.edge_counts),
        "edge_scores": (edge_scores, graphs.edge_counts),
        "edge_sides": (edge_sides, graphs.edge_counts),
        "node_ids": (graphs.node_ids, graphs.node_counts),
        "node_scores": (node_scores, graphs.node_counts),
        "subgraph": columns(chosen),
    }
    scalars = vars(Verdict.of(game, chosen)) | {"prediction": aim.prediction, "target": aim.column}
    if suspects is not None:
        pieces["unusual_scores"] = suspects.scores[graphs.player], graphs.edge_counts
        pieces["suspects"] = columns(suspects.decisive)
        scalars["prediction_without_suspects"] = suspects.prediction
    fields: dict[str, Any] = {name: values.cpu().split(counts.tolist()) for name, (values, counts) in pieces.items()}
    lists = {name: values.tolist() for name, values in scalars.items()}
    for row, index in enumerate(ids):
        yield Explanation(
            **{name: parts[row].clone() for name, parts in fields.items()},
            **{name: values[row] for name, values in lists.items()},
            feature_scores=None if features is None else {k: v[row].to("cpu", copy=True) for k, v in features.items()},
            method=method,
            path=path,
            index=problem.place(index),
            level=problem.level,
            question=problem.asked,
            graphs=problem.graphs.graphs,
        )
