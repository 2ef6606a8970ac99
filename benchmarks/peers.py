"""edgewise beside PyG and Captum, wherever they do the same job: python benchmarks/peers.py [WORD]

A word runs only the rows that have it in their name. The peers take instances one by one, so they are timed on a few
of every size. PyG's explainers need the `benchmarks` extra.
"""

import copy
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from itertools import accumulate
from pathlib import Path
from statistics import median
from typing import NamedTuple

import pandas as pd
import pyg_ways
from common import seconds, show
from inputs import INPUTS
from product import molecule_file
from pyg_ways import batched, explainer_of, one_by_one
from torch_geometric import explain as pyg
from torch_geometric.data import Batch, Data
from torch_geometric.utils import add_random_edge, from_smiles

import edgewise as ew
from edgewise.core import Problem, Question
from edgewise.parts.batches import Batches


class Way(NamedTuple):
    work: Callable[[], object]
    count: int
    slow: bool = False
    """Time it just once."""

    def milliseconds(self) -> float:
        return 1000 * seconds(self.work, 1) / self.count


def side_by_side(peer: Way, ours: Way, known: dict[Way, float]) -> tuple[float, float]:
    """The medians of three turns each, so that a busy moment of the machine falls on both."""
    if peer.slow and peer not in known:
        known[peer] = peer.milliseconds()
    turns = [(known.get(peer) or peer.milliseconds(), ours.milliseconds()) for _ in range(3)]
    return median(turn[0] for turn in turns), median(turn[1] for turn in turns)


Row = tuple[str, Way, Way]


def few_of(graphs: list[Data], count: int) -> list[Data]:
    stride = len(graphs) // count
    return sorted(graphs, key=lambda graph: graph.num_edges)[stride // 2 :: stride]


def graph_rows(name: str, count: int) -> Iterator[Row]:
    model, graphs, _ = INPUTS[name](count)
    peer, plugged = (explainer_of(model, way) for way in (pyg.GNNExplainer(100), ew.PyGAlgorithm("gnnexplainer")))
    few, batch = few_of(graphs, 10), Batch.from_data_list(graphs)
    looped, together = Way(partial(one_by_one, peer, few), len(few)), Way(partial(batched, peer, batch), count)
    ours, default = (Way(partial(ew.explain, model, graphs, method=method), count) for method in ("gnnexplainer", None))
    yield f"GNNExplainer, {name}; PyG graph by graph", looped, ours
    yield f"GNNExplainer, {name}; PyG on one hand-made Batch", together, ours
    yield f"Default method, {name}; PyG's GNNExplainer graph by graph", looped, default
    if name == "molecules":
        for label, method in (("GNNExplainer", "gnnexplainer"), ("Default method", None)):
            calls = Way(lambda method=method: [ew.explain(model, graph, method=method) for graph in few], len(few))
            yield f"{label}, one molecule a call", looped, calls
        yield "GNNExplainer as a plug-in, one molecule a call", looped, Way(partial(one_by_one, plugged, few), len(few))
        yield "GNNExplainer as a plug-in, one Batch", together, Way(partial(batched, plugged, batch), count)


def node_rows(name: str, count: int, few: int) -> Iterator[Row]:
    model, graph, options = INPUTS[name](count)
    peer, plugged = (
        explainer_of(model, way, "node") for way in (pyg.GNNExplainer(100), ew.PyGAlgorithm("gnnexplainer"))
    )
    looped = Way(
        lambda: [peer(graph.x, graph.edge_index, index=node) for node in options["nodes"][:few]], few, slow=True
    )
    for label, method in (("GNNExplainer", "gnnexplainer"), ("Default method", None)):
        yield f"{label}, {name} nodes", looped, Way(partial(ew.explain, model, graph, method=method, **options), count)
    single = partial(plugged, graph.x, graph.edge_index, index=options["nodes"][0])
    yield f"GNNExplainer as a plug-in, one {name} node a call", looped, Way(single, 1)


def other_methods() -> Iterator[Row]:
    model, graphs, _ = INPUTS["molecules"](500)
    few, copied = few_of(graphs, 20), copy.deepcopy(model)

    def ours(method: ew.Method) -> Way:
        return Way(partial(ew.explain, model, graphs, method=method), len(graphs))

    def captum(name: str, **options: object) -> Way:
        return Way(partial(one_by_one, explainer_of(model, pyg.CaptumExplainer(name, **options)), few), len(few))

    yield "Gradients; Captum's Saliency", captum("Saliency"), ours(ew.Grad())
    theirs = captum("IntegratedGradients", n_steps=pyg_ways.STEPS, method="riemann_middle")
    yield (
        f"Integrated gradients, {pyg_ways.STEPS} steps; Captum",
        theirs,
        ours(ew.IntegratedGradients(steps=pyg_ways.STEPS)),
    )
    pgm = ew.PGMExplainer(samples=pyg_ways.SAMPLES, perturb="zero", candidates=pyg_ways.CANDIDATES)
    yield f"PGM-Explainer, {pyg_ways.SAMPLES} samples", Way(partial(pyg_ways.pgm, copied, few), len(few)), ours(pgm)
    # PGExplainer counts steps, not epochs: find how many it takes to see as many graphs as PyG does.
    seen = accumulate(map(len, Batches(Problem(model, graphs, Question()), ew.PGExplainer.batch_edges, seed=0)))
    steps = next(step for step, count in enumerate(seen, 1) if count >= pyg_ways.EPOCHS * len(graphs))
    fit = Way(partial(ew.PGExplainer(steps=steps).fit, model, graphs), len(graphs))
    yield (
        f"PGExplainer's training, {pyg_ways.EPOCHS} epochs",
        Way(partial(pyg_ways.pgexplainer, copied, few), len(few)),
        fit,
    )


def other_jobs(folder: Path) -> Iterator[Row]:
    model, graphs, _ = INPUTS["molecules"](2000)
    few, peer = few_of(graphs, 100), explainer_of(model, pyg.DummyExplainer())
    theirs, found = one_by_one(peer, few), ew.explain(model, graphs, method="random")
    evaluate = Way(partial(ew.evaluate, model, graphs, found), 6 * len(graphs))  # with five random rankings
    yield "Fidelity of an explanation", Way(lambda: [pyg.fidelity(peer, one) for one in theirs], len(few)), evaluate
    adding = Way(lambda: [add_random_edge(graph.edge_index, 0.1) for graph in few], len(few))
    yield (
        "Adding 10% edges to a molecule",
        adding,
        Way(partial(ew.corrupt, graphs, "flip", ratio=0.1, mode="add"), 2000),
    )
    path = molecule_file("csv", 2000, folder)
    yield (
        "Reading a SMILES",
        Way(lambda: [*map(from_smiles, pd.read_csv(path).smiles)], 2000),
        Way(partial(ew.read, path), 2000),
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # pgmpy warns at each of PyG's tests
    times: dict[Way, float] = {}
    table = {}
    with tempfile.TemporaryDirectory() as folder:
        groups = (
            graph_rows("molecules", 500),
            graph_rows("DD", 100),
            node_rows("Cora", 200, 5),
            node_rows("Facebook", 200, 1),
        )
        for group in (*groups, other_methods(), other_jobs(Path(folder))):
            for name, *ways in (row for row in group if "".join(sys.argv[1:]) in row[0]):
                peer, ours = side_by_side(*ways, times)
                table[name] = {"Peer, ms each": peer, "edgewise, ms each": ours, "Times faster": peer / ours}
    show(pd.DataFrame(table).T.rename_axis("Work"))
