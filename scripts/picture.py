"""Draw the README's picture: python scripts/picture.py

It shows two test molecules as they are, and one in which a planted bond fools the model and is named as the
suspect. That one is picked for its small subgraph; the script prints how many such attacks were caught.
"""

from pathlib import Path

import edgewise as ew

train, test = ew.datasets.split(ew.datasets.nci(), (0.8, 0.2))
model = ew.models.train(ew.models.GIN(13, 2, 5), train, epochs=20)
method = ew.Edgewise().fit(model, train)

legible = [graph for graph in test if 11 <= graph.num_nodes <= 20 and "." not in graph.smiles]
clean = ew.explain(model, [graph for graph in legible if graph.y == 1][:2], method=method)
attacked = ew.corrupt(legible, "random-search", mode="add", ratio=0.06, model=model)
fooled = ew.explain(model, [graph for graph in attacked if graph.prediction_changed], method=method)
caught = [one for one in fooled if one.suspects.tolist() == one.graph.edge_added.nonzero().view(-1).tolist()]
print(f"The suspects are exactly the planted bonds in {len(caught)} of {len(fooled)} molecules that fooled the model.")

shown = [*clean, min(caught, key=lambda one: len(one.subgraph))]
for one, name in zip(shown, ["Molecule A", "Molecule B", "With a planted bond"]):
    one.graph.name = name
figure = shown[0].plot(*shown[1:], classes=["not nitro", "nitro"])
figure.savefig(Path(__file__).parents[1] / "docs" / "picture.png", dpi=125)
