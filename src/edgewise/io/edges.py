"""A table of edges as `edge_index` and `edge_attr`."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from torch_geometric.utils import coalesce

from edgewise.errors import InputError
from edgewise.io import names
from edgewise.io.loaded import Encoding
from edgewise.io.numbers import numbers
from edgewise.io.options import Options
from edgewise.io.table import Table, mapped


@dataclass(frozen=True)
class EdgeList:
    table: Table
    source: str
    destination: str
    directed: bool = False

    def node_ids(self) -> list[str]:
        """In the order of their first mention in a whole row."""
        ends = np.stack([self.table[self.source], self.table[self.destination]], axis=1)
        whole = (ends != "").all(1) & ~self.table.cells.index.isin(list(self.table.errors))
        return pd.unique(ends[whole].ravel()).tolist()


@dataclass(frozen=True)
class Edges:
    edge_index: torch.Tensor
    edge_attr: torch.Tensor | None
    encoding: Encoding
    problems: list[str]
    notes: list[str]


def read_edges(given: EdgeList, ids: pd.Index, options: Options) -> Edges:
    table = given.table
    ends = np.stack(
        [ids.get_indexer(pd.Index(table[column], dtype=object)) for column in (given.source, given.destination)]
    )
    errors = dict(table.errors)
    for end, found in zip((given.source, given.destination), ends):
        for row, cell in table[end][found < 0].items():
            errors.setdefault(row, f"There is no node {cell!r}." if cell else f"The edge has no {end}.")
    problems = [f"{table.where(row)}: {errors[row]}" for row in sorted(errors)]
    if 2 * len(errors) > len(table):
        raise InputError(
            f"{len(errors):,} of {len(table):,} edges cannot be read. {problems[0]} Check the options id, source "
            "and destination."
        )
    good = ~table.cells.index.isin(list(errors))

    one_way = _one_way(given, options)[good]
    remarks: list[str] = []
    column = _weight_column(given, options, remarks)
    weights = np.ones(len(table)) if column is None else _weights(table, column, options, problems)
    ends, weights = ends[:, good], weights[good]
    mirrored = ~one_way & (ends[0] != ends[1])
    listed = torch.from_numpy(np.concatenate([ends, ends[::-1, mirrored]], axis=1))
    edge_index, total = coalesce(listed, torch.from_numpy(np.r_[weights, weights[mirrored]]), len(ids))

    if column is not None and not options.like and not options.weight and np.ptp(weights) == 0:
        column = None
    # Amounts span orders of magnitude, and a network learns badly from those.
    edge_attr = None if column is None else (total.sign() * total.abs().log1p()).float().unsqueeze(1)
    directed = bool(one_way.any())
    notes = [f"Edges are {'directed' if directed else 'undirected'}" + (f", with {column!r}." if column else ".")]
    if edge_index.size(1) < listed.size(1):
        notes.append("Edges that are listed more than once were merged.")
    if len(lonely := ids[np.bincount(ends.ravel(), minlength=len(ids)) == 0]):
        notes.append(f"Nodes without an edge: {len(lonely):,}, such as {lonely[-1]!r}.")
    encoding = {"directed": directed, "direction": _forced(options), "weight": column}
    return Edges(edge_index, edge_attr, encoding, problems, notes + remarks)


def weights_of(edge_attr: torch.Tensor) -> torch.Tensor:
    """The weights that `read_edges` made these features from."""
    return (edge_attr.sign() * edge_attr.abs().expm1())[:, 0]


def _forced(options: Options) -> bool | None:
    """The caller's choice of direction, now or for the earlier file."""
    if options.directed is None and options.like:
        return options.like["direction"] if options.like["directed"] else False
    return options.directed


def _one_way(given: EdgeList, options: Options) -> np.ndarray:
    """For each row, whether the edge is directed. Gephi says so in a column called Type."""
    if (forced := _forced(options)) is not None:
        return np.full(len(given.table), forced)
    column = given.table.find("type")
    stated = mapped(given.table[column], str.casefold) if column else pd.Series("", given.table.cells.index)
    default = given.directed or (given.table.unit == "row" and bool(options.like))
    return np.where(stated.isin(("directed", "undirected", "mutual")), stated == "directed", default)


def _weight_column(given: EdgeList, options: Options, notes: list[str]) -> str | None:
    table = given.table
    if options.like and options.like["weight"] is None:
        return None
    if options.weight:
        return table.require(options.weight)
    unnamed = table.columns[2:] if not table.headed and len(table.columns) == 3 else []
    column = table.find(*([options.like["weight"]] if options.like else []), *names.WEIGHTS, *unnamed)
    if column is not None and column not in (given.source, given.destination):
        if numbers(table, column, options.decimal).notna().any():
            return column
        notes.append(f"Column {column!r} holds no plain numbers, so edges have no weights.")
    if options.like:
        raise InputError(f"{table.origin} lacks the model's edge weights, {options.like['weight']!r}. Set weight.")
    return None


def _weights(table: Table, column: str, options: Options, problems: list[str]) -> np.ndarray:
    values = numbers(table, column, options.decimal)
    problems += table.unread(column, values.isna(), "a number, so the edge weighs 1")
    return values.fillna(1).to_numpy()
