"""What corruption does to explanations, judged against those of the clean graphs."""

from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from edgewise.graph import Graphs
from edgewise.graph.noise import scramble
from edgewise.metrics.fidelity import f_ns
from edgewise.metrics.metric import Columns, Metric, Values
from edgewise.metrics.runs import Answer


@dataclass(frozen=True, kw_only=True)
class Robustness(Metric):
    """V-InfoR's performance drop (appendix G), and the two requirements of its introduction.

    Corruption that leaves the prediction alone should be filtered out. Corruption that changes it is the
    reason for the new prediction, and should be named.
    """

    better: ClassVar[Columns] = {
        "F_NS drop": "lower",
        "changed": None,
        "injected left out": "higher",
        "clean match": "higher",
        "injected named": "higher",
    }

    def measure(self, answer: Answer) -> Values:
        assert answer.run.clean is not None
        clean = answer.run.clean.on(answer.ids)
        changed = clean.game.aim.changed(answer.game.whole)
        named = answer.share(answer.chosen, of=answer.flags("edge_added"))
        # No explanation can hold an edge that the corruption removed, so the match leaves such edges aside.
        before = torch.isin(_identities(answer.game.graphs), _identities(clean.game.graphs)[clean.chosen])
        match = answer.share(answer.chosen & before, of=answer.chosen | before)
        return {
            "P_S": answer.verdict.sufficient,
            "P_N": answer.verdict.necessary,
            "clean P_S": clean.verdict.sufficient,
            "clean P_N": clean.verdict.necessary,
            "changed": changed,
            "injected left out": 1 - named[~changed],
            "clean match": match[~changed],
            "injected named": named[changed],
        }

    def summarise(self, values: Values) -> dict[str, float]:
        means = super().summarise(values)
        return means | {"F_NS drop": f_ns(means["clean P_S"], means["clean P_N"]) - f_ns(means["P_S"], means["P_N"])}


def _identities(graphs: Graphs) -> Tensor:
    """A number per player that follows from its instance, type and ends, as corruption renumbers columns."""
    keys = graphs.edge_batch
    for part in (graphs.edges.kind, *graphs.node_ids[graphs.edge_index]):
        keys = scramble(scramble(keys) + part)
    return keys[graphs.leader].scatter_reduce(0, graphs.player, keys, "amin")
