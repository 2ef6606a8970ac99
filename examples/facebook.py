"""Node classification on a graph of 171,002 edges: which mutual likes give a Facebook page its category?

    python examples/facebook.py FOLDER

FOLDER (or EDGEWISE_DATA) holds facebook_page_page/ with facebook_edges.csv, facebook_target.csv and
facebook.json, from https://github.com/benedekrozemberczki/MUSAE.
Data: Rozemberczki et al. 2021.
"""

import argparse
import json
import os
from pathlib import Path

import pandas as pd
import torch
import torch.nn.functional as F
from sklearn.decomposition import TruncatedSVD
from sklearn.preprocessing import MultiLabelBinarizer
from torch_geometric.data import Data
from torch_geometric.nn import GraphSAGE
from torch_geometric.utils import to_undirected

import edgewise as ew

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("folder", nargs="?", default=os.environ.get("EDGEWISE_DATA", "."), type=Path)
parser.add_argument("--epochs", type=int, default=25)
parser.add_argument("--count", type=int, default=30, help="how many pages to explain")
args = parser.parse_args()
if not (folder := args.folder / "facebook_page_page").is_dir():
    parser.error(f"{folder} does not exist. See --help for the download.")

pages = pd.read_csv(folder / "facebook_target.csv", index_col="id").sort_index()
labels, categories = pd.factorize(pages.page_type)
words = json.loads((folder / "facebook.json").read_text())
bags = MultiLabelBinarizer(sparse_output=True).fit_transform(words[str(page)] for page in pages.index)
graph = Data(
    x=torch.tensor(TruncatedSVD(32, random_state=0).fit_transform(bags), dtype=torch.float),
    edge_index=to_undirected(torch.tensor(pd.read_csv(folder / "facebook_edges.csv").to_numpy()).T),
    y=torch.tensor(labels),
)

torch.manual_seed(0)
test, train = torch.randperm(graph.num_nodes).tensor_split([5000])
model = GraphSAGE(32, 16, num_layers=2, out_channels=len(categories))
optimiser = torch.optim.Adam(model.parameters(), lr=0.05)
for _ in range(args.epochs):
    optimiser.zero_grad()
    F.cross_entropy(model(graph.x, graph.edge_index)[train], graph.y[train]).backward()
    optimiser.step()
right = model.eval()(graph.x, graph.edge_index).argmax(1) == graph.y
print(f"Test accuracy: {right[test].float().mean():.1%}\n")

found = ew.explain(model, graph, nodes=test[: args.count], budget=5)

for one in sorted(found, key=lambda one: one.value_removed - one.value)[:3]:
    print(f"{pages.page_name[one.index]}: {categories[one.prediction]} with probability {one.value:.2f}, through")
    for source, target in graph.edge_index[:, one.subgraph].T.tolist():
        if source <= target:  # each like is stored in both directions
            print(f"  {pages.page_name[source]} - {pages.page_name[target]}")
    print(f"  With only these: {one.value_kept:.2f}. Without them: {one.value_removed:.2f}.\n")
print(ew.evaluate(model, graph, found).round(2).to_string())
