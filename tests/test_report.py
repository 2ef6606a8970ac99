"""The report: what it counts, and how its page behaves in Chromium."""

import gc
import json
import re
import shutil
import weakref
from dataclasses import replace
from functools import cache
from itertools import combinations
from xml.etree import ElementTree

import networkx as nx
import pytest
import torch
from matplotlib.image import imread
from playwright.sync_api import expect, sync_playwright
from rdkit import Chem
from support import planted
from torch_geometric.data import Data, HeteroData
from torch_geometric.utils import from_networkx

import edgewise as ew
from edgewise import datasets, models
from edgewise.core import Explanation, Question
from edgewise.core.question import Level
from edgewise.reports import report, summary
from edgewise.reports.fragments import fragment, parts
from edgewise.reports.motifs import Shape, shapes

HOSTILE = """</script><script>window.ran = 1</script><img src=x onerror="window.ran = 1"><!-- {{ 7 * 7 }} & '"""


def made(graph, pairs, **fields):
    """An explanation whose subgraph is the edges between these pairs of nodes, so that the counts are known."""
    flat = graph.to_homogeneous() if isinstance(graph, HeteroData) else graph
    inside = torch.tensor([(a, b) in pairs or (b, a) in pairs for a, b in flat.edge_index.T.tolist()], dtype=torch.bool)
    defaults = {
        "edge_ids": torch.arange(flat.num_edges),
        "edge_scores": 0.1 + 0.9 * inside,
        "edge_sides": (flat.edge_index[1] - flat.edge_index[0]).sign() * flat.is_undirected(),
        "node_ids": torch.arange(flat.num_nodes),
        "node_scores": torch.zeros(flat.num_nodes),
        "subgraph": inside.nonzero().view(-1),
        "question": Question(task=fields.pop("task", "multiclass")),
    }
    defaults |= {"sufficient": True, "necessary": True, "prediction": 1, "target": fields.get("prediction", 1)}
    defaults |= {"value": 0.9, "value_kept": 0.8, "value_removed": 0.25, "feature_scores": None, "index": 0}
    return Explanation(**defaults | {"level": Level()} | fields, method="made", path="masks", graphs=[graph])


def mol(smiles, pattern, name=None, **fields):
    graph, query = datasets.from_smiles(smiles), Chem.MolFromSmarts(pattern)
    graph.name = name or smiles
    matches = Chem.MolFromSmiles(smiles).GetSubstructMatches(query)
    pairs = {(atoms[b.GetBeginAtomIdx()], atoms[b.GetEndAtomIdx()]) for atoms in matches for b in query.GetBonds()}
    return made(graph, pairs, **fields)


@cache
def molecules():
    suspect = {"suspects": torch.tensor([2, 3]), "unusual_scores": torch.zeros(4), "prediction_without_suspects": 0}
    return [
        mol("c1ccccc1[N+](=O)[O-]", datasets.NITRO, "nitrobenzene", value=0.7),
        mol("[O-][N+](=O)CC[N+](=O)[O-]", datasets.NITRO, "dinitroethane", value=0.99, necessary=False),
        mol("CC(=O)O", "C=O", "acetic acid", prediction=0, value=0.6, sufficient=False),
        mol("O=CC[N+](=O)[O-]", "C=O", "nitroacetaldehyde", prediction=0, value=0.8),
        mol("CC=O", "C=O", "acetaldehyde", value=0.55, **suspect),
    ]


