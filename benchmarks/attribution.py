"""Quality of the attribution methods: python benchmarks/attribution.py"""

import pandas as pd
from common import Setting, ba_3motifs, mutagenicity, show
from torch_geometric.data import Data

import edgewise as ew

JUDGED = 60


def quality(setting: Setting, graphs: list[Data]) -> pd.DataFrame:
    variants = [ew.GradCAM(layer=True), ew.IntegratedGradients(squared=True)]
    runs = [
        ew.explain(setting.model, graphs[:JUDGED], method=method, background=setting.train, budget=0.3)
        for method in ["grad", "gradcam", "ig", *variants, "attention", "eigsearch", "shapley", "pgm"]
    ]
    return ew.evaluate(setting.model, graphs[:JUDGED], {found[0].method: found for found in runs})[["AUC", "F_NS"]]


if __name__ == "__main__":
    molecules, motifs = mutagenicity(), ba_3motifs()
    mutagens = [graph for graph in molecules.test if graph.y == 0 and graph.edge_truth.any()]
    table = quality(molecules, mutagens).add_prefix("Mutagenicity ")
    show(table.join(quality(motifs, motifs.test)[["AUC"]].add_prefix("BA-3Motifs ")).rename_axis("Method"))
