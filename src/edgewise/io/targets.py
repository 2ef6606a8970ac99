"""Target columns as labels: classes, several yes-or-no labels, or values."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import torch

from edgewise.errors import InputError
from edgewise.io.loaded import Encoding
from edgewise.io.numbers import is_number, numbers
from edgewise.io.options import Options
from edgewise.io.table import Table, category, is_missing, listed, mapped, text

MAX_CLASSES = 1_000
_INTEGER_CLASSES = 20
_YES_OR_NO = {
    **dict.fromkeys(("0", "false", "no", "n", "f", "inactive", "negative", "neg"), 0.0),
    **dict.fromkeys(("1", "true", "yes", "y", "t", "active", "positive", "pos"), 1.0),
}


@dataclass
class Labels:
    """`y` has a row for each row of the table, or is None if the table has no target."""

    y: torch.Tensor | None
    encoding: Encoding
    columns: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


def read_labels(table: Table, options: Options) -> Labels:
    like = options.like if options.like and options.like["targets"] else None
    named = table.select(options.target)
    if like:
        encoding = {key: like[key] for key in ("task", "targets", "classes")}
        if named and len(named) != len(like["targets"]):
            raise InputError(f"The model's targets are {listed(like['targets'])}, but target names {listed(named)}.")
        places = [table.find(name) for name in like["targets"]]
        if named and set(named) != set(places):
            places = [*named]
    elif named:
        encoding, places = _choose(table, named, options), [*named]
    else:
        encoding, places = {"task": None, "targets": [], "classes": None}, []
    labels = Labels(None, encoding, [place for place in places if place is not None])
    if not labels.columns:
        return labels

    values = np.full((len(table), len(places)), np.nan)
    for position, column in enumerate(places):
        if column is not None:
            read, wanted = _encode(table, column, encoding, options.decimal)
            values[:, position] = read
            labels.problems += table.unread(column, read.isna(), f"{wanted}, so it counts as empty")
    if not like and (empty := np.isnan(values).all(0)).any():
        raise InputError(f"Column {named[empty.argmax()]!r} of {table.origin} has no {encoding['task']} labels.")
    y = torch.from_numpy(values)
    labels.y = y[:, 0].nan_to_num(-1).long() if encoding["task"] == "multiclass" else y.float()
    return labels


def _encode(table: Table, column: str, encoding: Encoding, decimal: str | None) -> tuple[pd.Series, str]:
    if encoding["task"] == "regression":
        return numbers(table, column, decimal), "a number"
    if encoding["task"] == "multilabel":
        return _keys(table, column, decimal).map(_YES_OR_NO).astype(float), "0 or 1"
    codes = {category(name): float(code) for code, name in enumerate(encoding["classes"])}
    if sorted(_YES_OR_NO.get(key, -1) for key in codes) == [0, 1]:
        codes = _YES_OR_NO  # a model trained on 0 and 1 can be checked against "no" and "yes"
    return _keys(table, column, decimal).map(codes).astype(float), f"one of {listed(encoding['classes'])}"


def _spellings(table: Table, column: str, decimal: str | None) -> pd.Series:
    """The filled cells, with 1, 1.0 and 1,0 made one."""
    cells, values = table[column], numbers(table, column, decimal)
    return cells.where(values.isna(), mapped(values, text)).mask(is_missing(cells), "")


def _keys(table: Table, column: str, decimal: str | None) -> pd.Series:
    return mapped(_spellings(table, column, decimal), category)


def _choose(table: Table, columns: list[str], options: Options) -> Encoding:
    kinds = {column: _kind(table, column, options.decimal) for column in columns}
    task = options.task
    if len(columns) > 1:
        if task == "multiclass" or (task is None and "text" in kinds.values()):
            raise InputError(f"Several targets must be all yes or no, or all numbers. Choose one of {listed(columns)}.")
        flags = [column for column, kind in kinds.items() if kind == "flag"]
        if task is None and 0 < len(flags) < len(columns):
            raise InputError(
                f"Of the targets, only {listed(flags)} hold yes or no. Choose targets of one kind, or set task."
            )
        task = "multilabel" if task == "binary" else task or ("multilabel" if flags else "regression")
    elif task is None and kinds[columns[0]] == "value":
        task = "regression"
    if task in ("regression", "multilabel"):
        return {"task": task, "targets": columns, "classes": None}
    return {
        "task": "multiclass",
        "targets": columns,
        "classes": _classes(table, columns[0], options, kinds[columns[0]]),
    }


def _kind(table: Table, column: str, decimal: str | None) -> str:
    """What most cells hold: "flag", "code" (a few integers), "value" or "text"."""
    filled, values = table[column][~is_missing(table[column])], numbers(table, column, decimal).dropna()
    if filled.empty:
        raise InputError(f"Column {column!r} of {table.origin} is empty.")
    numeric = 2 * len(values) > len(filled)
    if values.isin((0, 1)).all() and (numeric or _keys(table, column, decimal)[filled.index].isin(_YES_OR_NO).all()):
        return "flag"
    if not numeric:
        return "text"
    return "code" if (values % 1 == 0).all() and values.nunique() <= _INTEGER_CLASSES else "value"


def _classes(table: Table, column: str, options: Options, kind: str) -> list[str]:
    cells = _spellings(table, column, options.decimal)
    counts = cells[cells != ""].value_counts(sort=False).sort_values(ascending=False, kind="stable")
    spelling: dict[str, str] = {}
    for name in map(str, counts.index):
        key = category(name)
        if kind == "flag" and key in _YES_OR_NO:
            spelling.setdefault(text(_YES_OR_NO[key]), name)
        elif options.task or kind == "text" or is_number(name):
            spelling.setdefault(key, name)
    keys = sorted(spelling, key=lambda key: (0, float(key), "") if _is_float(key) else (1, 0, key))
    classes = [spelling[key] for key in keys]
    about = f"Column {column!r} of {table.origin} has {len(classes):,} different values ({listed(classes[:4])}"
    about += ")" if len(classes) <= 4 else ", ...)"
    if len(classes) > MAX_CLASSES:
        raise InputError(f"{about}, over the limit of {MAX_CLASSES:,} classes. Choose another target.")
    if options.task == "binary" and len(classes) != 2:
        raise InputError(f"{about}, but a binary task has two.")
    if options.task is None and len(classes) > max(5, counts.sum() / 2):
        raise InputError(f"{about}, and few repeat. Choose another target, or set task to multiclass or regression.")
    return classes


def _is_float(key: str) -> bool:
    return is_number(key) and not set(key) - set("0123456789.e+-") and key.count(".") < 2
