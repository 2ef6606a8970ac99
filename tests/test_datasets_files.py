"""TU and OGB archives: parsing, damage and downloads."""

import gzip
import io
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pooch
import pytest
import torch
from rdkit import Chem
from torch_geometric.data import Batch
from torch_geometric.io import read_tu_data
from torch_geometric.loader import DataLoader
from torch_geometric.utils import coalesce

from edgewise import datasets
from edgewise.datasets import _ogb, _tu
from edgewise.errors import InputError

# The edges are not grouped by graph, and the last graph has none.
TINY = {
    "A": "4, 3\n2, 1\n3, 4\n1, 2\n",
    "graph_indicator": "1\n1\n2\n2\n3\n",
    "graph_labels": "1\n-1\n1\n",
    "edge_labels": "1\n2\n1\n2\n",
    "edge_attributes": "0.5\n1.5\n2.5\n3.5\n",
}


def zipped(files):
    buffer = io.BytesIO()
    with ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def tiny_tu(**changes):
    return zipped({f"Tiny/Tiny_{part}.txt": text for part, text in (TINY | changes).items() if text is not None})


def ppa(**changes):
    """Tables in ogbg-ppa's layout, and their archive. Graph 2 has no edge."""
    rng = np.random.default_rng(0)
    nodes, edges = [300, 5, 2, 40], [50, 4, 0, 30]
    tables = {
        "raw/num-node-list": nodes,
        "raw/num-edge-list": edges,
        "raw/graph-label": [36, 0, 7, 2],
        "raw/edge": np.concatenate([rng.integers(n, size=(e, 2)) for n, e in zip(nodes, edges)]),
        "raw/edge-feat": rng.random((sum(edges), 7)).round(3),
        "split/species/train": [3, 0],
        "split/species/valid": [2],
        "split/species/test": [1],
    } | changes
    texts = {part: pd.DataFrame(table).to_csv(header=False, index=False) for part, table in tables.items()}
    return tables, zipped({f"ppi/{part}.csv.gz": gzip.compress(text.encode()) for part, text in texts.items()})


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        body = self.server.files.get(self.path)
        if body is None:
            self.send_error(404)
            return
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[: self.server.cut_at])

    def log_message(self, *args):
        pass


