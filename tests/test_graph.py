"""Properties of the index arithmetic, against PyG and NetworkX."""

from collections import Counter

import networkx as nx
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from torch_geometric.data import Batch, Data

from edgewise.graph import Crops, GraphList, Noise, unpack
from edgewise.graph.crop import Adjacency
from edgewise.graph.mixing import overlaid, side_by_side


@st.composite
def graph(draw):
    """Perhaps directed, with self-loops, duplicates and isolated nodes. Features number the nodes and edges."""
    nodes = draw(st.integers(1, 8))
    pairs = draw(st.lists(st.tuples(st.integers(0, nodes - 1), st.integers(0, nodes - 1)), max_size=10))
    if draw(st.booleans()):
        pairs = draw(st.permutations(pairs + [(v, u) for u, v in pairs if u != v]))
    index = torch.tensor(pairs, dtype=torch.long).view(-1, 2).T
    return Data(x=torch.arange(nodes)[:, None] + 0.0, edge_index=index, edge_attr=torch.arange(len(pairs)) + 0.0)


graphs = st.lists(graph(), min_size=1, max_size=4)


def union_of(listed):
    return GraphList(listed).take(range(len(listed)))


def assert_same(union, listed):
    found, expected = unpack(union), Batch.from_data_list(listed)
    for key in ("x", "edge_index", "edge_attr", "batch", "ptr"):
        assert found[key].equal(expected[key]), key


@given(graphs, st.data())
def test_take_equals_batching_by_pyg(listed, data):
    picks = data.draw(st.lists(st.integers(0, len(listed) - 1), min_size=1, max_size=5))
    union = union_of(listed)
    assert_same(union + union.take(torch.tensor(picks)), listed + [listed[i] for i in picks])


@given(graphs, st.integers(0, 99), st.booleans())
def test_deletion_equals_deletion_by_pyg(listed, seed, drop_isolated):
    union = union_of(listed)
    keep, expected = union.player_noise(seed).uniform() < 0.5, []
    for one, flags in zip(listed, keep[union.player].split(union.edge_counts.tolist())):
        part = Data(x=one.x, edge_index=one.edge_index[:, flags], edge_attr=one.edge_attr[flags])
        lost = {*one.edge_index.flatten().tolist()} - {*part.edge_index.flatten().tolist()}
        if drop_isolated and len(lost) < one.num_nodes:
            stays = torch.tensor([node for node in range(one.num_nodes) if node not in lost])
            part = Data(
                x=part.x[stays], edge_index=torch.searchsorted(stays, part.edge_index), edge_attr=part.edge_attr
            )
        expected.append(part)
    assert_same(union.keep(keep, drop_isolated), expected)


@given(graphs)
def test_columns_pair_up_only_in_undirected_graphs(listed):
    union = union_of(listed)
    for one, players in zip(listed, union.player.split(union.edge_counts.tolist())):
        pairs = [tuple(pair) for pair in one.edge_index.T.tolist()]
        undirected = Counter(pairs) == Counter(pair[::-1] for pair in pairs)
        for column, (u, v) in enumerate(pairs):
            mates = [pairs[i] for i in (players == players[column]).nonzero().view(-1) if i != column]
            assert mates == ([(v, u)] if undirected and u != v else [])


@given(graph(), st.integers(1, 3))
def test_a_crop_has_the_nodes_within_reach(one, hops):
    roots = torch.arange(one.num_nodes)[:, None]
    crops = Crops(Adjacency(union_of([one])), roots, hops).take(range(len(roots)))
    backward = nx.DiGraph(one.edge_index.flip(0).T.tolist())
    backward.add_nodes_from(range(one.num_nodes))
    for root, nodes in enumerate(crops.node_ids.split(crops.node_counts.tolist())):
        assert nodes.tolist() == sorted(nx.single_source_shortest_path_length(backward, root, hops))
    assert crops.node_ids[crops.edge_index].equal(one.edge_index[:, crops.edge_ids])
    assert crops.node_ids[crops.roots].equal(roots)


@given(graphs, st.integers(0, 99))
def test_the_block_form_holds_both_graphs_and_joins_them(listed, seed):
    union = union_of(listed)
    partner = torch.arange(len(union)).roll(1)
    mixture = side_by_side(union, partner, 5, union.noise(seed))
    mixed, cross = mixture.graphs, mixture.source < 0
    assert mixed.node_counts.equal(union.node_counts + union.node_counts[partner])
    assert mixed.total(mixture.own.long()).equal(union.player_counts)
    assert mixed.total((~mixture.own & ~cross).long()).equal(union.player_counts[partner])
    assert mixed.total(cross.long()).equal(5 * (union.player_counts + union.player_counts[partner] > 0))
    ends = mixed.edge_index[:, mixed.leader]
    in_partner = ends - (mixed.node_counts.cumsum(0) - union.node_counts[partner])[mixed.player_batch] >= 0
    assert (in_partner[0] != in_partner[1]).equal(cross)
    assert mixed.node_ids[ends[:, ~cross]].equal(
        union.node_ids[union.edge_index[:, union.leader[mixture.source[~cross]]]]
    )


@given(graphs)
def test_the_overlay_lays_the_partners_edges_on_the_same_nodes(listed):
    union = union_of(listed)
    mixed = overlaid(union, torch.arange(len(union)).roll(1)).graphs
    for place, found in enumerate(mixed.node_ids[mixed.edge_index].split(mixed.edge_counts.tolist(), 1)):
        own, other = listed[place], listed[place - 1].edge_index
        expected = torch.cat([own.edge_index, other[:, (other < own.num_nodes).all(0)]], 1)
        assert sorted(found.T.tolist()) == sorted(expected.T.tolist())


def test_noise_is_uniform_and_its_streams_are_independent():
    noise = Noise(torch.arange(20_000))
    one, other = noise.uniform("a"), noise.uniform("b")
    assert stats.kstest(one, "uniform").pvalue > 1e-3
    assert stats.kstest(noise.normal(), "norm").pvalue > 1e-3
    assert abs(stats.pearsonr(one, other).statistic) < 0.03
    assert abs(stats.pearsonr(one[1:], one[:-1]).statistic) < 0.03
