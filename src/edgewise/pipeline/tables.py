"""The tables that `explain` writes."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
import torch
import torch.nn.functional as F
from torch import Tensor

from edgewise.core import Explanation
from edgewise.core.tables import edge_columns
from edgewise.pipeline.cells import figure
from edgewise.pipeline.labels import label_matrix
from edgewise.pipeline.study import Study

Columns = Mapping[str, Any]
"""A small table: lists or arrays of one length."""


def joined(study: Study, items: Sequence[int], parts: Sequence[Columns]) -> pd.DataFrame:
    """The parts one under another, each line after the row number and id of the graph or node that it is about."""
    sizes = [len(next(iter(part.values()))) for part in parts]
    columns: dict[str, Any] = {}
    for name in dict.fromkeys(name for part in parts for name in part):
        cells: list[Any] = [part[name] if name in part else [None] * size for part, size in zip(parts, sizes)]
        arrays = all(isinstance(one, np.ndarray) for one in cells)
        columns[name] = np.concatenate(cells) if arrays else pd.Series([*chain(*cells)], dtype=object)
    return study.rows.loc[np.repeat(items, sizes)].reset_index(drop=True).assign(**columns)


def edges(study: Study, one: Explanation) -> Columns:
    """What `edges.csv` says about an explanation. A network's edges go by the user's ids, with the names beside."""
    table = edge_columns(one)
    numbers = table.pop("edge_id")
    if not study.network or study.node_names is None:
        return table
    source, target = (study.node_ids[ends] for ends in one.graph.edge_index.cpu().numpy()[:, numbers])
    names = {"source_name": table.pop("source"), "target_name": table.pop("target")}
    return {"source": source, "target": target} | names | table


def verdict(study: Study, one: Explanation, edges: Columns) -> dict[str, Any]:
    """What `predictions.csv` says about an explanation, given its `edges`."""
    word = "prediction" if one.task == "regression" else "probability"
    cells: dict[str, Any] = {
        "sufficient": one.sufficient,
        "necessary": one.necessary,
        f"{word}_kept": figure(one.value_kept),
        f"{word}_removed": figure(one.value_removed),
        "subgraph_edges": int(edges["in_subgraph"].sum()),
        "scored_edges": len(edges["score"]),
    }
    if one.suspects is not None:
        without = study.names.of_prediction(one.task, one.prediction_without_suspects) if len(one.suspects) else None
        cells |= {"suspect_edges": int(edges["suspect"].sum()), "prediction_without_suspects": without}
    return cells


def predictions(study: Study, verdicts: dict[int, dict[str, Any]]) -> pd.DataFrame:
    """A line per input row, in order. A row that was not chosen has no verdict, and a bad one has only its error."""
    chosen, each = _predicted(study, study.outputs())
    judged = pd.DataFrame([*verdicts.values()], index=[*verdicts])
    # Nullable types keep counts whole in a column with empty cells.
    by_item = pd.concat([_labels(study), chosen, judged, each], axis=1).convert_dtypes()
    rows = study.data.rows.reset_index(drop=True)
    return pd.concat([rows[["row", "id"]], by_item.reindex(rows["item"]).reset_index(drop=True), rows.error], axis=1)


def _labels(study: Study) -> pd.DataFrame:
    """What the input itself says about each item."""
    table = pd.DataFrame(index=range(len(study)))
    if study.data.kind == "molecules":
        table["smiles"] = [getattr(graph, "smiles", None) for graph in study.graphs]
    if study.network and study.node_names is not None:
        table["name"] = study.node_names
    if study.trained and study.graphs[0].y is not None and (labels := label_matrix(study.data)).size(1) == 1:
        table["actual"] = [study.names.of_prediction(study.question["task"], y) for y in labels[:, 0].tolist()]
    return table


def _predicted(study: Study, outputs: Tensor) -> tuple[pd.DataFrame, pd.DataFrame]:
    """For each item, the prediction that is explained; and where the model has several, all of them."""
    task, target, names = study.question["task"], study.question["target"], study.names
    if task in ("binary", "multiclass"):
        values = (F.pad(outputs, (1, 0)) if task == "binary" else outputs).softmax(1)
    else:
        values = outputs if task == "regression" else outputs.sigmoid()
    best = values.argmax(1) if task == "binary" else outputs.argmax(1)
    column = best if target is None else torch.full_like(best, target)
    value = values.gather(1, column[:, None])[:, 0]
    table: dict[str, Any]
    if task in ("binary", "multiclass"):
        table = {"prediction": [*map(names.of_class, best.tolist())], "probability": _figures(value)}
        return pd.DataFrame(table if target is None else table | {"explained": names.of_class(target)}), pd.DataFrame()
    if task == "regression":
        table, word = {"prediction": _figures(value)}, "predicted"
    else:
        table = {"prediction": (value > 0.5).long().tolist(), "probability": _figures(value.maximum(1 - value))}
        word = "probability of"
    if outputs.size(1) == 1:
        return pd.DataFrame(table), pd.DataFrame()
    each = {f"{word} {names.of_target(place)}": _figures(part) for place, part in enumerate(values.T)}
    return pd.DataFrame({"explained": [*map(names.of_target, column.tolist())], **table}), pd.DataFrame(each)


def _figures(values: Tensor) -> list[float]:
    return [*map(figure, values.tolist())]
