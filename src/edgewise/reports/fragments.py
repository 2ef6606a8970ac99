"""The chemical fragments in a subgraph, each as SMILES that is the same in every molecule."""

from functools import lru_cache
from sys import intern

from rdkit import Chem

from edgewise.reports.motifs import LARGEST, Arc

LARGEST_PART = 4
_WITHOUT_BRACKETS = ("B", "C", "N", "O", "P", "S", "F", "Cl", "Br", "I")


def fragment(molecule: Chem.Mol, piece: list[Arc]) -> str:
    """Canonical SMILES of these bonds: elements, charges, aromaticity and bond orders, and nothing else.

    RDKit's `MolFragmentToSmiles` also looks at hydrogens and rings outside the fragment, so the fragment is
    built anew as a molecule of its own.
    """
    built, places = Chem.RWMol(), {}
    for node in sorted({end for arc in piece for end in arc[:2]}):
        original = molecule.GetAtomWithIdx(node)
        atom = Chem.Atom(original.GetAtomicNum())
        atom.SetFormalCharge(original.GetFormalCharge())
        atom.SetIsAromatic(original.GetIsAromatic())
        # In brackets, made-up hydrogens would be written out.
        atom.SetNoImplicit(bool(atom.GetFormalCharge()) or atom.GetSymbol() not in _WITHOUT_BRACKETS)
        places[node] = built.AddAtom(atom)
    for source, target in {(min(a, b), max(a, b)) for a, b, _ in piece if a != b}:
        bond = molecule.GetBondBetweenAtoms(source, target)
        if bond is None:
            built.AddBond(places[source], places[target], Chem.BondType.UNSPECIFIED)
        else:
            built.AddBond(places[bond.GetBeginAtomIdx()], places[bond.GetEndAtomIdx()], bond.GetBondType())
    return Chem.MolToSmiles(built)


@lru_cache(maxsize=4096)
def parts(smiles: str) -> frozenset[str]:
    """A fragment, its rings and its small connected parts. Large fragments seldom recur whole, but their groups do."""
    piece = Chem.MolFromSmiles(smiles, sanitize=False)
    paths = [path for paths in Chem.FindAllSubgraphsOfLengthMToN(piece, 1, LARGEST_PART, useHs=True) for path in paths]
    Chem.GetSymmSSSR(piece)
    paths += piece.GetRingInfo().BondRings()
    found = {intern(Chem.MolToSmiles(Chem.PathToSubmol(piece, [*path]))) for path in paths}
    return frozenset(found | {smiles} if LARGEST_PART < piece.GetNumBonds() <= LARGEST else found)


def bond_count(smiles: str) -> int:
    return Chem.MolFromSmiles(smiles, sanitize=False).GetNumBonds()
