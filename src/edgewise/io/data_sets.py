"""TU and OGB folders, and data sets by name."""

from collections.abc import Callable
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path

import pandas as pd
import torch
from torch_geometric.data import Data

from edgewise import datasets
from edgewise.datasets import _ogb, _tu
from edgewise.datasets._archives import Archive, has_member, open_local, open_member
from edgewise.errors import InputError
from edgewise.io import files
from edgewise.io.loaded import Encoding, Loaded, list_rows
from edgewise.io.molecules import read_molecules
from edgewise.io.options import Options
from edgewise.io.table import Table
from edgewise.io.targets import read_labels

MAX_EDGES = 20_000_000
_GENERATED: dict[str, Callable[[], Data | list[Data]]] = {
    name: getattr(datasets, name.replace("-", "_"))
    for name in ("ba-2motifs", "ba-3motifs", "ba-shapes", "ba-community", "tree-cycles", "tree-grid")
}


def read_named(name: str, options: Options) -> Loaded:
    """Only a name that is known, or starts with "tu:", is downloaded: any other is likelier a misspelt path."""
    key = name.lower().replace("_", "-")
    well_known = {known.lower().replace("_", "-"): known for known in _tu.WELL_KNOWN}
    if key in well_known or key.startswith("tu:"):
        with _tu.open_named(well_known.get(key, name[3:])) as (archive, name):
            parts = _tu_parts(archive, name)
        return _read_graphs(name, *parts, options)
    if key in _ogb.SOURCES:
        with _ogb.open_named(key) as archive:
            found = _ogb_parts(archive, key)
        return _read_ogb(key, found, options)
    if key == "nci":
        records = [{"smiles": graph.smiles, "nitro": int(graph.y)} for graph in datasets.nci()]
        return read_molecules(Table.of_records(key, records, "molecule"), "smiles", _aimed(options, ["nitro"]))
    if key in _GENERATED:
        made = _GENERATED[key]()
        y = made.y if isinstance(made, Data) else torch.cat([graph.y for graph in made])
        return _read_graphs(key, made, pd.DataFrame({"class": y}), {}, options)
    path = Path(name)
    beside = [str(one) for one in path.parent.iterdir()] if path.parent.is_dir() else []
    close = get_close_matches(name, [*beside, *_tu.WELL_KNOWN, *_ogb.SOURCES, *_GENERATED], n=1, cutoff=0.8)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    raise InputError(f"There is no file, folder or data set called {name!r}.{hint}")


def read_folder(path: Path, options: Options) -> Loaded:
    name = path.resolve().name.removesuffix(".zip")
    with open_local(path) as archive:
        sets = {Path(member).name for member in archive.namelist() if member.endswith("_graph_indicator.txt")}
        sets = {member for member in sets if not member.startswith("._")}
        is_ogb = has_member(archive, "raw/num-node-list.csv.gz")
        parts = _tu_parts(archive, min(sets).removesuffix("_graph_indicator.txt")) if len(sets) == 1 else None
        found = _ogb_parts(archive, name) if is_ogb else None
    if parts is not None:
        return _read_graphs(name, *parts, options)
    if found is not None:
        return _read_ogb(name, found, options)
    raise InputError(
        f"{path} must hold one TU data set (NAME_A.txt and NAME_graph_indicator.txt) or one OGB data set "
        "(raw/num-node-list.csv.gz). To read another file in it, give that file's path."
    )


def _tu_parts(archive: Archive, name: str) -> tuple[list[Data], pd.DataFrame, Encoding]:
    graphs = _tu.read_graphs(archive, name)
    elements = _tu.ELEMENTS.get(name, ())
    if graphs[0].num_node_features == len(elements):
        for graph in graphs:
            graph.node_kinds = [elements[kind] for kind in graph.x.argmax(1).tolist()]
            graph.node_names = [f"{kind}{at}" for at, kind in enumerate(graph.node_kinds, 1)]
    targets = _tu.read_targets(archive, len(graphs))
    if name == "Mutagenicity" and "class" in targets:
        targets["class"] = targets["class"].map({0: "mutagen", 1: "nonmutagen"})
    return graphs, targets, {"first_labels": _tu.first_labels(archive)}


def _ogb_parts(archive: Archive, name: str) -> pd.DataFrame | tuple[list[Data], pd.DataFrame]:
    """OGB's molecules are read from their SMILES, so that they are drawn and encoded like any others."""
    if has_member(archive, "mapping/mol.csv.gz"):
        with open_member(archive, "mapping/mol.csv.gz") as file:
            return pd.read_csv(file, compression="gzip", dtype=str, keep_default_na=False)
    files.check_size(name, _ogb.count_edges(archive), MAX_EDGES, "edges")
    return _ogb.read_graphs(archive)


def _read_ogb(name: str, found: pd.DataFrame | tuple[list[Data], pd.DataFrame], options: Options) -> Loaded:
    if isinstance(found, tuple):
        return _read_graphs(name, *found, {}, options)
    table = Table.of_records(name, found.rename(columns=str).to_dict("records"), "molecule")  # type: ignore[arg-type]
    targets = [column for column in table.columns if column not in ("smiles", "mol_id")]
    return read_molecules(table, table.require("smiles"), _aimed(options, targets))


def _aimed(options: Options, targets: list[str]) -> Options:
    """A data set's own targets serve unless the caller names some."""
    return options if options.target or options.like else replace(options, target=targets)


def _read_graphs(
    name: str, made: Data | list[Data], targets: pd.DataFrame, layout: Encoding, options: Options
) -> Loaded:
    kind, graphs = ("network", [made]) if isinstance(made, Data) else ("graphs", made)
    encoding = options.start(kind, name)
    layout = layout | {"widths": [graphs[0].num_node_features, graphs[0].num_edge_features]}
    if options.like and options.like.get("layout") != layout:
        raise InputError(f"The features of {name} ({layout}) differ from the model's ({options.like.get('layout')}).")
    records = [dict(zip(targets.columns, row)) for row in targets.to_numpy(object)]
    table = Table.of_records(name, records, "node" if kind == "network" else "graph")
    if table.columns == ["class"] and options.task is None:
        options = replace(options, task="multiclass")
    labels = read_labels(table, _aimed(options, table.columns))
    ids = [str(number) for number in (range(len(table)) if kind == "network" else table.cells.index)]
    for place, graph in enumerate(graphs):
        graph.name = name if kind == "network" else ids[place]
        graph.y = labels.y if kind == "network" or labels.y is None else labels.y[place : place + 1].clone()
        if "node_names" not in graph:
            graph.node_names = ids if kind == "network" else [str(node + 1) for node in range(graph.num_nodes)]
    rows = list_rows(table.cells.index, ids, [""] * len(ids))
    encoding |= labels.encoding | {"layout": layout}
    return Loaded(kind, graphs, rows, labels.problems, encoding, columns=table.columns)
