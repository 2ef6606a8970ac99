"""Tables as CSV files that are safe to open in a spreadsheet."""

import re
from collections.abc import Iterable
from os import PathLike

import pandas as pd
from pandas.api.types import is_numeric_dtype

from edgewise.errors import InputError
from edgewise.saving import atomic

# What a spreadsheet would evaluate. A signed number is only a number, and ids such as -3 should come back unchanged.
_FORMULA = re.compile(r"(?![+-]\d+(\.\d+)?\Z)(\s*[=+\-@]|[\t\r])")


def write_csv(frame: pd.DataFrame | Iterable[pd.DataFrame], path: str | PathLike[str], overwrite: bool = False) -> None:
    """Write a table, or its parts one after another, as UTF-8 without the index.

    Text that a spreadsheet would run as a formula gets a leading apostrophe.
    """
    with atomic(path, overwrite) as partial, partial.open("w", encoding="utf-8", newline="") as file:
        columns: list[str] | None = None
        for part in [frame] if isinstance(frame, pd.DataFrame) else frame:
            if columns not in (None, [*part.columns]):
                raise InputError(f"A part of {path} has the columns {[*part.columns]}, but the first has {columns}.")
            safe = part.rename(columns=_as_text)
            for place, dtype in enumerate(part.dtypes):
                if not is_numeric_dtype(dtype):
                    safe.isetitem(place, part.iloc[:, place].map(_as_text).to_numpy())
            # The csv module quotes only the line breaks that are in its terminator; a bare CR would start a new row.
            safe.to_csv(file, index=False, header=columns is None, lineterminator="\r\n")
            columns = [*part.columns]


def _as_text(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value
