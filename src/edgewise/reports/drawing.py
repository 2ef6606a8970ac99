"""RDKit's drawings, ready for the page to colour."""

import zlib
from base64 import b64encode
from typing import Any

from rdkit import Chem
from rdkit.Chem import rdDepictor
from rdkit.Chem.Draw import rdMolDraw2D

SIZE, MOTIF_SIZE = (480, 340), (200, 120)


def draw_molecule(molecule: Chem.Mol, size: tuple[int, int] = SIZE) -> dict[str, Any]:
    """The SVG, compressed to a fifth so that thousands fit in a page, and where each atom lies in it."""
    canvas = rdMolDraw2D.MolDraw2DSVG(*size)
    options = canvas.drawOptions()
    options.useBWAtomPalette()  # colour stands for the score alone
    options.prepareMolsBeforeDrawing = options.clearBackground = False
    options.fixedBondLength, options.padding, options.bondLineWidth = 38, 0.07, 1.6
    canvas.DrawMolecule(molecule)
    canvas.FinishDrawing()
    points = map(canvas.GetDrawCoords, range(molecule.GetNumAtoms()))
    return {
        "drawing": b64encode(zlib.compress(canvas.GetDrawingText().encode())).decode(),
        "points": [(round(point.x, 1), round(point.y, 1)) for point in points],
    }


def draw_fragment(smiles: str) -> dict[str, Any]:
    """Without hydrogens, as its atoms may have any other neighbours."""
    piece = Chem.MolFromSmiles(smiles, sanitize=False)
    for atom in piece.GetAtoms():
        atom.SetNoImplicit(True)
        if piece.GetNumAtoms() <= 4 and not atom.GetFormalCharge():  # one bare line would not read as C-C
            atom.SetProp("atomLabel", atom.GetSymbol().lower() if atom.GetIsAromatic() else atom.GetSymbol())
    piece.UpdatePropertyCache(strict=False)
    Chem.GetSymmSSSR(piece)
    rdDepictor.Compute2DCoords(piece)
    return draw_molecule(piece, MOTIF_SIZE) | {"nodes": [], "edges": []}
