"""`explain`: explanations a part at a time, each saved as it is done, and then the tables and the report."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd

from edgewise.core import Explanation
from edgewise.core.wording import Names
from edgewise.pipeline import fitting, parts, resuming, tables
from edgewise.pipeline.progress import status
from edgewise.pipeline.study import Study
from edgewise.reports.cases import Case, describe
from edgewise.reports.writing import MAX_CASES
from edgewise.storage import write_csv
from edgewise.workers import Workers, executor

REPORT, PREDICTIONS, EDGES, EXPLANATIONS = "report.html", "predictions.csv", "edges.csv", "explanations"
OUTPUTS = resuming.Outputs((REPORT, PREDICTIONS, EDGES), parts=EXPLANATIONS, record="run.json")
USUAL_NODES = 100
Verdicts = dict[int, dict[str, Any]]


@dataclass(frozen=True)
class Outcome:
    resumed: int
    """How many explanations an earlier run had saved."""
    verdicts: Counter[tuple[bool, bool]]
    """By whether the subgraph is sufficient, and necessary."""
    suspected: int


def explain(
    study: Study,
    items: list[int],
    folder: Path,
    *,
    method: str,
    budget: float | None = None,
    workers: Workers = None,
    overwrite: bool = False,
) -> Outcome:
    verdicts: Verdicts = {}
    with executor(workers) as pool:
        with status("Preparing the method"):
            work = fitting.explainer(study, method, budget)
            study.check_works(partial(work, study), items)  # a refusal must not cost the earlier results
            plan = parts.plan(study, items, folder / EXPLANATIONS)
            identity = resuming.identity(study, plan, work.settings())
        OUTPUTS.begin(folder, identity, overwrite)
        resumed, errors = parts.complete(study, work, plan, pool, "Explaining")

        def edge_tables() -> Iterator[pd.DataFrame]:
            tables_of = partial(_tables, study.for_workers(model=False))
            for edges, found in parts.digest(tables_of, plan, pool, "Writing the tables"):
                verdicts.update(found)
                yield edges

        # These files may be left from an attempt that was interrupted at this stage.
        write_csv(edge_tables(), folder / EDGES, overwrite=True)
        write_csv(_predictions(study, verdicts, errors), folder / PREDICTIONS, overwrite=True)
        about = f": {len(verdicts):,} of {len(study):,}" if len(verdicts) < len(study) else ""
        cases_of = partial(_cases, study.names, not pool.is_here)
        cases = parts.digest(cases_of, plan, pool, "Writing the report")
        study.report(chain.from_iterable(cases), folder / REPORT, about)
    OUTPUTS.finish(folder, identity)
    counts = Counter((cells["sufficient"], cells["necessary"]) for cells in verdicts.values())
    return Outcome(resumed, counts, sum(bool(cells.get("suspect_edges")) for cells in verdicts.values()))


def _tables(study: Study, _: int, items: list[int], found: list[Explanation]) -> tuple[pd.DataFrame, Verdicts]:
    scored = [tables.edges(study, one) for one in found]
    verdicts = {item: tables.verdict(study, one, edges) for item, one, edges in zip(items, found, scored, strict=True)}
    return tables.joined(study, items, scored), verdicts


def _cases(names: Names, ahead: bool, start: int, _: list[int], found: list[Explanation]) -> list[Case]:
    """With `ahead`, those that the page is likely to show are drawn at once, to spare the driver."""
    cases = (describe(one, position, names) for position, one in enumerate(found, start))
    return [case.drawn() if ahead and case.position < MAX_CASES else case for case in cases]


def _predictions(study: Study, verdicts: Verdicts, errors: dict[int, str]) -> pd.DataFrame:
    """A row that could not be explained keeps its prediction, unless the model has none for it."""
    table, items = tables.predictions(study, verdicts), study.data.rows["item"].reset_index(drop=True)
    table.loc[items.isin(study.unanswered), table.columns.difference(["row", "id", "name", "actual", "error"])] = None
    return table.assign(error=items.map(errors | study.unanswered).fillna(table.error))
