"""Quality of SubgraphX, ReFine and RG-Explainer at their defaults, beside a random ranking."""

from common import ba_3motifs, mutagenicity, show

import edgewise as ew

GRAPHS = 40

for title, (model, train, _, test) in (("Mutagenicity", mutagenicity()), ("BA-3Motifs", ba_3motifs())):
    found = {
        name: ew.explain(model, test[:GRAPHS], method=name, background=train, budget=0.3, drop_isolated=True)
        for name in ("subgraphx", "refine", "rgexplainer")
    }
    show(ew.evaluate(model, test[:GRAPHS], found)[["AUC", "P_S", "P_N", "F_NS"]].rename_axis(title))
