"""The figures of one cell, by the papers' protocols."""

import math
from statistics import fmean

import torch
from sklearn.metrics import roc_auc_score
from torch import Tensor
from torch_geometric.utils import k_hop_subgraph

from edgewise.bench.instances import Instances
from edgewise.core import Explanation
from edgewise.metrics.fidelity import f_ns

_HOPS = 3


def judged(instances: Instances, place: int) -> tuple[Tensor, Tensor]:
    """The columns that the poster's code scores, and their truth: a graph's without self-loops, or those within
    three hops of a node. `evaluate` takes the model's whole reach, whose easy outer edges would raise the AUC.
    """
    graph = instances.graphs[place if instances.nodes is None else 0]
    if instances.nodes is None:
        columns = graph.edge_index[0] != graph.edge_index[1]
    else:
        columns = k_hop_subgraph(instances.nodes[place], _HOPS, graph.edge_index, num_nodes=graph.num_nodes)[3]
    return columns.nonzero().view(-1), graph.edge_truth[columns]


def figures(instances: Instances, found: list[Explanation]) -> dict[str, float]:
    p_s, p_n = fmean(one.sufficient for one in found), fmean(one.necessary for one in found)
    result = {"P_S": p_s, "P_N": p_n, "F_NS": f_ns(p_s, p_n)}
    if "edge_truth" in instances.graphs[0]:
        result["AUC"] = _auc(instances, found)
    if "edge_added" in instances.graphs[0]:
        graphs = instances.graphs * (1 if instances.nodes is None else len(found))
        added = [(graph.edge_added[one.subgraph], graph.edge_added[one.edge_ids]) for graph, one in zip(graphs, found)]
        result["injected named"] = float(torch.stack([named.sum() / all.sum() for named, all in added]).nanmean())
    return {name: value for name, value in result.items() if not math.isnan(value)}


def _auc(instances: Instances, found: list[Explanation]) -> float:
    """Pooled over the instances that have a true edge. An edge without a score ranks last."""
    scores, truths = [], [torch.zeros(0, dtype=torch.bool)]
    for place, one in enumerate(found):
        columns, truth = judged(instances, place)
        if truth.any():
            every = one.edge_scores.new_full((one.graph.num_edges,), torch.finfo(torch.float32).min)
            scores.append(every.index_copy(0, one.edge_ids, one.edge_scores)[columns])
            truths.append(truth)
    pooled = torch.cat(truths)
    return math.nan if pooled.all() else float(roc_auc_score(pooled.numpy(), torch.cat(scores).double().numpy()))
