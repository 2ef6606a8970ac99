"""`corrupt`: corrupted copies of the input, and how predictions and explanations moved."""

import warnings
from collections import Counter
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch_geometric.data import Data
from torch_geometric.utils import is_undirected

from edgewise.core import Explanation, Problem, Question
from edgewise.core.problem import own_torch_state
from edgewise.corruptions import corrupt
from edgewise.corruptions.corrupt import ATTACKS
from edgewise.errors import InputError
from edgewise.io.edges import weights_of
from edgewise.pipeline import fitting, parts, resuming, tables
from edgewise.pipeline.explaining import REPORT
from edgewise.pipeline.progress import status
from edgewise.pipeline.study import Study
from edgewise.storage import SUFFIX, load, save, write_csv
from edgewise.workers import Workers, executor

CHANGES, EDITS, COPIES = "changes.csv", "edits.csv", "corrupted-edges.csv"
BEFORE, AFTER = f"clean{SUFFIX}", f"corrupted{SUFFIX}"
_SCRATCH = "unfinished"
OUTPUTS = resuming.Outputs((REPORT, CHANGES, EDITS, COPIES, BEFORE, AFTER), _SCRATCH, f"{_SCRATCH}/run.json")
USUAL_GRAPHS, USUAL_NODES = 200, 30


def corrupt_and_explain(
    study: Study,
    items: list[int],
    folder: Path,
    *,
    kind: str,
    ratio: float,
    mode: str,
    method: str,
    budget: float | None = None,
    workers: Workers = None,
    overwrite: bool = False,
) -> pd.DataFrame:
    """Write the files, and return the table in `changes.csv`."""
    with executor(workers) as pool:
        with status("Preparing the method"):
            copies_of = partial(_copies, kind=kind, ratio=ratio, mode=mode)
            network = copies_of(study, items) if study.network else None
            explainer = fitting.explainer(study, method, budget)

            def work(study: Study, items: list[int]) -> list[Explanation]:
                """Two explanations per item: before and after."""
                versions = None, network or copies_of(study, items)
                return [*chain(*zip(*(explainer(study, items, graphs) for graphs in versions)))]

            with warnings.catch_warnings(action="ignore"):  # the work itself repeats them
                study.check_works(partial(work, study), items)
            plan = parts.plan(study, items, folder / _SCRATCH, passes=2)
            options = {"kind": kind, "ratio": ratio, "mode": mode} | explainer.settings()
        OUTPUTS.begin(folder, resuming.identity(study, plan, options), overwrite)
        errors = parts.complete(study, work, plan, pool, "Corrupting and explaining")[1]
    with status("Writing"):
        items, pairs = [item for item in items if item not in errors], load(folder / _SCRATCH)
        copies = network or [one.graph for one in pairs[1::2]]
        before, after = _as_one_call(pairs[::2], study.instances(items)[0]), _as_one_call(pairs[1::2], copies)
        moved = [_movement(study, *case) for case in zip(before, after, _changed(study, items, copies), strict=True)]
        changes = tables.joined(study, items, [{name: [cell] for name, cell in cells.items()} for cells in moved])
        # These files may be left from an attempt that was interrupted at this stage.
        save(before, folder / BEFORE, overwrite=True)
        save(after, folder / AFTER, overwrite=True)
        write_csv(changes, folder / CHANGES, overwrite=True)
        for name, describe in ((EDITS, _edits), (COPIES, _edge_list)):
            lines = [describe(study, graph) for graph in copies]
            table = pd.DataFrame(lines[0]) if study.network else tables.joined(study, items, lines)
            write_csv(table, folder / name, overwrite=True)
        study.report(after, folder / REPORT, f", corrupted ({kind}, {ratio:.0%})")
    OUTPUTS.discard_parts(folder)
    return changes


def _as_one_call(found: list[Explanation], graphs: list[Data]) -> list[Explanation]:
    """Each part numbers its graphs from 0, and has a copy of a network."""
    places = [place if one.level.name == "graph" else one.index for place, one in enumerate(found)]
    return [replace(one, index=place, graphs=graphs) for one, place in zip(found, places)]


