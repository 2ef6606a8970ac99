"""What every method must get right. The oracle here uses PyG's own deletion, and none of edgewise's."""

from collections.abc import Iterable
from typing import Any

import pandas as pd
import torch
from torch import Tensor, nn

from edgewise.api import explain
from edgewise.conformance.zoo import ZOO, Case, batch_of_one
from edgewise.core import Explanation
from edgewise.errors import UnsupportedError
from edgewise.parts.method import Method

_BUDGET = 0.4


def run(method: str | Method, cases: Iterable[str] = ZOO) -> pd.Series:
    """For each case: "masks" or "deletion" if the method is right, "refused", or "WRONG: " and the reason."""
    results = {}
    for name in cases:
        try:
            results[name] = check(method, ZOO[name])
        except Exception as error:
            results[name] = f"WRONG: {type(error).__name__}: {error}"
    return pd.Series(results)


def check(method: str | Method, case: Case) -> str:
    """The path that the method took, or "refused". Raises AssertionError if a result is wrong."""
    model, graphs = case.build()
    before = {name: value.clone() for name, value in model.state_dict().items()}
    options: dict[str, Any] = {"method": method, "budget": _BUDGET, **case.options}
    try:
        found = explain(model, graphs, **options)
    except UnsupportedError:
        return "refused"
    finally:
        unchanged = all(  # PyG leaves some unused weights uninitialised, and those can be NaN
            torch.allclose(value, before[name], 0, 0, equal_nan=True) for name, value in model.state_dict().items()
        )
        _require(unchanged and all(p.grad is None for p in model.parameters()), "the model was changed")
    options |= {"chunk_edges": 1, "search": False}
    for one, alone in zip(found, explain(model, graphs, **options), strict=True):
        same = torch.allclose(one.edge_scores, alone.edge_scores, rtol=1e-2, atol=1e-2)
        _require(same, f"the scores of {one} change with the chunk size, or from run to run")
        _check_verdict(one, model, case)
    return found[0].path


def _require(condition: object, message: str) -> None:
    if not condition:
        raise AssertionError(message)


def _check_verdict(found: Explanation, model: nn.Module, case: Case) -> None:
    graph = found.graph
    columns = torch.arange(int(graph.adj_t.to_dense().count_nonzero()) if "adj_t" in graph else graph.num_edges)
    inside, reached = torch.isin(columns, found.subgraph), torch.isin(columns, found.edge_ids)
    masks = torch.ones_like(inside), inside, ~inside, reached, torch.zeros_like(inside)
    whole, kept, removed, cropped, edgeless = (_oracle(model, case, found, keep) for keep in masks)
    _require(torch.allclose(whole, cropped, atol=1e-4), f"edges outside the reach of {found} change the output")
    excess = abs(len(found.subgraph) - _BUDGET * len(found.edge_ids))
    _require(excess <= 3 or hasattr(graph, "edge_types"), f"{found} is off budget")  # types differ in direction
    if found.task == "regression":
        values = [output[found.target] for output in (whole, kept, removed)]
        tolerance = max((values[0] - edgeless[found.target]).abs() / 2, 1e-5 * values[0].abs())
        same = [abs(value - values[0]) <= tolerance for value in values]
    else:
        if found.task != "multiclass":
            column = found.target if found.task == "multilabel" else 0
            whole, kept, removed = (torch.stack([0 * z[column], z[column]]) for z in (whole, kept, removed))
        _require(found.prediction == whole.argmax(), f"{found} has the wrong prediction")
        values = [output.softmax(0)[whole.argmax()] for output in (whole, kept, removed)]
        same = [output.argmax() == whole.argmax() for output in (whole, kept, removed)]
    stated = torch.tensor([found.value, found.value_kept, found.value_removed])
    _require(torch.allclose(stated, torch.stack(values).float(), atol=1e-4), f"{found} has the wrong values")
    _require((found.sufficient, found.necessary) == (bool(same[1]), not same[2]), f"{found} has the wrong verdict")


@torch.no_grad()
def _oracle(model: nn.Module, case: Case, found: Explanation, keep: Tensor) -> Tensor:
    for layer in model.modules():
        if getattr(layer, "cached", False):
            layer.cached = False  # type: ignore[assignment]
    link = found.index if found.level.name == "link" else None
    with torch.compiler.set_stance("force_eager"):
        output = case.call(model, batch_of_one(_delete(found.graph, keep), link))
    return output[found.index] if found.level.name == "node" else output.flatten()


def _delete(graph: Any, keep: Tensor) -> Any:
    if hasattr(graph, "edge_types"):
        parts = keep.split([store.num_edges for store in graph.edge_stores])
        return graph.edge_subgraph(dict(zip(graph.edge_types, parts)))
    if "adj_t" not in graph:
        return graph.edge_subgraph(keep)
    part, dense = graph.clone(), graph.adj_t.to_dense().clone()
    dense[tuple(dense.nonzero()[~keep].T)] = 0
    part.adj_t = dense if graph.adj_t.layout == torch.strided else dense.to_sparse(layout=graph.adj_t.layout)
    return part
