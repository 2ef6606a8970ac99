"""The commands, run as a user would, on small files."""

import json
import re
import shlex
import shutil
import sys
from contextlib import chdir
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
import torch
import typer
from typer.testing import CliRunner

import edgewise as ew
from edgewise.cli import app
from edgewise.pipeline import comparing, holdout, parts, training
from edgewise.pipeline.study import Study

DOCS = Path(__file__).parents[1] / "docs"
NETWORK = "facebook_edges.csv --nodes facebook_target.csv"
RINGS = ["c1ccccc1", "C1CCCCC1", "c1ccncc1", "C1CCOC1", "c1ccsc1", "C1CC1", "C1CCC1", "c1ccoc1", "C1CCNC1", "C1CCCC1"]
OWN = """
import torch
import edgewise as ew
from torch_geometric.data import Data

def model(): return ew.models.GIN(13, 2, 5, hidden=8)
def one_output(): return ew.models.GIN(13, 1, 5, hidden=8)
def wider(): return ew.models.GIN(20, 2, hidden=8)
def broken(): raise FileNotFoundError("weights.pt")
def molecules(): return [ew.datasets.from_smiles(smiles) for smiles in ("CCO", "c1ccccc1N")]
def node_model(): return ew.models.GCN(6, 3, level="node", layers=1)
def network(): return Data(x=torch.eye(6), edge_index=torch.tensor([[0, 1, 2, 3, 4], [1, 2, 3, 4, 5]]))
def brief(): return ew.GNNExplainer(steps=1)
def longer(): return ew.GNNExplainer(steps=2)
def fitted(): return ew.load_method("fitted.safetensors")
def unfitted(): return ew.Edgewise(steps=5)
def picky(smiles):
    if "N" in smiles:
        raise ValueError("no nitrogen, please")
    return ew.datasets.from_smiles(smiles)
"""


