"""Node classification: which citations put a paper under its topic?

    python examples/cora.py FOLDER

FOLDER (or EDGEWISE_DATA) holds planetoid/Cora/raw/ind.cora.*, from https://github.com/kimiyoung/planetoid.
Those files are pickles, read here by PyG, so take them only from there.
Data: Sen et al. 2008, with the split of Yang et al. 2016.
"""

import argparse
import os
from pathlib import Path

import torch
import torch.nn.functional as F
from torch_geometric.io import read_planetoid_data
from torch_geometric.nn import GCN

import edgewise as ew

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("folder", nargs="?", default=os.environ.get("EDGEWISE_DATA", "."), type=Path)
parser.add_argument("--epochs", type=int, default=50)
parser.add_argument("--count", type=int, default=50, help="how many papers to explain")
args = parser.parse_args()
if not (raw := args.folder / "planetoid/Cora/raw").is_dir():
    parser.error(f"{raw} does not exist. See --help for the download.")
graph = read_planetoid_data(str(raw), "cora")

torch.manual_seed(0)
model = GCN(graph.num_features, 16, num_layers=2, out_channels=7, dropout=0.5)
optimiser = torch.optim.Adam(model.parameters(), lr=0.01, weight_decay=5e-4)
for _ in range(args.epochs):
    optimiser.zero_grad()
    F.cross_entropy(model(graph.x, graph.edge_index)[graph.train_mask], graph.y[graph.train_mask]).backward()
    optimiser.step()
right = model.eval()(graph.x, graph.edge_index).argmax(1) == graph.y
print(f"Test accuracy: {right[graph.test_mask].float().mean():.1%}\n")

papers = graph.test_mask.nonzero().view(-1)[: args.count]
found = ew.explain(model, graph, nodes=papers, budget=3)

for one in found[:3]:
    print(f"Paper {one.index} gets topic {one.prediction} with probability {one.value:.2f}, through the citations")
    for source, target in graph.edge_index[:, one.subgraph].T.tolist():
        if source < target:  # each citation is stored in both directions
            print(f"  {source} (topic {graph.y[source]}) - {target} (topic {graph.y[target]})")
    print(f"  With only these: {one.value_kept:.2f}. Without them: {one.value_removed:.2f}.\n")
print(ew.evaluate(model, graph, found).round(3).to_string())
