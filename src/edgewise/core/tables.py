"""An explanation as a table of edges, and as a NetworkX graph."""

from typing import TYPE_CHECKING, Any

import networkx as nx
import pandas as pd

from edgewise.core.wiring import Wiring
from edgewise.pictures.molecules import elements, parse

if TYPE_CHECKING:
    from edgewise.core.explanation import Explanation


def edge_columns(found: "Explanation") -> dict[str, Any]:
    """The columns of `frame`, as lists and arrays: for one small graph, a data frame costs more than its content."""
    wiring = Wiring(found)
    source, target = wiring.ends.tolist()
    table: dict[str, Any] = {"edge_id": wiring.columns, "source": wiring.names(source), "target": wiring.names(target)}
    if wiring.schema.heterogeneous:
        table |= {"source_type": wiring.types(source), "relation": wiring.relations()}
        table |= {"target_type": wiring.types(target)}
    elif atoms := elements(parse(found.graph)):
        table |= {"source_atom": [atoms[node] for node in source], "target_atom": [atoms[node] for node in target]}
    return table | wiring.values


def frame(found: "Explanation") -> pd.DataFrame:
    table = edge_columns(found)
    return pd.DataFrame(table, index=pd.Index(table.pop("edge_id"), name="edge_id"))


def network(found: "Explanation") -> nx.Graph:
    wiring, nodes, atoms = Wiring(found), found.node_ids.tolist(), elements(parse(found.graph))
    names, types, typed = wiring.names(nodes), wiring.types(nodes), wiring.schema.heterogeneous
    keys = [*zip(types, names)] if typed else names
    key_of = dict(zip(nodes, keys if len({*keys}) == len(keys) else nodes))  # namesakes must not merge

    values = {name: column.tolist() for name, column in wiring.values.items()}
    if typed:
        values["relation"] = wiring.relations()
    directed, edges = bool(wiring.one_way.any()), []
    for (source, target), one_way, row in zip(wiring.ends.T.tolist(), wiring.one_way.tolist(), zip(*values.values())):
        edges.append((key_of[source], key_of[target], dict(zip(values, row))))
        if directed and not one_way and source != target:  # an undirected relation beside directed ones
            edges.append((key_of[target], key_of[source], dict(zip(values, row))))
    parallel = len({edge[:2] if directed else frozenset(edge[:2]) for edge in edges}) < len(edges)
    kinds = (nx.MultiGraph, nx.MultiDiGraph) if parallel else (nx.Graph, nx.DiGraph)
    facts = ("prediction", "target", "value", "value_kept", "value_removed", "sufficient", "necessary", "method")
    result = kinds[directed](**{fact: getattr(found, fact) for fact in facts})
    for node, name, kind, score in zip(nodes, names, types, found.node_scores.tolist()):
        extra = {"type": kind} if typed else {"element": atoms[node]} if atoms else {}
        result.add_node(key_of[node], name=name, score=score, explained=node in wiring.roots, **extra)
    result.add_edges_from(edges)
    return result
