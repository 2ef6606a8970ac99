"""The definitions of the metrics."""

from collections import defaultdict

import torch
from sklearn.metrics import roc_auc_score
from torch import Tensor

from edgewise.core import Game, Problem
from edgewise.core.verdict import Verdict
from edgewise.errors import InputError
from edgewise.graph.schema import read


def edge_flags(problem: Problem, ids: list[int], game: Game, name: str) -> Tensor:
    """A boolean edge attribute of the caller's graphs, per player. False where a graph lacks it."""
    graphs, per_graph = game.graphs, problem.level.name == "graph"
    parts = []
    for index in ids if per_graph else [0]:
        stores = read(problem.graphs.graphs[index], problem.graphs.name(index))
        for kind, count in stores.edge_counts.items():
            flags = torch.as_tensor(stores.edges[kind].get(name, torch.zeros(count))).flatten()
            if len(flags) != count:
                raise InputError(f"graph {index}: {name} has {len(flags)} entries, but there are {count} edges.")
            parts.append(flags.to(graphs.device, torch.bool))
    columns = torch.cat(parts) if per_graph else torch.cat(parts)[graphs.edge_ids]
    return graphs.per_player(columns.float()) > 0


class Tally:
    """Collects one method's results game by game."""

    def __init__(self) -> None:
        self._values: dict[str, list[Tensor]] = defaultdict(list)

    def add(self, game: Game, scores: Tensor, chosen: Tensor, truth: Tensor) -> None:
        graphs, verdict = game.graphs, Verdict.of(game, chosen)
        falls = verdict.value - torch.stack([verdict.value_removed, verdict.value_kept])
        plus, minus = falls.abs() if game.task.name == "regression" else falls
        judged = (graphs.total(truth.long()) > 0)[graphs.player_batch]  # instances that have a true motif
        values = {"P_S": verdict.sufficient, "P_N": verdict.necessary, "fidelity+": plus, "fidelity-": minus}
        values |= {"size": graphs.mean(chosen.float()), "scores": scores[judged], "truth": truth[judged]}
        for name, value in values.items():
            self._values[name].append(value.cpu())

    def row(self) -> dict[str, float]:
        values = {name: torch.cat(parts) for name, parts in self._values.items()}
        scores, truth = values.pop("scores"), values.pop("truth")
        means = {name: float(value.double().nanmean()) for name, value in values.items()}
        p_s, p_n = means.pop("P_S"), means.pop("P_N")
        row = {"P_S": p_s, "P_N": p_n, "F_NS": 2 * p_s * p_n / (p_s + p_n) if p_s + p_n else 0.0, **means}
        if len(truth) and not truth.all():
            row["AUC"] = float(roc_auc_score(truth.numpy(), scores.numpy()))
        return row
