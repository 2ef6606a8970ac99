"""Pictures, tables and NetworkX graphs show what the explanation holds, under the user's names."""

import io
import warnings
from dataclasses import replace
from functools import cache
from xml.etree import ElementTree

import networkx as nx
import numpy as np
import pytest
import torch
from matplotlib.colors import to_hex
from matplotlib.image import imread
from rdkit import Chem
from support import planted
from torch_geometric.data import Data, HeteroData
from torch_geometric.nn import GraphSAGE, to_hetero
from torch_geometric.transforms import ToUndirected
from torch_geometric.utils import from_smiles, to_undirected

import edgewise as ew
from edgewise.core.scenes import captioned
from edgewise.core.wording import Names
from edgewise.pictures.curves import along, bond_paths
from edgewise.pictures.molecules import depict, parse
from edgewise.pictures.panel import BLUE

NAMES = ["Ann", "<script>", r"$\bad$", "Dee\nDee"]


def explain(pairs, count=4, undirected=True, nodes=None, **attributes):
    index = torch.as_tensor(pairs, dtype=torch.long).view(-1, 2).T
    x = torch.randn(count, 4, generator=torch.Generator().manual_seed(0))
    graph = Data(x=x, edge_index=to_undirected(index) if undirected else index, **attributes)
    model = ew.models.GCN(4, 2, level="graph" if nodes is None else "node")
    return ew.explain(model, graph, nodes=nodes, method="random")[0]


@cache
def nitro():
    model, _, graphs = planted()
    return ew.explain(model, graphs[:2], method="grad")


@cache
def shop():
    graph = HeteroData()
    graph["user"].x, graph["film"].x, graph["film"].node_names = torch.eye(3), torch.eye(3)[:2], ["Alien", "Heat"]
    graph["user", "likes", "film"].edge_index = torch.tensor([[0, 1, 2], [0, 0, 1]])
    graph = ToUndirected()(graph)
    graph["user", "follows", "user"].edge_index = torch.tensor([[2], [0]])
    model = to_hetero(GraphSAGE(3, 8, 3, act="tanh"), graph.metadata())

    def forward(model, data):
        z, (user, film) = model(data.x_dict, data.edge_index_dict), data["likes"].edge_label_index
        return (z["user"][user] * z["film"][film]).sum(1)

    return ew.explain(model, graph, links=(("user", "likes", "film"), [(1, 1)]), method="random", forward=forward)[0]


def words(figure):
    return "\n".join(text.get_text() for owner in (*figure.axes, *figure.legends) for text in owner.texts)


def edges(figure):
    return [patch for patch in figure.axes[0].patches if patch.get_label() == "edge"]


def molecule(graph):
    return (parsed := parse(graph)) and depict(parsed, graph)


def bonds(mol):
    return {frozenset((bond.GetBeginAtomIdx(), bond.GetEndAtomIdx())) for bond in mol.GetBonds()}


def test_a_frame_has_each_bond_once():
    one = nitro()[0]
    frame, parsed = one.to_frame(), Chem.MolFromSmiles(one.graph.smiles)
    assert [*frame] == ["source", "target", "source_atom", "target_atom", "score", "in_subgraph"]
    assert len(frame) == parsed.GetNumBonds() and {*map(frozenset, zip(frame.source, frame.target))} == bonds(parsed)
    assert [*frame.target_atom] == [parsed.GetAtomWithIdx(atom).GetSymbol() for atom in frame.target]
    assert [*frame.score] == one.edge_scores[::2].tolist()
    assert [*frame.index[frame.in_subgraph]] == one.subgraph[::2].tolist()


def test_the_first_column_stands_for_an_undirected_edge_and_a_loop_for_itself():
    one = explain([(1, 0), (2, 2), (1, 2), (0, 1), (2, 1)], undirected=False)
    assert one.edge_sides.tolist() == [1, 0, 1, -1, -1]
    assert [*one.to_frame().index] == [0, 1, 2]


def test_a_directed_graph_keeps_both_ways_even_in_a_symmetric_crop():
    one = explain([(0, 1), (1, 0), (2, 3)], undirected=False, nodes=[0], node_names=NAMES)
    assert one.to_frame()[["source", "target"]].to_numpy().tolist() == [["Ann", "<script>"], ["<script>", "Ann"]]
    assert type(network := one.to_networkx()) is nx.DiGraph
    assert dict(network.nodes(data="explained")) == {"Ann": True, "<script>": False}


