"""Motif generators, molecules and splits."""

import networkx as nx
import numpy as np
import pytest
import torch
from rdkit import Chem
from torch_geometric.utils import is_undirected, to_networkx

from edgewise import datasets
from edgewise.errors import InputError

HOUSE, GRID = nx.house_graph(), nx.grid_2d_graph(3, 3)
NODE_SETS = {
    "ba_shapes": (HOUSE, 80),
    "ba_community": (HOUSE, 160),
    "tree_cycles": (nx.cycle_graph(6), 60),
    "tree_grid": (GRID, 80),
}


def planted(graph):
    """The connected parts of the true edges, after checking that the whole is a connected simple graph."""
    assert is_undirected(graph.edge_index, graph.edge_truth)
    assert graph.is_coalesced() and not graph.has_self_loops()
    assert nx.is_connected(to_networkx(graph, to_undirected=True))
    truth = nx.Graph(graph.edge_index[:, graph.edge_truth].T.tolist())
    return [truth.subgraph(nodes).copy() for nodes in nx.connected_components(truth)]


@pytest.mark.parametrize(
    ("generate", "motifs"),
    [
        (datasets.ba_3motifs, [HOUSE, nx.cycle_graph(5), GRID]),
        (datasets.ba_2motifs, [nx.cycle_graph(5), HOUSE]),
    ],
)
def test_the_motif_is_the_class_and_nothing_else_tells(generate, motifs):
    graphs = generate(120)
    assert torch.cat([graph.y for graph in graphs]).bincount().tolist() == [120 // len(motifs)] * len(motifs)
    places = []
    for graph in graphs:
        (motif,) = planted(graph)
        assert nx.is_isomorphic(motif, motifs[graph.y])
        assert set(nx.k_core(to_networkx(graph, to_undirected=True), 2)) == set(motif)
        places += [node / (graph.num_nodes - 1) for node in motif]
    assert np.mean(places) == pytest.approx(0.5, abs=0.05)
    assert len(torch.cat([graph.x for graph in graphs]).unique()) == 1


@pytest.mark.parametrize("name", NODE_SETS)
def test_node_sets_hold_their_motifs(name):
    graph, (expected, copies) = getattr(datasets, name)(), NODE_SETS[name]
    motifs = planted(graph)
    assert len(motifs) == copies
    assert all(nx.is_isomorphic(motif, expected) for motif in motifs)
    assert sorted(node for motif in motifs for node in motif) == (graph.y % 4).nonzero().flatten().tolist()
    assert (graph.train_mask.int() + graph.val_mask + graph.test_mask == 1).all()


def class_pairs(y, edge_index):
    return np.bincount(8 * y[edge_index[0]] + y[edge_index[1]], minlength=64)


@pytest.mark.parametrize("name", NODE_SETS)
def test_node_sets_match_the_published_statistics(name, data_folder):
    graph = {key: value.numpy() for key, value in getattr(datasets, name)()}
    published = np.load(data_folder / "published" / f"{name}.npz")
    assert graph["edge_index"].shape == published["edge_index"].shape
    assert np.array_equal(np.bincount(graph["y"]), np.bincount(published["y"]))
    ours, theirs = (class_pairs(g["y"], g["edge_index"][:, g["edge_truth"]]) for g in (graph, published))
    assert np.array_equal(ours, theirs)
    for statistic in (np.mean, np.std):
        assert np.allclose(statistic(graph["x"][:700], 0), statistic(published["x"][:700], 0), atol=0.2)


def test_ba_2motifs_matches_the_published_statistics(data_folder):
    published = np.load(data_folder / "published" / "ba_2motifs.npz")
    for graph in datasets.ba_2motifs(6):
        assert np.array_equal(graph.x, published["x"][:25])
        assert graph.num_edges == np.median(published["num_edges"][published["y"] == int(graph.y)])


@pytest.mark.parametrize(
    "generate",
    [
        lambda seed: datasets.ba_3motifs(3, seed)[0],
        datasets.tree_cycles,
        lambda seed: datasets.nci(count=2, seed=seed)[0],
    ],
)
def test_a_seed_repeats(generate):
    first, again, other = (generate(seed).edge_index for seed in (1, 1, 2))
    assert torch.equal(first, again) and not torch.equal(first, other)


@pytest.mark.parametrize("smiles", ["O=[N+]([O-])c1ccccc1C#N", "[Na+].[Cl-]", "C"])
def test_from_smiles_agrees_with_rdkit(smiles):
    graph, molecule = datasets.from_smiles(smiles), Chem.MolFromSmiles(smiles)
    orders = torch.zeros(graph.num_nodes, graph.num_nodes)
    orders[tuple(graph.edge_index)] = graph.edge_attr @ torch.tensor([1, 2, 3, 1.5, 0])
    assert np.array_equal(orders, Chem.GetAdjacencyMatrix(molecule, useBO=True))
    columns = {"C": 0, "N": 1, "O": 2, "Cl": 5, "Na": 12}
    assert torch.equal(graph.x, torch.eye(13)[[columns[atom.GetSymbol()] for atom in molecule.GetAtoms()]])
    assert graph.smiles == smiles


@pytest.mark.parametrize("smiles", ["C1CC", "C(C)(C)(C)(C)C", "CC O", "", None])
def test_invalid_smiles_are_named_and_rdkit_is_quiet(smiles, capfd):
    with pytest.raises(InputError) as error:
        datasets.from_smiles(smiles)
    assert repr(smiles) in str(error.value)
    assert capfd.readouterr() == ("", "")


def test_nci_is_balanced_and_marks_nitro_bonds(capfd):
    graphs = datasets.nci()
    assert capfd.readouterr() == ("", "")
    assert len({graph.smiles for graph in graphs}) == len(graphs) == 2 * sum(int(g.y) for g in graphs) > 800
    for graph in graphs[:150]:
        matches = Chem.MolFromSmiles(graph.smiles).GetSubstructMatches(Chem.MolFromSmarts(datasets.NITRO))
        bonds = {pair for n, *oxygens in matches for o in oxygens for pair in [(n, o), (o, n)]}
        assert set(map(tuple, graph.edge_index[:, graph.edge_truth].T.tolist())) == bonds
        assert graph.y.tolist() == [bool(matches)]


def test_nci_takes_a_pattern_and_a_count():
    graphs = datasets.nci("c1ccccc1", count=21)
    assert (len(graphs), sum(int(graph.y) for graph in graphs)) == (21, 10)
    assert all(graph.edge_attr[graph.edge_truth, 3].all() for graph in graphs)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: datasets.nci("[N"), "SMARTS"),
        (lambda: datasets.nci(count=0), "at least 2"),
        (lambda: datasets.nci(count=4000), "at most"),
        (lambda: datasets.ba_3motifs(0), "positive"),
        (lambda: datasets.split(range(10), (8, 3)), "more than the 10"),
        (lambda: datasets.split(range(10), (8, 0.2)), "all counts or all shares"),
        (lambda: datasets.split(range(10), (-1, 3)), "negative"),
        (lambda: datasets.split(range(10), 0.8), "must list"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(InputError, match=message):
        call()


@pytest.mark.parametrize(("sizes", "lengths"), [((7, 0, 4), [7, 0, 4]), ((0.7, 0.2, 0.1), [8, 2, 1]), ((3, 2), [3, 2])])
def test_split_is_disjoint_and_seeded(sizes, lengths):
    parts = datasets.split(range(11), sizes)
    assert [len(part) for part in parts] == lengths
    assert len(set().union(*parts)) == sum(lengths)
    assert parts == datasets.split(range(11), sizes) != datasets.split(range(11), sizes, seed=1)
