"""An explanation as a table of edges, and as a NetworkX graph."""

from typing import TYPE_CHECKING, Any

import networkx as nx
import numpy as np
import pandas as pd

from edgewise.core.wiring import Wiring
from edgewise.pictures.molecules import parse

if TYPE_CHECKING:
    from edgewise.core.explanation import Explanation


def edge_values(found: "Explanation", wiring: Wiring) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The column that stands for each scored edge, and what the explanation says about it."""
    leads = wiring.leads[found.edge_ids.numpy()]
    columns = found.edge_ids.numpy()[leads]
    values = {"score": found.edge_scores.numpy()[leads], "in_subgraph": np.isin(columns, found.subgraph.numpy())}
    if found.unusual_scores is not None and found.suspects is not None:
        values |= {"unusual": found.unusual_scores.numpy()[leads], "suspect": np.isin(columns, found.suspects.numpy())}
    return columns, values


def roots(found: "Explanation", wiring: Wiring) -> list[int]:
    """The explained node, or the two ends of the explained link."""
    places = found.index if isinstance(found.index, tuple) else (found.index,)
    return [] if found.level.name == "graph" else [*map(wiring.number, found.level.node_types, places)]


def frame(found: "Explanation") -> pd.DataFrame:
    wiring = Wiring(found.graph)
    columns, values = edge_values(found, wiring)
    source, target = wiring.ends[:, columns].tolist()
    table: dict[str, Any] = {"source": wiring.names(source), "target": wiring.names(target)}
    if wiring.schema.heterogeneous:
        relations = [wiring.schema.edge_types[kind][1] for kind in wiring.relation[columns]]
        table |= {"source_type": wiring.types(source), "relation": relations, "target_type": wiring.types(target)}
    elif elements := _elements(found):
        table |= {"source_atom": [elements[n] for n in source], "target_atom": [elements[n] for n in target]}
    return pd.DataFrame(table | values, index=pd.Index(columns, name="edge_id"))


def network(found: "Explanation") -> nx.Graph:
    wiring = Wiring(found.graph)
    nodes, elements, explained = found.node_ids.tolist(), _elements(found), roots(found, wiring)
    names, types = wiring.names(nodes), wiring.types(nodes)
    keys = [*zip(types, names)] if wiring.schema.heterogeneous else names
    key_of = dict(zip(nodes, keys if len({*keys}) == len(keys) else nodes))  # namesakes must not merge

    columns, values = edge_values(found, wiring)
    if wiring.schema.heterogeneous:
        values["relation"] = np.array([kind[1] for kind in wiring.schema.edge_types])[wiring.relation[columns]]
    directed = bool(wiring.one_way.any())
    facts = ("prediction", "target", "value", "value_kept", "value_removed", "sufficient", "necessary", "method")
    result = (nx.MultiDiGraph if directed else nx.MultiGraph)(**{fact: getattr(found, fact) for fact in facts})
    for node, name, kind, score in zip(nodes, names, types, found.node_scores.tolist()):
        extra = {"type": kind} if wiring.schema.heterogeneous else {"element": elements[node]} if elements else {}
        result.add_node(key_of[node], name=name, score=score, explained=node in explained, **extra)
    rows = zip(*(column.tolist() for column in values.values()))
    for (source, target), one_way, row in zip(wiring.ends[:, columns].T.tolist(), wiring.one_way[columns], rows):
        result.add_edge(key_of[source], key_of[target], **dict(zip(values, row)))
        if directed and not one_way and source != target:  # an undirected relation beside directed ones
            result.add_edge(key_of[target], key_of[source], **dict(zip(values, row)))
    simple = (nx.DiGraph if directed else nx.Graph)(result)
    return simple if simple.number_of_edges() == result.number_of_edges() else result


def _elements(found: "Explanation") -> list[str]:
    return [] if (parsed := parse(found.graph)) is None else [atom.GetSymbol() for atom in parsed.GetAtoms()]
