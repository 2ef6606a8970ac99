"""A method made ready once for a whole command, so that every part is explained by the same one."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from torch_geometric.data import Data

from edgewise.api import explain
from edgewise.core import Explanation
from edgewise.methods import Edgewise
from edgewise.parts.learned import Learned
from edgewise.parts.method import Method
from edgewise.pipeline import own
from edgewise.pipeline.study import Study

_EDGES_SEEN, _FEWEST_STEPS = 12_000_000, 30
_BACKGROUND_GRAPHS, _BACKGROUND_NODES = 1000, 64


@dataclass(frozen=True)
class Explainer:
    method: Method
    budget: float | None
    partners: list[Data] | None
    """The background, if the method reads it while it scores."""

    def __call__(self, study: Study, items: list[int], graphs: list[Data] | None = None) -> list[Explanation]:
        """`graphs` are corrupted copies, to explain in place of the items' own."""
        graphs, nodes = study.instances(items, graphs)
        options: dict[str, Any] = study.question | {"background": self.partners, "seed": study.seed}
        with study.naming(items):
            return explain(study.model, graphs, nodes=nodes, method=self.method, budget=self.budget, **options)

    def settings(self) -> dict[str, str]:
        """For the record of a run. A function among the settings has another address in every process."""
        return {"method": re.sub(r" at 0x\w+", "", repr(self.method)), "budget": repr(self.budget)}


def explainer(study: Study, name: str, budget: float | None) -> Explainer:
    method, partners = _fitted(study, name), None
    if method.scores_with_background():
        partners = study.instances(study.sample(_BACKGROUND_GRAPHS), study.background)[0]
    return Explainer(method, budget, partners)


def _fitted(study: Study, name: str) -> Method:
    method = own.method(name)
    if not isinstance(method, Learned) or method.fitted is not None:
        return method
    if isinstance(method, Edgewise):
        ours = not own.names_code(name)
        if not study.background:  # the data may hold planted edges, so it cannot show which ones are usual
            return (study.trained.method if ours and study.trained else None) or method
        method = default_method(study.background) if ours else method
    items = study.sample(_BACKGROUND_NODES if study.network else _BACKGROUND_GRAPHS)
    graphs, nodes = study.instances(items, study.background)
    nodes = nodes and sorted({node % graphs[0].num_nodes for node in nodes})
    return method.fit(study.model, graphs, nodes=nodes, seed=study.seed, **study.question)


def default_method(background: Sequence[Data]) -> Edgewise:
    """A step of the fit takes at least one whole graph, so a large network gets few steps, each on many edges."""
    edges = sum(graph.num_edges for graph in background) // len(background)
    return Edgewise(steps=min(max(_EDGES_SEEN // max(edges, 1), _FEWEST_STEPS), Edgewise.steps))
