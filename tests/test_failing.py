"""A row on which the model fails, and a device that runs out of memory, do not end the work."""

import sys
from pathlib import Path
from unittest.mock import Mock

import pytest
import torch
import troubled
from hypothesis import given
from hypothesis import strategies as st
from support import same_results
from test_cli_commands import run, table
from torch import nn

import edgewise as ew
from edgewise.core import problem
from edgewise.pipeline import parts
from edgewise.pipeline.sifting import sift

INPUT = "troubled:model troubled:graphs --method grad"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(parts, "_GRAPHS", 4)
    monkeypatch.setattr(sys, "path", [*sys.path])


@given(st.lists(st.booleans(), min_size=1, max_size=200))
def test_sifting_finds_exactly_the_items_that_fail(fails):
    def work(items):
        if any(fails[item] for item in items):
            raise ew.ModelError("row 7: no\nAdvice.")
        return [-item for item in items]

    results, errors = sift(work, [*range(len(fails))])
    assert results == [-item for item, bad in enumerate(fails) if not bad]
    assert errors == {item: "no" for item, bad in enumerate(fails) if bad}


@pytest.mark.parametrize("workers", [1, 2])
def test_a_failing_row_keeps_its_place_and_the_rest_go_on(folder, workers):
    run(f"explain {INPUT} -o clean")
    edgeless = [1, 10, 11, 12, 13]  # the last four are a whole part
    for name in ("fail-0", "nan-6", *(f"fail-edgeless-{number}" for number in edgeless)):
        Path(name).touch()
    printed = run(f"explain {INPUT} -o out --budget 0 --workers {workers}")
    assert all(text in printed for text in ("row 0: The model failed", "5 of the 14 could not", "Explained 9"))
    rows, clean = table("out/predictions.csv"), table("clean/predictions.csv")
    assert rows.id.equals(clean.id)
    assert rows.error[0] == "The model failed with ValueError: no graph 0, please"
    assert "NaN" in rows.error[6]
    assert all(f"no edges in {number}" in rows.error[number] for number in edgeless)
    assert rows.prediction.drop([0, 6]).equals(clean.prediction.drop([0, 6]))
    good = rows[rows.error == ""]
    assert [*good.id] == [*rows.id[rows.sufficient != ""]] == [*table("out/edges.csv").id.unique()]
    assert [*good.id] == [one.graph.name for one in ew.load("out/explanations")]
    assert [*good.scored_edges] == [*clean.scored_edges[good.index]]


def test_the_errors_of_saved_parts_survive_an_interruption(folder, monkeypatch):
    Path("fail-edgeless-2").touch()
    with monkeypatch.context() as patch:
        patch.setattr(parts, "digest", lambda *_: (_ for _ in ()).throw(KeyboardInterrupt))
        run(f"explain {INPUT} -o out --budget 0", 130)
    assert "an earlier run had done 15" in run(f"explain {INPUT} -o out --budget 0")
    assert "no edges" in table("out/predictions.csv").error[2]
    Path("fail-edgeless-2").unlink()
    run(f"explain {INPUT} -o out --budget 0 --overwrite")
    assert {*table("out/predictions.csv").error} == {""}


def test_the_other_commands_leave_failing_rows_out(folder):
    Path("fail-3").touch()
    assert "no graph 3" in run(f"evaluate {INPUT} --noise 0")
    Path("fail-edgeless-8").touch()
    assert "no edges in 8" in run(f"corrupt {INPUT} -o out --budget 0 --ratio 0")
    ids = [str(number) for number in range(troubled.COUNT) if number not in (3, 8)]
    assert [*table("out/changes.csv").id] == [one.graph.name for one in ew.load("out/corrupted.safetensors")] == ids


@pytest.mark.parametrize(("trouble", "message"), [("fail", "no graph 0"), ("fail-edgeless", "no edges in 0")])
def test_a_model_that_fails_on_everything_is_one_error(folder, trouble, message):
    for number in range(troubled.COUNT):
        Path(f"{trouble}-{number}").touch()
    printed = run(f"explain {INPUT} -o out --budget 0", 1)
    assert (printed.count("ValueError"), message in printed, Path("out").exists()) == (1, True, False)


def test_a_node_without_an_output_has_no_prediction(folder):
    printed = run("explain troubled:node_model troubled:network --method random -o out")
    assert "NaN or infinite: 1, such as '2'" in printed and "at random" not in printed
    rows = table("out/predictions.csv")
    assert [bool(error) for error in rows.error] == [*(rows.prediction == "")] == [node == 2 for node in range(8)]


class Cramped(nn.Module):
    """Runs out of memory with more than `room` nodes."""

    def __init__(self, room):
        super().__init__()
        self.gin, self.room = ew.models.GIN(3, 2, hidden=8, layers=1), room

    def forward(self, x, edge_index, batch):
        if len(x) > self.room:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return self.gin(x, edge_index, batch=batch)


@pytest.fixture
def cramped(monkeypatch):
    monkeypatch.setattr(problem, "chunk_edges_for", lambda *_: 128)
    monkeypatch.setattr(problem, "gc", Mock())  # slow, and there is no memory to win back


@pytest.mark.parametrize("workers", [1, 2])
def test_explain_tries_again_with_smaller_chunks(cramped, workers):
    graphs = troubled.graphs()
    found, expected = (ew.explain(Cramped(room), graphs, search=False, workers=workers) for room in (40, 10**9))
    assert same_results(found, expected, atol=1e-3)
    assert [(one.index, one.path) for one in found] == [(index, "masks") for index in range(len(graphs))]


def test_attacks_and_metrics_try_again_too(cramped):
    def results(model, graphs):
        attacked = ew.corrupt(graphs, "random-search", ratio=0.2, queries_per_edit=3, model=model)
        measured = ew.evaluate(model, graphs, ew.explain(model, graphs, method="random"))
        return [graph.edge_index.tolist() for graph in attacked], measured.F_NS.tolist()

    assert results(Cramped(40), troubled.graphs()) == results(Cramped(10**9), troubled.graphs())


def test_a_graph_that_never_fits_is_a_clear_error(cramped):
    with pytest.raises(ew.UnsupportedError, match="ran out of memory even with the smallest chunks"):
        ew.explain(Cramped(2), troubled.graphs())


def test_a_command_that_cannot_retry_says_so_plainly(folder, monkeypatch):
    monkeypatch.setattr("edgewise.io.read", Mock(side_effect=torch.OutOfMemoryError))
    assert "--device cpu" in run("train any.csv -o model", 1)
