"""`edgewise demo`: the whole path on molecules that ship with RDKit."""

from pathlib import Path

from edgewise import datasets, models
from edgewise.api import explain
from edgewise.cli import show
from edgewise.corruptions import corrupt
from edgewise.methods import Edgewise, PGExplainer, VInfoR
from edgewise.metrics import evaluate
from edgewise.pipeline.outputs import in_the_way
from edgewise.pipeline.progress import status
from edgewise.reports import report

_NOISE, _BUDGET = 0.2, 0.3
_CLASSES = ["no nitro group", "nitro group"]


def run(folder: Path, seed: int, overwrite: bool) -> None:
    page = folder / "report.html"
    in_the_way(folder, [page.name], overwrite)
    train, valid, test = datasets.split(datasets.nci(seed=seed), (0.7, 0.1, 0.2), seed=seed)
    show.say(f"Training a GIN on {len(train)} NCI molecules to tell whether they have a nitro group.")
    model = models.GIN(train[0].num_node_features, 2, train[0].num_edge_features, seed=seed)
    models.train(model, train, valid=valid, epochs=20, seed=seed)
    show.say(f"Test accuracy: {models.score(model, test):.1%}")

    clean = [graph for graph in test if graph.y == 1]
    versions = {"clean": clean, f"{_NOISE:.0%} noise": corrupt(clean, "flip", ratio=_NOISE, seed=seed)}
    show.say(f"Explaining {len(clean)} test molecules that have one, with {_BUDGET:.0%} of their bonds each.\n")
    with status("Fitting the explainers"):
        methods = [method.fit(model, train, seed=seed) for method in (Edgewise(), VInfoR(), PGExplainer(mixup=True))]
    for name, graphs in versions.items():
        found = {m.name: explain(model, graphs, method=m, budget=_BUDGET, seed=seed) for m in methods}
        table = evaluate(model, graphs, found, seed=seed)
        show.metrics(table[["P_S", "P_N", "F_NS", "fidelity+", "fidelity-", "AUC"]], name)
    show.say(f"{show.LEGEND}\nAUC   how well the scores find the nitro group\n")
    with status("Writing the report"):
        smallest = explain(model, test, method=methods[0], seed=seed)
        report(smallest, page, classes=_CLASSES, title="Which bonds reveal a nitro group?", overwrite=overwrite)
    show.say(f"Open {page} to see the default method's explanations of all {len(test)} test molecules.")
