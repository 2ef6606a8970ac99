"""Saved explanations come back whole, and files that cannot are refused."""

import csv
import json
from dataclasses import fields, replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors import safe_open
from safetensors.torch import save_file
from support import planted
from torch_geometric.data import Data, HeteroData
from torch_geometric.nn import GraphSAGE, to_hetero
from torch_geometric.transforms import ToUndirected

import edgewise as ew
from edgewise.saving import atomic
from edgewise.storage import load, save, write_csv


@cache
def molecules():
    model, train, graphs = planted()
    method = ew.Edgewise(steps=5)
    return ew.explain(model, graphs[:6], method=method, background=train[:20], features=True, search=False)


@cache
def network():
    graph = ew.datasets.ba_shapes()
    graph.node_names = [f"page {node}" for node in range(graph.num_nodes)]
    model = ew.models.GCN(10, 4, level="node").eval()
    return model, ew.explain(model, graph, nodes=range(400, 420), method="grad")


def same(a, b):
    if isinstance(a, torch.Tensor):
        return (a.dtype, a.layout) == (b.dtype, b.layout) and torch.equal(a.to_dense(), b.to_dense())
    if isinstance(a, dict):
        return [*a] == [*b] and all(same(a[key], b[key]) for key in a)
    return type(a) is type(b) and np.array_equal(a, b) if isinstance(a, np.ndarray) else (type(a), a) == (type(b), b)


def assert_same(found, loaded):
    for one, back in zip(found, loaded, strict=True):
        for name in {field.name for field in fields(one)} - {"graphs"}:
            assert same(getattr(one, name), getattr(back, name)), name
        assert same(one.graph.to_dict(), back.graph.to_dict())


def round_trip(found, folder, **options):
    save(found, folder / "found.safetensors", overwrite=True)
    return load(folder / "found.safetensors", **options)


def with_attributes(**attributes):
    one = molecules()[0]
    return replace(one, graphs=[one.graph.clone().update(attributes)])


def test_molecules_come_back_and_evaluate_alike(tmp_path):
    found, model = molecules(), planted()[0]
    assert_same(found, loaded := round_trip(found, tmp_path))
    assert ew.evaluate(model, loaded[0].graphs, loaded).equals(ew.evaluate(model, found[0].graphs, found))
    assert loaded[3].to_frame().equals(found[3].to_frame())
    assert loaded[3]._repr_png_() == found[3]._repr_png_()


def test_loaded_explanations_make_the_same_report(tmp_path):
    ew.report(molecules(), tmp_path / "before.html")
    ew.report(round_trip(molecules(), tmp_path), tmp_path / "after.html")
    assert (tmp_path / "before.html").read_bytes() == (tmp_path / "after.html").read_bytes()


def test_some_of_several_calls_keep_their_positions_and_graphs(tmp_path):
    model, _, graphs = planted()
    found = [molecules()[4], *ew.explain(model, graphs[10:16], method="random")[3:5]]
    assert_same(found, loaded := round_trip(iter(found), tmp_path))
    assert [one.index for one in loaded] == [4, 3, 4]
    with pytest.raises(ew.InputError, match="Graph 0 is not in this file"):
        loaded[0].graphs[0]


def test_a_network_is_stored_and_loaded_once(tmp_path):
    model, found = network()
    save(found[:1], tmp_path / "a.safetensors")
    save(found[1:], tmp_path / "b.safetensors")
    sizes = []
    for path in sorted(tmp_path.iterdir()):
        with safe_open(path, "pt") as file:
            sizes.append(file.get_tensor("graphs/float32").numel())
    assert sizes == [found[0].graph.x.numel()] * 2
    assert_same(found, loaded := load(tmp_path))
    assert len({id(one.graph) for one in loaded}) == 1
    assert ew.evaluate(model, loaded[0].graph, loaded).equals(ew.evaluate(model, found[0].graph, found))


def test_heterogeneous_links_and_their_forward(tmp_path):
    graph, likes = HeteroData(name="shop"), ("user", "likes", "film")
    graph["user"].x, graph["film"].x = torch.eye(3), torch.eye(3)
    graph[likes].edge_index = torch.tensor([[0, 0, 1, 2], [0, 1, 1, 2]])
    graph = ToUndirected()(graph)
    model = to_hetero(GraphSAGE(3, 4, 2), graph.metadata())

    def forward(model, data):
        z, (user, film) = model(data.x_dict, data.edge_index_dict), data[likes].edge_label_index
        return (z["user"][user] * z["film"][film]).sum(1)

    found = ew.explain(model, graph, links=(likes, [(1, 0)]), method="random", forward=forward)
    assert_same(found, loaded := round_trip(found, tmp_path, forward=forward))
    assert ew.evaluate(model, loaded[0].graph, loaded).equals(ew.evaluate(model, graph, found))
    with pytest.raises(ew.EdgewiseError, match="Pass it to load too"):
        ew.evaluate(model, graph, round_trip(found, tmp_path))


