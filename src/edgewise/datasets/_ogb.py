"""Graph data sets of the Open Graph Benchmark (Hu et al. 2020), read from its CSV layout."""

from dataclasses import dataclass
from zipfile import ZipFile

import numpy as np
import pandas as pd
import torch
from torch_geometric.data import Data, Dataset

from edgewise.datasets._archives import open_archive, open_member
from edgewise.errors import unknown

URL = "https://snap.stanford.edu/ogb/data/graphproppred"
CHUNK_ROWS = 1_000_000


@dataclass(frozen=True)
class _Source:
    folder: str
    file: str
    split: str
    has_node_features: bool
    stored_as: type[np.generic]


SOURCES = {
    "ogbg-molhiv": _Source("csv_mol_download/", "hiv.zip", "scaffold", True, np.int16),
    "ogbg-ppa": _Source("", "ogbg_ppi_medium.zip", "species", False, np.float16),
}


def ogb(name: str) -> tuple[Dataset, Dataset, Dataset]:
    """The official training, validation and test sets of "ogbg-molhiv" or "ogbg-ppa".

    The three share compact arrays and make each `Data` on access. ogbg-ppa has no node features, so its `x`
    is a column of ones; its edge features, which lie between 0 and 1, are rounded to half precision.
    """
    source = SOURCES.get(str(name).lower())
    if source is None:
        raise unknown("OGB data set", name, SOURCES)
    with open_archive(f"ogb/{source.file}", f"{URL}/{source.folder}{source.file}") as archive:
        graphs = _CompactGraphs(archive, source)
        parts = [_column(archive, f"split/{source.split}/{part}") for part in ("train", "valid", "test")]
        if any(part.min() < 0 or part.max() >= len(graphs) for part in parts):
            raise ValueError(f"its split names graphs outside the {len(graphs)} that it holds")
    train, valid, test = (graphs.index_select(part) for part in parts)
    return train, valid, test


class _CompactGraphs(Dataset):
    """Each undirected edge is held once, in 16-bit numbers: 18 bytes in ogbg-ppa, against 88 in a `Data`."""

    def __init__(self, archive: ZipFile, source: _Source) -> None:
        super().__init__()
        node_counts, edge_counts = (_column(archive, f"raw/num-{kind}-list") for kind in ("node", "edge"))
        self.labels = _column(archive, "raw/graph-label")
        if not len(self.labels) == len(node_counts) == len(edge_counts):
            raise ValueError("its lists of labels, node counts and edge counts differ in length")
        self.node_starts, self.edge_starts = (np.r_[0, counts.cumsum()] for counts in (node_counts, edge_counts))
        self.ends = _table(archive, "raw/edge", self.edge_starts[-1], np.int16)
        self.edge_features = _table(archive, "raw/edge-feat", self.edge_starts[-1], source.stored_as)
        self.node_features = (
            _table(archive, "raw/node-feat", self.node_starts[-1], source.stored_as)
            if source.has_node_features
            else np.broadcast_to(np.float16(1), (self.node_starts[-1], 1))
        )

    def len(self) -> int:
        return len(self.labels)

    def get(self, index: int) -> Data:
        nodes, edges = (slice(*starts[index : index + 2]) for starts in (self.node_starts, self.edge_starts))
        ends = self.ends[edges]
        return Data(
            x=_widen(self.node_features[nodes]),
            edge_index=_widen(np.stack([ends.ravel(), ends[:, ::-1].ravel()])),
            edge_attr=_widen(self.edge_features[edges].repeat(2, axis=0)),
            y=_widen(self.labels[index : index + 1]),
        )


def _widen(array: np.ndarray) -> torch.Tensor:
    return torch.from_numpy(array.astype(np.float32 if array.dtype.kind == "f" else np.int64))


def _column(archive: ZipFile, part: str) -> np.ndarray:
    with open_member(archive, f"{part}.csv.gz") as file:
        return pd.read_csv(file, compression="gzip", header=None, dtype="int64")[0].to_numpy()


def _table(archive: ZipFile, part: str, rows: int, dtype: type[np.generic]) -> np.ndarray:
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
