"""Multi-label classification: which bonds make a molecule active in one of twelve toxicity assays?

    python examples/tox21.py FOLDER --assay NR-AhR

FOLDER (or EDGEWISE_DATA) holds moleculenet/tox21.csv, unpacked from
https://deepchemdata.s3-us-west-1.amazonaws.com/datasets/tox21.csv.gz.
Data: the Tox21 Data Challenge, through MoleculeNet (Wu et al. 2018).
"""

import argparse
import os
from contextlib import suppress
from pathlib import Path

import pandas as pd
import torch
import torch.nn.functional as F
from rdkit import Chem
from sklearn.metrics import roc_auc_score
from torch import Tensor, nn
from torch_geometric.data import Batch, Data
from torch_geometric.loader import DataLoader
from torch_geometric.nn import MLP, GINEConv, global_add_pool

import edgewise as ew


class Toxicity(nn.Module):
    def __init__(self, sample: Data, width: int = 32) -> None:
        super().__init__()
        self.atoms, self.head = nn.Linear(sample.num_node_features, width), MLP([width, width, sample.y.size(1)])
        self.layers = nn.ModuleList(GINEConv(MLP([width] * 3), edge_dim=sample.num_edge_features) for _ in range(2))

    def forward(self, data: Batch) -> Tensor:
        x = self.atoms(data.x)
        for layer in self.layers:
            x = x + layer(x, data.edge_index, data.edge_attr).relu()
        return self.head(global_add_pool(x, data.batch))


parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("folder", nargs="?", default=os.environ.get("EDGEWISE_DATA", "."), type=Path)
parser.add_argument("--epochs", type=int, default=8)
parser.add_argument("--count", type=int, default=50, help="how many molecules to explain")
parser.add_argument("--assay", default="NR-AhR")
args = parser.parse_args()
if not (path := args.folder / "moleculenet/tox21.csv").is_file():
    parser.error(f"{path} does not exist. See --help for the download.")

table = pd.read_csv(path, index_col="smiles").drop(columns="mol_id")
if args.assay not in table:
    parser.error(f"--assay must be one of {', '.join(table)}.")
assay, graphs = table.columns.get_loc(args.assay), []
for smiles, labels in zip(table.index, torch.tensor(table.to_numpy(), dtype=torch.float)):
    with suppress(ew.InputError):
        graphs.append(ew.datasets.from_smiles(smiles).update({"y": labels[None]}))
print(f"{len(graphs)} molecules; RDKit cannot read {len(table) - len(graphs)} more.")
train, test = ew.datasets.split(graphs, (0.8, 0.2))

torch.manual_seed(0)
model = Toxicity(train[0])
optimiser = torch.optim.Adam(model.parameters(), lr=0.01)
batches = list(DataLoader(train, batch_size=128))
for _ in range(args.epochs):
    for batch in batches:
        known = ~batch.y.isnan()  # not every molecule went through every assay
        optimiser.zero_grad()
        # Few molecules are active, so they weigh more.
        F.binary_cross_entropy_with_logits(model(batch)[known], batch.y[known], pos_weight=torch.tensor(5)).backward()
        optimiser.step()
batch = Batch.from_data_list(test)
logits, labels = model.eval()(batch)[:, assay].detach(), batch.y[:, assay]
print(f"Test ROC AUC for {args.assay}: {roc_auc_score(labels[~labels.isnan()], logits[~labels.isnan()]):.2f}\n")

molecules = [test[i] for i in logits.argsort(descending=True)[: args.count]]
found = ew.explain(model, molecules, target=assay)

for one in found[:3]:
    bonds = (one.subgraph // 2).unique().tolist()  # from_smiles puts bond k in columns 2k and 2k + 1
    fragments = Chem.MolToSmiles(Chem.PathToSubmol(Chem.MolFromSmiles(one.graph.smiles), bonds))
    verdict = "active" if one.prediction else "inactive"
    print(f"{one.graph.smiles}: {verdict} with probability {one.value:.2f}, through {fragments}")
    print(f"  With only these bonds: {one.value_kept:.2f}. Without them: {one.value_removed:.2f}.\n")
print(ew.evaluate(model, molecules, found).round(2).to_string())
