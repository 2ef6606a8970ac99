import gzip
import json

import networkx as nx
import pandas as pd
import pytest
import torch
from typer.testing import CliRunner

from edgewise import datasets
from edgewise.cli import app
from edgewise.errors import InputError
from edgewise.io import read

EDGES = "Source,Target,Weight\na,b,1\nb,a,2\nb,c,5\nc,d,1\nd,e,1\ne,f,1\nf,f,1\n"
NODES = """row,Id,Name,account_id,age,city,kind,kind code,fraud
1,a,Ann,901,30,Oslo,bad,7,1
2,b,Bo,455,41,Rome,good,3,0
3,c,Bo,120,30,Rome,bad,7,1
4,d,Di,733,,oslo,good,3,0
5,e,<script>,208,25,Oslo,good,3,
6,f,Fay,612,52,Rome,good,3,0
"""


@pytest.fixture
def put(tmp_path):
    def put(name, content):
        (tmp_path / name).write_text(content, encoding="utf-8")
        return tmp_path / name

    return put


def pairs(loaded):
    ids = loaded.rows["id"][loaded.rows["item"] >= 0].tolist()
    return {(ids[source], ids[target]) for source, target in loaded.graphs[0].edge_index.T.tolist()}


def used(loaded):
    return [block["name"] for block in loaded.encoding["features"]]


def test_edges_and_nodes(put):
    loaded = read(put("e.csv", EDGES), nodes=put("n.csv", NODES), target="fraud")
    (graph,) = loaded.graphs
    assert graph.node_names == ["Ann", "Bo (b)", "Bo (c)", "Di", "<script>", "Fay"]
    assert graph.y.tolist() == [1, 0, 1, 0, -1, 0]
    assert (graph.num_edges, graph.is_undirected()) == (11, True)
    assert graph.edge_attr[0].expm1().item() == pytest.approx(3)
    assert read(put("e.csv", EDGES), directed=True).graphs[0].num_edges == 7


def test_ids_names_and_target_stay_out_of_features(put):
    given = {"nodes": put("n.csv", NODES), "target": "fraud"}
    loaded = read(put("e.csv", EDGES), **given)
    assert used(loaded) == ["age", "city"]
    assert loaded.graphs[0].x[:, 1].tolist() == [1, 0, 0, 1, 1, 0]
    assert "Column 'kind code' is not a feature: it restates the target." in loaded.notes
    for column in ("fraud", "id", "name"):
        with pytest.raises(InputError, match="cannot be a feature"):
            read(put("e.csv", EDGES), features=[column], **given)
    assert used(read(put("e.csv", EDGES), features="age,degree", **given)) == ["age", "degree"]


@pytest.mark.parametrize(
    ("foot", "edge", "is_node"),
    [
        ("Total,6.5", "", False),
        ("Grand total:,6.5", "", False),
        ("Total,9", "", True),
        ("Total,6.5", "a,Total\n", True),
        ("Shell,6.5", "", True),
    ],
)
def test_a_total_at_the_foot_of_the_nodes_is_no_node(put, foot, edge, is_node):
    nodes = put("n.csv", f"id,sales\na,1\nb,2\nc,3.5\n{foot}\n")
    loaded = read(put("e.csv", f"from,to\na,b\nb,c\n{edge}"), nodes=nodes)
    assert loaded.graphs[0].num_nodes == 3 + is_node
    assert ["total" in error for error in loaded.rows.error] == [False] * 3 + [not is_node]


def test_a_workbook_of_edges_and_nodes_asks_for_each_sheet_by_its_own_option(put, tmp_path):
    with pd.ExcelWriter(book := tmp_path / "book.xlsx") as writer:
        for name, content in (("edges", EDGES), ("nodes", NODES)):
            pd.read_csv(put("part.csv", content)).to_excel(writer, sheet_name=name, index=False)
    result = CliRunner().invoke(app, [*map(str, ["train", book, "--sheet=edges", "--nodes", book, "-o", tmp_path])])
    assert "option --nodes-sheet." in result.output
    assert read(book, sheet="edges", nodes=book, nodes_sheet="nodes").graphs[0].node_names[0] == "Ann"


