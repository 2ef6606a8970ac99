"""Which of a table's first rows is its header."""

from collections.abc import Sequence
from itertools import chain
from statistics import median_high

from edgewise.io import names
from edgewise.io.numbers import is_number
from edgewise.io.smiles import is_smiles

Row = tuple[int, list[str]]
_USUAL = frozenset((*names.SMILES, *names.NODE_IDS, *names.NODE_NAMES, "weight", *chain(*names.ENDS))) - {"u", "v"}
_TITLE_ROWS = 20
_SURE = 2


def header_score(cells: Sequence[str], expected: Sequence[str]) -> int:
    """Two for a column that was asked for or is called SMILES, and one for any other usual name."""
    found = {names.plain(cell) for cell in cells if cell}
    sure = found & {"smiles", *map(names.plain, expected)}
    return _SURE * len(sure) + len(found & _USUAL - sure)


def find_header(rows: Sequence[list[str]], expected: Sequence[str]) -> tuple[int, bool]:
    """The position of the first row after any titles and comments, and whether that row names the columns."""
    filled = [sum(map(bool, cells)) for cells in rows]
    plain_rows = [place for place, cells in enumerate(rows) if not cells[0].startswith(("#", "%"))] or [0]
    usual = median_high(filled[place] for place in plain_rows)
    start = next(place for place in plain_rows if 2 * filled[place] > usual)

    def is_data(place: int) -> bool:
        return _is_data(rows[place], [cells for cells in rows[place + 1 :] if cells != rows[place]])

    # A comment can be the header, if it is as wide as the table.
    scores = [
        header_score(cells, expected) if place in plain_rows or len(cells) == len(rows[start]) else 0
        for place, cells in enumerate(rows[:_TITLE_ROWS])
    ]
    best = max(range(len(scores)), key=lambda place: (scores[place], filled[place]))
    # A line such as "Exported,2024-05-01" can be as wide as a narrow table, so names outweigh coming first.
    named = scores[best] >= _SURE or (scores[best] and filled[best] > filled[start])
    if named and (best <= start or not is_data(best)):
        return best, True
    if header_score(rows[start], expected) or not is_data(start):
        return start, True
    return next(filter(is_data, plain_rows)), False


def _is_data(first: list[str], rest: Sequence[list[str]]) -> bool:
    """Whether a cell of the first row is of the same sort as those below it, or recurs as the end of an edge."""
    ends = {cell for cells in rest for cell in cells[:2]}
    for place, cell in enumerate(first):
        below = [cells[place] for cells in rest if place < len(cells)]
        for alike in (is_number, is_smiles):
            if alike(cell) and 2 * sum(map(alike, below)) >= len(below):
                return True
    return any(cell in ends for cell in first[:2] if cell)
