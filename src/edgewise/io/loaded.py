"""What every reader returns."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from torch_geometric.data import Data

Encoding = dict[str, Any]


@dataclass(repr=False, eq=False)
class Loaded:
    """Graphs, with the place of each in the user's file.

    Attributes:
        kind: "molecules", "graphs", or "network": one graph whose nodes are the examples.
        graphs: The good rows' graphs, in order; for a network, the one graph.
        rows: One line per input row or node: its `row` in the file, its `id`, its `item` (position in `graphs`,
            or node number; -1 if bad) and its `error` ("" if good).
        problems: Bad edges and cells, which have no line in `rows`.
        encoding: How features and labels were made, as plain JSON values. Pass it to `read` as `like`.
        notes: The choices that the reader made, in sentences.
        columns: The columns that `target` could name.
    """

    kind: str
    graphs: list[Data]
    rows: pd.DataFrame
    problems: list[str]
    encoding: Encoding
    notes: list[str] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)

    def without(self, errors: dict[int, str]) -> Self:
        """The same rows, of which those with these graphs are now bad, for these causes."""
        good = [item for item in range(len(self.graphs)) if item not in errors]
        old, places = self.rows["item"], {item: place for place, item in enumerate(good)}
        items, causes = old.map(places).fillna(-1).astype(int), old.map(errors).fillna(self.rows.error)
        return replace(self, graphs=[self.graphs[i] for i in good], rows=self.rows.assign(item=items, error=causes))

    def __repr__(self) -> str:
        good = int((self.rows["item"] >= 0).sum())
        what = "nodes" if self.kind == "network" else self.kind
        return f"<Loaded: {good:,} {what}, {len(self.rows) - good:,} bad rows, {len(self.problems):,} other problems>"


def list_rows(numbers: Sequence[int] | pd.Index, ids: Sequence[str], errors: Sequence[str]) -> pd.DataFrame:
    good = np.array([not error for error in errors], dtype=bool)
    items = np.where(good, good.cumsum() - 1, -1)
    return pd.DataFrame({"row": list(numbers), "id": list(ids), "item": items, "error": list(errors)})