def _copies(study: Study, items: list[int], kind: str, ratio: float, mode: str) -> list[Data]:
    options: dict[str, Any] = {}
    if kind in ATTACKS:
        if study.network:
            raise InputError("An attack needs one prediction per graph. For a network, use --kind flip or features.")
        untargeted = {"target": None} if study.question["task"] in ("binary", "multiclass") else {}
        options = study.question | untargeted | {"model": study.model}
    with study.naming(items), warnings.catch_warnings(record=True) as caught:
        copies = corrupt(study.instances(items)[0], kind, ratio=ratio, mode=mode, seed=study.seed, **options)
    for warning in caught:
        warnings.warn(study.by_row(str(warning.message), items), warning.category, stacklevel=2)
    return copies


def _changed(study: Study, items: list[int], copies: list[Data]) -> list[bool]:
    """By the same rule as the verdicts, which for a value or one of several labels is more than a comparison."""
    graphs, nodes = study.instances(items)
    with own_torch_state():
        clean, noisy = (Problem(study.model, each, Question(**study.question), nodes) for each in (graphs, copies))
        outputs = torch.stack(noisy.each(lambda _, game: [*game.whole], range(len(items))))
        return clean.each(lambda ids, game: game.aim.changed(outputs[ids]).tolist(), range(len(items)))


def _movement(study: Study, before: Explanation, after: Explanation, changed: bool) -> dict[str, Any]:
    old, new = (_pairs(one, one.subgraph) for one in (before, after))
    added = _pairs(after, after.edge_ids[after.graph.edge_added[after.edge_ids]])
    cells: dict[str, Any] = {"changed": changed}
    for when, one in (("before", before), ("after", after)):
        if one.task == "multilabel":
            cells[f"explained_{when}"] = study.names.of_target(one.target)
        cells[f"prediction_{when}"] = study.names.of_prediction(one.task, one.prediction)
        cells |= {f"sufficient_{when}": one.sufficient, f"necessary_{when}": one.necessary}
    cells["subgraph_overlap"] = round((old & new).total() / (old | new).total(), 3) if old | new else 1.0
    cells |= {"added_edges": added.total(), "added_in_subgraph": (added & new).total()}
    if after.suspects is not None:
        suspects = _pairs(after, after.suspects)
        cells |= {"suspect_edges": suspects.total(), "added_among_suspects": (added & suspects).total()}
    return cells


def _pairs(one: Explanation, columns: Tensor) -> Counter[tuple[int, ...]]:
    """Edges by their ends, since corruption renumbers the columns. An undirected edge counts once."""
    ends = one.graph.edge_index[:, columns]
    return Counter(zip(*ends[:, _once(ends, undirected=bool(one.edge_sides.any()))].tolist()))


def _once(ends: Tensor, undirected: bool) -> Tensor:
    return (ends[0] <= ends[1]) | (not undirected)


def _edits(study: Study, graph: Data) -> tables.Columns:
    edits = graph.edge_index[:, graph.edge_added], graph.removed_edge_index
    undirected = is_undirected(torch.cat([graph.edge_index, edits[1]], 1))
    added, removed = (_ids(study, graph)[ends[:, _once(ends, undirected)].numpy()] for ends in edits)
    nodes = _ids(study, graph)[graph.node_changed.numpy()] if "node_changed" in graph else []
    return {
        "source": [*added[0], *removed[0], *nodes],
        "target": [*added[1], *removed[1], *[None] * len(nodes)],
        "change": ["added"] * len(added[0]) + ["removed"] * len(removed[0]) + ["features"] * len(nodes),
    }


def _edge_list(study: Study, graph: Data) -> tables.Columns:
    listed = _once(graph.edge_index, is_undirected(graph.edge_index))
    table = dict(zip(("source", "target"), _ids(study, graph)[graph.edge_index[:, listed].numpy()]))
    if weight := study.data.encoding.get("weight"):
        table[weight] = weights_of(graph.edge_attr[listed]).numpy()
    return table


def _ids(study: Study, graph: Data) -> np.ndarray:
    """A network's own ids, so that its corrupted edge list goes with its node table."""
    return study.node_ids if study.network else np.array(getattr(graph, "node_names", range(graph.num_nodes)), object)
