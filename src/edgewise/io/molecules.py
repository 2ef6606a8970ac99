"""A table with a column of SMILES, as molecules."""

from edgewise.errors import InputError
from edgewise.io import files, names
from edgewise.io.loaded import Loaded, list_rows
from edgewise.io.options import Options
from edgewise.io.smiles import is_smiles, to_graph
from edgewise.io.table import Table, listed
from edgewise.io.targets import read_labels

MAX_MOLECULES = 250_000
_SAMPLE = 30


def smiles_by_name(table: Table) -> str | None:
    named = [column for column in table.columns if "smiles" in column.casefold() or names.plain(column) in names.SMILES]
    return table.find("smiles") or (named[0] if len(named) == 1 and _molecules_in(table, named[0]) else None)


def smiles_by_content(table: Table) -> str | None:
    counts = {column: _molecules_in(table, column) for column in table.columns if table.columns.count(column) == 1}
    # Codes such as CI, N and P are valid SMILES too, but a column has few different ones.
    likely = [column for column, count in counts.items() if 2 * count > max(counts.values())]
    if len(likely) > 1:
        raise InputError(f"{table.origin} has SMILES in {listed(likely)}. Choose one with the option smiles.")
    return likely[0] if likely else None


def read_molecules(table: Table, column: str, options: Options) -> Loaded:
    encoding = options.start("molecules", table.origin)
    files.check_size(table.origin, len(table), MAX_MOLECULES, "molecules")
    targets = table.select(options.target)  # before the slow part, so that a misspelt name fails at once
    named = options.id or options.name
    id_column = table.require(named) if named else _id_column(table, [column, *targets])
    ids = [one or smiles for one, smiles in zip(table[id_column or column], table[column])]

    graphs, errors = [], []
    for row, smiles, name in zip(table.cells.index, table[column], ids):
        graph = table.errors.get(row) or to_graph(smiles)
        errors.append(graph if isinstance(graph, str) else "")
        if not isinstance(graph, str):
            graph.name = name
            graphs.append(graph)
    if not graphs:
        first = f"{table.where(table.cells.index[0])}: {errors[0]}"
        raise InputError(f"No row has a valid molecule in column {column!r}. {first}")

    labels = read_labels(table.without(errors), options)
    if labels.y is not None:
        for graph, y in zip(graphs, labels.y.split(1)):
            graph.y = y.clone()  # saving a view would save every label with it
    notes = [f"Molecules are from column {column!r}" + (f", and ids from {id_column!r}." if id_column else ".")]
    others = [name for name in table.columns if name not in (column, id_column)]
    rows = list_rows(table.cells.index, ids, errors)
    return Loaded("molecules", graphs, rows, labels.problems, encoding | labels.encoding, notes, others)


def _molecules_in(table: Table, column: str) -> int:
    """How many of the column's first different cells are SMILES; none, unless most are."""
    sample = [cell for cell in table[column].head(2_000).unique() if cell][:_SAMPLE]
    count = sum(map(is_smiles, sample))
    return count if 2 * count > len(sample) else 0


def _id_column(table: Table, taken: list[str]) -> str | None:
    free = [column for column in table.columns if column not in taken and any(table.cells[[column]].iloc[:, 0])]
    tests = (
        lambda name: names.plain(name) == "id",
        names.is_id,
        lambda name: names.plain(name) in ("title", "name"),
        names.is_name,
        lambda name: names.plain(name) in ("compound", "molecule", "drug", "cas", "num", "no", "number", "index"),
        lambda name: not table.headed and table[name].is_unique,
    )
    return next((column for test in tests for column in free if test(column)), None)
