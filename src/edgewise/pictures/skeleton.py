"""RDKit's drawing of a molecule as Matplotlib paths, so that it stays sharp in SVG and PDF."""

import re
from xml.etree import ElementTree

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from rdkit import Chem
from rdkit.Chem.Draw import rdMolDraw2D

from edgewise.pictures.molecules import added_bonds

_CODES = {"M": Path.MOVETO, "L": Path.LINETO, "Q": Path.CURVE3, "C": Path.CURVE4}
_FINE = 3  # RDKit rounds to a tenth of a pixel, which would show in the letters


def draw_skeleton(axes: Axes, molecule: Chem.Mol, size: tuple[float, float]) -> tuple[dict[int, np.ndarray], float]:
    """Draw into axes that span `size` points. Returns where the atoms are, and the length of a bond.

    Added bonds are left out: RDKit would draw them straight through other atoms.
    """
    molecule = Chem.RWMol(molecule)
    for pair in added_bonds(molecule):
        molecule.RemoveBond(*pair)
    molecule.UpdatePropertyCache(strict=False)
    Chem.GetSymmSSSR(molecule)
    canvas = rdMolDraw2D.MolDraw2DSVG(*(round(side * _FINE) for side in size))
    options = canvas.drawOptions()
    options.useBWAtomPalette()  # colour means score, and nothing else
    options.prepareMolsBeforeDrawing, options.clearBackground, options.padding = False, False, 0.06
    options.fixedBondLength, options.minFontSize, options.maxFontSize = 24 * _FINE, 3 * _FINE, 13 * _FINE
    canvas.DrawMolecule(molecule)
    canvas.FinishDrawing()

    def place(points: object) -> np.ndarray:
        return np.array(points, float).reshape(-1, 2) / _FINE * (1, -1) + (0, size[1])

    atoms = place([[*canvas.GetDrawCoords(atom)] for atom in range(molecule.GetNumAtoms())])
    spread = np.ptp(molecule.GetConformer().GetPositions()[:, 0])
    bond = 1.5 * np.ptp(atoms[:, 0]) / spread if spread > 0.1 else 30  # RDKit lays bonds out 1.5 long
    for element in ElementTree.fromstring(canvas.GetDrawingText()).findall("{*}path"):
        codes, points = [], []
        for command, text in re.findall(r"([MLQCZ])([^MLQCZ]*)", element.attrib["d"]):
            numbers = re.findall(r"-?[\d.]+", text) or [0, 0]
            codes += [_CODES.get(command, Path.CLOSEPOLY)] * (len(numbers) // 2)
            points += numbers
        style = element.get("style", "")
        patch = PathPatch(
            Path(place(points), codes),
            fill="fill:none" not in style,
            color="black",
            linewidth=min(1.1, bond / 22) if "stroke:" in style else 0,
            linestyle=(0, (1.2, 2)) if "dasharray" in style else "solid",
            snap=False,  # or the stems of letters come out uneven
            zorder=4,
        )
        axes.add_artist(patch)
    return dict(enumerate(atoms)), bond