def test_like_makes_the_same_features(put):
    first = read(put("e.csv", EDGES), nodes=put("n.csv", NODES), target="fraud")
    like = json.loads(json.dumps(first.encoding, allow_nan=False))
    edges = put("e2.csv", "source,target,weight\nb,z,1\n")
    later = read(edges, nodes=put("n2.csv", "CITY,age,id\nRome,41,b\nLima,41,z\n"), like=like)
    assert torch.equal(later.graphs[0].x[0], first.graphs[0].x[1])
    assert (later.graphs[0].y, later.graphs[0].x[1, 1:].tolist()) == (None, [0, 0])
    assert "'Lima'" in later.problems[0]
    with pytest.raises(InputError, match="needs the node column 'age'"):
        read(edges, like=like)


def test_structural_features_ignore_ids(put):
    edges = list(nx.karate_club_graph().edges)
    first = read(put("a.txt", "# karate\n" + "".join(f"{u} {v}\n" for u, v in edges)))
    renamed = put("b.csv", "from,to\n" + "".join(f"n{99 - u},n{99 - v}\n" for u, v in edges))
    assert used(first) == ["degree", "position"]
    assert torch.equal(first.graphs[0].x, read(renamed).graphs[0].x)
    assert first.graphs[0].num_edges == 2 * len(edges)
    with pytest.raises(InputError, match="'degree'"):
        read(renamed, like=first.encoding)
    portable = read(put("a.csv", "".join(f"{u},{v}\n" for u, v in edges)), features="degree")
    assert torch.equal(portable.graphs[0].x, read(renamed, like=portable.encoding).graphs[0].x)


def test_bad_edges_and_nodes_are_reported(put):
    nodes = put("n.csv", "id,y\na,1\nb,0\na,0\n,1\nc,1\n")
    loaded = read(put("e.csv", "from,to\na,b\nb,zed\n\nb,c\nc,\na,c\n"), nodes=nodes, target="y")
    assert loaded.rows["item"].tolist() == [0, 1, -1, -1, 2]
    assert "already that of row 2" in loaded.rows["error"][2]
    assert [problem.split(": ")[0] for problem in loaded.problems] == ["e.csv, row 3", "e.csv, row 6"]
    assert "'zed'" in loaded.problems[0]
    assert (loaded.graphs[0].num_edges, loaded.graphs[0].y.tolist()) == (6, [1, 0, 1])


@pytest.mark.parametrize(
    "text",
    [
        "# source target weight\n1 2 5\n# second part\n2  3 7\n",
        "# Edges run from source to target\n1 2\n2 3\n",
        "# Nodes: 3, Edges: 2\n# FromNodeId\tToNodeId\n1\t2\n2\t3\n",
        "Likes, May 2024\n\nFROM;TO;WEIGHT\r\n1;2;0,5\r\n;;\r\n2;3;1,5\r\n",
    ],
)
def test_edge_list_forms(text, put):
    loaded = read(put("e.txt", text), directed=True)
    assert (pairs(loaded), len(loaded.rows), loaded.problems) == ({("1", "2"), ("2", "3")}, 3, [])


def test_ids_saved_as_floats_match_and_unread_weights_are_noted(put):
    edges = put("e.csv", "from,to,amount\n1.0,2.0,$5\n2.0,30.0,$7\n")
    loaded = read(edges, nodes=put("n.csv", "id;age\n1,0;20,5\n2,0;31\n30,0;40\n"))
    assert ([*loaded.rows.id], loaded.graphs[0].num_edges, loaded.problems) == (["1", "2", "30"], 4, [])
    assert "Column 'amount' holds no plain numbers, so edges have no weights." in loaded.notes
    lists = put("f.json", '{"1": [Infinity, null], "2": [1.5, null], "30": [2.5, null]}')
    assert read(edges, features=lists).graphs[0].x.tolist() == [[0, 0], [-1, 0], [1, 0]]


