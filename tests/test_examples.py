"""The examples run on the real data, and what they explain is what their own model predicts."""

import runpy
import sys
from pathlib import Path

import pytest
import torch
from torch_geometric.data import Batch

EXAMPLES = Path(__file__).parents[1] / "examples"
TASKS = {
    "cora": "multiclass",
    "facebook": "multiclass",
    "movielens": "binary",
    "esol": "regression",
    "tox21": "multilabel",
}


def run(name, monkeypatch, *arguments):
    monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
    with torch.random.fork_rng(devices=[]):
        return runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")


@torch.no_grad()
def own_value(name, model, one):
    """The explained probability or value, from the example's model on the whole graph."""
    graph = one.graph
    if one.level.name == "node":
        return model(graph.x, graph.edge_index)[one.index].softmax(0).max()
    if name == "esol":
        return model(graph.x, graph.edge_index, graph.edge_attr, torch.zeros(graph.num_nodes, dtype=torch.long))
    if name == "tox21":
        return model(Batch.from_data_list([graph]))[0, one.target].abs().sigmoid()
    graph = graph.clone()
    graph[one.level.kind].edge_label_index = torch.tensor(one.index)[:, None]
    return model(graph).sigmoid()


@pytest.mark.parametrize("name", TASKS)
def test_example_explains_its_model(name, data_folder, monkeypatch, capsys):
    before = sorted(data_folder.rglob("*"))
    script = run(name, monkeypatch, data_folder, "--epochs", 2, "--count", 3)
    assert [one.task for one in script["found"]] == [TASKS[name]] * 3
    for one in script["found"]:
        assert one.value == pytest.approx(own_value(name, script["model"], one).item(), abs=1e-4)
    printed = capsys.readouterr().out
    assert printed.count("Without them") == 3
    assert printed.splitlines()[-1].startswith("random")
    assert sorted(data_folder.rglob("*")) == before


@pytest.mark.parametrize("name", TASKS)
def test_example_names_the_missing_data(name, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("EDGEWISE_DATA", str(tmp_path))
    with pytest.raises(SystemExit):
        run(name, monkeypatch)
    assert str(tmp_path) in capsys.readouterr().err
