"""A model that fails, stalls or kills its worker on chosen graphs. It is a module, so that workers can import it."""

import os
import signal
import time
from pathlib import Path

import torch
from torch import nn
from torch_geometric.data import Data

from edgewise import models

COUNT = 16


def graphs():
    """Rings of several sizes, each with its number on its nodes."""
    generator, found = torch.Generator().manual_seed(0), []
    for number in range(COUNT):
        nodes = torch.arange(4 + number % 5)
        ring = torch.stack([nodes, nodes.roll(1)])
        x, edges = torch.rand(len(nodes), 3, generator=generator), torch.cat([ring, ring.flip(0)], 1)
        found.append(Data(x=x, edge_index=edges, number=torch.full_like(nodes, number)))
    return found


class Troubled(nn.Module):
    """A file such as `kill-5` in the current folder says what happens at a graph. Workers log to `seen-5`."""

    def __init__(self):
        super().__init__()
        self.gin, self.driver, self.folder = models.GIN(3, 2, hidden=8, layers=1), os.getpid(), Path.cwd()

    def forward(self, x, edge_index, batch, number):
        for one in set(number.tolist()):
            if self._asked("fail", one):
                raise ValueError(f"no graph {one}, please")
            if self._asked("fail-edgeless", one) and not (number[edge_index[0]] == one).any():
                raise ValueError(f"no edges in {one}")
            if self._asked("nan", one):
                x = x.masked_fill((number == one)[:, None], torch.nan)
            if os.getpid() != self.driver:
                self._on_a_worker(one)
        return self.gin(x, edge_index, batch=batch)

    def _asked(self, what, number):
        return (self.folder / f"{what}-{number}").exists()

    def _on_a_worker(self, number):
        (self.folder / f"seen-{number}").write_text(str(os.getpid()))
        if self._asked("kill", number):
            (self.folder / f"kill-{number}").unlink()
            os.kill(os.getpid(), signal.SIGKILL)
        while self._asked("stall", number):
            time.sleep(0.02)


def model():
    return Troubled()


class Nodes(nn.Module):
    def __init__(self):
        super().__init__()
        self.gcn = models.GCN(3, 2, level="node", layers=1)

    def forward(self, x, edge_index, number):
        return self.gcn(x, edge_index) / (number != 2)[:, None] * (number != 2)[:, None]


def node_model():
    """Its output at node 2 is NaN."""
    return Nodes()


def network():
    return (ring := graphs()[4]).update({"number": torch.arange(ring.num_nodes)})
