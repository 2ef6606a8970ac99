"""SubgraphX, ReFine and RG-Explainer at their defaults: time and quality, beside a random ranking."""

import time

import pandas as pd
from common import ba_3motifs, mutagenicity, show

import edgewise as ew

GRAPHS = 40


def main() -> None:
    for title, (model, train, _, test) in (("Mutagenicity", mutagenicity()), ("BA-3Motifs", ba_3motifs())):
        graphs, found, times = test[:GRAPHS], {}, {}
        for method in (ew.SubgraphX(), ew.ReFine(), ew.RGExplainer()):
            start = time.perf_counter()
            ready = method if isinstance(method, ew.SubgraphX) else method.fit(model, train)
            fitted = time.perf_counter()
            found[method.name] = ew.explain(model, graphs, method=ready, budget=0.3, drop_isolated=True)
            times[method.name] = {"fit, s": fitted - start, "ms a graph": 1e3 * (time.perf_counter() - fitted) / GRAPHS}
        table = ew.evaluate(model, graphs, found)[["AUC", "P_S", "P_N", "F_NS"]]
        show(table.join(pd.DataFrame(times).T).astype(object).fillna("").rename_axis(title))


if __name__ == "__main__":
    main()
