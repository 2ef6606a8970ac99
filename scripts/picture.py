"""Draw the README's picture: python scripts/picture.py

It shows two test molecules as they are, and the first whose class a planted bond changes and is blamed for.
"""

from pathlib import Path

import edgewise as ew

train, test = ew.datasets.split(ew.datasets.nci(), (0.8, 0.2))
model = ew.models.train(ew.models.GIN(13, 2, 5), train, epochs=20)
method = ew.Edgewise().fit(model, train)

legible = [graph for graph in test if 12 <= graph.num_nodes <= 18 and "." not in graph.smiles]
clean = ew.explain(model, [graph for graph in legible if graph.y == 1][:2], method=method)
attacked = ew.corrupt(
    [graph for graph in legible if graph.y == 0], "random-search", mode="add", ratio=0.07, model=model
)
fooled = ew.explain(model, [graph for graph in attacked if graph.prediction_changed], method=method)
caught = [one for one in fooled if one.suspects.tolist() == one.graph.edge_added.nonzero().view(-1).tolist()]
print(f"The suspects are exactly the planted bonds in {len(caught)} of {len(fooled)} molecules that fooled the model.")

shown = [*clean, caught[0]]
for one, name in zip(shown, ["Molecule A", "Molecule B", "C, with a planted bond"]):
    one.graph.name = name
figure = shown[0].plot(*shown[1:], classes=["not nitro", "nitro"])
figure.savefig(Path(__file__).parents[1] / "docs" / "picture.png", dpi=140)