def test_networkx_loses_no_parallel_edge_and_merges_no_namesakes():
    one = explain([(0, 1), (1, 0)] * 2 + [(2, 2)], undirected=False, node_names=["a", "a", "b", "c"])
    assert type(network := one.to_networkx()) is nx.MultiGraph
    assert sorted(network.edges()) == [(0, 1), (0, 1), (2, 2)]
    assert sorted(score for *_, score in network.edges(data="score")) == sorted(one.to_frame().score)
    assert [name for _, name in network.nodes(data="name")] == ["a", "a", "b", "c"]
    assert len(edges(one.plot())) == 3


def test_networkx_writes_graphml():
    network = nitro()[0].to_networkx()
    back = nx.parse_graphml("".join(nx.generate_graphml(network)), node_type=int)
    assert type(network) is nx.Graph and nx.utils.edges_equal(back.edges(data=True), network.edges(data=True))
    assert back.graph["sufficient"] == nitro()[0].sufficient


def test_a_heterogeneous_link():
    one = shop()
    assert one.to_frame().iloc[:, :5].to_numpy().tolist() == [
        [0, "Alien", "user", "likes", "film"],
        [1, "Alien", "user", "likes", "film"],
        [2, "Heat", "user", "likes", "film"],
        [2, 0, "user", "follows", "user"],
    ]
    network = one.to_networkx()
    assert network.has_edge(("film", "Heat"), ("user", 2)) and not network.has_edge(("user", 0), ("user", 2))
    assert {"Alien", "user 2", "film", "explained link"} <= {*words(one.plot()).splitlines()}
    assert "user 1 \N{EN DASH} Heat: " in words(one.plot())


def test_colour_follows_score_and_width_the_subgraph():
    one = nitro()[0]
    frame, drawn = one.to_frame().sort_values("score"), edges(one.plot())
    widths = np.array([patch.get_linewidth() for patch in drawn])
    assert [*(widths > widths.min())] == [*frame.in_subgraph]
    lightness = [sum(patch.get_edgecolor()[:3]) for patch in drawn]
    assert lightness == sorted(lightness, reverse=True) and lightness[0] > lightness[-1] + 1


def test_svg_is_vector_and_notebooks_get_a_png():
    figure = nitro()[0].plot(nitro()[1], classes=["plain", "nitro"])
    assert "Molecule 1: nitro" in words(figure)
    figure.savefig(svg := io.BytesIO(), format="svg")
    panel = ElementTree.fromstring(svg.getvalue()).find(".//*[@id='axes_1']")
    assert len(panel.findall(".//{*}path")) > len(nitro()[0].edge_ids) and panel.find(".//{*}image") is None
    pixels = imread(io.BytesIO(nitro()[0]._repr_png_()))
    assert (pixels[..., 0] - pixels[..., 2] > 0.5).sum() > 1000  # orange


def test_suspects_are_marked():
    one = nitro()[0]
    unusual = torch.linspace(0, 1, len(one.edge_ids))
    marked = replace(one, suspects=torch.tensor([2, 3]), unusual_scores=unusual, prediction_without_suspects=0)
    assert [*marked.to_frame().query("suspect").unusual.items()] == [(2, unusual[2])]
    for found, count in ((one, 0), (marked, 1)):
        figure = found.plot()
        assert sum(to_hex(patch.get_edgecolor()) == BLUE for patch in figure.axes[0].patches) == count
        assert words(figure).count("Without the suspect edge: class 0.") == count


def test_a_molecule_has_the_bonds_of_its_corrupted_graph():
    for graph in ew.corrupt(planted()[2][:8], "flip", ratio=0.3):
        drawn, pairs = molecule(graph), graph.edge_index.T
        assert bonds(drawn) == {*map(frozenset, pairs.tolist())}
        assert sum(bond.GetBondType().name == "HYDROGEN" for bond in drawn.GetBonds()) == graph.edge_added.sum() / 2
    assert "SMILES lacks" in words(ew.explain(planted()[0], graph, method="random")[0].plot())


