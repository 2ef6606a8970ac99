"""`evaluate`: several methods on the user's model, with and without noise, and which one to use."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from edgewise.corruptions import corrupt
from edgewise.errors import UnsupportedError
from edgewise.metrics import evaluate
from edgewise.pipeline import fitting, own
from edgewise.pipeline.progress import status
from edgewise.pipeline.study import Study

USUAL_METHODS = ("edgewise", "vinfor", "gnnexplainer", "pgexplainer", "ig", "gradcam")
USUAL_GRAPHS, USUAL_NODES = 100, 30
_BUDGET, _NODE_BUDGET = 0.3, 10
"""A node's reach can hold thousands of edges, and no one would read 30% of them."""
_BASELINE, _NOISY = "random", "F_NS with noise"


@dataclass(frozen=True)
class Comparison:
    table: pd.DataFrame
    """A row per method, the best first, and then the random baseline."""
    refused: dict[str, str]
    budget: float
    advice: str


def compare(study: Study, items: list[int], methods: Sequence[str], budget: float | None, noise: float) -> Comparison:
    """All methods get subgraphs of one size, so one random baseline serves them all."""
    asked = dict.fromkeys(name if own.names_code(name) else name.strip().lower() for name in methods)
    names = [name for name in asked if name != _BASELINE] or [*USUAL_METHODS]
    for name in names:
        own.method(name)  # a misspelt name should not come to light after minutes of work
    budget = (_NODE_BUDGET if study.network else _BUDGET) if budget is None else budget
    graphs = study.instances(items)[0]
    noisy = corrupt(graphs, "flip", ratio=noise, seed=study.seed) if noise else None
    found, under_noise, seconds, refused = {}, {}, {}, {}
    for name in names:
        try:
            with status(f"Explaining with {name}"):
                explainer, start = fitting.explainer(study, name, budget), time.perf_counter()
                clean = explainer(study, items)
                seconds[name] = time.perf_counter() - start
                if noisy:
                    under_noise[name] = explainer(study, items, noisy)
                found[name] = clean
        except UnsupportedError as error:
            refused[name] = str(error)
    if not found:
        raise UnsupportedError(" ".join(refused.values()))
    with status("Measuring"):
        table = evaluate(study.model, graphs, found, seed=study.seed)
        if noisy:
            table[_NOISY] = evaluate(study.model, noisy, under_noise, seed=study.seed)["F_NS"]
    table["seconds"] = pd.Series(seconds)
    merit = table.filter(["F_NS", _NOISY]).mean(axis=1)
    ranked = merit[[*found]].sort_values(ascending=False, kind="stable")
    table = table.loc[[*ranked.index, *table.index.difference(ranked.index)]]
    return Comparison(table, refused, budget, recommend(ranked, merit[_BASELINE], len(items)))


def recommend(ranked: pd.Series, baseline: float, count: int) -> str:
    """`ranked` is each method's mean F_NS, the highest first, on `count` instances."""
    margin = math.sqrt(0.5 / count)  # the most that the standard error of a difference of two shares can be
    if ranked.empty or not ranked.iloc[0] > baseline + margin:
        return (
            f"No method is clearly better than random edges (by more than {margin:.2f}), so none is recommended. The "
            "model may rest on node features more than on edges. Try another --budget, or a higher --limit."
        )
    best, others = ranked.index[0], ranked.iloc[1:]
    advice = f"Recommended: --method {best}. Its mean F_NS is {ranked.iloc[0]:.2f}, against {baseline:.2f} at random."
    if close := [*others.index[others > ranked.iloc[0] - margin]]:
        advice += f" Too close to tell from it on {count} cases: {', '.join(close)}."
    return advice
