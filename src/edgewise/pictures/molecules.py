"""A graph as the RDKit molecule that its `smiles` names."""

from collections.abc import Iterable

from rdkit import Chem, rdBase
from rdkit.Chem import rdDepictor
from torch_geometric.data import Data

from edgewise.graph import AnyData
from edgewise.graph.schema import EDGE, read

Pairs = set[tuple[int, ...]]
_ADDED = Chem.RWMol(Chem.MolFromSmarts("*.*"))
_ADDED.AddBond(0, 1, Chem.BondType.HYDROGEN)


def parse(graph: AnyData) -> Chem.Mol | None:
    """The molecule in `graph.smiles`, if its atoms are the graph's nodes in order, with or without hydrogens."""
    if not isinstance(graph, Data) or not isinstance(smiles := getattr(graph, "smiles", None), str):
        return None
    with rdBase.BlockLogs():
        parsed = Chem.MolFromSmiles(smiles.strip())
    count = graph.num_nodes
    if parsed is not None and parsed.GetNumAtoms() < count:
        parsed = Chem.AddHs(parsed)
    if parsed is None or parsed.GetNumAtoms() != count:
        return None
    bonds, edges = _bonds(parsed), _edges(graph)
    # Some data sets number their atoms otherwise. That shows as bonds both lost and gained, with no edit on record.
    return parsed if "edge_added" in graph or bonds <= edges or edges <= bonds else None


def elements(parsed: Chem.Mol | None) -> list[str]:
    # By index, here and below: RDKit's iterators cost more than parsing does.
    return [] if parsed is None else [parsed.GetAtomWithIdx(atom).GetSymbol() for atom in range(parsed.GetNumAtoms())]


def depict(parsed: Chem.Mol, graph: AnyData) -> Chem.Mol:
    """What `parse` found in the graph, in Kekulé form with 2D coordinates and wedges.

    It keeps the layout and hydrogens of the SMILES, and has the bonds that the graph really has. Those that
    the SMILES lacks are of type HYDROGEN, which RDKit draws dotted. Draw with `prepareMolsBeforeDrawing` off.
    """
    drawn = Chem.RWMol(parsed)
    Chem.Kekulize(drawn, clearAromaticFlags=True)
    rdDepictor.Compute2DCoords(drawn)
    Chem.WedgeMolBonds(drawn, drawn.GetConformer())
    bonds, edges = _bonds(drawn), _edges(graph)
    if bonds != edges:
        for atom in drawn.GetAtoms():
            atom.SetNumExplicitHs(atom.GetTotalNumHs())
            atom.SetNoImplicit(True)
        for pair in sorted(bonds - edges):
            drawn.RemoveBond(*pair)
        for pair in sorted(edges - bonds):
            drawn.AddBond(*pair, Chem.BondType.HYDROGEN)
        drawn.UpdatePropertyCache(strict=False)
        Chem.GetSymmSSSR(drawn)
    return drawn.GetMol()


def added_bonds(drawn: Chem.Mol) -> Pairs:
    """The atom pairs that `depict` joined."""
    return _pairs(drawn.GetSubstructMatches(_ADDED, maxMatches=drawn.GetNumBonds()))


def _bonds(parsed: Chem.Mol) -> Pairs:
    bonds = map(parsed.GetBondWithIdx, range(parsed.GetNumBonds()))
    return _pairs((bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()) for bond in bonds)


def _edges(graph: AnyData) -> Pairs:
    return _pairs(zip(*read(graph, "graph").edges[EDGE]["edge_index"].tolist()))


def _pairs(ends: Iterable[tuple[int, ...]]) -> Pairs:
    return {(a, b) if a < b else (b, a) for a, b in ends if a != b}