def test_feature_lists(put):
    edges = put("e.csv", "id_1,id_2\n1,2\n2,3\n")
    tags = read(edges, features=put("f.json", '{"3": [7], "1": [7, 40], "2": [40]}'))
    assert (tags.graphs[0].x > 0).tolist() == [[True, True], [True, False], [False, True]]
    with pytest.raises(InputError, match=r"came from f\.json"):
        read(edges, like=tags.encoding)
    values = read(edges, features=put("f.json", '{"1": [0.5, 3], "2": [1.5, 1]}'))
    assert values.graphs[0].x.tolist() == [[-1, 1], [1, -1], [0, 0]]
    assert "'3' has no features" in values.problems[0]


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("ending", ["graphml", "gexf", "gml", "json"])
def test_graph_files_agree_with_networkx(ending, directed, tmp_path):
    graph = (nx.DiGraph if directed else nx.Graph)()
    graph.add_nodes_from((name, {"club": "ab"[at % 2]}) for at, name in enumerate(["Zoë", "A & B", "[c]", "#d", "e"]))
    graph.add_weighted_edges_from([("Zoë", "A & B", 2.0), ("[c]", "A & B", 1.0), ("#d", "Zoë", 4.0)])
    path = tmp_path / f"g.{ending}"
    if ending == "json":
        path.write_text(json.dumps(nx.node_link_data(graph)))
    else:
        getattr(nx, f"write_{ending}")(graph, path)
    (data,) = read(path, target="club").graphs
    assert (data.node_names, data.y.tolist()) == (list(graph), [0, 1, 0, 1, 0])
    weights = torch.zeros(5, 5).index_put(tuple(data.edge_index), data.edge_attr.flatten().expm1())
    torch.testing.assert_close(weights, torch.tensor(nx.to_numpy_array(graph)).float())


def test_unknown_node_in_a_graph_file(put):
    edges = "".join(f"edge [ source 1 target {target} ]" for target in (2, 9, 2))
    loaded = read(put("g.gml", f"graph [ node [ id 1 ] node [ id 2 ] {edges} ]"))
    assert (pairs(loaded), loaded.problems) == ({("1", "2"), ("2", "1")}, ["g.gml, edge 2: There is no node '9'."])


@pytest.mark.parametrize(
    ("name", "content", "options", "cause"),
    [
        ("e.csv", EDGES, {"target": "fraud"}, "option nodes"),
        ("e.csv", "buyer,shop,day\nAnn,Aldi,Mon\nBob,Lidl,Tue\n", {}, "set source and destination"),
        ("n.csv", NODES, {}, "If this table lists nodes"),
        ("n.csv", "Id,Label\nAnn,Ann\nBob,Bob\nCy,Cy\n", {}, "If this table lists nodes"),
        ("g.gml", "graph [ node [ id 1 ]", {}, "ends before"),
        ("g.graphml", "<graphml><graph>", {}, "not valid XML"),
        ("g.graphml", "<graphml><graph/><graph/></graphml>", {}, "holds 2 graphs"),
        ("g.json", '{"1": [2]}', {}, "give this file as the option features"),
        ("g.json", '{"nodes": [', {}, "not valid JSON"),
    ],
)
def test_refusals_name_the_cause(name, content, options, cause, put):
    with pytest.raises(InputError, match=cause):
        read(put(name, content), **options)


def test_tu_folder(put, tmp_path):
    for part, text in {"A": "1, 2\n2, 1\n", "graph_indicator": "1\n1\n2\n", "node_labels": "0\n1\n0\n"}.items():
        put(f"T_{part}.txt", text)
    assert read(tmp_path).graphs[0].y is None
    put("T_graph_labels.txt", "1\n-1\n")
    loaded = read(tmp_path)
    assert (loaded.kind, loaded.encoding["classes"]) == ("graphs", ["-1", "1"])
    assert [(graph.y.item(), graph.node_names) for graph in loaded.graphs] == [(1, ["1", "2"]), (0, ["1"])]
    put("T_node_labels.txt", "1\n2\n1\n")
    with pytest.raises(InputError, match="differ from the model's"):
        read(tmp_path, like=loaded.encoding)


