"""Find how far a model sees from a node or link, by comparing crops with the whole graph.

Counting layers is not enough: GCN also reads the degrees one hop further out, APPNP takes many hops in one
layer, and a graph-wide normalisation sees everything.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import torch

from edgewise.core.predictor import Predictor
from edgewise.core.probe import close, probe_batching, probe_projection
from edgewise.errors import ModelError
from edgewise.graph import Crops, Graphs, Noise
from edgewise.masking import pass_messages_in_blocks

_HOPS = (*range(1, 13), 14, 16, 20, 24, 32, 48, 64)


def on_whole(predictor: Predictor, graph: Graphs, roots: torch.Tensor) -> torch.Tensor:
    """The outputs at all `roots` from one pass over the uncropped graph."""
    with pass_messages_in_blocks(predictor.model):
        return predictor.run(graph.to(predictor.device), roots=roots.to(predictor.device))


def narrowest(predictor: Predictor, crops: Crops, whole: torch.Tensor, limit: int) -> Crops:
    """The smallest crops that give every instance its true output, with all edges and with some deleted.

    The second test finds edges that matter only once others are gone.
    """
    graph = crops.adjacency.graph
    stays = Noise(graph.pair).uniform("reach") < 0.7
    thinned = on_whole(predictor, graph.with_edges(stays.nonzero().view(-1)), crops.roots)
    graph.nodes.drop_copies()  # that was the last pass over the whole graph
    probe_projection(predictor, replace(crops, hops=1).take([0]).to(predictor.device))

    def first_wrong(trial: Crops, ids: Sequence[int]) -> int | None:
        for run, union in trial.chunks(ids, limit):
            versions = union, union.with_edges(stays[union.edge_ids].nonzero().view(-1))
            for version, true in zip(versions, (whole, thinned)):
                found = true.clone()  # so that rounding is judged on one scale for all instances
                found[run] = predictor(version.to(predictor.device))
                if len(wrong := (~close(found, true)).nonzero()):
                    return int(wrong[0])
        return None

    for all_nodes, both_ways in product((False, True), (False, True) if crops.adjacency.directed else (False,)):
        hardest, size = 0, -1
        try:
            for hops in _HOPS:
                trial = replace(crops, hops=hops, both_ways=both_ways, all_nodes=all_nodes)
                sample = trial.take([hardest])
                if len(sample.edges) == size:
                    break  # it has stopped growing, and is still wrong
                if first_wrong(trial, [hardest]) is None:
                    probe_batching(predictor, sample.to(predictor.device))
                    if (wrong := first_wrong(trial, range(len(crops)))) is None:
                        return trial
                    hardest, predictor.batches = wrong, False
                size = len(trial.take([hardest]).edges)
        except ModelError:  # such as a table of embeddings that no longer lines up with the nodes
            predictor.batches = False
    return crops
