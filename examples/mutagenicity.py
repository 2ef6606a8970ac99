"""Train a GIN on Mutagenicity, and compare V-InfoR and both forms of MixupExplainer, clean and under noise.

    python examples/mutagenicity.py

The data (Kazius et al. 2005) is downloaded to the user's cache, or read from the folder named by EDGEWISE_DATA.
"""

import edgewise as ew
from edgewise import datasets, models

MUTAGEN = 0

graphs = datasets.tu("Mutagenicity")
for graph in graphs:
    graph.edge_truth &= graph.y == MUTAGEN  # NO2 and NH2 groups are the accepted explanation of mutagens only
train, valid, test = datasets.split(graphs, (3337, 500, 500), seed=0)
model = models.train(models.GIN(14, 2, edge_features=3), train, valid=valid)
print(f"Test accuracy: {models.score(model, test):.1%}")

methods = [ew.VInfoR().fit(model, train), ew.PGExplainer(mixup=True).fit(model, train), ew.GNNExplainer(mixup=True)]
for title, molecules in {"Clean": test, "20% noise": ew.corrupt(test, "flip", ratio=0.2, seed=0)}.items():
    found = {m.name: ew.explain(model, molecules, method=m, background=train, budget=0.3) for m in methods}
    print(f"\n{title}\n{ew.evaluate(model, molecules, found).round(2).to_string()}")
