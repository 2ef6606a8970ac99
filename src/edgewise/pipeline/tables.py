"""The tables that `explain` writes."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
import torch
import torch.nn.functional as F
from torch import Tensor

from edgewise.core import Explanation
from edgewise.pipeline.labels import label_matrix
from edgewise.pipeline.study import Study, figure


def edge_table(study: Study, items: Sequence[int], frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """The frames one under another, each line after the row number and id of the graph or node that it is about."""
    owners = study.rows.loc[pd.Index(items).repeat([*map(len, frames)])].reset_index(drop=True)
    filled = [frame for frame in frames if len(frame)] or frames[:1]
    return pd.concat([owners, pd.concat(filled, ignore_index=True)], axis=1)


def verdict(study: Study, one: Explanation, edges: pd.DataFrame) -> dict[str, Any]:
    """What `predictions.csv` says about an explanation, given its `to_frame`."""
    word = "prediction" if one.task == "regression" else "probability"
    cells: dict[str, Any] = {
        "sufficient": one.sufficient,
        "necessary": one.necessary,
        f"{word}_kept": figure(one.value_kept),
        f"{word}_removed": figure(one.value_removed),
        "subgraph_edges": int(edges["in_subgraph"].sum()),
        "scored_edges": len(edges),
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
    if study.network and (names := getattr(study.graphs[0], "node_names", None)) not in (None, [*study.rows.id]):
        table["name"] = names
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
