"""Graph data sets of the Open Graph Benchmark (Hu et al. 2020), read from its CSV layout."""

from contextlib import AbstractContextManager
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from torch_geometric.data import Data, Dataset

from edgewise.datasets._archives import Archive, has_member, name_columns, open_archive, open_member
from edgewise.errors import unknown

URL = "https://snap.stanford.edu/ogb/data/graphproppred"
CHUNK_ROWS = 1_000_000


@dataclass(frozen=True)
class _Source:
    folder: str
    file: str
    split: str
    stored_as: type[np.generic]


SOURCES = {
    "ogbg-molhiv": _Source("csv_mol_download/", "hiv.zip", "scaffold", np.int16),
    "ogbg-ppa": _Source("", "ogbg_ppi_medium.zip", "species", np.float16),
}


def ogb(name: str) -> tuple[Dataset, Dataset, Dataset]:
    """The official training, validation and test sets of "ogbg-molhiv" or "ogbg-ppa".

    The three share compact arrays and make each `Data` on access. ogbg-ppa has no node features, so its `x`
    is a column of ones; its edge features, which lie between 0 and 1, are rounded to half precision.
    """
    source = SOURCES.get(str(name).lower())
    if source is None:
        raise unknown("OGB data set", name, SOURCES)
    with open_named(str(name).lower()) as archive:
        graphs = _CompactGraphs(archive, source.stored_as, np.int16)
        parts = [_column(archive, f"split/{source.split}/{part}") for part in ("train", "valid", "test")]
        if any(part.min() < 0 or part.max() >= len(graphs) for part in parts):
            raise ValueError(f"its split names graphs outside the {len(graphs)} that it holds")
    train, valid, test = (graphs.index_select(part) for part in parts)
    return train, valid, test


def open_named(name: str) -> AbstractContextManager[Archive]:
    source = SOURCES[name]
    return open_archive(f"ogb/{source.file}", f"{URL}/{source.folder}{source.file}")


def count_edges(archive: Archive) -> int:
    return int(_column(archive, "raw/num-edge-list").sum())


def read_graphs(archive: Archive) -> tuple[list[Data], pd.DataFrame]:
    """All graphs of any set in OGB's layout for graph targets, with float features, and their targets."""
    compact = _CompactGraphs(archive, np.float32, np.int32)
    return [compact.get(index) for index in range(len(compact))], name_columns(pd.DataFrame(compact.labels), "target")


class _CompactGraphs(Dataset):
    """Each undirected edge is held once, in 16-bit numbers: 18 bytes in ogbg-ppa, against 88 in a `Data`."""

    def __init__(self, archive: Archive, stored_as: type[np.generic], ends_as: type[np.generic]) -> None:
        super().__init__()
        node_counts, edge_counts = (_column(archive, f"raw/num-{kind}-list") for kind in ("node", "edge"))
        with open_member(archive, "raw/graph-label.csv.gz") as file:
            labels = pd.read_csv(file, compression="gzip", header=None, skip_blank_lines=False)
        self.labels = labels.apply(pd.to_numeric).squeeze(axis=1).to_numpy()
        if not len(self.labels) == len(node_counts) == len(edge_counts):
            raise ValueError("its lists of labels, node counts and edge counts differ in length")
        self.node_starts, self.edge_starts = (np.r_[0, counts.cumsum()] for counts in (node_counts, edge_counts))
        self.ends = _table(archive, "raw/edge", self.edge_starts[-1], ends_as)
        self.edge_features = (
            _table(archive, "raw/edge-feat", self.edge_starts[-1], stored_as)
            if has_member(archive, "raw/edge-feat.csv.gz")
            else None
        )
        self.node_features = (
            _table(archive, "raw/node-feat", self.node_starts[-1], stored_as)
            if has_member(archive, "raw/node-feat.csv.gz")
            else np.broadcast_to(np.float16(1), (self.node_starts[-1], 1))
        )

    def len(self) -> int:
        return len(self.labels)

    def get(self, index: int) -> Data:
        nodes, edges = (slice(*starts[index : index + 2]) for starts in (self.node_starts, self.edge_starts))
        ends = self.ends[edges]
        if ends.size and not 0 <= ends.min() <= ends.max() < nodes.stop - nodes.start:
            raise ValueError(f"an edge of graph {index + 1} names a node that the graph does not have")
        return Data(
            x=_widen(self.node_features[nodes]),
            edge_index=_widen(np.stack([ends.ravel(), ends[:, ::-1].ravel()])),
            edge_attr=None if self.edge_features is None else _widen(self.edge_features[edges].repeat(2, axis=0)),
            y=_widen(self.labels[index : index + 1]),
        )


def _widen(array: np.ndarray) -> torch.Tensor:
    return torch.from_numpy(array.astype(np.float32 if array.dtype.kind == "f" else np.int64))


def _column(archive: Archive, part: str) -> np.ndarray:
    with open_member(archive, f"{part}.csv.gz") as file:
        return pd.read_csv(file, compression="gzip", header=None, dtype="int64")[0].to_numpy()


def _table(archive: Archive, part: str, rows: int, dtype: type[np.generic]) -> np.ndarray:
    """Read in chunks, since pandas' 64-bit table of all of ogbg-ppa's edge features would take 20 GB."""
    table, filled = np.empty(0, dtype), 0
    with open_member(archive, f"{part}.csv.gz") as file:
        for chunk in pd.read_csv(file, compression="gzip", header=None, na_filter=False, chunksize=CHUNK_ROWS):
            if filled == 0:
                table = np.empty((rows, chunk.shape[1]), dtype)
            start, filled = filled, filled + len(chunk)
            if filled <= rows:
                table[start:filled] = chunk.to_numpy()
    if filled != rows:
        raise ValueError(f"{part}.csv.gz has {filled} rows instead of {rows}")
    return table
