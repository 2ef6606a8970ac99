"""How to run the user's model on a union of instances."""

from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import replace
from itertools import chain
from typing import Any

import torch
from torch import Tensor, nn

from edgewise.core.calling import HOOK, LINKS, Call, plan_call
from edgewise.core.question import Level, Question
from edgewise.core.reading import Reader
from edgewise.errors import EdgewiseError, ModelError
from edgewise.graph import AnyData, Graphs, unpack
from edgewise.masking import EdgeMask, twin, watch_layers

Blocks = dict[str, tuple[Tensor | slice, Tensor]]
"""Named feature matrices, each with the index of the nodes (or edges) that its rows belong to."""


class Predictor:
    """A private copy of a model that maps instances to one row of outputs each.

    The probe sets the four attributes below from what it measures.
    """

    batches = False
    """Whether instances in one union get the outputs that they get alone."""
    projects = False
    """Whether wide node features go straight into a linear layer, and so need not be copied."""
    masks_sparse = False
    """Whether masked passes need real sparse matrices, and not an `edge_index` in their place."""
    obstacle: str | None = None
    """The layer at which soft masks depart from deletion, if there is one."""

    def __init__(self, model: nn.Module, level: Level, question: Question) -> None:
        self.model, self.level, self.reader = twin(model), level, Reader(level)
        self.call = Call(question.forward, None) if question.forward else plan_call(self.model, level)
        weights = [w for w in chain(self.model.parameters(), self.model.buffers()) if w.is_floating_point()]
        self.device = weights[0].device if weights else torch.device("cpu")
        self.dtype = weights[0].dtype if weights else None

    def __call__(self, graphs: Graphs, mask: Tensor | None = None) -> Tensor:
        """The outputs, with each edge weighted by `mask` if it is given."""
        if self.batches or len(graphs) == 1:
            return self.run(graphs, mask)
        masks = [None] * len(graphs) if mask is None else mask.split(graphs.edge_counts.tolist())
        return torch.cat([self.run(part, own) for (_, part), own in zip(self.passes(graphs), masks)])

    def passes(self, graphs: Graphs) -> Iterator[tuple[Tensor, Graphs]]:
        """The unions that the model can take at once, each with the numbers of its instances."""
        everyone = torch.arange(len(graphs), device=graphs.device)
        if self.batches or len(graphs) == 1:
            return iter([(everyone, graphs)])
        return ((instance, graphs.take(instance)) for instance in everyone[:, None])

    def run(self, graphs: Graphs, mask: Tensor | EdgeMask | None = None, roots: Tensor | None = None) -> Tensor:
        """One pass. `roots` reads one graph at many nodes or links."""
        roots = graphs.roots if roots is None else roots
        roots = graphs.nodes.numbering()[roots] if graphs.schema.heterogeneous else roots
        mode = EdgeMask(graphs.edge_index, mask) if isinstance(mask, Tensor) else mask
        with mode or nullcontext():
            data = self._data(replace(graphs, edge_index=mode.edge_index) if mode else graphs, roots, bool(mode))
            rows = len(roots) if self.level.name != "node" else self._store(data).num_nodes
            output = self._forward(data, graphs)
        matrix = self.reader(output, rows, len(graphs.nodes))
        return matrix.index_select(0, roots[:, 0]) if self.level.name == "node" else matrix

    def _store(self, data: AnyData) -> Any:
        return data[self.level.kind] if self.level.node_types[0] else data

    def _data(self, graphs: Graphs, roots: Tensor, masked: bool = False) -> AnyData:
        data = unpack(graphs, self.call.names, self.dtype, sparse=not masked or self.masks_sparse, defer=self.projects)
        if self.level.name == "link":
            self._store(data)[LINKS] = roots.T.clone(memory_format=torch.contiguous_format)
        return data

    def _forward(self, data: AnyData, graphs: Graphs) -> Any:
        try:
            return self.call.run(self.model, data)
        except (EdgewiseError, MemoryError, torch.OutOfMemoryError):
            raise
        except Exception as error:
            raise ModelError(
                f"The model failed with {type(error).__name__}: {error}\nThe graphs have {graphs.schema.describe()}. "
                f"Check that these feature widths and types are the ones it was trained on. If it is called in "
                f"some special way, show how with {HOOK}"
            ) from error

    def embeddings(self, graphs: Graphs) -> Blocks:
        """The output of each graph layer."""
        found: dict[str, list[tuple[Tensor, Tensor]]] = {}
        offset, types = 0, graphs.schema.node_types
        for _, part in self.passes(graphs):
            data = self._data(part, part.nodes.numbering()[part.roots])
            with watch_layers(self.model, data) as outputs:
                self._forward(data, part)
            nodes = torch.arange(len(part.nodes), device=part.device) + offset
            for (name, kind), values in outputs.items():
                found.setdefault(f"{name}/{kind}", []).append((nodes[part.nodes.of_kind(types.index(kind))], values))
            offset += len(nodes)
        joined = {name: [torch.cat(column) for column in zip(*parts)] for name, parts in found.items()}
        return {name: (slice(None) if len(rows) == offset else rows, values) for name, (rows, values) in joined.items()}
