"""Numbers as people write them, with a decimal point or a decimal comma."""

import math
import re
import unicodedata

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from edgewise.errors import InputError
from edgewise.io.table import Table, mapped

_SPACES = " '\u2019"
_WIDE_SIGNS = str.maketrans("\u2212\uff0d\uff0b\uff0e\uff0c", "--+.,")
LARGEST = 3e38  # of single precision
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
    texts = pa.array(cells, pa.large_string())
    mark = decimal or _decimal_mark(table, column, texts)
    # Most numbers are plain, and need no Python.
    plain = pc.match_substring_regex(texts, rf"^-?\d{{1,30}}([{mark}]\d+)?$")
    values, others = np.empty(len(cells)), ~np.asarray(plain)
    values[~others] = pc.replace_substring(texts.filter(plain), mark, ".").cast(pa.float64())
    values[others] = mapped(cells[others], lambda cell: _parse(cell, mark))
    return pd.Series(values, cells.index)


def _parse(cell: str, mark: str) -> float:
    if not cell.isascii():
        # One character at a time, since normalising it all would make 102 of ten squared.
        cell = "".join(str(unicodedata.decimal(sign, " " if sign.isspace() else sign)) for sign in cell)
        cell = cell.translate(_WIDE_SIGNS)
    if cell.endswith((")", "-")):  # as accounts write a negative amount
        cell = re.sub(r"^\((.+)\)$|^(.+)-$", r"-\1\2", cell)
    value = float(cell.translate(_TO_PYTHON[mark])) if _FORMS[mark].fullmatch(cell) else math.nan
    return value if abs(value) < LARGEST else math.nan


def _decimal_mark(table: Table, column: str, texts: pa.Array) -> str:
    """A cell such as 0,5 settles how the column's 1,234 is meant. With nothing to settle it, the user must."""
    if table.delimiter != ";" and not pc.any(pc.match_substring(texts, ",")).as_py():
        return "."
    # Of the digits, only their places and a leading zero matter, so one cell of each pattern will do.
    patterns = pc.replace_substring_regex(texts, r"\B0|[2-9]", "1").to_pandas()
    examples: dict[str, str] = {}
    for cell in table[column][~patterns.duplicated().to_numpy()]:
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
