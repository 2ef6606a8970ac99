"""A table of text cells that knows where each row came from."""

import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from typing import Any

import pandas as pd

from edgewise.errors import InputError, unknown
from edgewise.io.names import plain

MISSING = frozenset(("", "na", "n/a", "#n/a", "nan", "null", "-", "?"))
_LISTED = 30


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

    def without(self, errors: Sequence[str]) -> "Table":
        """The rows whose entry in `errors` is empty."""
        return replace(self, cells=self.cells.loc[[not error for error in errors]], errors={})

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


def is_missing(cells: pd.Series) -> pd.Series:
    return cells.isin([cell for cell in cells.unique() if cell.casefold() in MISSING])


def listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _LISTED} more" if len(names) > _LISTED else ""
    return ", ".join(repr(name[:60]) for name in names[:_LISTED]) + more
