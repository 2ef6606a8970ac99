"""Explain 200 Cora nodes with edgewise and with PyG's GNNExplainer, at 100 steps each: python benchmarks/nodes.py"""

import copy
import os
import shutil
from functools import partial
from pathlib import Path

import pandas as pd
import torch
from common import CACHE, seconds, show, trained
from torch_geometric.datasets import Planetoid
from torch_geometric.explain import Explainer, GNNExplainer
from torch_geometric.nn import GCN

import edgewise as ew

if (local := Path(os.environ.get("EDGEWISE_DATA", CACHE)) / "planetoid" / "Cora" / "raw").is_dir():
    shutil.copytree(local, CACHE / "Cora" / "raw", dirs_exist_ok=True, copy_function=shutil.copyfile)
graph = Planetoid(CACHE, "Cora")[0]
torch.manual_seed(0)
model = trained("cora", GCN(graph.num_features, 16, 2, 7, dropout=0.5), graph, epochs=200)
nodes = graph.test_mask.nonzero().view(-1)[:200].tolist()

config = {"mode": "multiclass_classification", "task_level": "node", "return_type": "raw"}
peer = Explainer(copy.deepcopy(model), GNNExplainer(epochs=100), "model", config, edge_mask_type="object")
few = nodes[::40]
looped = seconds(lambda: [peer(graph.x, graph.edge_index, index=node) for node in few]) / len(few)
rows = {"PyG GNNExplainer, node by node": looped}
for method in ("gnnexplainer", None):
    work = partial(ew.explain, model, graph, nodes=nodes, method=method)
    rows[f"edgewise {method or 'default method'}"] = seconds(work) / len(nodes)

times = pd.Series(rows).rename_axis(f"{len(nodes)} Cora nodes")
show(pd.DataFrame({"ms a node": 1000 * times, "x PyG": looped / times}), digits=1)
