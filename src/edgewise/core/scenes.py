"""What a picture of an explanation shows and says."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from edgewise.core.tables import edge_values, roots
from edgewise.core.wiring import Wiring
from edgewise.errors import InputError
from edgewise.pictures import molecule
from edgewise.pictures.scene import Scene, shorten

if TYPE_CHECKING:
    from edgewise.core.explanation import Explanation

_VERDICTS = {
    (True, True): "sufficient and necessary",
    (True, False): "sufficient, but not necessary",
    (False, True): "necessary, but not sufficient",
    (False, False): "neither sufficient nor necessary",
}
Names = Sequence[str] | None


def scene(found: "Explanation", classes: Names) -> Scene:
    wiring = Wiring(found.graph)
    columns, values = edge_values(found, wiring)
    nodes, explained = found.node_ids.tolist(), roots(found, wiring)
    suspect = values.get("suspect", np.zeros(len(columns), bool))
    labels = {
        node: shorten(name if isinstance(name, str) else f"{kind} {name}")
        for node, name, kind in zip(nodes, wiring.names(nodes), wiring.types(nodes))
    }
    if explained:
        subject = f"{found.level.name.capitalize()} " + " \N{EN DASH} ".join(labels[node] for node in explained)
    else:
        subject = shorten(wiring.stores.whole.get("name", f"Graph {found.index}"))
    return Scene(
        ends=wiring.ends[:, columns],
        one_way=wiring.one_way[columns],
        scores=values["score"],
        chosen=values["in_subgraph"],
        suspect=suspect,
        labels=labels,
        types=dict(zip(nodes, wiring.types(nodes))),
        roots=explained,
        molecule=molecule(found.graph),
        title=f"{subject}: {_answer(found, found.prediction, classes)}",
        notes=_notes(found, int(suspect.sum()), classes),
    )


def _answer(found: "Explanation", prediction: float, classes: Names) -> str:
    if found.task == "regression":
        return f"{prediction:.3g}" if classes is None else f"{_name(found.target, classes, '')} = {prediction:.3g}"
    if found.task == "multilabel":
        return f"{'' if prediction else 'not '}{_name(found.target, classes, 'label')}"
    return _name(int(prediction), classes, "class")


def _name(number: int, classes: Names, noun: str) -> str:
    if classes is None:
        return f"{noun} {number}"
    if isinstance(classes, str) or number >= len(classes):
        raise InputError(f"classes must be a list with a name for each class or output, but has none for {number}.")
    return shorten(classes[number])


def _notes(found: "Explanation", suspects: int, classes: Names) -> list[str]:
    style = ".3g" if found.task == "regression" else ".0%"
    whole, kept, removed = (format(value, style) for value in (found.value, found.value_kept, found.value_removed))
    if found.task == "regression":
        noun = "Value"
    elif found.task == "multilabel" or found.target == found.prediction:
        noun = "Probability"
    else:
        noun = f"Probability of {_name(found.target, classes, 'class')}"
    notes = [
        f"The subgraph is {_VERDICTS[found.sufficient, found.necessary]}.",
        f"{noun} {whole}; subgraph alone {kept}; without it {removed}.",
    ]
    if suspects and found.prediction_without_suspects is not None:
        edges = "suspect edge" if suspects == 1 else f"{suspects} suspect edges"
        notes.append(f"Without the {edges}: {_answer(found, found.prediction_without_suspects, classes)}.")
    return notes
