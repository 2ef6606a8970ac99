"""What to call each node, and which kind it is of."""

from rdkit import Chem
from torch import Tensor

from edgewise.core import Explanation
from edgewise.core.wiring import Wiring
from edgewise.graph.schema import NODE
from edgewise.reports.wording import Names


def identify(
    one: Explanation, wiring: Wiring, atoms: Chem.Mol | None, names: Names
) -> tuple[dict[int, str], dict[int, str]]:
    """Each scored node's name, and its kind or "".

    The kind is its element, its type in a heterogeneous graph, its class in the data where nodes are
    classified, or its column of a one-hot `x` where graphs are.
    """
    nodes = one.node_ids.tolist()
    if atoms is not None:
        kinds = [atoms.GetAtomWithIdx(node).GetSymbol() for node in nodes]
        return {node: f"{kind}{node}" for node, kind in zip(nodes, kinds)}, dict(zip(nodes, kinds))
    types = wiring.types(nodes)
    called = [name if isinstance(name, str) else f"{t} {name}".strip() for name, t in zip(wiring.names(nodes), types)]
    kinds = types if wiring.schema.heterogeneous else _categories(one, wiring, names) or types
    return dict(zip(nodes, called)), dict(zip(nodes, kinds))


def labels(wiring: Wiring, node_type: str) -> Tensor | None:
    """`y`, if it has a row per node."""
    y = wiring.stores.nodes[node_type].get("y")
    return y.cpu() if isinstance(y, Tensor) and y.shape[:1] == (wiring.stores.node_counts[node_type],) else None


def _categories(one: Explanation, wiring: Wiring, names: Names) -> list[str] | None:
    if one.level.name == "graph":
        x = wiring.stores.nodes[NODE].get("x")
        if not isinstance(x, Tensor) or x.dim() != 2 or x.size(1) < 2:
            return None
        x = x.to_dense().cpu()[one.node_ids]
        one_hot = bool(((x != 0).sum(1) == 1).all() and (x.sum(1) == 1).all())
        return [f"type {column}" for column in x.float().argmax(1).tolist()] if one_hot else None
    y = labels(wiring, NODE)
    if one.level.name == "link" or one.task not in ("multiclass", "binary") or y is None or y.numel() != len(y):
        return None
    values = y.reshape(-1)[one.node_ids].nan_to_num(-1).tolist()
    words = {value: names.known_class(one, value) for value in {*values}}
    return [words[value] for value in values]