def run(line, status=0):
    result = CliRunner().invoke(app, shlex.split(line), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def table(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def write_molecules():
    """Aldehydes and alcohols, which differ in one bond and in no atom."""
    tails = [ring + bridge for ring in RINGS for bridge in ("", "C2CC2", "Cc2ccccc2")]
    frame = pd.DataFrame({"smiles": [head + tail for tail in tails for head in ("O=C", "OC")]})
    frame["name"] = ["Propanolol", "=CMD()", "<script>", *(f"m{i}" for i in range(3, len(frame)))]
    frame["p_np"] = 1 - frame.index % 2
    frame["mass"] = 1000.5 + 100 * frame.p_np
    frame["length"] = frame.smiles.str.len() + 0.5
    frame["sulfur"] = frame.smiles.str.contains("s").astype("Int64").mask(frame.index % 5 == 4)
    frame.loc[3, "smiles"] = "C1CC"
    frame.to_csv("BBBP.csv", index=False)
    frame[["name", "smiles"]][:8].to_csv("new.csv", index=False)


def write_network():
    """Three communities, with every seventh label unknown."""
    rng, kinds = np.random.default_rng(0), ["company", "politician", "tvshow"]
    pairs = {(node, (node + 3 * step) % 48) for node in range(48) for step in rng.integers(1, 8, 2)}
    pd.DataFrame(sorted(pairs), columns=["id_1", "id_2"]).to_csv("facebook_edges.csv", index=False)
    pages = [(node, f"Page {node}", kinds[node % 3] if node % 7 else "") for node in range(48)]
    pd.DataFrame(pages, columns=["id", "page_name", "page_type"]).to_csv("facebook_target.csv", index=False)


@pytest.fixture(scope="module", autouse=True)
def brief_fitting():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(training, "default_method", lambda graphs: ew.Edgewise(steps=5))
        patch.setattr(training, "_EPOCHS", (30, 30))
        patch.setattr(training, "_NODE_EPOCHS", 60)
        yield


def follow(guide, folder, prepare):
    """Run a guide's commands and code in order, and keep what the commands print."""
    text = (DOCS / guide).read_text()
    with chdir(folder):
        prepare()
        printed = [run(line) for line in re.findall(r"^edgewise (.*)", text, re.MULTILINE)]
        for code in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
            exec(code, {})
    return folder, printed


@pytest.fixture(scope="module")
def molecule_guide(tmp_path_factory):
    return follow("molecules.md", tmp_path_factory.mktemp("molecules"), write_molecules)


@pytest.fixture(scope="module")
def network_guide(tmp_path_factory):
    return follow("large-graphs.md", tmp_path_factory.mktemp("network"), write_network)


def enter_copy(guide, tmp_path, monkeypatch):
    shutil.copytree(guide[0], tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return guide[1]


@pytest.fixture
def molecules(molecule_guide, tmp_path, monkeypatch):
    return enter_copy(molecule_guide, tmp_path, monkeypatch)


@pytest.fixture
def network(network_guide, tmp_path, monkeypatch):
    return enter_copy(network_guide, tmp_path, monkeypatch)


@pytest.fixture
def own(molecules, monkeypatch):
    Path("mine.py").write_text(OWN)
    monkeypatch.setattr(sys, "path", [*sys.path])
    yield
    sys.modules.pop("mine", None)


def test_training_holds_out_scaffolds_and_beats_the_trivial_answer(molecules):
    assert "row 5:" in molecules[0]
    assert all("ROC AUC: 1.000, against 0.500" in text for text in (molecules[0], Path("out/report.html").read_text()))
    rows = table("model/split.csv").assign(smiles=table("BBBP.csv").smiles).query("error == ''")
    assert set(rows.part) == {"train", "valid", "test"}
    assert rows.groupby(rows.smiles.map(holdout.scaffold)).part.nunique().max() == 1
    assert {path.suffix for path in Path("model").iterdir()} == {".json", ".safetensors", ".csv"}


def test_predictions_keep_the_input_order_and_agree_with_the_saved_explanations(molecules):
    rows, found = table("out/predictions.csv"), ew.load("out/explanations")
    assert [*rows.id] == [*table("BBBP.csv").name.replace("=CMD()", "'=CMD()")]
    assert [*rows.index[rows.error != ""]] == [*rows.index[rows.prediction == ""]] == [3]
    good = rows.drop(3)
    assert [*good.prediction] == [str(one.prediction) for one in found] == [*good.actual]
    assert [*good.necessary] == [str(one.necessary) for one in found]
    assert np.allclose(good.probability.astype(float), [one.value for one in found], atol=1e-4)
    chosen = table("out/edges.csv").query("in_subgraph == 'True'").groupby("row").size()
    assert [*chosen.reindex(good.row, fill_value=0)] == [len(one.subgraph) // 2 for one in found]
    assert [*good.subgraph_edges] == [str(len(one.subgraph) // 2) for one in found]
    assert [*table("one/predictions.csv").query("sufficient != ''").subgraph_edges] == ["5"]


def test_an_interrupted_run_goes_on_but_only_with_the_same_inputs(molecules, monkeypatch):
    monkeypatch.setattr(parts, "_GRAPHS", 2)
    line, real, saved = "explain model new.csv --method ig -o", parts.save, []

    def save(found, path):
        if len(saved) == 2:
            raise KeyboardInterrupt
        saved.append(real(found, path))

    with monkeypatch.context() as patch:
        patch.setattr(parts, "save", save)
        assert "same command again" in run(f"{line} cut", 130)
    assert not Path("cut/predictions.csv").exists()
    assert "another budget" in run(f"{line} cut --budget 2", 1)
    original = Path("new.csv").read_text()
    Path("new.csv").write_text(original.replace("OCc1ccccc1", "NCc1ccccc1"))
    assert "another input" in run(f"{line} cut", 1)
    Path("new.csv").write_text(original)
    assert "an earlier run had done 4" in run(f"{line} cut")
    run(f"{line} whole")
    for name in ("predictions.csv", "edges.csv", "report.html"):
        assert Path("cut", name).read_text() == Path("whole", name).read_text()


def test_results_are_replaced_only_when_asked_and_other_files_stay(molecules):
    Path("out/notes.txt").write_text("mine")
    for line in (
        "explain model new.csv -o out",
        "train BBBP.csv --target p_np -o model",
        "evaluate model new.csv -o BBBP.csv",
    ):
        assert "--overwrite" in run(line, 1)
    shutil.copy("new.csv", "edges.csv")
    assert "is an input" in run("explain model edges.csv -o . --overwrite", 1)
    run("explain model new.csv -o out --overwrite --method nonsense", 1)
    assert len(ew.load("out/explanations")) == 59
    run("explain model new.csv -o out --overwrite --method grad")
    assert len(ew.load("out/explanations")) == 7
    assert Path("out/notes.txt").read_text() == "mine"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train BBBP.csv -o x", "'p_np'"),
        ("train BBBP.csv --target pnp2 -o x", "p_np"),
        ("train BBBP.csv --target p_np --split time -o x", "scaffold, random"),
        ("train model/split.csv --target part -o x", "--source and --destination"),
        ("train missing.csv --target p_np -o x", "missing.csv"),
        ("explain nowhere new.csv -o x", "neither a folder"),
        ("explain out new.csv -o x", "no model.json"),
        ("explain model new.csv --only nobody -o x", "'nobody'"),
        ("explain model new.csv --only m3 -o x", "could be read"),
        ("explain model new.csv --target 7 -o x", "Choose from: 0, 1"),
        ("explain model new.csv --task regression -o x", "model of your own"),
        ("explain model new.csv -o new.csv", "is a file"),
        ("evaluate model new.csv --method gnnexplaner", "Did you mean 'gnnexplainer'"),
        ("corrupt model new.csv --kind flop -o x", "Did you mean 'flip'"),
        ("explain absent:model new.csv -o x", "No module named"),
        ("explain mine:broken new.csv -o x", "weights.pt"),
        ("explain mine:molecules new.csv -o x", "returned a list"),
        ("explain mine:wider new.csv -o x", "--featuriser"),
        ("explain mine:one_output mine:molecules -o x", "--task binary"),
    ],
)
def test_a_mistake_gets_a_message_and_leaves_nothing_behind(own, line, message):
    assert message in run(line, 1)
    assert not Path("x").exists()


def test_molecules_without_bonds_get_a_line_and_no_edges(molecules):
    Path("atoms.smi").write_text("C methane\nO water\n")
    run("explain model atoms.smi -o x")
    assert [*table("x/predictions.csv").scored_edges] == ["0", "0"]
    assert table("x/edges.csv").empty
    run("corrupt model atoms.smi -o y")
    assert table("y/edits.csv").empty


def test_a_damaged_or_newer_model_is_refused(molecules):
    Path("model/weights.safetensors").write_bytes(b"cut short")
    assert "damaged" in run("explain model new.csv -o x", 1)
    Path("model/model.json").write_text('{"format": 2}')
    assert "newer edgewise" in run("explain model new.csv -o x", 1)


def test_several_values_are_predicted_in_their_own_units(molecules):
    run("train BBBP.csv --target mass --target length -o values")
    notes = json.loads(Path("values/model.json").read_text())["training"]
    assert notes["score"] < notes["trivial"] / 2
    assert "--target: mass, length" in run("explain values new.csv -o x", 1)
    run("explain values new.csv --target length --limit 2 -o x")
    rows = pd.read_csv("x/predictions.csv").drop(3)
    assert rows.prediction.equals(rows["predicted length"])
    assert np.allclose(rows["predicted mass"], 1100.5 - 100 * (rows.index % 2), atol=40)


def test_one_of_several_labels_with_empty_cells_is_explained_with_suspects(molecules):
    run("train BBBP.csv --target p_np --target sulfur --epochs 2 -o labels")
    run("explain labels new.csv --target sulfur --limit 2 -o x")
    assert all(one.target == 1 and one.suspects is not None for one in ew.load("x/explanations"))
    assert {"probability of p_np", "probability of sulfur"} <= {*table("x/predictions.csv")}


def test_a_model_of_your_own_takes_your_features_or_your_graphs(own):
    Path("few.smi").write_text("CCO ethanol\nCCN ethylamine\nCC(C)O isopropanol\n")
    run("explain mine:model few.smi --featuriser mine:picky --label safe --label toxic --method ig -o a")
    rows = table("a/predictions.csv")
    assert "no nitrogen" in rows.error[1]
    mine = sys.modules["mine"]
    direct = ew.explain(mine.model(), [mine.picky("CCO"), mine.picky("CC(C)O")], method="ig")
    assert [*rows.prediction.drop(1)] == [["safe", "toxic"][one.prediction] for one in direct]
    assert all(a.edge_scores.equal(b.edge_scores) for a, b in zip(direct, ew.load("a/explanations"), strict=True))
    run("explain mine:one_output mine:molecules --task regression --method mixup-gnnexplainer -o b")
    assert len(table("b/predictions.csv")) == 2
    run("explain mine:node_model mine:network --only 4 -o c")
    assert [one.index for one in ew.load("c/explanations")] == [4]


@pytest.mark.parametrize(
    ("guide", "module", "folder", "method"),
    [("your-model.md", "mymodel", "mine", "edgewise"), ("adding-a-method.md", "mymethod", "slopes", "slope")],
)
def test_the_commands_of_the_guides_for_your_own_code(own, guide, module, folder, method):
    text = (DOCS / guide).read_text()
    Path(f"{module}.py").write_text(re.search(r"```python\n(.*?)```", text, re.DOTALL)[1])
    for line in re.findall(r"^edgewise (\w+ \S+ \S+csv .*)", text, re.MULTILINE):
        run(line)
    assert {one.method for one in ew.load(f"{folder}/explanations")} == {method}


def test_a_background_is_what_shows_which_edges_are_usual(own, monkeypatch):
    monkeypatch.setattr("edgewise.pipeline.fitting.default_method", lambda graphs: ew.Edgewise(steps=5))
    unusual = []
    for place, line in enumerate(["model", "model --background BBBP.csv", "mine:model --background BBBP.csv"]):
        printed = run(f"explain {line} new.csv --limit 2 -o x{place}")
        assert ("BBBP.csv, rows or cells that could not be read: 1" in printed) == (place > 0)
        unusual.append([*table(f"x{place}/edges.csv").unusual])
    assert unusual[0] != unusual[1] == unusual[2]
    run("explain mine:model new.csv --limit 2 -o plain")
    assert "unusual" not in table("plain/edges.csv")
    assert "both be one network" in run("explain mine:model new.csv --background mine:network -o y", 1)


def test_a_method_of_your_own_keeps_its_fit_and_learns_what_is_usual_from_clean_data_only(own):
    graphs, model = ew.read("BBBP.csv").graphs, ew.models.GIN(13, 2, 5, hidden=8)
    (method := ew.PGExplainer(steps=3).fit(model, graphs[20:30])).save("fitted.safetensors")
    run("explain mine:model new.csv --method mine:fitted -o a")
    direct = ew.explain(model, ew.read("new.csv").graphs, method=method)
    assert all(a.edge_scores.equal(b.edge_scores) for a, b in zip(direct, ew.load("a/explanations"), strict=True))
    for folder, option in (("plain", ""), ("clean", "--background BBBP.csv")):
        run(f"explain mine:model new.csv --method mine:unfitted --limit 1 {option} -o {folder}")
        assert ("unusual" in table(f"{folder}/edges.csv")) == bool(option)


def test_an_interrupted_run_does_not_go_on_with_other_settings_of_the_method(own, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(parts, "digest", Mock(side_effect=KeyboardInterrupt))
        run("explain model new.csv --method mine:brief -o x", 130)
    assert "another method" in run("explain model new.csv --method mine:longer -o x", 1)
    assert "an earlier run had done 7" in run("explain model new.csv --method mine:brief -o x")


def test_a_tu_set_by_name_is_not_taken_for_code(data_folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("EDGEWISE_DATA", str(data_folder))
    run("train tu:MUTAG --epochs 1 -o model")
    assert "Explained 1:" in run("explain model tu:MUTAG --method grad --limit 1 -o x")


def test_corruption_is_recorded_edge_by_edge(molecules):
    changes, edits = pd.read_csv("noisy/changes.csv"), pd.read_csv("noisy/edits.csv")
    before, after = ew.load("noisy/clean.safetensors"), ew.load("noisy/corrupted.safetensors")
    assert [*changes.changed] == [a.prediction != b.prediction for a, b in zip(before, after, strict=True)]
    assert changes.added_edges.sum() == (edits.change == "added").sum() > 0
    assert len(pd.read_csv("noisy/corrupted-edges.csv")) == sum(one.graph.num_edges for one in after) // 2
    run("corrupt model new.csv --ratio 0 --method grad -o same")
    assert (pd.read_csv("same/changes.csv").subgraph_overlap == 1).all()


def test_a_molecule_that_cannot_be_corrupted_is_named_by_its_row(molecules):
    Path("few.csv").write_text("smiles\nCCCC\nC1CC1\n")
    assert "the first being row 3" in run("corrupt model few.csv --mode add --ratio 0.4 --method grad -o x")


def test_a_method_is_recommended_only_if_it_clearly_beats_random(molecules):
    rows = {line.split()[1]: re.findall(r"\d\.\d\d", line) for line in molecules[3].splitlines() if "│" in line}
    assert [*rows][2:] == ["random"]
    assert float(rows["edgewise"][2]) > float(rows["random"][2])
    ranked = pd.Series({"a": 0.62, "b": 0.6, "c": 0.4})
    assert comparing.recommend(ranked, 0.3, 100).endswith("cases: b.")
    assert "none is recommended" in comparing.recommend(ranked, 0.58, 100)


def test_every_node_gets_a_prediction_and_the_chosen_ones_a_verdict(network):
    rows = table("two/predictions.csv")
    assert [*rows.id[rows.sufficient != ""]] == ["17", "42"]
    unknown = rows[rows.actual == ""]
    assert [*unknown.prediction] == [["company", "politician", "tvshow"][node % 3] for node in unknown.index]
    edges = table("two/edges.csv")
    assert edges.source_name.equals("Page " + edges.source) and edges.target_name.equals("Page " + edges.target)
    assert "no column to predict" in run("train facebook_edges.csv -o x", 1)
    assert "An attack needs" in run(f"corrupt model {NETWORK} --kind grabnel -o x", 1)
    table("facebook_target.csv").drop(columns="page_type").to_csv("facebook_target.csv", index=False)
    assert "--no-neighbour-labels" in run(f"explain model {NETWORK} -o x", 1)


def test_a_corrupted_network_reads_back_with_its_weights_and_ids(network):
    edges, pages = table("facebook_edges.csv"), table("facebook_target.csv")
    ("@" + edges).assign(amount=edges.index * 2.5).to_csv("facebook_edges.csv", index=False)
    pages.assign(id="@" + pages.id).to_csv("facebook_target.csv", index=False)
    run(f"train {NETWORK} --target page_type --epochs 1 -o paid")
    run(f"corrupt paid {NETWORK} --only @4 --method random -o x")
    back = ew.read("x/corrupted-edges.csv", nodes="facebook_target.csv")
    made = ew.load("x/corrupted.safetensors")[0].graph.sort()
    assert "'@4" in {*table("x/corrupted-edges.csv").source} and not back.problems
    assert back.graphs[0].edge_index.equal(made.edge_index)
    assert torch.allclose(back.graphs[0].edge_attr, made.edge_attr)
    run(f"corrupt paid {NETWORK} --only @4 --method random --kind features --ratio 0.25 -o y")
    assert table("y/edits.csv").query("change == 'features'").source.str.startswith("'@").sum() == 12


def test_a_very_large_network_gets_no_detector_or_is_refused(network, monkeypatch):
    monkeypatch.setattr(training, "_MOST_EDGES_FITTED", 10)
    line = f"train {NETWORK} --target page_type --epochs 1 --no-neighbour-labels -o"
    assert "name no suspects" in run(f"{line} plain")
    run(f"explain plain {NETWORK} --only 'Page 4' -o x")
    assert ew.load("x/explanations")[0].index == 4
    assert ew.load("x/explanations")[0].suspects is None
    monkeypatch.setattr(training, "_MOST_EDGES", 10)
    assert "at most 10" in run(f"{line} y", 1)


def test_a_nodes_own_label_never_reaches_its_prediction(network):
    with Path("facebook_edges.csv").open("a") as edges:
        edges.write("4,4\n")
    outputs, pages = [], table("facebook_target.csv")
    for label in ("company", "tvshow"):
        pages.loc[4, "page_type"] = label
        pages.to_csv("facebook_target.csv", index=False)
        outputs.append(Study("model", "facebook_edges.csv", {"nodes": "facebook_target.csv"}).outputs())
    assert torch.allclose(outputs[0][4], outputs[1][4])
    assert not torch.allclose(*outputs)


@pytest.mark.parametrize("count", [10, 57, 400])
def test_splits_cover_everything_once_and_keep_shares(count):
    strata = [place % 5 == 0 for place in range(count)]
    parts = holdout.stratified(strata, seed=1)
    assert sorted(place for part in parts for place in part) == [*range(count)]
    assert all(part and abs(sum(strata[place] for place in part) - len(part) / 5) <= 1 for part in parts)
    assert holdout.by_group(strata, seed=1) is None


def test_the_reference_names_every_option():
    for name, command in typer.main.get_command(app).commands.items():
        text = "".join(page.read_text() for page in (DOCS / "commands.md", *DOCS.glob(f"{name}.md")))
        flags = [flag for option in command.params for flag in option.opts if flag.startswith("--")]
        assert [flag for flag in flags if flag not in text] == []
