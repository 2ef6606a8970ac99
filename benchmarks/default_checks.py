"""The default method on Mutagenicity: stability, dependence on the weights, and suspect edges.

python benchmarks/default_checks.py
"""

import numpy as np
import pandas as pd
import torch
from common import mutagenicity, show
from sklearn.metrics import roc_auc_score
from torch_geometric.data import Data

import edgewise as ew

model, train, _, test = mutagenicity()


def renumbered(graph: Data) -> Data:
    order = torch.randperm(graph.num_nodes)
    return Data(x=graph.x[order], edge_index=order.argsort()[graph.edge_index], edge_attr=graph.edge_attr)


def scores(model: torch.nn.Module, graphs: list[Data], **options: object) -> np.ndarray:
    return np.concatenate([one.edge_scores for one in ew.explain(model, graphs, search=False, **options)])


torch.manual_seed(0)
shuffled, untrained, rows = [*map(renumbered, test)], ew.models.GIN(14, 2, 3, seed=1), {}
runs = {"edgewise": {}, "edgewise, with background": {"background": train}}
for label, options in (runs | {name: {"method": name} for name in ("vinfor", "gnnexplainer", "random")}).items():
    first = scores(model, test, **options)
    rows[label] = {
        "new seed and numbering": np.corrcoef(first, scores(model, shuffled, seed=1, **options))[0, 1],
        "new seed, random weights": np.corrcoef(first, scores(untrained, test, seed=1, **options))[0, 1],
    }
show(pd.DataFrame.from_dict(rows, orient="index").rename_axis("Correlation of scores"), digits=3)

method, rows = ew.Edgewise().fit(model, train), {}
truth = np.array([one.prediction for one in ew.explain(model, test, method="random")])
for kind, ratio in (("flip", 0.0), ("flip", 0.1), ("grabnel", 0.05), ("grabnel", 0.1)):
    graphs = ew.corrupt(test, kind, ratio=ratio, model=model)
    found = ew.explain(model, graphs, method=method, search=False)
    added, unusual = torch.cat([g.edge_added for g in graphs]), torch.cat([one.unusual_scores for one in found])
    changed, named = np.array([[g.prediction_changed, len(one.suspects) > 0] for g, one in zip(graphs, found)]).T
    restored = np.array([one.prediction_without_suspects for one in found]) == truth
    row = rows[f"{kind} {ratio:.0%}" if ratio else "none"] = {"false alarms": named[~changed].mean()}
    if ratio:
        row["AUC"], row["AUC of random"] = (roc_auc_score(added, s) for s in (unusual, torch.rand(len(added))))
        row |= {"changed": changed.mean(), "restored": restored[changed].mean()}
        row["suspects that were planted"] = (
            torch.cat([g.edge_added[e.suspects] for g, e in zip(graphs, found)]).numpy().mean()
        )
show(pd.DataFrame.from_dict(rows, orient="index").rename_axis("Corruption"), digits=3)
