"""Writing files so that none is left half-written or replaced unasked."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from pandas.api.types import is_numeric_dtype

from edgewise.errors import InputError

# What a spreadsheet would evaluate. A signed number is only a number, and ids such as -3 should come back unchanged.
_FORMULA = re.compile(r"(?![+-]\d+(\.\d+)?\Z)(\s*[=+\-@]|[\t\r])")


@contextmanager
def atomic(path: str | PathLike[str], overwrite: bool = False) -> Iterator[Path]:
    """Yield a free path with the same name. What is written there becomes `path` if the block ends without an error.

    That may be a file or a folder. Only a file is ever overwritten.
    """
    target = Path(path)
    _check_free(target, overwrite)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        scratch = TemporaryDirectory(prefix=".partial-", dir=target.parent)  # renaming needs the same file system
    except OSError as error:
        raise InputError(f"Cannot write into the folder {target.parent}: {error.strerror}.") from error
    with scratch as folder:
        yield (partial := Path(folder, target.name))
        _check_free(target, overwrite)  # the work may have taken long
        partial.replace(target)


def _check_free(target: Path, overwrite: bool) -> None:
    if target.is_dir():
        raise InputError(f"{target} is an existing folder. Choose another name.")
    if target.exists() and not overwrite:
        raise InputError(f"{target} already exists. Choose another name, or ask to overwrite it.")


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
