"""Agreement with the edges that graphs flag in `edge_truth`."""

from dataclasses import dataclass
from typing import ClassVar

import torch

from edgewise.metrics.metric import Columns, Metric, Values
from edgewise.metrics.runs import Answer


@dataclass(frozen=True, kw_only=True)
class GroundTruth(Metric):
    """Only instances with a true edge count. The AUC pools their edges, as the papers do."""

    better: ClassVar[Columns] = {"AUC": "higher", "precision": "higher", "recall": "higher"}

    def measure(self, answer: Answer) -> Values:
        truth = answer.flags("edge_truth")
        judged = answer.count(truth) > 0
        players = judged[answer.game.graphs.player_batch]
        return {
            "precision": answer.share(truth, of=answer.chosen).nan_to_num()[judged],
            "recall": answer.share(answer.chosen, of=truth)[judged],
            "scores": answer.scores[players].double(),
            "truth": truth[players],
        }

    def summarise(self, values: Values) -> dict[str, float]:
        scores, truth = values.pop("scores"), values.pop("truth")
        if not len(truth):
            return {}
        from sklearn.metrics import roc_auc_score  # slow to import, and most graphs have no truth

        auc = torch.nan if truth.all() else float(roc_auc_score(truth.numpy(), scores.numpy()))
        return super().summarise(values) | {"AUC": auc}
