"""The runner, on a small data set of its own; and the built-in experiments, as far as they can be checked quickly."""

import json
import re
import sys
from collections import Counter
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pandas as pd
import pytest
import torch
from simulated_gpu import simulated_gpu
from torch_geometric.data import Batch, Data
from typer.testing import CliRunner

import edgewise as ew
from edgewise.bench import EXPERIMENTS, published, run, spec
from edgewise.bench.data_sets import DATA_SETS, DataSet, Splits
from edgewise.bench.instances import Instances
from edgewise.bench.plan import Planner
from edgewise.bench.shift import correlations
from edgewise.bench.store import Store
from edgewise.bench.subjects import Subject
from edgewise.bench.tables import plain
from edgewise.cli import app
from edgewise.parts.slopes import slopes

GRAPHS = ew.datasets.ba_3motifs(count=120)
TRAIN, VALID, TEST = GRAPHS[:90], GRAPHS[90:104], GRAPHS[104:]
TRAINING = {"epochs": 8, "lr": 0.01, "batch_size": 16}
NETWORK = partial(ew.models.LEConvNet, 4, 3, hidden=16)
DATA = '[data]\nsmall = { set = "small" }\n'
calls, trouble = [], {}


@dataclass(frozen=True, kw_only=True)
class Slope(ew.Method):
    needs_gradients = True
    sign: int = 1

    def score(self, game, context):
        calls.append((self.sign, context.seed, len(game), {*context.problem.graphs.graphs[0].keys()}))
        if context.seed in trouble:
            raise trouble[context.seed]
        return self.sign * slopes(game)


@pytest.fixture(autouse=True)
def small(monkeypatch, tmp_path):
    splits = Splits((TRAIN, VALID, TEST), Instances(TRAIN), Instances(VALID), Instances(TEST))
    data_set = DataSet(load=lambda _: splits, network=NETWORK, about="a small network", training=TRAINING)
    monkeypatch.setitem(DATA_SETS, "small", data_set)
    monkeypatch.delenv("EDGEWISE_DATA", raising=False)
    monkeypatch.chdir(tmp_path)
    calls.clear()
    trouble.clear()


def bench(text, **options):
    Path("mine.toml").write_text(text)
    return run("mine.toml", "out", **{"methods": {"slope": Slope()}} | options)


def command(*words):
    return CliRunner().invoke(app, ["bench", *words, "-o", "out"])


def test_another_device_gives_the_same_figures_in_cells_of_its_own():
    text = f'seeds = 1\nconditions = ["flip 20%"]\n{DATA}[outputs.shift]\nkind = "shift"\n'
    here, count = bench(text), len(calls)
    with simulated_gpu():
        there = bench(text, device="cuda")
    assert len(calls) == 2 * count and not there.failures
    assert there.cells.F_NS.tolist() == pytest.approx(here.cells.F_NS.tolist())


def test_the_figures_are_those_of_explain_and_evaluate():
    results = bench(f'seeds = 2\nbudget = 0.5\nconditions = ["clean", "flip 20%", "flip 20% minor"]\n{DATA}')
    assert all(seen == {"x", "edge_index"} for *_, seen in calls)
    cells = results.cells.set_index(["method", "condition", "seed"])
    model = ew.models.train(NETWORK(), TRAIN, valid=VALID, **TRAINING)
    noisy = ew.corrupt(TEST, "flip", ratio=0.2, seed=1, model=model)
    stayed = [graph for graph in noisy if not graph.prediction_changed]
    assert 0 < len(stayed) < len(noisy)
    for condition, graphs in ("clean", TEST), ("flip 20%", noisy), ("flip 20% minor", stayed):
        wanted = ew.evaluate(model, graphs, ew.explain(model, graphs, method=Slope(), budget=0.5, seed=1)).iloc[0]
        names = ["P_S", "P_N", "F_NS", "AUC"]
        assert [*cells.loc[("slope", condition, 1)][names]] == pytest.approx([*wanted[names]], abs=0.005)
    f_ns = cells.F_NS["slope"]
    assert cells["F_NS drop"]["slope", "flip 20%", 1] == f_ns["clean", 1] - f_ns["flip 20%", 1]
    table = pd.read_csv("out/mine/scores.csv").set_index(["method", "condition", "metric"])
    row, seeds = table.loc[("random", "flip 20%", "AUC")], cells.AUC["random"]["flip 20%"]
    assert (row["mean"], row["spread"]) == pytest.approx((seeds.mean(), abs(seeds[0] - seeds[1]) / 2**0.5))
    assert f"{row['mean']:.2f} ± {row['spread']:.2f}" in results.report.read_text(encoding="utf-8")
    assert [*results.models.iloc[0][["graphs", "model"]]] == ["generated", "a small network, trained here"]


