"""GRABNEL beside random search, with the same edit and query budgets, on the test graphs."""

import time

import pandas as pd
from common import Setting, ba_3motifs, mutagenicity, show

import edgewise as ew

ATTACKS = {
    "random search": "random-search",
    "GRABNEL without surrogate": ew.Grabnel(batch=40),
    "GRABNEL": "grabnel",
}


def measure(setting: Setting, kind: str | ew.Grabnel, ratio: float) -> dict[str, float]:
    start = time.perf_counter()
    graphs = ew.corrupt(setting.test, kind, ratio=ratio, model=setting.model)
    seconds = time.perf_counter() - start
    each = pd.DataFrame(
        {
            "changed, %": 100 * graph.prediction_changed,
            "queries": graph.queries,
            "edits": (int(graph.edge_added.sum()) + graph.removed_edge_index.size(1)) / 2,
        }
        for graph in graphs
    )
    return {**each.mean(), "seconds": seconds}


if __name__ == "__main__":
    rows = {
        (f"{name} ({len(setting.test)})", f"{ratio:.0%}", attack): measure(setting, kind, ratio)
        for name, setting in (("Mutagenicity", mutagenicity()), ("BA-3Motifs", ba_3motifs()))
        for ratio in (0.05, 0.1)
        for attack, kind in ATTACKS.items()
    }
    show(pd.DataFrame(rows).T.rename_axis(["graphs", "budget", "attack"]), digits=1)
