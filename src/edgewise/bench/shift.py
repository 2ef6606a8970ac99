"""The poster's distribution shift: the true explanation alone, and mixed, as the model sees them."""

from dataclasses import replace

import numpy as np
import pandas as pd
import torch
from matplotlib.figure import Figure
from scipy.stats import pearsonr
from sklearn.decomposition import PCA
from torch import Tensor
from torch.nn.functional import normalize

from edgewise.api import explain
from edgewise.bench.cells import Cell
from edgewise.bench.charts import COLOURS, panels, with_key
from edgewise.bench.scoring import judged
from edgewise.bench.store import Store
from edgewise.bench.subjects import warm_network
from edgewise.errors import InputError
from edgewise.metrics.runs import Run, Subject
from edgewise.metrics.shift import DistributionShift, distances

_FORMS = {"original": "o", "true subgraph alone": "^", "true subgraph, mixed": "x"}
_DISTANCES = ("cosine", "Euclidean")


def embeddings(cell: Cell, store: Store) -> Tensor:
    """For the cell's sample, a matrix for each of the three forms. No method has a part in it."""
    sample = cell.sample

    def make() -> Tensor:
        instances, model = sample.instances(store), warm_network(sample.subject, store)
        if "edge_truth" not in instances.graphs[0]:
            raise InputError(f"The shift needs true explanations, and {sample.subject.name} has none.")
        graphs, task = instances.bare(), sample.subject.data_set.task
        found = explain(
            model, graphs, nodes=instances.nodes, method="random", drop_isolated=cell.drop_isolated, task=task
        )
        for place, one in enumerate(found):
            columns, truth = judged(instances, place)
            found[place] = replace(one, subgraph=columns[truth & torch.isin(columns, one.edge_ids)])
        run = Run.of(Subject(model, graphs, found), found, sample.seed)
        answers = (run.on(tuple(ids), game) for ids, game in run.subject.problem.games())
        return torch.cat([DistributionShift().embeddings(answer) for answer in answers], 1).cpu()

    return store.tensors("embeddings", {"sample": sample.key, "drop_isolated": cell.drop_isolated}, make)


def distance_table(embedded: dict[str, list[Tensor]], auc: pd.DataFrame, gains: dict[str, str]) -> pd.DataFrame:
    """Means over instances and seeds, beside what Mixup gains. `auc` has a row per data set, a column per method."""
    rows = []
    for data, seeds in embedded.items():
        whole, *parts = torch.cat(seeds, 1)
        alone, mixed = (distances(whole, part).mean(1).tolist() for part in parts)
        row: dict[str, object] = {"data": data}
        for name, *pair in zip(_DISTANCES, alone, mixed):
            row |= {f"{name} alone": pair[0], f"{name} mixed": pair[1]}
        known = auc.reindex(index=[data], columns=[*{*gains, *gains.values()}]).iloc[0]
        rows.append(row | {f"gain of {method}": known[method] - known[base] for method, base in gains.items()})
    return pd.DataFrame(rows)


def correlations(table: pd.DataFrame) -> pd.DataFrame:
    """Over the data sets: Pearson's r between the fall in each distance and each gain in AUC."""
    rows = []
    for name in _DISTANCES:
        for gain in table.filter(like="gain of"):
            pairs = pd.concat([table[f"{name} alone"] - table[f"{name} mixed"], table[gain]], axis=1).dropna()
            r, p = pearsonr(*pairs.to_numpy().T) if len(pairs) > 2 and pairs.nunique().min() > 1 else (np.nan, np.nan)
            rows.append({"fall in distance": name, "AUC": gain, "data sets": len(pairs), "r": r, "p": p})
    return pd.DataFrame(rows)


def scatter(embedded: dict[str, list[Tensor]]) -> Figure:
    """The first seed's embeddings on their first two principal components, at unit length so that none dominates."""
    figure, grid = panels(len(embedded), 3, (2.9, 2.3))
    for axes, (data, seeds) in zip(grid, embedded.items()):
        forms = normalize(seeds[0].nan_to_num(), dim=2)
        points = PCA(2, svd_solver="full").fit_transform(forms.flatten(0, 1).numpy()).reshape(3, -1, 2)
        for (label, marker), colour, cloud in zip(_FORMS.items(), COLOURS, points):
            axes.scatter(cloud[:, 0], cloud[:, 1], 14, colour, marker=marker, alpha=0.6, linewidths=0.8, label=label)
        axes.set(title=data, xticks=[], yticks=[])
    return with_key(figure)