def test_attributes_of_many_kinds(tmp_path):
    words = torch.zeros(1000, 1000).index_fill_(1, torch.tensor([7]), 0.5)
    one = with_attributes(
        words=words,
        half=torch.ones(2, 3, dtype=torch.bfloat16).T,
        scalar=torch.tensor(3),
        empty=torch.zeros(0, 4, dtype=torch.int8),
        csr=torch.eye(3).to_sparse_csr(),
        array=np.arange(6.0)[::-1],
        texts=np.array(["é", "<b>"], dtype=object),
        notes={"tensor": (1, None), (2, 3): [float("inf")]},
    )
    assert_same([one], round_trip(one, tmp_path))
    assert (tmp_path / "found.safetensors").stat().st_size < words.nbytes / 100


def test_no_explanations(tmp_path):
    assert round_trip([], tmp_path) == []


def test_what_cannot_be_saved_is_named(tmp_path):
    with pytest.raises(ew.InputError, match="'owner' holds a set"):
        save(with_attributes(owner={1}), tmp_path / "found")
    with pytest.raises(ew.InputError, match="was given a Data"):
        save([Data()], tmp_path / "found")
    assert not [*tmp_path.iterdir()]


def test_damaged_files_are_refused(tmp_path):
    save(molecules(), path := tmp_path / "found.safetensors")
    good = path.read_bytes()
    flipped = [good[:at] + bytes([good[at] ^ 1]) + good[at + 1 :] for at in (3, len(good) // 2, len(good) - 1)]
    for content in (b"", b"smiles,toxic\n", good[:-1], *flipped):
        path.write_bytes(content)
        with pytest.raises(ew.InputError, match=r"found\.safetensors is damaged"):
            load(path)


def test_other_files_are_refused(tmp_path):
    with pytest.raises(ew.InputError, match="does not exist"):
        load(path := tmp_path / "found.safetensors")
    with pytest.raises(ew.InputError, match=r"holds no \.safetensors files"):
        load(tmp_path)
    save_file({"weight": torch.ones(1)}, path)
    with pytest.raises(ew.InputError, match="holds no explanations"):
        load(path)
    save_file({}, path, {"edgewise.explanations": json.dumps({"format": 2})})
    with pytest.raises(ew.InputError, match="format 2, from a newer edgewise"):
        load(path)


def test_loaded_explanations_outlive_their_file(tmp_path):
    loaded = round_trip(molecules(), tmp_path)
    (tmp_path / "found.safetensors").write_bytes(b"")
    assert_same(molecules(), loaded)


def test_nothing_is_overwritten_unasked_or_by_halves(tmp_path):
    (path := tmp_path / "result.txt").write_text("old")
    with pytest.raises(ew.InputError, match="already exists"):
        save(molecules(), path)
    with pytest.raises(KeyboardInterrupt), atomic(path, True) as partial:
        partial.write_text("half")
        raise KeyboardInterrupt
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
    with pytest.raises(ew.InputError, match="existing folder"):
        save([], tmp_path, overwrite=True)
    with pytest.raises(ew.InputError, match="Cannot write into"):
        save([], path / "found")


def test_a_file_that_appears_meanwhile_stays(tmp_path):
    with pytest.raises(ew.InputError, match="already exists"), atomic(path := tmp_path / "new" / "a") as partial:
        partial.write_text("ours")
        path.write_text("theirs")
    assert path.read_text() == "theirs"


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_formulas_stay_text(tmp_path, dtype):
    texts = ["=CMD()", "+A1", "-1+2", " @SUM(A1)", "-3", "C=O", "a\r=1", None]
    frame = pd.DataFrame({"=name": pd.Series(texts, dtype=dtype), "score": -0.5}).set_axis([0] * len(texts))
    write_csv([frame[:3], frame[3:]], path := tmp_path / "table.csv")
    with path.open(newline="") as file:
        names, scores = zip(*csv.reader(file))
    assert names == ("'=name", "'=CMD()", "'+A1", "'-1+2", "' @SUM(A1)", "-3", "C=O", "a\r=1", "")
    assert {*scores[1:]} == {"-0.5"}
    assert frame.iloc[0, 0] == "=CMD()"
