"""The data sets that an experiment can name: their splits, the instances to explain, and their models."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from torch import nn
from torch_geometric.data import Data

from edgewise import datasets, models
from edgewise.bench import published
from edgewise.bench.instances import Instances
from edgewise.datasets._ogb import SOURCES

_POOL = 2000
"""More graphs than the learned explainers' steps get through."""


@dataclass(frozen=True, eq=False)
class Splits:
    labelled: tuple[Any, Any, Any]
    """What the model is trained, validated and tested on."""
    pool: Instances
    """What explainers learn from or mix with."""
    valid: Instances
    test: Instances


@dataclass(frozen=True, kw_only=True)
class DataSet:
    load: Callable[[Path | None], Splits]
    """Takes the published file, or None to do without."""
    network: Callable[[], nn.Module]
    about: str
    """The network, in words."""
    training: dict[str, Any] = field(default_factory=dict)
    """Arguments of `models.train`."""
    task: str = "multiclass"
    files: tuple[str, str] | None = None
    """In the published folder: the graphs or their split, and the model."""
    published_network: Callable[[], nn.Module] | None = None
    """Where it differs from `network`."""
    generated: bool = True
    archive: str | None = None
    """A download too large to start unasked."""

    def at_hand(self) -> bool:
        folder = os.environ.get("EDGEWISE_DATA")
        return self.archive is None or bool(folder and (Path(folder).expanduser() / self.archive).is_file())


def _held_out(train: list[Data], valid: list[Data], test: list[Data]) -> Splits:
    return Splits((train, valid, test), Instances(train).sample(_POOL, 0), Instances(valid), Instances(test))


def _network(generate: Callable[..., Data], scored: range, valid: range | None, path: Path | None) -> Splits:
    """As in the poster's code, explainers learn from the very nodes that are scored, though not from their truth.

    Validation takes nodes of other motifs. Where all motifs are scored, it takes a new draw of the graph.
    """
    graph = published.network(path) if path else generate()
    test, other = Instances([graph], [*scored]), graph if valid else generate(seed=1).update({"x": graph.x})
    return Splits((graph, None, graph), test, Instances([other], [*(valid or scored)]), test)


def _ba_2motifs(path: Path | None) -> Splits:
    graphs = published.graphs(path) if path else sorted(datasets.ba_2motifs(), key=lambda graph: int(graph.y))
    test, valid = (Instances(graphs[first : first + 100] + graphs[first + 500 : first + 600]) for first in (0, 100))
    return Splits(_shares(graphs), test, valid, test)


def _ba_3motifs(path: Path | None) -> Splits:
    graphs = published.graphs(path) if path else datasets.ba_3motifs()
    return _held_out(graphs[:2200], graphs[2200:2600], graphs[2600:])


def _molecules(path: Path | None) -> tuple[list[Data], ...]:
    graphs = datasets.tu("Mutagenicity")
    return published.split(path, graphs) if path else datasets.split(graphs, (3337, 500, 500))


def _mutagens(path: Path | None) -> Splits:
    """The poster scores every mutagen with an NO2 or NH2 group. Those of the validation split are set aside here."""
    train, valid, test = _molecules(path)
    scored, aside = ([g for g in part if g.y == 0 and g.edge_truth.any()] for part in (train + test, valid))
    return Splits((train, valid, test), Instances(scored), Instances(aside), Instances(scored))


def _molhiv(path: Path | None) -> Splits:
    """Training takes every active molecule and a fifth of the others, to fit a CPU."""
    train, valid, test = datasets.ogb("ogbg-molhiv")
    chances = np.random.default_rng(0).random(len(train))
    return _held_out([graph for graph, chance in zip(train, chances) if graph.y or chance < 0.2], [*valid], [*test])


def _ppa(path: Path | None) -> Splits:
    """A sample of each part, to fit a CPU."""
    parts = zip(datasets.ogb("ogbg-ppa"), (4000, 500, 500))
    return _held_out(*(datasets.split(part, [min(count, len(part))])[0] for part, count in parts))


def _shares(graphs: list[Data]) -> tuple[list[Data], list[Data], list[Data]]:
    train, valid, test = datasets.split(graphs, (0.8, 0.1, 0.1))
    return train, valid, test


def _node_set(generate: Callable[..., Data], classes: int, scored: range, valid: range | None) -> DataSet:
    return DataSet(
        load=partial(_network, generate, scored, valid),
        network=partial(models.GCN, 10, classes, level="node"),
        about="3 GCN layers",
        training={"epochs": 1000},
        files=(f"{generate.__name__}.npz", f"models/gcn_{generate.__name__}.safetensors"),
    )


DATA_SETS: dict[str, DataSet] = {
    "ba-shapes": _node_set(datasets.ba_shapes, 4, range(400, 700, 5), range(300, 400, 5)),
    "ba-community": _node_set(datasets.ba_community, 8, range(400, 700, 5), range(300, 400, 5)),
    "tree-cycles": _node_set(datasets.tree_cycles, 2, range(511, 871, 6), None),
    "tree-grid": _node_set(datasets.tree_grid, 2, range(511, 800), range(808, 1231)),
    "ba-2motifs": DataSet(
        load=_ba_2motifs,
        network=partial(models.GCN, 10, 2),
        about="3 GCN layers",
        training={"epochs": 80, "lr": 0.005},
        files=("ba_2motifs.npz", "models/gcn_ba_2motifs.safetensors"),
    ),
    "mutagens": DataSet(
        load=_mutagens,
        network=partial(models.GCN, 14, 2),
        published_network=partial(published.PaddedGCN, 14, 2),
        about="3 GCN layers",
        training={"epochs": 20, "lr": 0.01},
        files=("mutagenicity_split.json", "models/gcn_mutagenicity.safetensors"),
        generated=False,
    ),
    "ba-3motifs": DataSet(
        load=_ba_3motifs,
        network=partial(models.LEConvNet, 4, 3),
        about="2 LEConv layers",
        training={"epochs": 20},
        files=("ba_3motifs.npz", "models/leconv_ba_3motifs.safetensors"),
    ),
    "mutagenicity": DataSet(
        load=lambda path: _held_out(*_molecules(path)),
        network=partial(models.GIN, 14, 2, 3),
        published_network=published.narrow_gin,
        about="2 GINE layers",
        training={"epochs": 55},
        files=("mutagenicity_split.json", "models/gine_mutagenicity.safetensors"),
        generated=False,
    ),
    "ogbg-molhiv": DataSet(
        load=_molhiv,
        network=partial(models.OGBGCN.molhiv, hidden=32, dropout=0.1),
        about="5 GCN layers of width 32",
        training={"epochs": 12, "lr": 0.005, "batch_size": 128},
        task="binary",
        generated=False,
    ),
    "ogbg-ppa": DataSet(
        load=_ppa,
        network=partial(models.OGBGCN.ppa, hidden=32, dropout=0.1),
        about="5 GCN layers of width 32",
        training={"epochs": 12, "lr": 0.005, "batch_size": 32},
        generated=False,
        archive=f"ogb/{SOURCES['ogbg-ppa'].file}",
    ),
    "dd": DataSet(
        load=lambda path: _held_out(*_shares(datasets.tu("DD"))),
        network=partial(models.GCN, 89, 2),
        about="3 GCN layers",
        training={"epochs": 12, "lr": 0.01, "batch_size": 32},
        generated=False,
    ),
}