def test_ogb_folder(tmp_path):
    def write(part, text):
        (tmp_path / part).parent.mkdir(exist_ok=True)
        (tmp_path / f"{part}.csv.gz").write_bytes(gzip.compress(text.encode()))

    parts = {"num-node-list": "2\n3\n", "num-edge-list": "1\n1\n", "edge": "0,1\n2,0\n", "graph-label": "1,\n0,1\n"}
    for part, text in parts.items():
        write(f"raw/{part}", text)
    loaded = read(tmp_path)
    assert (loaded.encoding["task"], loaded.graphs[1].edge_index.tolist()) == ("multilabel", [[2, 0], [0, 2]])
    assert loaded.graphs[0].y.nan_to_num(9).tolist() == [[1, 9]]
    write("raw/edge", "0,2\n2,0\n")
    with pytest.raises(InputError, match="an edge of graph 1"):
        read(tmp_path)
    write("mapping/mol", "active,smiles,mol_id\n1,CO,\n0,CCO,\n")
    assert [(graph.smiles, graph.y.item()) for graph in read(tmp_path).graphs] == [("CO", 1), ("CCO", 0)]


def test_names():
    assert torch.equal(read("BA-Shapes").graphs[0].y, datasets.ba_shapes().y)
    with pytest.raises(InputError, match=r"no file, folder or data set .* Did you mean 'Mutagenicity'"):
        read("Mutagenecity")


def test_real_tu_set(data_folder, monkeypatch):
    monkeypatch.setenv("EDGEWISE_DATA", str(data_folder))
    loaded = read("mutag")
    assert [graph.y.item() for graph in loaded.graphs] == [graph.y.item() for graph in datasets.tu("MUTAG")]
    assert loaded.graphs[0].node_names[-3:] == ["N15", "O16", "O17"]


@pytest.mark.parametrize(
    ("file", "nodes", "target", "size", "first"),
    [
        ("got-edges.csv", "got-nodes.csv", None, (107, 704), "Aemon"),
        ("got-network.graphml", None, None, (107, 704), "Aemon"),
        ("political-books-edges.csv", "political-books-nodes.csv", "political_ideology", (105, 882), "1000 Years"),
        ("political-books-network.graphml", None, None, (105, 882), "Bush vs."),
        ("LesMiserables.gexf", None, "modularity_class", (77, 254), "Myriel"),
        ("miserables.json", None, "group", (77, 508), "Myriel"),
        ("polblogs.gml", None, "value", (1490, 19025), "100monkeys"),
        ("PowerGrid.gml", None, None, (4941, 13188), "0"),
    ],
)
def test_real_files(file, nodes, target, size, first, data_folder):
    folder = data_folder / "graph_files"
    loaded = read(folder / file, nodes=nodes and folder / nodes, target=target)
    (graph,) = loaded.graphs
    assert ((graph.num_nodes, graph.num_edges), loaded.problems, used(loaded)) == (size, [], ["degree", "position"])
    assert graph.node_names[0].startswith(first)
    assert graph.x.isfinite().all()


def test_facebook(data_folder):
    edges, nodes, words = (
        data_folder / "facebook_page_page" / f"facebook{end}" for end in ("_edges.csv", "_target.csv", ".json")
    )
    loaded = read(edges, nodes=nodes, features=words, target="page_type")
    (graph,) = loaded.graphs
    assert (graph.x.shape, graph.num_edges, loaded.problems) == ((22470, 64), 2 * 171002 - 179, [])
    assert (graph.node_names[2], loaded.encoding["classes"][graph.y[2]]) == ("ESET (2)", "company")
