"""Link prediction on a heterogeneous graph: which ratings are behind a recommendation?

    python examples/movielens.py FOLDER

FOLDER (or EDGEWISE_DATA) holds movielens/ml-latest-small/, unpacked from
https://files.grouplens.org/datasets/movielens/ml-latest-small.zip. It is for non-commercial use.
Data: Harper and Konstan 2015.
"""

import argparse
import os
from pathlib import Path

import pandas as pd
import torch
import torch.nn.functional as F
from sklearn.metrics import roc_auc_score
from torch import Tensor, nn
from torch_geometric import seed_everything
from torch_geometric.data import HeteroData
from torch_geometric.nn import GraphSAGE, to_hetero
from torch_geometric.transforms import RandomLinkSplit, ToUndirected

import edgewise as ew

LIKES = ("user", "likes", "movie")


class Recommender(nn.Module):
    def __init__(self, graph: HeteroData, width: int = 16) -> None:
        super().__init__()
        self.users = nn.Embedding(graph["user"].num_nodes, width)
        self.movies = nn.Embedding(graph["movie"].num_nodes, width)
        self.genres = nn.Linear(graph["movie"].num_features, width)
        self.encoder = to_hetero(GraphSAGE(width, width, num_layers=2), graph.metadata())

    def forward(self, data: HeteroData) -> Tensor:
        users, movies = data["user"], data["movie"]
        x = {"user": self.users(users.node_id), "movie": self.movies(movies.node_id) + self.genres(movies.x)}
        z = self.encoder(x, data.edge_index_dict)
        user, movie = data[LIKES].edge_label_index
        return (z["user"][user] * z["movie"][movie]).sum(1)


parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("folder", nargs="?", default=os.environ.get("EDGEWISE_DATA", "."), type=Path)
parser.add_argument("--epochs", type=int, default=60)
parser.add_argument("--count", type=int, default=10, help="how many recommendations to explain")
args = parser.parse_args()
if not (folder := args.folder / "movielens/ml-latest-small").is_dir():
    parser.error(f"{folder} does not exist. See --help for the download.")

movies = pd.read_csv(folder / "movies.csv", index_col="movieId")
ratings = pd.read_csv(folder / "ratings.csv").query("rating >= 4")
user_of_rating, user_ids = pd.factorize(ratings.userId)
graph = HeteroData()
graph["user"].node_id, graph["movie"].node_id = torch.arange(len(user_ids)), torch.arange(len(movies))
graph["movie"].x = torch.tensor(movies.genres.str.get_dummies().to_numpy(), dtype=torch.float)
graph[LIKES].edge_index = torch.stack(
    [torch.tensor(user_of_rating), torch.tensor(movies.index.get_indexer(ratings.movieId))]
)

seed_everything(0)
split = RandomLinkSplit(
    0, 0.1, disjoint_train_ratio=0.3, edge_types=LIKES, rev_edge_types=("movie", "rev_likes", "user")
)
train, _, test = split(ToUndirected()(graph))
model = Recommender(train)
optimiser = torch.optim.Adam(model.parameters(), lr=0.02)
for _ in range(args.epochs):
    optimiser.zero_grad()
    F.binary_cross_entropy_with_logits(model(train), train[LIKES].edge_label).backward()
    optimiser.step()
logits = model.eval()(test).detach()
print(f"Test ROC AUC: {roc_auc_score(test[LIKES].edge_label, logits):.2f}\n")

recommended = test[LIKES].edge_label_index.T[logits > 0][: args.count].tolist()
found = ew.explain(model, test, links=(LIKES, recommended), budget=100)

for one in found[:3]:
    user, movie = one.index
    print(f"User {user_ids[user]} will like {movies.title.iloc[movie]} with probability {one.value:.2f}, because")
    columns, scores = one.edges_by_type(one.subgraph)[LIKES]
    for user, movie in test[LIKES].edge_index[:, columns[scores.argsort(descending=True)[:5]]].T.tolist():
        print(f"  user {user_ids[user]} likes {movies.title.iloc[movie]}")
    print(f"  With only the top {len(columns)} likes: {one.value_kept:.2f}. Without them: {one.value_removed:.2f}.\n")
print(ew.evaluate(model, test, found).round(3).to_string())