def test_a_rerun_does_only_what_is_missing():
    trouble[2] = KeyboardInterrupt()
    with pytest.raises(KeyboardInterrupt):
        bench(DATA)
    done = {seed for _, seed, *_ in calls} - {2}
    assert done
    trouble.clear()
    calls.clear()
    first = bench(DATA).cells
    assert {seed for _, seed, *_ in calls} == {0, 1, 2} - done
    calls.clear()
    assert bench(DATA).cells.equals(first)
    assert not calls
    for path in Path("out/.store/cells").iterdir():
        key = json.loads(path.read_text())["key"]
        if (key["method"]["class"], key["sample"]["seed"]) == ("Slope", 1):
            path.write_text("{")
    bench(f"seeds = 4\n{DATA}")
    assert sorted(seed for _, seed, *_ in calls) == [1, 3]
    calls.clear()
    bench(DATA, methods={"slope": Slope(sign=-1)})
    assert len(calls) == 3


def test_a_failed_cell_shows_its_cause_and_is_tried_again():
    trouble[1] = ZeroDivisionError("<b>odd</b> | seed")
    results = bench(DATA)
    assert results.failures == ["slope on small: ZeroDivisionError: <b>odd</b> | seed"]
    assert (results.cells.error == "").sum() == 5
    report = results.report.read_text(encoding="utf-8")
    assert "| slope | failed |" in report
    assert r"\<b\>odd\</b\> \| seed" in report
    trouble.clear()
    calls.clear()
    assert not bench(DATA).failures
    assert len(calls) == 1


def test_only_leaves_the_others_for_later():
    results = bench(DATA, only="random")
    assert not calls and not results.failures
    assert "| slope | not run |" in results.report.read_text(encoding="utf-8")
    with pytest.raises(ew.InputError, match="Did you mean 'slope'"):
        bench(DATA, only="slop")


@pytest.mark.parametrize("signs", [(1, -1), (-1, 1)])
def test_candidates_are_judged_on_validation_graphs(signs):
    candidates = ", ".join(f"{{ sign = {sign} }}" for sign in signs)
    bench(
        f'seeds = 1\ntuning = {{ metric = "AUC" }}\n{DATA}[methods.slope]\ncandidates = [{candidates}]\n'
        '[methods.copy]\nmethod = "slope"\nlike = "slope"\nsample = { small = 5 }\n'
    )
    model = ew.models.train(NETWORK(), TRAIN, valid=VALID, **TRAINING)
    ran = Counter((sign, count) for sign, _, count, _ in calls)
    best = 1 if ew.evaluate(model, VALID, ew.explain(model, VALID, method=Slope())).AUC.iloc[0] > 0.5 else -1
    assert ran == Counter([(1, len(VALID)), (-1, len(VALID)), (best, len(TEST)), (best, 5)])
    assert [*pd.read_csv("out/mine/tuning.csv").query("chosen").settings] == [f'{{"sign": {best}}}']
    assert "small 16 (copy 5)" in Path("out/mine/report.md").read_text(encoding="utf-8")


