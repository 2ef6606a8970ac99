"""`edgewise demo`: the whole path on molecules that ship with RDKit."""

from pathlib import Path

import pandas as pd
from rich.console import Console
from rich.table import Table

from edgewise import datasets, models
from edgewise.api import explain
from edgewise.corruptions import corrupt
from edgewise.methods import Edgewise, PGExplainer, VInfoR
from edgewise.metrics import evaluate
from edgewise.pictures import draw_molecules

_NOISE, _BUDGET, _DRAWN = 0.2, 0.3, 4


def run(folder: Path, seed: int) -> None:
    console = Console(markup=False, highlight=False)
    train, valid, test = datasets.split(datasets.nci(seed=seed), (0.7, 0.1, 0.2), seed=seed)
    console.print(f"Training a GIN on {len(train)} NCI molecules to tell whether they have a nitro group.")
    model = models.GIN(train[0].num_node_features, 2, train[0].num_edge_features, seed=seed)
    models.train(model, train, valid=valid, epochs=20, seed=seed)
    console.print(f"Test accuracy: {models.score(model, test):.1%}")

    clean = [graph for graph in test if graph.y == 1]
    versions = {"clean": clean, f"{_NOISE:.0%} noise": corrupt(clean, "flip", ratio=_NOISE, seed=seed)}
    console.print(f"Explaining {len(clean)} test molecules that have one, with {_BUDGET:.0%} of their bonds each.\n")
    with console.status("Fitting the explainers"):
        methods = [method.fit(model, train, seed=seed) for method in (Edgewise(), VInfoR(), PGExplainer(mixup=True))]
    smallest = sorted(range(len(clean)), key=lambda i: abs(clean[i].num_nodes - 13))[:_DRAWN]
    drawn = {}
    for name, graphs in versions.items():
        found = {m.name: explain(model, graphs, method=m, budget=_BUDGET, seed=seed) for m in methods}
        console.print(_table(name, evaluate(model, graphs, found, seed=seed)))
        drawn[name] = [found[methods[0].name][i] for i in smallest]
    console.print(
        "P_S   how often the chosen bonds alone give the same prediction\n"
        "P_N   how often the prediction changes without them\n"
        "F_NS  the harmonic mean of the two\n"
        "AUC   how well the scores find the nitro group\n"
    )
    picture = folder / "explanations.png"
    draw_molecules(drawn, ["no nitro group", "nitro group"]).savefig(picture, dpi=130)
    console.print(f"The default method's explanations are drawn in {picture}", soft_wrap=True)


def _table(title: str, metrics: pd.DataFrame) -> Table:
    columns = ["P_S", "P_N", "F_NS", "fidelity+", "fidelity-", "AUC"]
    table = Table("method", *columns, title=title)
    for method, row in metrics[columns].iterrows():
        table.add_row(str(method), *(f"{value:z.2f}" for value in row))
    return table
