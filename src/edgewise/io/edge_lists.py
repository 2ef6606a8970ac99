"""Which columns of a table are the ends of its edges."""

import re

from edgewise.io import names
from edgewise.io.options import Options
from edgewise.io.table import Table


def ends_by_name(table: Table, options: Options) -> tuple[str, str] | None:
    """As the options say, or else a usual pair: from and to, source_id and target_id, id_1 and id_2."""
    usual = _usual_pair(table)
    source = table.require(options.source) if options.source else usual and usual[0]
    destination = table.require(options.destination) if options.destination else usual and usual[1]
    return (source, destination) if source and destination and source != destination else None


def ends_by_content(table: Table) -> tuple[str, str] | None:
    """The first two columns, if the table has no header or no other column, and they share values."""
    if len(table.columns) < 2 or (table.headed and len(table.columns) > 2):
        return None
    source, destination = table.columns[:2]
    sources, destinations = set(table[source]), set(table[destination])
    # A row number beside a class of 0 or 1 shares values as well.
    is_list = len(sources) == len(table) and len(destinations) <= 2 and table.headed
    # So does a table of nodes whose names are their ids.
    is_list |= 2 * (table[source] == table[destination]).sum() > len(table)
    return (source, destination) if sources & destinations - {""} and not is_list else None


def _usual_pair(table: Table) -> tuple[str, str] | None:
    columns = {names.plain(column): column for column in table.columns}
    for first, second in names.ENDS:
        for ending in ("", "id", "node", "nodeid", "name", "account"):
            if first + ending in columns and second + ending in columns:
                return columns[first + ending], columns[second + ending]
    if table.headed and len(table.columns) > 1:
        first, second = map(names.plain, table.columns[:2])
        stem = re.sub("[1a]$", "", first)
        if stem != "column" and (first, second) in ((stem + "1", stem + "2"), (stem + "a", stem + "b")):
            return table.columns[0], table.columns[1]
    return None