def test_every_kind_of_output(monkeypatch):
    fits, fit = [], ew.VInfoR.fit
    monkeypatch.setattr(ew.VInfoR, "fit", lambda *given, **options: fits.append(1) or fit(*given, **options))
    results = bench(
        f'seeds = 1\nconditions = ["clean", "flip 10%"]\n{DATA}'
        '[methods."$v$"]\nmethod = "vinfor"\nsettings = { steps = 2, warmup = 1 }\nsweep = { pi = [0.2, 0.8] }\n'
        '[outputs.a]\nkind = "lines"\npublished_for = ["slope"]\npublished = { "small, clean, F_NS" = [0.4321] }\n'
        '[outputs.b]\nkind = "bars"\n[outputs.c]\nkind = "sweep"\n'
        '[outputs.d]\nkind = "cases"\nconditions = ["flip 10%"]\n'
        '[outputs.e]\nkind = "shift"\nconditions = ["clean"]\nmetrics = ["AUC"]\ngains = { "$v$" = "$v$" }\n',
        methods={"slope": Slope(), r"$\wrong$": Slope(sign=-1)},
    )
    assert not results.failures
    assert len(fits) == 2  # one for each setting, whatever the condition
    report = results.report.read_text(encoding="utf-8")
    pictures = re.findall(r"\]\((.+?)\)", report)
    assert pictures == ["a.png", "b.png", "c.png", "d.1.png", "e.png"]
    assert all((results.report.parent / name).read_bytes().startswith(b"\x89PNG") for name in pictures)
    assert report.count("(0.43)") == 1
    assert {*pd.read_csv("out/mine/c.csv").method} == {"$v$ pi=0.2", "$v$ pi=0.8", "slope", r"$\wrong$", "random"}
    assert pd.read_csv("out/mine/e.csv").filter(regex="alone|mixed").gt(0).all(axis=None)


def test_the_correlation_is_between_the_fall_in_distance_and_the_gain():
    alone = {"cosine alone": [1, 2, 4], "Euclidean alone": [1, 1, 1]}
    table = pd.DataFrame(alone | {"cosine mixed": [0, 0, 0], "Euclidean mixed": [1, 2, 4], "gain of x": [2, 4, 8]})
    assert [*correlations(table).r] == pytest.approx([1, -1])


def test_other_files_are_never_replaced_unasked():
    bench(f"seeds = 1\n{DATA}")
    notes, theirs = Path("out/mine/notes.txt"), Path("out/mine/later.csv")
    notes.write_text("mine")
    bench(f"seeds = 1\n{DATA}[outputs.other]\n")
    assert notes.exists() and not Path("out/mine/scores.csv").exists()
    theirs.write_text("mine")
    with pytest.raises(ew.InputError, match="already exists"):
        bench(f"seeds = 1\n{DATA}[outputs.later]\n")
    assert theirs.read_text() == "mine"
    Path("second.toml").write_text(f'name = "mine"\nseeds = 1\n{DATA}')
    with pytest.raises(ew.InputError, match=r"holds the results of .*mine\.toml"):
        run("second.toml", "out")
    assert run("second.toml", "out", overwrite=True).report.exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seeds = ", "not valid TOML"),
        ("seeds = 3", "data: Field required"),
        (f"sedes = 3\n{DATA}", "sedes: Unknown key"),
        (f"seeds = 0\n{DATA}", "seeds: Input should be greater"),
        (f'name = "../up"\n{DATA}', "name: String should match"),
        (f'conditions = ["flip 200%"]\n{DATA}', "is not a condition"),
        ('base = "mine.toml"', "is its own base"),
        ('base = "mixup"\nkeep = ["grads"]', "Did you mean 'grad'"),
        ('[data.x]\nset = "ba-shape"', "Did you mean 'ba-shapes'"),
        ('[data.x]\nset = "ogbg-ppa"', "too large to download"),
        (f"{DATA}[methods.vinfor]\ncandidates = [{{ betta = 1 }}]", "Did you mean 'beta'"),
        (f"{DATA}[methods.vinfor]\nsweep = {{ pi = [2] }}", "Method 'vinfor'"),
        (f'{DATA}[methods.x]\nmethod = "this:s"', "supply it with --method"),
        (f"{DATA}[outputs.cells]", "written in every run"),
        (f'{DATA}[outputs.x]\nconditions = ["flip 5%"]', "Unknown condition"),
    ],
)
def test_a_wrong_spec_is_refused_before_any_work(text, message):
    Path("mine.toml").write_text(text)
    result = command("mine.toml")
    assert result.exit_code == 1
    assert message in result.output
    assert not Path("out").exists() and "this" not in sys.modules


def test_the_docs_score_a_method_of_ones_own(monkeypatch):
    page = (Path(__file__).parents[1] / "docs" / "bench.md").read_text(encoding="utf-8")
    monkeypatch.setitem(DATA_SETS, "ba-3motifs", DATA_SETS["small"])
    monkeypatch.setattr(sys, "path", [*sys.path])
    Path("bench_degree.py").write_text(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1])
    Path("degree.toml").write_text(re.search(r"```toml\n(.*?)```", page, re.DOTALL)[1])
    result = command("degree.toml", "--quick", "--method", "bench_degree:Degree")
    assert result.exit_code == 0, result.output
    assert [*pd.read_csv("out/degree.quick/noise.csv").method.unique()] == ["ig", "vinfor", "Degree", "random"]
    assert "must return an edgewise.Method" in command("degree.toml", "--method", "builtins:list").output


