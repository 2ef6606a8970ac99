"""A graph as the RDKit molecule that its `smiles` names."""

from rdkit import Chem, rdBase
from rdkit.Chem import rdDepictor
from torch_geometric.data import Data

from edgewise.graph import AnyData
from edgewise.graph.schema import EDGE, read

Pairs = set[tuple[int, ...]]


def parse(graph: AnyData) -> Chem.Mol | None:
    """The molecule in `graph.smiles`, if its atoms are the graph's nodes in order, with or without hydrogens."""
    if not isinstance(graph, Data) or not isinstance(smiles := getattr(graph, "smiles", None), str):
        return None
    with rdBase.BlockLogs():
        parsed = Chem.MolFromSmiles(smiles.strip())
    if parsed is not None and parsed.GetNumAtoms() < graph.num_nodes:
        parsed = Chem.AddHs(parsed)
    if parsed is None or parsed.GetNumAtoms() != graph.num_nodes:
        return None
    bonds, edges = _bonds(parsed), _edges(graph)
    # Some data sets number their atoms otherwise. That shows as bonds both lost and gained, with no edit on record.
    return parsed if "edge_added" in graph or bonds <= edges or edges <= bonds else None


def molecule(graph: AnyData) -> Chem.Mol | None:
    """The graph's molecule, in Kekulé form with 2D coordinates and wedges; None if `parse` finds none.

    It keeps the layout and hydrogens of the SMILES, and has the bonds that the graph really has. Those that
    the SMILES lacks are of type HYDROGEN, which RDKit draws dotted. Draw with `prepareMolsBeforeDrawing` off.
    """
    if (parsed := parse(graph)) is None:
        return None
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
    """The atom pairs that `molecule` joined."""
    return {pair for pair in _bonds(drawn) if drawn.GetBondBetweenAtoms(*pair).GetBondType() == Chem.BondType.HYDROGEN}


def _bonds(parsed: Chem.Mol) -> Pairs:
    return {tuple(sorted((bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()))) for bond in parsed.GetBonds()}


def _edges(graph: Data) -> Pairs:
    return {
        tuple(sorted(ends)) for ends in read(graph, "graph").edges[EDGE]["edge_index"].T.tolist() if len({*ends}) > 1
    }
