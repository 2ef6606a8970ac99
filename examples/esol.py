"""Regression: which bonds are behind a molecule's predicted solubility in water?

    python examples/esol.py FOLDER

FOLDER (or EDGEWISE_DATA) holds moleculenet/delaney-processed.csv, from
https://deepchemdata.s3-us-west-1.amazonaws.com/datasets/delaney-processed.csv.
Data: Delaney 2004, through MoleculeNet (Wu et al. 2018).
"""

import argparse
import os
from pathlib import Path

import pandas as pd
import torch
import torch.nn.functional as F
from rdkit import Chem
from torch_geometric.data import Batch
from torch_geometric.loader import DataLoader
from torch_geometric.nn import AttentiveFP

import edgewise as ew

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("folder", nargs="?", default=os.environ.get("EDGEWISE_DATA", "."), type=Path)
parser.add_argument("--epochs", type=int, default=20)
parser.add_argument("--count", type=int, default=50, help="how many molecules to explain")
args = parser.parse_args()
if not (path := args.folder / "moleculenet/delaney-processed.csv").is_file():
    parser.error(f"{path} does not exist. See --help for the download.")

table = pd.read_csv(path)
graphs = [
    ew.datasets.from_smiles(smiles).update({"y": torch.tensor([[solubility]]), "name": name.strip()})
    for smiles, solubility, name in zip(
        table.smiles, table["measured log solubility in mols per litre"], table["Compound ID"]
    )
]
train, test = ew.datasets.split(graphs, (0.8, 0.2))

torch.manual_seed(0)
model = AttentiveFP(train[0].num_node_features, 32, 1, train[0].num_edge_features, num_layers=2, num_timesteps=1)
optimiser = torch.optim.Adam(model.parameters(), lr=0.01)
for _ in range(args.epochs):
    for batch in DataLoader(train, batch_size=64, shuffle=True):
        optimiser.zero_grad()
        F.mse_loss(model(batch.x, batch.edge_index, batch.edge_attr, batch.batch), batch.y).backward()
        optimiser.step()
batch = Batch.from_data_list(test)
error = F.mse_loss(model.eval()(batch.x, batch.edge_index, batch.edge_attr, batch.batch), batch.y).sqrt()
print(f"Test RMSE: {error:.2f} log units, for labels with a standard deviation of {batch.y.std():.2f}\n")

# A prediction counts as unchanged while it stays within half a log unit.
molecules = test[: args.count]
found = ew.explain(model, molecules, tolerance=0.5)

for one in found[:3]:
    bonds = (one.subgraph // 2).unique().tolist()  # from_smiles puts bond k in columns 2k and 2k + 1
    fragments = Chem.MolToSmiles(Chem.PathToSubmol(Chem.MolFromSmiles(one.graph.smiles), bonds))
    print(f"{one.graph.name}: predicted {one.value:.2f}, measured {one.graph.y.item():.2f}, through {fragments}")
    print(f"  With only these bonds: {one.value_kept:.2f}. Without them: {one.value_removed:.2f}.\n")
print(ew.evaluate(model, molecules, found).round(2).to_string())
