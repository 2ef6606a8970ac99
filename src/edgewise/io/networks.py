"""One graph, from its edges and a table of its nodes."""

from contextlib import suppress
from math import isclose
from pathlib import Path

import pandas as pd
from torch_geometric.data import Data

from edgewise.errors import InputError
from edgewise.io import names
from edgewise.io.edges import EdgeList, read_edges
from edgewise.io.loaded import Loaded, list_rows
from edgewise.io.node_features import Nodes, read_features
from edgewise.io.numbers import numbers
from edgewise.io.options import Options
from edgewise.io.table import Table, listed
from edgewise.io.table_files import read_table
from edgewise.io.targets import read_labels


def read_network(given: EdgeList, declared: Table | None, options: Options) -> Loaded:
    """`declared` holds the nodes of a graph file. The node table in `options` takes its place."""
    encoding = options.start("network", given.table.origin)
    if options.like and "features" not in options.like:
        raise InputError(f"The model was trained on a generated data set, whose features {given.table.origin} lacks.")
    table, key = _node_table(given, declared, options)
    errors = _errors(table, key)
    if options.nodes is not None and _ends_with_total(table, key, given, options):
        errors[-1] = "The row holds the total of those above it, and no edge names it."
    good = table.without(errors)
    if not len(good):
        raise InputError(f"{table.origin} has no nodes with an id.")
    ids = pd.Index(good[key], dtype=object)
    edges = read_edges(given, ids, options)
    labels = read_labels(good, options)
    if key in labels.columns:
        raise InputError(f"Column {key!r} identifies the nodes, so it cannot be the target. Set id or target.")
    shown = _name_column(good, [key, *labels.columns], options)
    features = read_features(Nodes(good, key, shown, labels, edges.edge_index), options)

    graph = Data(x=features.x, edge_index=edges.edge_index, edge_attr=edges.edge_attr, y=labels.y)
    graph.name, graph.node_names = given.table.origin, _node_names(good[key], good[shown or key])
    rows = list_rows(table.cells.index, table[key].tolist(), errors)
    encoding |= labels.encoding | edges.encoding | {"features": features.encoding}
    problems = edges.problems + labels.problems + features.problems
    others = [column for column in table.columns if column not in (key, shown)]
    return Loaded("network", [graph], rows, problems, encoding, edges.notes + features.notes, others)


def _node_table(given: EdgeList, declared: Table | None, options: Options) -> tuple[Table, str]:
    if options.nodes is not None:
        table = read_table(Path(options.nodes).expanduser(), options.named_columns, options.nodes_sheet, "nodes_sheet")
        table = table.with_whole_numbers()
        return table, table.require(options.id) if options.id else _id_column(table, given)
    table = declared or _mentioned(given)
    if not len(table):
        raise InputError(f"{table.origin} has no whole edge.")
    if options.target and declared is None:
        raise InputError(f"{table.origin} lists only edges. Give a table with each node's target as the option nodes.")
    if options.id and table.require(options.id) != "id":
        raise InputError(f"{table.origin} gives each node its id. To show {options.id!r} instead, set name.")
    return table, "id"


def _mentioned(given: EdgeList) -> Table:
    ids = given.node_ids()
    return Table(given.table.origin, pd.DataFrame({"id": ids}, range(1, len(ids) + 1), dtype=object), unit="node")


def _id_column(table: Table, given: EdgeList) -> str:
    """The column that holds the most ends of edges. A row number can hold them all too, so a name counts first."""
    mentioned = set(given.node_ids())

    def count(cells: pd.Series) -> int:
        return len(mentioned.intersection(cells.tolist()))

    usual = table.find(*names.NODE_IDS)
    if usual is not None and 2 * count(table[usual]) >= len(mentioned):
        return usual
    held = {str(column): count(cells) for column, cells in table.cells.items()}
    best = [column for column, ends in held.items() if ends == max(held.values())]
    best = [column for column in best if names.is_id(column)] or best
    if not held[best[0]] or any(not table[column].equals(table[best[0]]) for column in best):
        raise InputError(
            f"Cannot tell which column of {table.origin} holds the nodes that {given.table.origin} names. "
            f"Set id to one of {listed(best)}."
        )
    return best[0]


def _errors(table: Table, key: str) -> list[str]:
    first: dict[str, int] = {}
    errors = []
    for row, node in zip(table.cells.index, table[key]):
        error = table.errors.get(row, "" if node else "The node has no id.")
        if not error and first.setdefault(node, row) != row:
            error = f"The id {node!r} is already that of {table.unit} {first[node]}."
        errors.append(error)
    return errors


def _ends_with_total(table: Table, key: str, given: EdgeList, options: Options) -> bool:
    """The word alone proves nothing: Total is also a company. A cell must be the sum of those above."""
    last = table[key].iloc[-1]
    if names.plain(last).rstrip(":") not in names.TOTALS or last in given.node_ids():
        return False
    for column in table.columns:
        with suppress(InputError):  # a column that cannot be read may never be needed
            values = numbers(table, column, options.decimal)
            above = values.iloc[:-1]
            if (above.abs() > 0).sum() > 1 and isclose(values.iloc[-1], above.sum(), rel_tol=1e-3):
                return True
    return False


def _name_column(table: Table, taken: list[str], options: Options) -> str | None:
    if options.name:
        return table.require(options.name)
    usual = [table.find(name) for name in names.NODE_NAMES] + list(filter(names.is_name, table.columns))
    # A column called "label" often holds classes.
    return next((one for one in usual if one and one not in taken and 2 * table[one].nunique() > len(table)), None)


def _node_names(ids: pd.Series, shown: pd.Series) -> list[str]:
    """Namesakes get their id as well, so that a name in an output means one node."""
    shown = shown.where(shown != "", ids)
    return [f"{name} ({one})" if twin else name for one, name, twin in zip(ids, shown, shown.duplicated(keep=False))]
