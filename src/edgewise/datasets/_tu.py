"""The TU collection of graph data sets (Morris et al. 2020)."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from difflib import get_close_matches

import pandas as pd
import torch
from torch import Tensor
from torch_geometric.data import Data
from torch_geometric.utils import one_hot

from edgewise.datasets._archives import Archive, has_member, name_columns, open_archive, open_member
from edgewise.errors import InputError

URL = "https://www.chrsmrrs.com/graphkerneldatasets"
WELL_KNOWN = (
    *("AIDS", "BZR", "COLLAB", "COX2", "DD", "DHFR", "ENZYMES", "FRANKENSTEIN", "IMDB-BINARY", "IMDB-MULTI"),
    *("MUTAG", "Mutagenicity", "NCI1", "NCI109", "PROTEINS", "PTC_MR", "REDDIT-BINARY", "REDDIT-MULTI-5K"),
)
ELEMENTS = {  # what the node labels stand for
    "MUTAG": ("C", "N", "O", "F", "I", "Cl", "Br"),
    "Mutagenicity": ("C", "O", "Cl", "H", "N", "F", "Br", "S", "P", "I", "Na", "K", "Li", "Ca"),
}
OXYGEN, HYDROGEN, NITROGEN = map(ELEMENTS["Mutagenicity"].index, "OHN")


def tu(name: str) -> list[Data]:
    """The graphs of a TU data set, with nodes and edges in the file's order.

    `x` and `edge_attr` hold one-hot labels, then attributes; `x` is a column of ones where the set has
    neither. `y` is the class, from 0, or the regression targets. In Mutagenicity, class 0 is "mutagen" and
    `edge_truth` flags the bonds inside NO2 and NH2 groups.
    """
    with open_named(name) as (archive, name):
        graphs = read_graphs(archive, name)
        targets = read_targets(archive, len(graphs))
        if targets.empty:
            raise ValueError("it has no file *_graph_labels.txt or *_graph_attributes.txt")
    y = torch.tensor(targets.to_numpy()).squeeze(1)
    y = y.unique(return_inverse=True)[1] if "class" in targets else y.float()
    for graph, label in zip(graphs, y.split(1)):
        graph.y = label.clone()
    return graphs


@contextmanager
def open_named(name: str) -> Iterator[tuple[Archive, str]]:
    """The archive, and the name as the collection spells it."""
    if not isinstance(name, str) or not re.fullmatch(r"\w[\w.+-]*", name):
        raise InputError(f"{name!r} is not the name of a TU data set. Pass a name such as 'Mutagenicity'.")
    spellings = {known.lower(): known for known in WELL_KNOWN}
    name = spellings.get(name.lower(), name)
    try:
        with open_archive(f"tu/{name}.zip", f"{URL}/{name}.zip") as archive:
            yield archive, name
    except InputError as error:
        if name not in WELL_KNOWN and (close := get_close_matches(name.lower(), spellings, n=1)):
            raise InputError(f"{error} Did you mean {spellings[close[0]]!r}?") from error
        raise


def read_graphs(archive: Archive, name: str) -> list[Data]:
    """The graphs without their targets."""
    owner = _table(archive, "graph_indicator").long().flatten() - 1
    edge_index = _table(archive, "A").long().T - 1
    if owner[0] != 0 or (owner.diff() < 0).any():
        raise ValueError("its nodes are not listed graph by graph")
    if len(edge_index) != 2 or edge_index.min() < 0 or edge_index.max() >= len(owner):
        raise ValueError(f"its edges are not pairs of nodes from 1 to {len(owner)}")
    edge_owner = owner[edge_index[0]]
    if (edge_owner != owner[edge_index[1]]).any():
        raise ValueError("an edge joins two graphs")
    node_counts = owner.bincount()
    edge_counts = edge_owner.bincount(minlength=len(node_counts))

    x = _features(archive, "node", len(owner))
    x = torch.ones(len(owner), 1) if x is None else x
    per_edge = {"edge_attr": _features(archive, "edge", len(edge_owner))}
    if name == "Mutagenicity":
        per_edge["edge_truth"] = _nitro_and_amino_bonds(x.argmax(1), edge_index)

    order = edge_owner.argsort(stable=True)
    local_index = edge_index - (node_counts.cumsum(0) - node_counts)[edge_owner]
    fields = {
        "x": x.split(node_counts.tolist()),
        "edge_index": local_index[:, order].split(edge_counts.tolist(), dim=1),
        **{key: rows[order].split(edge_counts.tolist()) for key, rows in per_edge.items() if rows is not None},
    }
    # Copies, because saving or cloning a view takes the storage of the whole data set along.
    return [
        Data(**{key: part.clone(memory_format=torch.contiguous_format) for key, part in zip(fields, parts)})
        for parts in zip(*fields.values())
    ]


def _table(archive: Archive, part: str, rows: int | None = None) -> Tensor:
    with open_member(archive, f"_{part}.txt") as file:
        table = pd.read_csv(file, header=None, dtype="float64", na_filter=False, skipinitialspace=True)
    if rows is not None and len(table) != rows:
        raise ValueError(f"*_{part}.txt has {len(table)} rows instead of {rows}")
    return torch.tensor(table.to_numpy())


def _features(archive: Archive, kind: str, rows: int) -> Tensor | None:
    blocks = []
    if has_member(archive, f"_{kind}_labels.txt"):
        blocks += [one_hot(labels - labels.min()) for labels in _table(archive, f"{kind}_labels", rows).long().T]
    if has_member(archive, f"_{kind}_attributes.txt"):
        blocks.append(_table(archive, f"{kind}_attributes", rows).float())
    return torch.cat(blocks, dim=1) if blocks else None


def first_labels(archive: Archive) -> dict[str, list[float]]:
    """The labels that the first one-hot columns stand for. Two sets with other ones do not share features."""
    parts = [part for part in ("node_labels", "edge_labels") if has_member(archive, f"_{part}.txt")]
    return {part: _table(archive, part).amin(0).tolist() for part in parts}


def read_targets(archive: Archive, rows: int) -> pd.DataFrame:
    """The column "class", or else columns of values, or else none."""
    for part, name in (("graph_labels", "class"), ("graph_attributes", "value")):
        if has_member(archive, f"_{part}.txt"):
            return name_columns(pd.DataFrame(_table(archive, part, rows).numpy()), name)
    return pd.DataFrame(index=range(rows))


def _nitro_and_amino_bonds(element: Tensor, edge_index: Tensor) -> Tensor:
    """Bonds from a nitrogen to its two oxygens or two hydrogens, where its third neighbour is no oxygen."""
    source, target = edge_index
    degree = source.bincount(minlength=len(element))
    oxygens, hydrogens = (
        source[element[target] == kind].bincount(minlength=len(element)) for kind in (OXYGEN, HYDROGEN)
    )
    centre = (element == NITROGEN) & (degree == 3)
    nitro, amino = centre & (oxygens == 2), centre & (hydrogens == 2) & (oxygens == 0)

    def inside(hub: Tensor, leaf: Tensor) -> Tensor:
        return (nitro[hub] & (element[leaf] == OXYGEN)) | (amino[hub] & (element[leaf] == HYDROGEN))

    return inside(source, target) | inside(target, source)
