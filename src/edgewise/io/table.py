"""A table of text cells that knows where each row came from."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from edgewise.errors import InputError, unknown
from edgewise.io.names import plain

_MISSING_WORDS = ("", "na", "n/a", "#n/a", "nan", "null", "-", "?")
MISSING = frozenset("".join(way) for word in _MISSING_WORDS for way in product(*zip(word, word.upper())))
"""In every letter case."""
_LISTED = 30
_WHOLE = re.compile(r"-?\d+[.,]0")


@dataclass(frozen=True)
class Table:
    """Cells stay text until a column has a use, so that an id such as 007 or 1E5 is never made a number."""

    origin: str
    cells: pd.DataFrame  # indexed by the row number that the user sees
    errors: dict[int, str] = field(default_factory=dict)
    delimiter: str | None = None
    headed: bool = True
    unit: str = "row"

    @staticmethod
    def of_records(origin: str, records: Sequence[Mapping[str, Any]], unit: str) -> "Table":
        """Nested values, such as a node's drawing instructions, are left out."""
        texts = [{key: text(one) for key, one in row.items() if not isinstance(one, dict | list)} for row in records]
        cells = pd.DataFrame(texts, index=range(1, len(texts) + 1), dtype=object).fillna("")
        return Table(origin, cells, unit=unit)

    @property
    def columns(self) -> list[str]:
        return list(self.cells.columns)

    def __len__(self) -> int:
        return len(self.cells)

    def __getitem__(self, column: str) -> pd.Series:
        if self.columns.count(column) > 1:
            raise InputError(f"{self.origin} has several columns called {column!r}. Rename all but one.")
        return self.cells[column]

    def where(self, row: object) -> str:
        return f"{self.origin}, {self.unit} {row}"

    def unread(self, column: str, failed: "pd.Series | np.ndarray", wanted: str) -> list[str]:
        """A sentence for each cell that `failed`, unless it is empty."""
        cells = self[column][failed & ~is_missing(self[column])]
        return [f"{self.where(row)}: {cell!r} in column {column!r} is not {wanted}." for row, cell in cells.items()]

    def without(self, errors: Sequence[str]) -> "Table":
        """The rows whose entry in `errors` is empty."""
        return replace(self, cells=self.cells.loc[[not error for error in errors]], errors={})

    def with_whole_numbers(self) -> "Table":
        """Without the ".0" that an export puts after every id of a column, so that ids match across files."""
        cells = self.cells.copy(deep=False)
        for place, (_, column) in enumerate(self.cells.items()):
            if all(map(_WHOLE.fullmatch, filter(None, column.to_numpy()))):
                cells.isetitem(place, mapped(column, lambda cell: cell[:-2]).to_numpy())
        return replace(self, cells=cells.astype(object))

    def find(self, *names: str) -> str | None:
        """The column with the first of these names that occurs, in any letter case."""
        for name in names:
            if name in self.columns:
                return name
            matches = [column for column in self.columns if plain(column) == plain(name)]
            if len(set(matches)) > 1:
                raise InputError(f"{self.origin} has the columns {listed(matches)}. Name one of them exactly.")
            if matches:
                return matches[0]
        return None

    def require(self, name: str) -> str:
        if (column := self.find(name)) is not None:
            return column
        hint = str(unknown("column", name, self.columns)).partition(" Choose from:")[0]
        raise InputError(f"{hint} {self.origin} has: {listed(self.columns)}.")

    def select(self, names: Iterable[str]) -> list[str]:
        """The columns for names, lists such as "a,b", and patterns such as "NR-*"."""
        chosen = []
        for entry in names:
            for name in [entry] if self.find(entry) else entry.split(","):
                pattern = name.strip().casefold() if "*" in name and name not in self.columns else None
                matches = [column for column in self.columns if pattern and fnmatchcase(column.casefold(), pattern)]
                chosen += matches or [self.require(name)]
        return list(dict.fromkeys(chosen))


def text(value: Any) -> str:
    """A typed cell as the user would write it."""
    if isinstance(value, float):
        return "" if value != value else repr(float(value)).removesuffix(".0")
    return "" if value is None else str(value).strip()


def category(cell: str) -> str:
    """What the spellings of one class share: "Oslo", "OSLO" and "Oslo." are the same."""
    return " ".join(unicodedata.normalize("NFKC", cell).casefold().split()).removesuffix(".")


def mapped(cells: pd.Series, function: Callable[[Any], object]) -> pd.Series:
    """`cells.map(function)`, with one call for each different cell."""
    codes, distinct = pd.factorize(cells.to_numpy(), use_na_sentinel=False)
    return pd.Series(np.array([*map(function, distinct.tolist())], object)[codes], cells.index, object)


def is_missing(cells: pd.Series) -> pd.Series:
    return cells.isin(MISSING)


def listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _LISTED} more" if len(names) > _LISTED else ""
    return ", ".join(repr(name[:60]) for name in names[:_LISTED]) + more
