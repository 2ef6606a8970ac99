"""Every method's subgraphs on corrupted Mutagenicity, with and without the search.

python benchmarks/default_subgraphs.py [METHOD ...]
"""

import sys
from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd
import torch
from common import mutagenicity, show
from torch import Tensor

import edgewise as ew

BUDGET = 0.3


@dataclass(frozen=True, kw_only=True)
class Again(ew.Method):
    """Hands back scores that are known, so that slow methods run once."""

    found: Iterator[ew.Explanation]

    def score(self, game: ew.Game, context: ew.Context) -> Tensor:
        return torch.cat([next(self.found).edge_scores for _ in range(len(game))])[game.graphs.leader]


model, train, _, test = mutagenicity()
clean = [graph.clone() for graph in test[:100]]
for graph in clean:
    graph.edge_truth &= graph.y == 0  # NO2 and NH2 groups explain mutagens only
versions = {
    "clean": ew.corrupt(clean, "flip", ratio=0),
    "20% noise": ew.corrupt(clean, "flip", ratio=0.2),
    "GRABNEL 5%": ew.corrupt(clean, "grabnel", ratio=0.05, model=model),
    "GRABNEL 10%": ew.corrupt(clean, "grabnel", ratio=0.1, model=model),
}

f_ns, others = {}, {}
for name in sys.argv[1:] or ew.METHODS:
    method = ew.METHODS[name]()
    method = method.fit(model, train) if hasattr(method, "fit") else method
    plain, searched = {}, {}
    for version, graphs in versions.items():
        plain[version] = ew.explain(model, graphs, method=method, background=train, budget=BUDGET, search=False)
        again = Again(found=iter(plain[version]))
        searched[version] = ew.explain(model, graphs, method=again, budget=BUDGET, search=True)
    for label, found in {"": plain, " + search": searched}.items():
        tables = {
            version: ew.evaluate(model, graphs, found[version], clean=found["clean"], metrics=["robust-fidelity"]).iloc[
                0
            ]
            for version, graphs in versions.items()
        }
        f_ns.setdefault(name, {}).update({version + label: tables[version].F_NS for version in [*versions][1:]})
        others[name + label] = {
            "precision": tables["clean"]["precision"],
            **tables["clean"].filter(like="robust").to_dict(),
            **tables["20% noise"][["injected left out", "clean match"]].to_dict(),
            "injected named": tables["GRABNEL 10%"]["injected named"],
        }
for rows in (f_ns, others):
    show(pd.DataFrame.from_dict(rows, orient="index").rename_axis("method"))
