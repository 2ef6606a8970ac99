"""A network's `x`: columns of its node table, a file of lists, or else its structure.

Each block of features is described by a small dictionary. Making `x` needs only those, so a later file gets the
very same columns.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from edgewise.errors import InputError
from edgewise.io import feature_lists, files, names, structure
from edgewise.io.loaded import Encoding
from edgewise.io.numbers import numbers
from edgewise.io.options import Options
from edgewise.io.table import Table, category, is_missing, listed, mapped
from edgewise.io.targets import Labels

MAX_CATEGORIES = 32
MAX_VALUES = 100_000_000
_BOOKKEEPING = ("index", "row", "split", "fold", "set", "train", "test", "trainmask", "valmask", "testmask")
_DRAWING = ("x", "y", "z", "r", "g", "b", "size", "color", "colour")


@dataclass(frozen=True)
class Nodes:
    table: Table
    key: str
    name: str | None
    labels: Labels
    edge_index: torch.Tensor


@dataclass(frozen=True)
class Features:
    x: torch.Tensor
    encoding: list[Encoding]
    problems: list[str]
    notes: list[str]


def read_features(nodes: Nodes, options: Options) -> Features:
    paths = [Path(entry).expanduser() for entry in options.features if files.suffix(Path(entry)) == ".json"]
    if len(paths) > 1:
        raise InputError("The option features takes one JSON file at most.")
    ids = nodes.table[nodes.key].tolist()
    problems: list[str] = []
    notes: list[str] = []
    lists = feature_lists.read(paths[0], ids, problems) if paths else None
    blocks = options.like["features"] if options.like else _choose(nodes, lists, options, notes)
    width = sum(len(block.get("categories", "1")) for block in blocks)
    files.check_size(nodes.table.origin, width * len(ids), MAX_VALUES, "feature values")

    parts, encoding = [], []
    for block in blocks:
        if block["kind"] == "lists":
            if lists is None:
                raise InputError(f"The model's features came from {block['name']}. Set features to such a file.")
            values = feature_lists.values(lists, block)
        elif block["kind"] in structure.KINDS:
            values = structure.values(nodes.edge_index, ids, block)
        else:
            values = _column_values(nodes.table, block, options, problems)
        if block["kind"] != "category":
            block = block if options.like else block | _spread(values)
            values = np.nan_to_num((values - block["mean"]) / block["scale"]).clip(-1e6, 1e6)
        parts.append(values.astype(np.float32))
        encoding.append(block)
    notes.insert(0, f"Node features: {listed([block['name'] for block in blocks])}.")
    return Features(torch.from_numpy(np.concatenate(parts, axis=1)), encoding, problems, notes)


def _spread(values: np.ndarray) -> Encoding:
    known = np.ma.masked_invalid(values)
    scale = known.std(0).filled(1)
    return {"mean": known.mean(0).filled(0).tolist(), "scale": np.where(scale > 1e-9, scale, 1).tolist()}


def _choose(nodes: Nodes, lists: feature_lists.Lists | None, options: Options, notes: list[str]) -> list[Encoding]:
    table, ids = nodes.table, nodes.table[nodes.key].tolist()
    reserved = [nodes.key, nodes.name, *nodes.labels.columns]
    entries = [entry for entry in options.features if files.suffix(Path(entry)) != ".json"]
    entries = [part for entry in entries for part in ([entry] if table.find(entry) else entry.split(","))]
    kinds = [entry for entry in entries if entry in structure.KINDS and not table.find(entry)]
    blocks = [] if lists is None else [feature_lists.describe(lists)]
    if lists is not None:
        notes.append(f"The lists in {lists.origin} are read as {'tags' if 'tags' in blocks[0] else 'numbers'}.")
    for entry in (entry for entry in entries if entry not in kinds):
        for column in table.select([entry]):
            if column in reserved and "*" in entry:
                continue
            block = "it is the id, the name or the target" if column in reserved else _describe(table, column, options)
            if isinstance(block, str):
                raise InputError(f"Column {column!r} cannot be a feature: {block}.")
            blocks.append(block)
    for column in () if options.features else (column for column in table.columns if column not in reserved):
        block = _doubt(nodes, column, options) or _describe(table, column, options)
        if isinstance(block, str):
            notes.append(f"Column {column!r} is not a feature: {block}.")
        else:
            blocks.append(block)
    return blocks + [
        structure.describe(kind, nodes.edge_index, ids) for kind in kinds or (() if blocks else structure.KINDS)
    ]


def _categories(table: Table, column: str) -> pd.Series:
    return mapped(table[column], category).mask(is_missing(table[column]))


def _values(table: Table, column: str, options: Options) -> pd.Series:
    """Numbers, if most filled cells hold one, and else categories."""
    values = numbers(table, column, options.decimal)
    return values if 2 * values.count() > (~is_missing(table[column])).sum() else _categories(table, column)


def _describe(table: Table, column: str, options: Options) -> Encoding | str:
    """How to encode the column, or why it cannot be done."""
    cells = _values(table, column, options)
    if cells.nunique() + cells.isna().any() < 2:
        return "it is the same for every node"
    if cells.dtype.kind == "f":
        return {"kind": "number", "name": column}
    if cells.nunique() > MAX_CATEGORIES:
        return f"it has more than {MAX_CATEGORIES} different texts"
    if not options.features and 2 * cells.nunique() > max(cells.count(), 4):
        return "its texts hardly repeat"
    return {"kind": "category", "name": column, "categories": sorted(cells.dropna().unique())}


def _doubt(nodes: Nodes, column: str, options: Options) -> str | None:
    """Why a column that the user did not ask for might let the model cheat."""
    table, name = nodes.table, names.plain(column)
    if names.is_id(column) or names.is_name(column) or table[column].equals(table[nodes.key]):
        return "it identifies the nodes"
    if name in _BOOKKEEPING or (name in _DRAWING and table.unit == "node"):
        return "it describes the file or its drawing"
    if name in ("label", "class", "target") and nodes.labels.columns:
        return "it is named like a target"
    if is_missing(table[column]).mean() > 0.9:
        return "it is empty for nearly all nodes"
    values = _values(table, column, options)
    if len(values) > 4 and values.dtype.kind == "f" and (values % 1 == 0).all() and values.is_unique:
        counts_up = values.max() - values.min() == len(values) - 1 or values.is_monotonic_increasing
        if counts_up or values.min() >= 1e8:
            return "it numbers the nodes"
    if nodes.labels.y is not None:
        for target in nodes.labels.y.reshape(len(table), -1).T.numpy():
            if _restates(values, target):
                return "it restates the target"
    return None


def _restates(cells: pd.Series, target: np.ndarray) -> bool:
    """True of a class's name beside its code, a flag for one class, and a value in other units."""
    is_class = target.dtype.kind == "i"
    both = pd.DataFrame({"cell": cells.to_numpy(), "target": target})[target >= 0 if is_class else slice(None)].dropna()
    kinds = both.nunique()
    if len(both) < 4 or kinds.min() < 2:
        return False
    if not is_class and kinds["target"] > 2:
        return cells.dtype.kind == "f" and abs(both["cell"].rank().corr(both["target"].rank())) > 0.9999
    return 2 * kinds.max() <= len(both) and len(both.drop_duplicates()) == kinds.max()


def _column_values(table: Table, block: Encoding, options: Options, problems: list[str]) -> np.ndarray:
    column = table.find(block["name"])
    if column is None:
        raise InputError(
            f"The model needs the node column {block['name']!r}, which {table.origin} lacks. Give a table that has "
            "it as the option nodes."
        )
    if block["kind"] == "number":
        values = numbers(table, column, options.decimal).to_numpy()[:, None]
        bad, wanted = np.isnan(values[:, 0]), "a number"
    else:
        values = _categories(table, column).to_numpy(object)[:, None] == np.array(block["categories"], dtype=object)
        bad, wanted = ~values.any(1), "a value that the model knows"
    problems += table.unread(column, bad, f"{wanted}, so it counts as empty")
    return values
