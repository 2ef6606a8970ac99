"""Delimited text, Excel and Parquet files as tables."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd

from edgewise.errors import InputError, unknown
from edgewise.io import files
from edgewise.io.header import Row, find_header, header_score
from edgewise.io.smiles import is_smiles
from edgewise.io.table import Table, listed, text

TEXT = (".csv", ".tsv", ".tab", ".txt", ".edges", ".edgelist")
SUFFIXES = (*TEXT, ".xlsx", ".xlsm", ".parquet", ".pq")
_SAMPLE = 60
_GUARD = re.compile(r"""'(?=[=+@-])(?<![^,"\n]')""")
"""The apostrophe that our own tables put before a cell such as @ann, so that no spreadsheet runs it."""


def read_table(path: Path, expected: Sequence[str], sheet: str | None, option: str = "sheet") -> Table:
    """`expected` names columns that the table may have. `option` is how the caller gives `sheet`."""
    ending = files.suffix(path)
    if ending not in SUFFIXES:
        raise InputError(f"{path} is not a table. Its name must end in one of {', '.join(SUFFIXES)}.")
    if ending in (".xlsx", ".xlsm"):
        return _assemble(path.name, iter(_sheet_rows(path, sheet, option)), expected, None)
    if sheet is not None:
        raise InputError(f"{path} has no sheets. The option {option} is for Excel files.")
    if ending not in TEXT:
        return _parquet(path)
    content = _GUARD.sub("", files.read_text(path))
    delimiter = _delimiter(content[:1_000_000], expected, spaces=ending != ".csv")
    files.check_size(path, content.count(delimiter) + content.count("\n"), files.MAX_CELLS, "cells")
    return _assemble(path.name, _text_rows(content, delimiter, path.name), expected, delimiter)


def _text_rows(content: str, delimiter: str, origin: str | None = None) -> Iterator[Row]:
    """With an `origin` to blame, quotes must be in order: an open one would swallow the rows after it."""
    lines = io.StringIO(content, newline="")
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=origin is not None)
    number = 0
    try:
        for number, cells in enumerate(reader, 1):
            if any(cells := [*map(str.strip, cells)]):
                is_comment = delimiter == " " and cells[0] in ("#", "%")
                yield number, [" ".join(cells[:2]), *cells[2:]] if is_comment else cells
    except csv.Error as error:
        if origin is not None:
            raise InputError(f"{origin}, row {number + 1}: {error}. Check the quotation marks there.") from error


def _delimiter(start: str, expected: Sequence[str], spaces: bool) -> str:
    """The one that reveals a header, and splits the most rows alike. `csv.Sniffer` is misled by titles and SMILES."""

    def merit(delimiter: str) -> tuple[bool, int, int]:
        rows = [cells for _, cells in islice(_text_rows(start, delimiter), _SAMPLE)]
        width, count = Counter(map(len, rows)).most_common(1)[0] if rows else (0, 0)
        score = max((header_score(cells, expected) for cells in rows[:20] if len(cells) >= width), default=0)
        return score > 0, count if width > 1 else 0, score

    # A comma comes late because it also occurs within numbers. Spaces come last, as they occur within anything.
    best = max("\t;,|", key=merit)
    return " " if spaces and not merit(best)[1] and merit(" ")[1] and merit(" ") > merit(best) else best


def _sheet_rows(path: Path, sheet: str | None, option: str) -> list[Row]:
    import openpyxl

    content = io.BytesIO(files.read_bytes(path))
    try:
        unpacked = sum(member.file_size for member in ZipFile(content).infolist())
        files.check_size(path, unpacked, files.MAX_BYTES, "bytes, unpacked")
        book = openpyxl.load_workbook(content, read_only=True, data_only=True)
        pages = {page.title: page for page in book.worksheets}
        for page in pages.values():
            page.reset_dimensions()  # some programs record a wrong size, which would cut the table short
        if sheet is None:
            shown = [title for title, page in pages.items() if page.sheet_state == "visible"]
            starts = {title: [cells for _, cells in islice(_filled(pages[title].values), _SAMPLE)] for title in shown}
            titles = [title for title in shown if not _is_prose(starts[title])] or list(filter(starts.get, shown))
        elif not (titles := [title for title in pages if title.casefold() == str(sheet).casefold()]):
            raise unknown("sheet", sheet, pages)
        if len(titles) > 1:
            raise InputError(f"{path} has the sheets {listed(titles)}. Choose one with the option {option}.")
        return list(_filled(pages[titles[0]].values)) if titles else []
    except InputError:
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML parsers raise
        raise InputError(f"{path} is not a readable Excel workbook: {error}.") from error


def _is_prose(rows: list[list[str]]) -> bool:
    """True of an empty sheet, and of a read-me: one column, without molecules."""
    return not any(sum(map(bool, cells)) > 1 or any(map(is_smiles, cells)) for cells in rows)


def _filled(rows: Iterable[Sequence[object]]) -> Iterator[Row]:
    size = 0
    for number, values in enumerate(rows, 1):
        size += len(values)
        files.check_size("The sheet", size, files.MAX_CELLS, "cells")
        if any(cells := [text(value) for value in values]):
            yield number, cells


def _parquet(path: Path) -> Table:
    import pyarrow as pa
    from pyarrow.parquet import ParquetFile

    try:
        file = ParquetFile(pa.BufferReader(files.read_bytes(path)))
        files.check_size(path, file.metadata.num_rows * file.metadata.num_columns, files.MAX_CELLS, "cells")
        data = file.read()
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} is not a readable Parquet file: {error}") from error
    if not data.num_rows:
        raise InputError(f"{path} has no rows.")
    columns = [[text(value) for value in column.to_pylist()] for column in data.columns]
    cells = pd.DataFrame(list(zip(*columns)), range(1, data.num_rows + 1), data.column_names, dtype=object)
    return Table(path.name, cells)


def _assemble(origin: str, rows: Iterator[Row], expected: Sequence[str], delimiter: str | None) -> Table:
    if not (sample := [*islice(rows, _SAMPLE)]):
        raise InputError(f"{origin} is empty.")
    start, headed = find_header([cells for _, cells in sample], expected)
    first, body = sample[start][1], chain(sample[start:], rows)
    width, given = len(first), first if headed else []
    if delimiter is None:  # a sheet's cells cannot slip into the next column, so a remark beside the table does no harm
        body = chain(kept := [*body])
        width = max(len(cells) for _, cells in kept)
    # One list of all cells: a list for each of a million rows would keep the garbage collector busy.
    numbers, flat, errors = [], list[str](), {}
    advice = f" Quote text with a {delimiter!r}."
    for number, cells in body:
        if cells == given or (delimiter == " " and cells[0].startswith(("# ", "% "))):
            continue  # files that were joined end to end repeat their header
        if len(cells) != width:
            if any(cells[width:]):
                errors[number] = f"The row has {len(cells)} cells, but the table has {width} columns.{advice}"
            files.check_size(origin, len(flat), files.MAX_CELLS, "cells")
            cells = (cells + [""] * width)[:width]
        numbers.append(number)
        flat += cells
    if not numbers:
        raise InputError(f"{origin} has a header but no rows.")
    grid, given = np.array(flat, object).reshape(-1, width), given + [""] * (width - len(given))
    used = [place for place, name in enumerate(given) if name or grid[:, place].any()]
    frame = pd.DataFrame(grid[:, used], numbers, [given[at] or f"column{at + 1}" for at in used], dtype=object)
    return Table(origin, frame, errors, delimiter, headed)
