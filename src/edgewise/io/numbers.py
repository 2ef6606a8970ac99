"""Numbers as people write them, with a decimal point or a decimal comma."""

import math
import re
import unicodedata

import pandas as pd

from edgewise.errors import InputError
from edgewise.io.table import Table

_SPACES = " '\u2019"
_LARGEST = 3e38  # of single precision
_FORMS = {
    mark: re.compile(
        rf"[+-]?(?=[{mark}]?\d)(\d*|[1-9]\d{{0,2}}([{other}{_SPACES}]\d{{3}})+)([{mark}]\d*)?([eE][+-]?\d+)?", re.ASCII
    )
    for mark, other in (".,", ",.")
}
_TO_PYTHON = {".": str.maketrans("", "", "," + _SPACES), ",": str.maketrans(",", ".", "." + _SPACES)}


def is_number(cell: str) -> bool:
    return any(not math.isnan(_parse(cell, mark)) for mark in _FORMS)


def numbers(table: Table, column: str, decimal: str | None) -> pd.Series:
    """The column's values, with NaN for a cell that is empty or no number."""
    cells = table[column]
    distinct = cells.unique().tolist()
    mark = decimal or _decimal_mark(table, column, distinct)
    return cells.map({cell: _parse(cell, mark) for cell in distinct}).astype(float)


def _parse(cell: str, mark: str) -> float:
    if not cell.isascii():
        # One character at a time, since normalising it all would make 102 of ten squared.
        cell = "".join(str(unicodedata.decimal(sign, " " if sign.isspace() else sign)) for sign in cell)
        cell = cell.replace("\u2212", "-").replace("\uff0e", ".")
    if cell.endswith((")", "-")):  # as accounts write a negative amount
        cell = re.sub(r"^\((.+)\)$|^(.+)-$", r"-\1\2", cell)
    value = float(cell.translate(_TO_PYTHON[mark])) if _FORMS[mark].fullmatch(cell) else math.nan
    return value if abs(value) < _LARGEST else math.nan


def _decimal_mark(table: Table, column: str, distinct: list[str]) -> str:
    """A cell such as 0,5 settles how the column's 1,234 is meant. With nothing to settle it, the user must."""
    if table.delimiter != ";" and not any("," in cell for cell in distinct):
        return "."
    examples: dict[str, str] = {}
    for cell in distinct:
        if "," in cell or "." in cell:
            examples.setdefault("".join(mark for mark in ".," if not math.isnan(_parse(cell, mark))), cell)
    if "." in examples and "," in examples:
        cell, doubt = examples[","], f"has a decimal comma, but {examples['.']!r} has a decimal point"
    elif "." in examples or "," in examples or ".," not in examples:
        return "," if "," in examples else "."
    else:
        cell, doubt = examples[".,"], "could have decimals or thousands"
    row = (table[column] == cell).idxmax()
    raise InputError(f"{table.where(row)}: {cell!r} in column {column!r} {doubt}. Set decimal to '.' or ','.")