def test_an_added_bond_goes_round_the_atoms_in_its_way():
    places = {atom: np.array([20.0 * atom, 0]) for atom in range(3)}
    paths = bond_paths({(0, 1), (0, 2)}, places, bond=20)
    assert along(paths[0, 1], np.array([0.5])).tolist() == [[10, 0]]
    assert abs(along(paths[0, 2], np.array([0.5]))[0, 1]) > 5


def test_a_smiles_that_does_not_fit_is_not_drawn():
    assert molecule(from_smiles("CCO", with_hydrogen=True)).GetNumAtoms() == 9
    for smiles in ("CC(C)O", "CCCCCC", "C("):  # other atom order, other size, invalid
        one = explain([(0, 1), (1, 2), (2, 3)], smiles=smiles)
        assert molecule(one.graph) is None and len(edges(one.plot())) == 3


def test_names_stay_text():
    figure = explain([(0, 1), (1, 2), (2, 3)], node_names=NAMES, name="$a^$\0").plot()
    assert {"Ann", "<script>", r"$\bad$", "Dee Dee"} <= {*words(figure).splitlines()}
    figure.savefig(svg := io.BytesIO(), format="svg")
    assert ElementTree.fromstring(svg.getvalue()).find(".//{*}script") is None


def test_a_large_crop_shows_its_top_joined_to_the_node_and_says_so():
    pairs = torch.randint(2000, (30_000, 2), generator=torch.Generator().manual_seed(0))
    one = explain(pairs, count=2000, nodes=[5])
    frame, part = one.to_frame(), captioned(one, Names(None)).top(None)
    assert len(frame) > 10_000 and f"Showing the top 30 of {len(frame):,} edges" in words(one.plot())
    assert f"of the {frame.in_subgraph.sum():,} edges in the subgraph" in part.notes[-1]
    assert [*part.scores[:30]] == [*frame.score.nlargest(30)]
    assert nx.is_connected(shown := nx.Graph(part.ends.T.tolist())) and 5 in shown
    assert "Showing the top 5 of" in words(one.plot(most_edges=5))


@pytest.mark.parametrize("options", [{"count": 1}, {"count": 3}, {"count": 1, "smiles": "O"}, {"nodes": [2]}])
def test_no_edges(options):
    one = explain([], **options)
    assert one.to_frame().empty and len(one.to_networkx()) == len(one.node_ids)
    assert one._repr_png_().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("task", "changes", "expected"),
    [
        ("multiclass", {"prediction": 0, "target": 1}, ["Molecule 0: a", "Probability of “b” 25%"]),
        ("multilabel", {"prediction": 0, "target": 1}, ["Molecule 0: b = no", "Probability 25%"]),
        ("regression", {"prediction": 0.25, "target": 1}, ["Molecule 0: b = 0.25", "Value 0.25"]),
    ],
)
def test_the_title_fits_the_task(task, changes, expected):
    one = replace(nitro()[0], question=replace(nitro()[0].question, task=task), value=0.25, **changes)
    shown = captioned(one, Names(["a", "b"]))
    assert [shown.title, shown.notes[1].split(";")[0]] == expected


def test_bad_arguments():
    one = nitro()[0]
    for others, options, message in [
        ([nitro()], {}, "one by one"),
        ([one] * 24, {}, "at most 24"),
        ([], {"most_edges": 501}, "from 1 to 500"),
        ([], {"classes": ["only"]}, "classes has 1 name"),
    ]:
        with pytest.raises(ew.InputError, match=message):
            one.plot(*others, **options)
    with pytest.raises(ew.InputError, match="node_names has 1 entries"):
        explain([(0, 1)], node_names=["a"]).to_frame()


@pytest.mark.parametrize(
    ("names", "count"), [(["東京", "大阪", "서울", "दिल्ली"], 1), (["Zürich", "Москва", "a", "b"], 0)]
)
def test_names_that_the_font_lacks_give_one_warning(names, count):
    one = explain([(0, 1), (1, 2), (2, 3)], node_names=names)
    with warnings.catch_warnings(record=True, action="always") as caught:
        figure = one.plot()
        for kind in ("png", "svg", "pdf"):
            figure.savefig(io.BytesIO(), format=kind, bbox_inches="tight")
    said = [(warning.filename, "font.family" in str(warning.message)) for warning in caught]
    assert said == [(__file__, True)] * count
