"""Compute what the store lacks, and gather a record for every cell."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import pandas as pd
import torch

from edgewise.bench.cells import Cell
from edgewise.bench.plan import Planned
from edgewise.bench.spec import METRICS
from edgewise.bench.store import Store, digest
from edgewise.bench.subjects import Subject
from edgewise.errors import EdgewiseError
from edgewise.pipeline.progress import counted
from edgewise.workers import Pool

Values = dict[str, Any]
NOT_RUN = "not run"


def cause(error: Exception) -> str:
    return str(error) if isinstance(error, EdgewiseError) else f"{type(error).__name__}: {error}"


@contextmanager
def one_thread() -> Iterator[None]:
    """CPU time then compares between machines, and results do not depend on the workers."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


@one_thread()
def _attempt(store: Store, work: Subject | Cell) -> Values:
    try:
        return work.describe(store) if isinstance(work, Subject) else work.measure(store)
    except Exception as error:  # the user's method may raise anything, and the other cells go on
        return {"error": cause(error)}


def _kind(work: Subject | Cell) -> str:
    return "subjects" if isinstance(work, Subject) else "cells"


@dataclass
class Runner:
    """A failure is not stored, so the next run tries again."""

    store: Store
    pool: Pool
    _failures: dict[str, Values] = field(default_factory=dict)

    def _known(self, work: Subject | Cell) -> Values | None:
        return self._failures.get(digest(work.key)) or self.store.read(_kind(work), work.key)

    def _missing(self, works: list[Any]) -> list[Any]:
        return [*{digest(work.key): work for work in works if not self._known(work)}.values()]

    def _finish(self, text: str, *waves: list[Any]) -> None:
        def finished() -> Iterator[list[Any]]:
            for works in filter(None, waves):
                for place, values in self.pool.map(partial(_attempt, self.store), works):
                    if "error" in values:
                        self._failures[digest(works[place].key)] = values
                    else:
                        self.store.write(_kind(works[place]), works[place].key, values)
                    yield [place]

        list(counted(finished(), text, sum(map(len, waves))))

    def complete(self, text: str, plan: list[Planned]) -> None:
        self._finish("Models", self._missing([one.cell.sample.subject for one in plan]))
        ready = [one.cell for one in plan if digest(one.cell.sample.subject.key) not in self._failures]
        missing = self._missing(ready)
        # One cell of each fit goes first, so that no two workers fit the same explainer.
        leaders = {digest(cell.fit_key): cell for cell in missing}
        self._finish(text, [*leaders.values()], [cell for cell in missing if leaders[digest(cell.fit_key)] is not cell])

    def cells(self, plan: list[Planned]) -> pd.DataFrame:
        """A row for each cell, with the same columns whatever failed."""
        rows = []
        for one in plan:
            sample = one.cell.sample
            values = self._known(one.cell) or self._failures.get(digest(sample.subject.key)) or {"error": NOT_RUN}
            place = {"data": one.data, "condition": one.condition, "method": one.label, "seed": sample.seed}
            rows.append(place | {"error": ""} | values)
        figures = ["instances", *METRICS, "seconds", "fit seconds"]
        table = pd.DataFrame(rows, columns=["data", "condition", "method", "seed", *figures, "error"])
        return _with_drops(table.astype(dict.fromkeys(figures, float) | {"instances": "Int64"}))

    def models(self, plan: list[Planned]) -> pd.DataFrame:
        subjects = dict.fromkeys((one.data, one.cell.sample.subject) for one in plan)
        rows = [{"data": data} | (self._known(subject) or {"error": NOT_RUN}) for data, subject in subjects]
        columns = ["data", "graphs", "model", "test metric", "test score", "instances"]
        return pd.DataFrame([row for row in rows if "error" not in row], columns=columns).drop_duplicates()


def _with_drops(cells: pd.DataFrame) -> pd.DataFrame:
    """V-InfoR's performance drop: F_NS when clean, less F_NS here."""
    same = ["data", "method", "seed"]
    clean = cells[same].merge(cells[cells.condition == "clean"].drop_duplicates(same), how="left", on=same)
    return cells.assign(**{"F_NS drop": (clean["F_NS"] - cells["F_NS"]).where(cells.condition != "clean")})