@pytest.fixture(scope="module")
def browser():
    if not (executable := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    expect.set_options(timeout=30_000)  # other test processes share the cores
    with sync_playwright() as playwright:
        yield (launched := playwright.chromium.launch(executable_path=executable))
        launched.close()


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a report. Afterwards, the page must have logged nothing and asked for nothing."""
    context, trouble, path = browser.new_context(offline=True), [], tmp_path / "report.html"
    page = context.new_page()
    page.on("console", lambda message: trouble.append(message.text))
    page.on("pageerror", lambda error: trouble.append(str(error)))
    page.on("request", lambda r: r.url == path.as_uri() or r.url.startswith("blob:") or trouble.append(r.url))

    def open_report(found, **options):
        page.goto(report(found, path, overwrite=True, **options).as_uri())
        page.wait_for_selector("#cases .case svg")
        return page

    yield open_report
    context.close()
    assert trouble == []


def expect_cases(page, *names):
    expect(page.locator("#cases h3")).to_have_text([*names])


def data_of(path):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', path.read_text(encoding="utf-8"))[1])


def test_a_reader_searches_sorts_and_filters(visit):
    page = visit(molecules(), classes=["safe", "toxic"])
    first = page.locator("#cases .case").first
    expect(first.locator(".prediction")).to_have_text("toxic")
    expect(first.locator(".values .number")).to_have_text(["70.0%", "80.0%", "25.0%"])
    expect(first).to_contain_text("Alone, the subgraph (2 of 9 bonds) gives the same prediction, and the rest")
    expect(page.locator("#cap")).to_have_count(0)
    page.fill("#search", "NITRO")
    expect_cases(page, "nitrobenzene", "dinitroethane", "nitroacetaldehyde")
    page.select_option("#sort", "high")
    expect_cases(page, "dinitroethane", "nitroacetaldehyde", "nitrobenzene")
    page.select_option("#group", label="toxic")
    expect_cases(page, "dinitroethane", "nitrobenzene")
    page.select_option("#verdict", label="Sufficient only")
    expect_cases(page, "dinitroethane")
    page.fill("#search", "")
    page.select_option("#verdict", "suspects")
    expect(page.locator("#cases .suspects")).to_have_text(
        "Suspect bond: C1 \N{EN DASH} O2. Without it, the model says: safe."
    )
    expect(page.locator("#cases .suspect")).to_have_count(1)
    page.fill("#search", "no such molecule")
    expect(page.locator("#status")).to_have_text("0 of 5 cases")


def test_fragments_are_counted_once_a_case_and_lead_to_their_cases(visit):
    page = visit(molecules(), classes=["safe", "toxic"])
    expect(page.locator("#verdicts tbody .number")).to_have_text([*"21010", *"32100"])
    expect(page.locator(".motif .name")).to_have_text(["C=O", "O=[N+][O-]"])
    expect(page.locator(".motif .count")).to_have_text(["2 cases", "2 cases"])
    expect(page.locator(".motif svg")).to_have_count(2)
    expect(page.locator(".motif").first).to_contain_text("33% of other subgraphs")
    page.locator(".motif .show").first.click()
    expect_cases(page, "acetic acid", "nitroacetaldehyde")
    page.click("#motif")
    page.select_option("#group", "")
    expect(page.locator("#cases .case")).to_have_count(5)
    page.locator(".motif .link", has_text="dinitroethane").click()
    expect(page.locator("#detail h3")).to_have_text("dinitroethane")
    expect(page.locator("#detail .listing tr", has_text="subgraph")).to_have_count(4)


def test_the_threshold_recolours_and_pictures_are_saved(visit):
    page = visit(molecules()[:1])
    expect(page.locator("#cases .lit")).to_have_count(9)
    page.locator("#threshold").fill("50")
    expect(page.locator("#level")).to_have_text("0.55")
    expect(page.locator("#cases .lit")).to_have_text(["N6 \N{EN DASH} O7: 1", "N6 \N{EN DASH} O8: 1"])
    page.click("#cases .picture")
    saved = {}
    for kind in "svg", "png":
        with page.expect_download() as download:
            page.click(f"[data-save={kind}]")
        assert download.value.suggested_filename == f"nitrobenzene.{kind}"
        saved[kind] = download.value.path()
    drawing = ElementTree.parse(saved["svg"]).getroot()
    assert "nitrobenzene: class 1" in "".join(drawing.itertext())
    assert any(part.get("class", "").startswith("bond-8") for part in drawing.iter())  # RDKit's own lines
    with saved["png"].open("rb") as file:
        pixels = imread(file)[250:1600]  # between the caption and the legend
    assert ((pixels[..., 0] > 0.8) & (pixels[..., 2] < 0.1)).sum() > 1000


def test_markup_in_names_stays_text(visit):
    graph = from_networkx(nx.path_graph(3))
    graph.name, graph.node_names, graph.y = HOSTILE, [HOSTILE, "<b>b</b>", "bell\a"], torch.tensor([1, 1, 0])
    node = made(graph, {(0, 1)}, level=Level("node"), suspects=torch.tensor([0, 1]), unusual_scores=torch.zeros(4))
    found = [mol("CC=O", "C=O", HOSTILE), node] * 2
    page = visit(found, classes=["<i>no</i>", HOSTILE], target_names=[HOSTILE], title=HOSTILE)
    assert page.title() == page.text_content("h1") == HOSTILE
    expect_cases(page, *[HOSTILE] * 4)
    page.locator(".motif .show").last.click()
    expect_cases(page, HOSTILE, HOSTILE)
    page.locator("#cases .picture").first.click()
    expect(page.locator("#detail .prediction")).to_have_text(HOSTILE)
    with page.expect_download() as download:
        page.click("[data-save=svg]")
    assert ElementTree.parse(download.value.path()).find(".//{*}script") is None
    assert page.evaluate("[window.ran ?? 0, document.scripts.length, document.images.length]") == [0, 2, 0]


def test_a_large_crop_is_cut_and_says_so(visit):
    graph = from_networkx(nx.star_graph(300))
    graph.node_names = [f"page {node}" for node in range(301)]
    few = made(graph, {(0, 299)}, level=Level("node"))
    page = visit([few, made(graph, {(0, node) for node in range(100)}, level=Level("node"), index=5)])
    expect_cases(page, "page 0", "page 5")
    first, second = page.locator("#cases .case").all()
    expect(first.locator(".cut")).to_contain_text("top 25 of 300 edges")
    expect(first.locator("svg .chosen")).to_have_count(1)
    expect(first.locator("svg .root")).to_have_count(1)
    expect(first.locator("svg text", has_text="page 299")).to_have_count(1)
    expect(second.locator(".cut")).to_contain_text("25 of the 99 edges in the subgraph")


def test_links_types_regression_and_labels(visit):
    shop = HeteroData(user={"num_nodes": 2, "node_names": ["Ann", "Bo"]}, film={"num_nodes": 2})
    shop["user", "likes", "film"].edge_index = torch.tensor([[0, 1, 1], [0, 0, 1]])
    link = made(shop, {(0, 2), (1, 2), (1, 3)}, level=Level("link", ("user", "likes", "film")), index=(0, 1))
    page = visit([link, link])
    expect_cases(page, *["Ann \N{EN DASH} film 1"] * 2)
    expect(page.locator("#cases .root")).to_have_count(4)
    expect(page.locator("#cases .asked")).to_have_count(2)
    expect(page.locator(".motif .name")).to_contain_text("Path of 4 nodes at both ends")

    values = {"prediction": -2.5, "value": -2.5, "value_kept": float("nan"), "value_removed": 1234.5}
    one = mol("CC=O", "C=O", task="regression", target=0, **values)
    one.graph.y = torch.tensor([[-3.0]])
    page = visit([one], target_names=["logS"])
    expect(page.locator("#cases .values .number")).to_have_text(["-2.5", "none", "1235"])
    expect(page.locator("#cases .about")).to_contain_text("In the data: -3")
    expect(page.locator("#group option").last).to_have_text("logS: lowered by the subgraph")

    found = [mol("CC=O", "C=O", task="multilabel", target=column, prediction=on) for column, on in [(1, 0), (0, 1)]]
    page = visit([*found, mol("[Na+]", "C=O", task="multilabel")], target_names=["AR", "p53"])
    expect(page.locator("#cases caption")).to_have_text(
        [f"Probability of “{s}”" for s in ("p53 = no", "AR = yes", "p53 = yes")]
    )
    expect(page.locator("#cases .sentence").last).to_contain_text("The subgraph is empty")


def test_five_thousand_cases_keep_the_document_small(visit):
    one = made(from_networkx(nx.path_graph(3)), {(0, 1)})
    graphs, scores = [one.graph] * 5003, [one.edge_scores * 900, *[one.edge_scores] * 5002]
    found = (replace(one, index=i, graphs=graphs, prediction=int(i > 5000), edge_scores=scores[i]) for i in range(5003))
    page = visit(found)
    expect(page.locator("#legend")).to_contain_text("1 or more")  # one outlier does not set the scale
    expect(page.locator("#cap")).to_contain_text("shows 5,000 of the 5,003 graphs")
    expect(page.locator(".motif .count")).to_have_text(["5,001 cases", "2 cases"])
    expect(page.locator("#cases .case")).to_have_count(24)
    page.click("#next")
    expect(page.locator("#page")).to_have_text("Page 2 of 209")
    expect(page.locator("#cases h3").first).to_have_text("Graph 24")
    page.select_option("#group", label="class 1")  # the rare class comes last, and is still there
    expect_cases(page, "Graph 5001", "Graph 5002")


def test_real_explanations_come_through(tmp_path):
    model, _, graphs = planted()
    found = ew.explain(model, graphs[:6], method="ig", budget=2)
    cases = data_of(report(found, tmp_path / "molecules.html"))["cases"]
    for one, case in zip(found, cases, strict=True):
        assert case["values"] == [one.value, one.value_kept, one.value_removed]
        edges = case["picture"]["edges"]
        assert [score for _, _, score, _ in edges] == pytest.approx(one.edge_scores[::2].tolist(), rel=1e-3)
        assert [[a, b] for a, b, _, flags in edges if flags] == one.graph.edge_index.T[one.subgraph[::2]].tolist()

    found = ew.explain(models.GCN(10, 2, level="node"), datasets.tree_cycles(), nodes=[600], method="random")
    (case,) = data_of(report(found[0], tmp_path / "node.html"))["cases"]
    assert [name for name, _, root in case["picture"]["nodes"] if root] == ["600"]


def test_a_fragment_has_one_name_wherever_it_occurs():
    def name(smiles, *pairs):
        return fragment(Chem.MolFromSmiles(smiles), [(a, b, False) for a, b in pairs])

    assert name("Oc1ccccc1", (0, 1), (1, 2)) == name("c1ccccc1OC", (6, 5), (5, 4)) != name("OC=C", (0, 1), (1, 2))
    assert name("C[NH3+]", (0, 1)) == name("C[N+](C)(C)C", (1, 3)) == "C[N+]"
    assert name("CCO", (0, 2)) == "C~O"  # a bond that the SMILES lacks


def test_groups_are_found_inside_larger_pieces():
    assert parts("CC(=O)O") == {"CC", "CO", "C=O", "CCO", "CC=O", "O=CO", "CC(=O)O"}
    acid, amine = parts("O=C(O)CCCc1ccccc1"), parts("Nc1ccccc1")
    assert {"CC(=O)O", "c1ccccc1", "O=C(O)CCCc1ccccc1"} <= acid
    assert acid & amine == {"cc", "ccc", "cccc", "ccccc", "c1ccccc1"}


def test_shapes_are_equal_just_when_isomorphic():
    def shape(graph, roles=None):
        arcs = [(a, b, graph.is_directed()) for a, b in graph.edges]
        return Shape.of(arcs, dict.fromkeys(graph, (None, False)) | (roles or {}))

    # All connected graphs on six nodes with nine edges, among them two that colour refinement confuses.
    graphs = [g for g in nx.graph_atlas_g()[:209] if (len(g), g.size()) == (6, 9) and nx.is_connected(g)]
    assert len(graphs) == 20
    assert all(shape(a) != shape(b) for a, b in combinations(graphs, 2))
    assert all(shape(g) == shape(nx.relabel_nodes(g, dict(enumerate([3, 0, 5, 1, 4, 2])))) for g in graphs)
    path, root = nx.path_graph(3), (None, True)
    assert shape(path, {0: root}) == shape(path, {2: root}) != shape(path, {1: root})
    assert shape(nx.DiGraph([(0, 1), (0, 2)])) != shape(nx.DiGraph([(1, 0), (2, 0)]))
    kinds = {0: ("O", False), 1: ("N", False), 2: (None, True)}
    assert shape(nx.DiGraph([(0, 1), (2, 1)]), kinds).name() == "the node \N{RIGHTWARDS ARROW} N \N{LEFTWARDS ARROW} O"
    assert [shape(g).name() for g in (nx.cycle_graph(5), nx.star_graph(3))] == ["Ring of 5 nodes", "Star of 4 nodes"]


@pytest.mark.parametrize("seed", range(8))
def test_the_parts_of_a_motif_are_all_its_short_paths_and_rings(seed):
    graph, rooted = nx.gnm_random_graph(6, 8, seed=seed), seed % 2
    arcs = [(a, b, seed % 4 > 1) for a, b in graph.edges]
    roles = {node: ("ab"[node % 3 == 0], bool(rooted and node == 1)) for node in graph}
    expected = {Shape.of(arcs, roles)}
    for part in (part for size in range(1, 7) for part in combinations(arcs, size)):
        piece = nx.from_edgelist(arc[:2] for arc in part)
        ring = all(degree == 2 for _, degree in piece.degree) and graph.subgraph(piece).size() == len(part)
        if nx.is_connected(piece) and (len(part) <= 2 or ring) and (1 in piece or not rooted):
            expected.add(Shape.of([*part], roles))
    assert {*shapes(arcs, roles, rooted)} == expected


def test_a_motif_recurs_inside_unequal_pieces_and_is_listed_where_it_is_commoner(visit):
    graph = from_networkx(nx.star_graph(60))
    graph.y = torch.tensor([1, 0] + [1] * 59)
    node = {"level": Level("node")}
    found = [made(graph, {(0, leaf) for leaf in range(2, end)}, **node) for end in (6, 9, 60)]
    found += [made(graph, pairs, prediction=0, **node) for pairs in ({(0, 1), (0, 2)}, {(0, 1), (0, 3)}, {(0, 1)})]
    page = visit(found, classes=["ham", "spam"], note="Test accuracy: 0.9")
    ham, spam = (group.locator(".name") for group in page.locator(".group").all())
    expect(ham).to_have_text([re.compile(f"^{name}$") for name in ("the node . ham", "ham . the node . spam")])
    expect(spam).to_have_text([re.compile("^spam . the node . spam$")])
    expect(page.locator("#note")).to_have_text("Test accuracy: 0.9")
    page.select_option("#verdict", "mistaken")
    expect(page.locator("#cases .prediction")).to_have_text(["ham"] * 3)


def test_memory_is_bounded(tmp_path, monkeypatch):
    monkeypatch.setattr(summary, "MOST_MOTIFS", 4)
    graphs = []

    def stream():
        for length in range(1, 12):
            one = mol("C" * length + "O", "C" * length + "O")
            graphs.append(weakref.ref(one.graph))
            yield one
        gc.collect()
        assert sum(graph() is not None for graph in graphs) <= 3  # those shown, and the latest

    path = report(stream(), tmp_path / "report.html", max_cases=2)
    assert len(data_of(path)["cases"]) == 2
    assert "the counts are lower bounds" in path.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("found", "options", "message"),
    [
        ([], {}, "no explanations"),
        ([Data()], {}, "given a Data"),
        (None, {"classes": ["only"]}, "classes has 1 name"),
        (None, {"target_names": "toxic"}, "target_names must be a list"),
        (None, {"max_cases": 0}, "max_cases"),
    ],
)
def test_bad_input_leaves_no_file(tmp_path, found, options, message):
    with pytest.raises(ew.InputError, match=message):
        report(molecules() if found is None else found, tmp_path / "report.html", **options)
    assert not [*tmp_path.iterdir()]


def test_a_file_is_not_overwritten_unasked(tmp_path):
    (path := tmp_path / "report.html").write_text("mine")
    with pytest.raises(ew.InputError, match="already exists"):
        report(molecules(), path)
    assert path.read_text() == "mine"
