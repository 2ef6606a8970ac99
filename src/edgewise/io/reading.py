"""From a path to the reader for it."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from edgewise.errors import InputError
from edgewise.io import data_sets, files, graph_files, molecule_files, table_files
from edgewise.io.edge_lists import ends_by_content, ends_by_name
from edgewise.io.edges import EdgeList
from edgewise.io.loaded import Encoding, Loaded
from edgewise.io.molecules import read_molecules, smiles_by_content, smiles_by_name
from edgewise.io.networks import read_network
from edgewise.io.options import Options
from edgewise.io.table import Table, listed

_SMI, _SDF = (".smi", ".smiles"), (".sdf", ".sd", ".mol")


def read(
    path: str | PathLike[str],
    *,
    target: str | Sequence[str] | None = None,
    like: Encoding | None = None,
    **options: Any,
) -> Loaded:
    """Read molecules, a set of graphs or one network.

        molecules = read("mols.csv", target="toxic")
        new = read("new.sdf", like=molecules.encoding)
        network = read("edges.csv", nodes="nodes.csv", target="fraud")

    Args:
        path: A file, a TU or OGB folder, or the name of a data set.
        target: The column or columns to predict.
        like: The `encoding` of an earlier result, to make the same features and labels.
        **options: Columns (`smiles`, `id`, `name`, `source`, `destination`, `weight`, `features`), a node table
            (`nodes`), and `directed`, `task`, `sheet`, `nodes_sheet` and `decimal`. See docs/files.md.

    A bad row is listed in the result's `rows` or `problems`, and the rest are read.

    Raises:
        InputError: The file cannot be read, or could mean two things.
    """
    if not isinstance(path, str | PathLike) or not str(path):
        raise InputError(f"Give the path of a file or folder, or the name of a data set, not {str(path)[:60]!r}.")
    chosen = Options.of(target=target, like=like, **options)
    file = Path(path).expanduser()
    ending = files.suffix(file)
    if not file.exists():
        return data_sets.read_named(str(path), chosen)
    if file.is_dir() or ending == ".zip":
        return data_sets.read_folder(file, chosen)
    if ending in graph_files.PARSERS:
        graph = graph_files.read_graph_file(file)
        if not len(graph.edges):
            raise InputError(f"{file} has no edges.")
        return read_network(EdgeList(graph.edges, "source", "target", graph.directed), graph.nodes, chosen)
    if ending in _SDF:
        table = molecule_files.read_sdf(file)
        return read_molecules(table, molecule_files.STRUCTURE, chosen)
    if ending in _SMI:
        return _read_table(molecule_files.read_smi(file), chosen)
    if ending in table_files.SUFFIXES:
        return _read_table(table_files.read_table(file, chosen.named_columns, chosen.sheet), chosen)
    known = ", ".join((*table_files.SUFFIXES, *_SMI, *_SDF, *graph_files.PARSERS))
    raise InputError(f"Cannot tell the format of {file}. Its name must end in one of {known}, with or without .gz.")


def _read_table(table: Table, options: Options) -> Loaded:
    """Molecules or an edge list: the options decide, then the columns' names, then their content."""
    if options.smiles:
        return read_molecules(table, table.require(options.smiles), options)
    ends = ends_by_name(table, options)
    if not (options.nodes or options.source or options.destination):
        column = smiles_by_name(table) or (None if ends else smiles_by_content(table))
        if column is not None:
            return read_molecules(table, column, options)
    if not (options.source or options.destination):
        ends = ends or ends_by_content(table)
    if ends is None and (column := smiles_by_name(table)) and options.nodes:
        return read_molecules(table, column, options)  # which says that molecules have no node table
    if ends is None:
        raise InputError(
            f"Found neither SMILES nor the two ends of edges in {table.origin}, which has the columns "
            f"{listed(table.columns)}. For molecules, set smiles. For edges, set source and destination. "
            "If this table lists nodes, read the edge list and give this file as the option nodes."
        )
    return read_network(EdgeList(table.with_whole_numbers(), *ends), None, options)
