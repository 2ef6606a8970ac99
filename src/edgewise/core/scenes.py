"""What a picture of an explanation shows, in a figure and in the report alike."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from rdkit import Chem
from torch import Tensor

from edgewise.core.wiring import Wiring
from edgewise.core.wording import VERDICTS, Names, percent
from edgewise.graph.schema import NODE
from edgewise.pictures.molecules import depict, elements, parse
from edgewise.pictures.scene import Scene, shorten

if TYPE_CHECKING:
    from edgewise.core.explanation import Explanation


def scene(found: "Explanation", wiring: Wiring, atoms: Chem.Mol | None, names: Names) -> Scene:
    """All scored edges, under the name of what is explained. `atoms` is the graph's molecule, if it has one."""
    nodes, values = found.node_ids.tolist(), wiring.values
    if symbols := elements(atoms):
        labels, kinds = {node: f"{symbols[node]}{node}" for node in nodes}, [symbols[node] for node in nodes]
    else:
        types = wiring.types(nodes)
        labels = {
            node: name if isinstance(name, str) else f"{kind} {name}".strip()
            for node, name, kind in zip(nodes, wiring.names(nodes), types)
        }
        kinds = types if wiring.schema.heterogeneous else _categories(found, wiring, names) or types
    return Scene(
        ends=wiring.ends,
        one_way=wiring.one_way,
        scores=values["score"],
        chosen=values["in_subgraph"],
        suspect=values.get("suspect", np.zeros_like(wiring.one_way)),
        labels=labels,
        types=dict(zip(nodes, kinds)),
        roots=wiring.roots,
        title=_title(found, wiring, labels, "Graph" if atoms is None else "Molecule"),
    )


def captioned(found: "Explanation", names: Names) -> Scene:
    """The scene for a figure, which has no text beside it."""
    wiring, atoms = Wiring(found), parse(found.graph)
    bare = scene(found, wiring, atoms, names)
    shaped = wiring.schema.heterogeneous or (bare.roots and atoms is None)
    answer = shorten(names.answer(found, found.prediction))
    if found.task == "regression" and names.classes is not None:
        answer = f"{shorten(names.column(found))} = {answer}"
    return replace(
        bare,
        labels={node: shorten(label) for node, label in bare.labels.items()},
        types={node: shorten(kind) if shaped else "" for node, kind in bare.types.items()},
        molecule=None if atoms is None else depict(atoms, found.graph),
        title=f"{shorten(bare.title, 60)}: {answer}",
        notes=_notes(found, int(bare.suspect.sum()), names),
    )


def _title(found: "Explanation", wiring: Wiring, labels: dict[int, str], noun: str) -> str:
    if not wiring.roots:
        name = wiring.stores.whole.get("name")
        name = str(found.index if name is None or not str(name) else name)
        return f"{noun} {name}" if name.isdigit() else name
    ends = " \N{EN DASH} ".join(labels[node] for node in wiring.roots)
    return f"{found.level.name.capitalize()} {ends}" if labels[wiring.roots[0]].isdigit() else ends


def _categories(found: "Explanation", wiring: Wiring, names: Names) -> list[str] | None:
    """Each node's class in the data where nodes are classified, or its column of a one-hot `x` where graphs are.

    The graph's own `node_kinds` come first.
    """
    if "node_kinds" in wiring.stores.whole:
        return [*map(str, wiring.names(found.node_ids.tolist(), "node_kinds"))]
    if found.level.name == "graph":
        x = wiring.stores.nodes[NODE].get("x")
        if not isinstance(x, Tensor) or x.dim() != 2 or x.size(1) < 2:
            return None
        x = x.to_dense().cpu()[found.node_ids]
        one_hot = bool(((x != 0).sum(1) == 1).all() and (x.sum(1) == 1).all())
        return [f"type {column}" for column in x.float().argmax(1).tolist()] if one_hot else None
    y = wiring.node_labels(NODE)
    if found.level.name == "link" or found.task not in ("multiclass", "binary") or y is None or y.numel() != len(y):
        return None
    values = y.reshape(-1)[found.node_ids].nan_to_num(-1).tolist()
    words = {value: names.known_class(found, value) for value in {*values}}
    return [words[value] for value in values]


def _notes(found: "Explanation", suspects: int, names: Names) -> list[str]:
    regression = found.task == "regression"
    values = found.value, found.value_kept, found.value_removed
    whole, kept, removed = (names.answer(found, value) if regression else percent(value) for value in values)
    predicted = found.task == "multilabel" or found.target == found.prediction
    noun = "Value" if regression else "Probability" if predicted else shorten(names.measure(found), 44)
    notes = [
        f"The subgraph is {VERDICTS[found.sufficient, found.necessary].phrase}.",
        f"{noun} {whole}; subgraph alone {kept}; without it {removed}.",
    ]
    if suspects and found.prediction_without_suspects is not None:
        edges = "suspect edge" if suspects == 1 else f"{suspects} suspect edges"
        notes.append(f"Without the {edges}: {shorten(names.answer(found, found.prediction_without_suspects))}.")
    return notes