@pytest.fixture(autouse=True)
def server(tmp_path, monkeypatch):
    """Stands in for the official addresses in every test, with an empty data folder and an empty cache."""
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.requests, server.cut_at = {}, [], None
        for module in (_tu, _ogb):
            monkeypatch.setattr(module, "URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(pooch, "os_cache", lambda name: tmp_path / "cache")
        monkeypatch.setenv("EDGEWISE_DATA", str(tmp_path / "data"))
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def place(tmp_path):
    def write(name, content):
        path = tmp_path / "data" / name
        path.parent.mkdir(parents=True)
        path.write_bytes(content)

    return write


@pytest.fixture
def real_data(data_folder, server, monkeypatch):
    monkeypatch.setenv("EDGEWISE_DATA", str(data_folder))
    return data_folder


def files_in(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


@pytest.mark.parametrize("name", ["MUTAG", "PROTEINS"])
def test_tu_agrees_with_pyg(name, real_data, tmp_path):
    with ZipFile(real_data / "tu" / f"{name}.zip") as archive:
        archive.extractall(tmp_path)
    expected, slices, sizes = read_tu_data(str(tmp_path / name), name)
    graphs = datasets.tu(name.lower())
    # PyG sorts the edges, and puts attributes before labels.
    edges = [coalesce(graph.edge_index, graph.edge_attr) for graph in graphs]
    assert torch.equal(torch.cat([index for index, _ in edges], dim=1), expected.edge_index)
    if expected.edge_attr is not None:
        assert torch.equal(torch.cat([attr for _, attr in edges]), expected.edge_attr)
    batch = Batch.from_data_list(graphs)
    assert torch.equal(batch.x.roll(sizes["num_node_attributes"], dims=1), expected.x)
    assert torch.equal(batch.y, expected.y)
    assert torch.equal(batch.ptr, slices["x"])


def test_mutagenicity_truth_equals_the_published_file(real_data):
    graphs = datasets.tu("MUTAGENICITY")
    with ZipFile(real_data / "tu" / "Mutagenicity.zip") as archive:
        published = [flag == b"1" for flag in archive.read("Mutagenicity/Mutagenicity_edge_gt.txt").split()]
    assert len(graphs) == 4337
    assert torch.cat([graph.edge_truth for graph in graphs]).tolist() == published


def test_tu_keeps_edge_order_and_writes_nothing(place, tmp_path, server):
    place("tu/Tiny.zip", tiny_tu())
    first, second, third = datasets.tu("Tiny")
    assert first.edge_index.tolist() == second.edge_index.tolist() == [[1, 0], [0, 1]]
    assert first.edge_attr.tolist() == [[0, 1, 1.5], [0, 1, 3.5]]
    assert (third.x.tolist(), third.edge_index.shape, third.edge_attr.shape) == ([[1]], (2, 0), (0, 3))
    assert [graph.y.tolist() for graph in (first, second, third)] == [[1], [0], [1]]
    assert files_in(tmp_path) == ["data/tu/Tiny.zip"]
    assert not server.requests


def test_tu_reads_regression_targets(place):
    place("tu/Tiny.zip", tiny_tu(graph_labels=None, graph_attributes="0.5\n-2\n3\n"))
    assert [graph.y.tolist() for graph in datasets.tu("Tiny")] == [[0.5], [-2], [3]]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (tiny_tu()[:200], "not a zip file"),
        (tiny_tu(A=None), r"no file \*_A.txt"),
        (tiny_tu(A="1, 9\n"), "pairs of nodes"),
        (tiny_tu(A="1, 3\n"), "joins two graphs"),
        (tiny_tu(A="1, 2\n2,"), "damaged"),
        (tiny_tu(graph_indicator="1\n2\n1\n2\n3\n"), "graph by graph"),
        (tiny_tu(edge_labels="1\n"), "1 rows instead of 4"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_archive_is_named(content, cause, place):
    place("tu/Tiny.zip", content)
    with pytest.raises(InputError, match=rf"Tiny\.zip.*{cause}"):
        datasets.tu("Tiny")


def test_a_download_happens_once(server, tmp_path):
    server.files["/Tiny.zip"] = tiny_tu()
    assert len(datasets.tu("Tiny")) == len(datasets.tu("Tiny")) == 3
    assert server.requests == ["/Tiny.zip"]
    assert files_in(tmp_path) == ["cache/tu/Tiny.zip"]


@pytest.mark.parametrize(
    ("body", "cut_at"),
    [(None, None), (b"<html>Log in</html>", None), (tiny_tu(), 100)],
    ids=["404", "page", "cut"],
)
def test_a_failed_download_leaves_nothing_behind(body, cut_at, server, tmp_path):
    server.files["/Tiny.zip"], server.cut_at = body, cut_at
    with pytest.raises(InputError, match=r"Could not download.*EDGEWISE_DATA"):
        datasets.tu("Tiny")
    assert files_in(tmp_path) == []
    server.files["/Tiny.zip"], server.cut_at = tiny_tu(), None
    assert len(datasets.tu("Tiny")) == 3


def test_unknown_names():
    with pytest.raises(InputError, match="Did you mean 'Mutagenicity'"):
        datasets.tu("mutagenecity")
    with pytest.raises(InputError, match="not the name"):
        datasets.tu("tu/MUTAG.zip")
    with pytest.raises(InputError, match="Did you mean 'ogbg-molhiv'"):
        datasets.ogb("molhiv")


def test_molhiv_agrees_with_rdkit(real_data):
    train, valid, test = datasets.ogb("ogbg-molhiv")
    assert (len(train), len(valid), len(test)) == (32901, 4113, 4113)
    with ZipFile(real_data / "ogb" / "hiv.zip") as archive:
        table = pd.read_csv(archive.open("hiv/mapping/mol.csv.gz"), compression="gzip")
        rows = pd.read_csv(archive.open("hiv/split/scaffold/test.csv.gz"), compression="gzip", header=None)[0]
    for graph, row in zip(test[::40], table.iloc[rows[::40]].itertuples(), strict=True):
        molecule = Chem.MolFromSmiles(row.smiles)
        assert (graph.x[:, 0] + 1).tolist() == [atom.GetAtomicNum() for atom in molecule.GetAtoms()]
        assert sorted(graph.edge_index.T.tolist()) == np.argwhere(Chem.GetAdjacencyMatrix(molecule)).tolist()
        assert (graph.edge_attr.dtype, graph.y.tolist()) == (torch.long, [row.HIV_active])


def test_ppa_layout(server, monkeypatch):
    monkeypatch.setattr(_ogb, "CHUNK_ROWS", 16)
    tables, server.files["/ogbg_ppi_medium.zip"] = ppa()
    train, valid, test = datasets.ogb("ogbg-ppa")
    graph = train[0]
    assert torch.equal(graph.x, torch.ones(40, 1))
    assert graph.edge_index[:, ::2].T.tolist() == tables["raw/edge"][54:].tolist()
    assert torch.equal(graph.edge_index[:, 1::2], graph.edge_index[:, ::2].flip(0))
    assert np.allclose(graph.edge_attr, tables["raw/edge-feat"][54:].repeat(2, axis=0), atol=2.5e-4, rtol=0)
    assert (valid[0].edge_attr.shape, test[0].y.tolist()) == ((0, 7), [0])
    assert next(iter(DataLoader(train, batch_size=2))).y.tolist() == [2, 36]
    assert train.ends is test.ends
    assert train.ends.nbytes + train.edge_features.nbytes == 18 * 84


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"raw/edge-feat": np.zeros((80, 7))}, "80 rows instead of 84"),
        ({"raw/edge": np.zeros((90, 2), int)}, "90 rows instead of 84"),
        ({"raw/graph-label": [1]}, "differ in length"),
        ({"split/species/test": [4]}, "outside the 4"),
    ],
)
def test_ogb_tables_must_agree(changes, cause, place):
    place("ogb/ogbg_ppi_medium.zip", ppa(**changes)[1])
    with pytest.raises(InputError, match=cause):
        datasets.ogb("ogbg-ppa")
