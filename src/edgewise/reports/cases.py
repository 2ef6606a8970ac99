"""What the page says and draws about one explanation. A case keeps nothing of a large graph."""

from dataclasses import dataclass, field, replace
from math import isfinite
from typing import Any, Self

from rdkit import Chem
from torch import Tensor

from edgewise.core import Explanation
from edgewise.core.scenes import scene
from edgewise.core.wiring import Wiring
from edgewise.core.wording import Names, Outcome, counted, verdict
from edgewise.graph import AnyData
from edgewise.pictures.molecules import added_bonds, depict, parse
from edgewise.pictures.scene import Scene
from edgewise.reports.drawing import draw_molecule
from edgewise.reports.fragments import fragment, parts
from edgewise.reports.motifs import Motif, pieces, shapes

CHOSEN, SUSPECT, DIRECTED = 1, 2, 4
"""The flags of an edge, as the page's script reads them."""
_SUSPECTS_NAMED = 5
_TOP_OF_CROP, _WHOLE_CROP = 25, 60


@dataclass(frozen=True, kw_only=True)
class Case:
    position: int
    noun: str
    method: str
    outcome: Outcome
    verdict: int
    size: int
    regression: bool
    mistaken: bool
    values: list[float | None]
    texts: dict[str, str]
    motifs: list[Motif]
    scene: Scene
    structure: tuple[bytes, AnyData] | None
    """A molecule, packed, and its graph. It is drawn only if the case makes it into the page."""
    drawing: dict[str, Any] = field(default_factory=dict)

    def drawn(self) -> Self:
        if self.structure is None:
            return self
        atoms, texts = depict(Chem.Mol(self.structure[0]), self.structure[1]), self.texts
        if added := added_bonds(atoms):
            texts = texts | {"cut": f"Dotted: {counted(len(added), 'bond')} that the SMILES lacks."}
        return replace(self, structure=None, drawing=draw_molecule(atoms), texts=texts)

    def kinds(self) -> set[str]:
        return {*self.scene.types.values()} - {""}

    def record(self, group: int, motifs: dict[Motif, int], kinds: dict[str, int]) -> dict[str, Any]:
        """The case as the page's script takes it, given the numbers of motifs and kinds of node."""
        scene, places = self.scene, {node: place for place, node in enumerate(self.scene.labels)}
        flags = CHOSEN * scene.chosen + SUSPECT * scene.suspect + DIRECTED * scene.one_way
        picture: dict[str, Any] = {
            "nodes": [(name, kinds.get(scene.types[n]), int(n in scene.roots)) for n, name in scene.labels.items()],
            "edges": [
                (places[source], places[target], float(f"{score:.4g}"), flag)
                for source, target, score, flag in zip(*scene.ends.tolist(), scene.scores.tolist(), flags.tolist())
            ],
        }
        case = self.drawn()
        facts = {name: getattr(self, name) for name in ("verdict", "size", "regression", "mistaken", "values")}
        listed = [motifs[motif] for motif in self.motifs if motif in motifs]
        return case.texts | facts | {"group": group, "motifs": listed, "picture": picture | case.drawing}


def describe(one: Explanation, position: int, names: Names) -> Case:
    graph, wiring, atoms = one.graph, Wiring(one), parse(one.graph)
    whole, drawn = scene(one, wiring, atoms, names), atoms if one.level.name == "graph" else None
    size, edge = int(whole.chosen.sum()), "bond" if drawn else "edge"
    place, sentence = verdict(one, size, len(whole.scores), edge)
    part = replace(whole, types=dict.fromkeys(whole.types, "")) if drawn else _top(whole)
    known, mistaken = names.known(one, _labels(one, wiring))
    texts = {
        "name": whole.title,
        "prediction": names.answer(one, one.prediction),
        "sentence": sentence,
        "measure": names.measure(one),
        "known": known,
        "smiles": graph.smiles if drawn else "",
        "cut": " ".join(part.notes),
        "suspects": _suspects(one, whole, names, edge),
    }
    return Case(
        position=position,
        noun="molecule" if drawn else one.level.name,
        method=one.method,
        outcome=names.outcome(one),
        verdict=place,
        size=size,
        regression=one.task == "regression",
        mistaken=mistaken,
        values=[value if isfinite(value) else None for value in (one.value, one.value_kept, one.value_removed)],
        texts=texts,
        motifs=_motifs(whole, drawn, wiring.schema.heterogeneous),
        scene=part,
        structure=(drawn.ToBinary(), graph) if drawn else None,
    )


def _top(scene: Scene) -> Scene:
    """A card is smaller than a figure, and the surroundings of a node are denser than a whole graph."""
    return scene.top((_TOP_OF_CROP if len(scene.scores) > _WHOLE_CROP else _WHOLE_CROP) if scene.roots else None)


def _labels(one: Explanation, wiring: Wiring) -> Tensor | None:
    if one.level.name == "node":
        labels = wiring.node_labels(one.level.node_types[0])
        return None if labels is None else labels[one.index]
    labels = wiring.stores.whole.get("y")
    return labels if one.level.name == "graph" and isinstance(labels, Tensor) else None


def _suspects(one: Explanation, scene: Scene, names: Names, edge: str) -> str:
    pairs = scene.ends[:, scene.suspect].T.tolist()
    if not pairs:
        return ""
    listed = ", ".join(f"{scene.labels[a]} \N{EN DASH} {scene.labels[b]}" for a, b in pairs[:_SUSPECTS_NAMED])
    more = f" and {len(pairs) - _SUSPECTS_NAMED:,} more" if len(pairs) > _SUSPECTS_NAMED else ""
    plural, them = ("s", "them") if len(pairs) > 1 else ("", "it")
    text, other = f"Suspect {edge}{plural}: {listed}{more}.", one.prediction_without_suspects
    return text if other is None else f"{text} Without {them}, the model says: {names.answer(one, other)}."


def _motifs(scene: Scene, atoms: Chem.Mol | None, typed: bool) -> list[Motif]:
    """Those of the whole subgraph, also where the picture shows a part."""
    found = pieces(zip(*scene.ends[:, scene.chosen].tolist(), scene.one_way[scene.chosen].tolist()))
    if atoms is not None:
        return [*sorted({part for piece in found for part in parts(fragment(atoms, piece))})]
    ends = {end for piece in found for arc in piece for end in arc[:2]}
    # The explained node's own label is the answer, so it does not set motifs apart. Its type does.
    kinds = scene.types if typed else scene.types | dict.fromkeys(scene.roots, "")
    roles = {node: (kinds[node] or None, node in scene.roots) for node in ends}
    return [*dict.fromkeys(shape for piece in found for shape in shapes(piece, roles, bool(scene.roots)))]
