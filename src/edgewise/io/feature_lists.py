"""Node features from a JSON file that gives each id a list: of words or tags, or of measurements."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from edgewise.errors import InputError
from edgewise.io.graph_files import read_json
from edgewise.io.loaded import Encoding
from edgewise.io.numbers import LARGEST

MAX_TAGS = 10_000
WIDTH = 64


@dataclass(frozen=True)
class Lists:
    origin: str
    rows: list[list[Any]]  # one for each node; empty where the file has none


def read(path: Path, ids: list[str], problems: list[str]) -> Lists:
    content = read_json(path)
    if not isinstance(content, dict) or not all(
        isinstance(row, list) and all(isinstance(one, str | int | float | None) for one in row)
        for row in content.values()
    ):
        raise InputError(f'{path} must give each node\'s id a list of tags or numbers, as in {{"7": [12, 40]}}.')
    if not any(content.get(node) for node in ids):
        raise InputError(f"{path} has features for none of the nodes, whose ids are such as {ids[0]!r}.")
    problems += [f"{path.name}: node {node!r} has no features." for node in ids if node not in content]
    return Lists(path.name, [content.get(node, []) for node in ids])


def describe(lists: Lists) -> Encoding:
    """Many tags are projected on their main directions: a dense column for each could take gigabytes."""
    block: Encoding = {"kind": "lists", "name": lists.origin}
    rows = [row for row in lists.rows if row]
    if any(isinstance(one, float | None) for row in rows for one in row) or (
        len(set(map(len, rows))) == 1 and any(len(set(row)) < len(row) for row in rows)
    ):
        return block | {"width": len(rows[0])}
    tags = sorted(tag for tag, _ in Counter(str(one) for row in rows for one in row).most_common(MAX_TAGS))
    if len(tags) <= WIDTH:
        return block | {"tags": tags, "axes": None}
    from sklearn.utils.extmath import randomized_svd  # slow to import

    axes = randomized_svd(_bags(lists, tags), WIDTH, random_state=0)[2]
    return block | {"tags": tags, "axes": axes.T.round(4).tolist()}


def values(lists: Lists, block: Encoding) -> np.ndarray:
    if "tags" in block:
        bags = _bags(lists, block["tags"])
        return bags.toarray() if block["axes"] is None else bags @ np.array(block["axes"])
    if any(row and (len(row) != block["width"] or str in map(type, row)) for row in lists.rows):
        raise InputError(f"Each list in {lists.origin} must hold {block['width']} numbers.")
    numbers = np.array([row or [np.nan] * block["width"] for row in lists.rows], dtype=float)
    return np.where(abs(numbers) < LARGEST, numbers, np.nan)


def _bags(lists: Lists, tags: list[str]) -> sparse.csr_array:
    places = {tag: place for place, tag in enumerate(tags)}
    rows = [sorted({places[tag] for tag in map(str, row) if tag in places}) for row in lists.rows]
    columns = np.array([place for row in rows for place in row], dtype=int)
    return sparse.csr_array((np.ones(len(columns)), columns, np.cumsum([0, *map(len, rows)])), (len(rows), len(tags)))
