"""`explain`: explanations a chunk at a time, each saved as it is done, and then the tables and the report."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from edgewise.graph.listing import runs
from edgewise.pipeline import resuming, tables
from edgewise.pipeline.outputs import in_the_way
from edgewise.pipeline.progress import counted, status
from edgewise.pipeline.study import Study
from edgewise.storage import SUFFIX, load, save, write_csv

REPORT, PREDICTIONS, EDGES, EXPLANATIONS = "report.html", "predictions.csv", "edges.csv", "explanations"
OUTPUTS = (REPORT, PREDICTIONS, EDGES, f"{EXPLANATIONS}/part-*{SUFFIX}", resuming.RECORD)
USUAL_NODES = 100
_CHUNK_GRAPHS, _CHUNK_EDGES, _CHUNK_NODES = 500, 50_000, 25


@dataclass(frozen=True)
class Outcome:
    resumed: int
    """How many explanations an earlier run had saved."""
    verdicts: Counter[tuple[bool, bool]]
    """By whether the subgraph is sufficient, and necessary."""
    suspected: int


def check_folder(folder: Path, overwrite: bool, inputs: list[Path]) -> None:
    """Refuse a taken folder before the input is read."""
    in_the_way(folder, OUTPUTS, overwrite or resuming.unfinished(folder) is not None, inputs)


def chunks(study: Study, items: list[int]) -> list[list[int]]:
    if study.network:
        return [*runs(items, lambda _: 1, _CHUNK_NODES)]
    return [*runs(items, lambda item: max(study.graphs[item].num_edges, _CHUNK_EDGES // _CHUNK_GRAPHS), _CHUNK_EDGES)]


def explain(
    study: Study, items: list[int], folder: Path, *, method: str, budget: float | None = None, overwrite: bool = False
) -> Outcome:
    with status("Preparing the method"):
        ready = study.method(method)
        identity = resuming.identity(study, items, {"method": ready.name, "budget": repr(budget)})
        study.explain(ready, items[:1], budget)  # a method that refuses this model must not cost the earlier results
    resuming.begin(folder, identity, OUTPUTS, overwrite)
    parts = {chunk[0]: folder / EXPLANATIONS / f"part-{n:06}{SUFFIX}" for n, chunk in enumerate(chunks(study, items))}
    left = [chunk for chunk in chunks(study, items) if not parts[chunk[0]].exists()]
    resumed = len(items) - sum(map(len, left))
    for chunk in counted(left, "Explaining", len(items), resumed):
        save(study.explain(ready, chunk, budget), parts[chunk[0]])

    verdicts: dict[int, dict[str, Any]] = {}

    def edge_tables() -> Iterator[pd.DataFrame]:
        for chunk in counted(chunks(study, items), "Writing the tables", len(items)):
            found = load(parts[chunk[0]])
            frames = [one.to_frame() for one in found]
            verdicts.update((item, tables.verdict(study, one, edges)) for item, one, edges in zip(chunk, found, frames))
            yield tables.edge_table(study, chunk, frames)

    # These files may be left from an attempt that was interrupted at this stage.
    write_csv(edge_tables(), folder / EDGES, overwrite=True)
    write_csv(tables.predictions(study, verdicts), folder / PREDICTIONS, overwrite=True)
    saved = counted(map(load, parts.values()), "Writing the report", len(items))
    about = f": {len(items):,} of {len(study):,}" if len(items) < len(study) else ""
    study.report((one for found in saved for one in found), folder / REPORT, about)
    resuming.finish(folder, identity)
    counts = Counter((cells["sufficient"], cells["necessary"]) for cells in verdicts.values())
    return Outcome(resumed, counts, sum(bool(cells.get("suspect_edges")) for cells in verdicts.values()))
