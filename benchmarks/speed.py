"""Explain molecules with edgewise and with PyG's GNNExplainer, at 100 steps each: python benchmarks/speed.py"""

import copy
from functools import partial

import pandas as pd
from common import mutagenicity, seconds, show
from torch_geometric.data import Batch
from torch_geometric.explain import Explainer, GNNExplainer

import edgewise as ew

model, _, _, graphs = mutagenicity()
config = {"mode": "multiclass_classification", "task_level": "graph", "return_type": "raw"}
peer = Explainer(copy.deepcopy(model), GNNExplainer(epochs=100), "model", config, edge_mask_type="object")
batch, few = Batch.from_data_list(graphs), graphs[::25]

looped = seconds(lambda: [peer(g.x, g.edge_index, edge_attr=g.edge_attr) for g in few]) / len(few)
batched = seconds(lambda: peer(batch.x, batch.edge_index, edge_attr=batch.edge_attr, batch=batch.batch))
rows = {"PyG GNNExplainer, graph by graph": looped, "PyG GNNExplainer, one hand-made Batch": batched / len(graphs)}
for method in ("gnnexplainer", None):
    explain, name = partial(ew.explain, model, method=method), method or "default method"
    rows[f"edgewise {name}, one call"] = seconds(partial(explain, graphs)) / len(graphs)
    rows[f"edgewise {name}, graph by graph"] = seconds(lambda explain=explain: [*map(explain, few[:5])]) / 5

times = pd.Series(rows).rename_axis(f"{len(graphs)} molecules")
columns = {
    "ms a molecule": 1000 * times,
    "x PyG graph by graph": looped / times,
    "x PyG batched": times.iloc[1] / times,
}
show(pd.DataFrame(columns))