def test_workers_give_the_same_cells():
    Path("nodes.toml").write_text('[data.trees]\nset = "tree-cycles"\n[methods.pgexplainer]\n[methods.grad]\n')
    here, there = (run("nodes.toml", f"out{workers}", quick=True, workers=workers) for workers in (1, 2))
    assert not there.failures
    pd.testing.assert_frame_equal(*(one.cells.drop(columns=["seconds", "fit seconds"]) for one in (here, there)))


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_a_built_in_experiment_treats_its_methods_alike(name):
    experiment = spec.load(name)
    planner = Planner(experiment, {}, None, quick=False)
    plan = planner.cells({})
    for data in planner.data_labels():
        runs = Counter(one.entry for one in plan if one.data == data)
        assert min(runs["random"], runs["edgewise, no search"]) >= 3
    assert {trial.cell.sample.part for trial in planner.trials()} == {"valid"}
    counts = {label: len(entry.candidates) for label, entry in experiment.methods.items() if entry.candidates}
    assert {count for label, count in counts.items() if label != "gradcam"} == {4}  # GradCAM has only two forms
    for output in experiment.outputs.values():
        assert {*output.published_for} <= {*experiment.methods}
        for data, condition, metric in (place.split(", ") for place in output.published):
            assert condition in experiment.conditions_of(data) and metric in output.metrics


@pytest.mark.parametrize("name", ["ba-shapes", "ba-community", "tree-cycles", "tree-grid"])
def test_validation_nodes_lie_in_other_motifs(name):
    splits = DATA_SETS[name].load(None)
    graph = splits.test.graphs[0]
    if splits.valid.graphs[0].edge_index.equal(graph.edge_index):
        source, target = graph.edge_index[:, graph.edge_truth]
        motifs = torch.tensor(splits.test.nodes)
        for _ in range(4):
            motifs = torch.cat([motifs, target[torch.isin(source, motifs)]]).unique()
        assert not {*motifs.tolist()} & {*splits.valid.nodes}
    assert splits.valid.graphs[0].y[splits.valid.nodes].gt(0).all()


def test_renumbering_keeps_the_graph():
    before = Instances([ew.datasets.tree_cycles()], [511, 517])
    after = before.renumbered()
    old, new = before.graphs[0], after.graphs[0]
    assert after.nodes != before.nodes
    assert new.y[new.edge_index].equal(old.y[old.edge_index]) and new.edge_truth.equal(old.edge_truth)
    assert new.edge_index.eq(after.nodes[0]).equal(old.edge_index.eq(before.nodes[0]))


def test_the_padded_model_equals_real_padding():
    model, padding = published.PaddedGCN(4, 2), ew.models.GCN(4, 2)
    for conv in model.convs:
        conv.bias.data = torch.linspace(-1, 1, 20)
    padding.load_state_dict(model.state_dict())
    blank = [torch.zeros(model.NODES - graph.num_nodes, 4) for graph in TEST]
    filled = [Data(x=torch.cat([graph.x, rows]), edge_index=graph.edge_index) for graph, rows in zip(TEST, blank)]
    small, large = Batch.from_data_list(TEST), Batch.from_data_list(filled)
    wanted = padding(large.x, large.edge_index, None, large.batch)
    assert torch.allclose(model(small.x, small.edge_index, None, small.batch), wanted, atol=1e-5)


@pytest.mark.parametrize(("name", "least"), [("ba-3motifs", 0.99), ("mutagenicity", 0.82), ("tree-cycles", 0.9)])
def test_the_published_models_keep_their_accuracy(name, least, data_folder, monkeypatch, tmp_path):
    monkeypatch.setenv("EDGEWISE_DATA", str(data_folder))
    subject = Subject.of(name, data_folder / "published", model="given", renumber=False, quick=False)
    described = subject.describe(Store(tmp_path))
    assert described["graphs"] == "published"
    assert described["test score"] > least


def test_labels_stay_text_in_markdown():
    assert plain("a|b\n[x](y) <i> *z* _w_ F_NS") == r"a\|b \[x\](y) \<i\> \*z\* \_w\_ F_NS"
