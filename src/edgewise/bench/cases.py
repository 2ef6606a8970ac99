"""The methods side by side on one graph (V-InfoR's Figure 7)."""

from dataclasses import replace

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from scipy.stats import rankdata
from torch_geometric.data import Data

from edgewise.bench.charts import panels, with_key
from edgewise.bench.plan import Planned
from edgewise.bench.store import Store
from edgewise.core import Explanation
from edgewise.core.scenes import captioned
from edgewise.core.wording import VERDICTS, Names
from edgewise.errors import InputError
from edgewise.pictures.panel import GREY, Legend, draw_panel
from edgewise.pictures.scene import Scene

_SIZE = (250, 170)


def _flags(graph: Data, name: str, found: Explanation) -> np.ndarray:
    columns = found.to_frame().index.tolist()
    return graph[name][columns].numpy() if name in graph else np.zeros(len(columns), bool)


def _scene(graph: Data, found: Explanation, title: str) -> Scene:
    """Methods score on scales of their own, so the colour shows the rank."""
    drawn = captioned(found, Names(None))
    return replace(
        drawn,
        scores=rankdata(drawn.scores) / len(drawn.scores),
        suspect=_flags(graph, "edge_added", found),
        one_way=np.zeros_like(drawn.one_way),
        labels=dict.fromkeys(drawn.labels, " "),
        title=title,
        notes=[VERDICTS[found.sufficient, found.necessary].phrase],
    )


def cases(plan: list[Planned], store: Store) -> Figure:
    """`plan` has a cell for each method, all on one sample. The graph is picked by its size, before any result."""
    sample = plan[0].cell.sample.instances(store)
    if sample.nodes is not None:
        raise InputError("Cases are drawn for whole graphs only.")
    sizes = [("edge_added" in graph and not graph.edge_added.any(), graph.num_edges) for graph in sample.graphs]
    instances = sample.take([sizes.index(min(sizes))])
    graph, found = instances.graphs[0], [one.cell.explain(instances, store)[0][0] for one in plan]
    scenes = [_scene(graph, explanation, one.label) for one, explanation in zip(plan, found)]
    if "edge_truth" in graph:
        truth = _flags(graph, "edge_truth", found[0])
        note = f"Label: class {int(graph.y)}. Predicted: class {found[0].prediction}."
        scenes.insert(0, replace(scenes[0], scores=truth * 1.0, chosen=truth, title="true motif", notes=[note]))
    figure, grid = panels(len(scenes), 4, (2.6, 2.1))
    legend: Legend = {}
    scale = ScalarMappable(Normalize(-0.3, 1.3), "Oranges")
    for axes, one in zip(grid, scenes):
        legend |= draw_panel(axes, one.top(None), _SIZE, scale, {"": "."})
        axes.set(xlim=(20, _SIZE[0] - 20), ylim=(0, _SIZE[1]), xticks=[], yticks=[], frame_on=False)
        axes.set_title(one.title, weight="bold", size=10)
        axes.set_xlabel(one.notes[0], size=8, color=GREY)
    names = {"suspect": "added by the corruption", "not in it": "not in it; darker ranks higher"}
    return with_key(figure, {names.get(label, label): handle for label, handle in legend.items()})
