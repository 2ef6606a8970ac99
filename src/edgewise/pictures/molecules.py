"""A sheet of molecules, each with its explanatory bonds highlighted."""

import io
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.image import imread
from rdkit import Chem
from rdkit.Chem import rdDepictor
from rdkit.Chem.Draw import rdMolDraw2D

from edgewise.core import Explanation

# The light part of a colour-blind-safe scale, so that bonds and atom labels stay legible on it.
_COLOURS = ListedColormap(colormaps["Oranges"](np.linspace(0.12, 0.7, 256)))
_PIXELS = (640, 480)
_VERDICTS = {
    (True, True): "sufficient and necessary",
    (True, False): "sufficient, not necessary",
    (False, True): "necessary, not sufficient",
    (False, False): "neither sufficient nor necessary",
}


def draw_molecules(rows: Mapping[str, Sequence[Explanation]], classes: Sequence[str]) -> Figure:
    """One labelled row per list of explanations. Their graphs need `smiles`, and atoms in RDKit's order."""
    width = max(map(len, rows.values()))
    figure = Figure(figsize=(3.2 * width + 1, 2.9 * len(rows) + 0.3), layout="constrained")
    axes = figure.subplots(len(rows), width, squeeze=False)
    scores = np.concatenate([one.edge_scores.numpy() for row in rows.values() for one in row])
    scale = ScalarMappable(Normalize(scores.min(), scores.max()), _COLOURS)
    for axis in axes.flat:
        axis.set(xticks=[], yticks=[], frame_on=False)
    for line, (label, row) in zip(axes, rows.items()):
        line[0].set_ylabel(label, fontsize=12)
        for axis, one in zip(line, row):
            axis.imshow(imread(io.BytesIO(_png(one, scale))))
            verdict = _VERDICTS[one.sufficient, one.necessary]
            axis.set_title(f"{classes[int(one.prediction)]} ({one.value:.0%})\n{verdict}", fontsize=10)
    figure.colorbar(scale, ax=axes, label="edge score", shrink=0.7)
    figure.supxlabel("Highlighted bonds form the explanation. Dotted bonds were added as noise.", fontsize=10)
    return figure


def _png(found: Explanation, scale: ScalarMappable) -> bytes:
    """The molecule keeps its clean layout, and shows the bonds that the graph really has."""
    molecule = Chem.RWMol(Chem.MolFromSmiles(found.graph.smiles))
    Chem.Kekulize(molecule, clearAromaticFlags=True)
    rdDepictor.Compute2DCoords(molecule)
    pairs = [tuple(sorted(pair)) for pair in found.graph.edge_index.T.tolist()]
    bonds = {tuple(sorted((bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()))) for bond in molecule.GetBonds()}
    for pair in bonds - {*pairs}:
        molecule.RemoveBond(*pair)
    for pair in sorted({*pairs} - bonds):
        molecule.AddBond(*pair, Chem.BondType.HYDROGEN)
    molecule.UpdatePropertyCache(strict=False)
    Chem.FastFindRings(molecule)
    colours = {
        molecule.GetBondBetweenAtoms(*pairs[column]).GetIdx(): tuple(scale.to_rgba(found.edge_scores[column].numpy()))
        for column in found.subgraph.tolist()
    }
    canvas = rdMolDraw2D.MolDraw2DCairo(*_PIXELS)
    options = canvas.drawOptions()
    options.useBWAtomPalette()
    options.prepareMolsBeforeDrawing, options.highlightBondWidthMultiplier, options.minFontSize = False, 16, 18
    canvas.DrawMolecule(molecule, highlightAtoms=[], highlightBonds=[*colours], highlightBondColors=colours)
    canvas.FinishDrawing()
    return canvas.GetDrawingText()
