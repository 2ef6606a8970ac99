"""Molecules as graphs, and a labelled sample that needs no download."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from rdkit import Chem, RDConfig, rdBase
from torch import Tensor
from torch_geometric.data import Data

from edgewise.errors import InputError

NITRO = "[N+](=O)[O-]"
ELEMENTS = ("C", "N", "O", "S", "F", "Cl", "Br", "I", "P", "B", "Si", "H")
BONDS = ("SINGLE", "DOUBLE", "TRIPLE", "AROMATIC")


def from_smiles(smiles: str) -> Data:
    """A molecule's graph, with atoms in RDKit's order and bond `k` in columns `2k` and `2k + 1`.

    `x` is the element and `edge_attr` the bond type, both one-hot with a last column for any other. Charges
    and hydrogen counts are left out: they would tell a model of bonds that an explanation has deleted.
    """
    molecule = _parse(smiles) if isinstance(smiles, str) else None
    if molecule is None or molecule.GetNumAtoms() == 0:
        raise InputError(f"{smiles!r} is not a valid SMILES string: RDKit reads no molecule from it.")
    return _to_graph(molecule, smiles)


def nci(pattern: str = NITRO, count: int | None = None, seed: int = 0) -> list[Data]:
    """Molecules from the NCI sample that ships with RDKit, half of them with the SMARTS `pattern`.

    `y` is 1 where the pattern occurs, and `edge_truth` flags the bonds of every match. Without `count`, there
    are as many molecules as the rarer class allows.
    """
    with rdBase.BlockLogs():
        query = Chem.MolFromSmarts(pattern) if isinstance(pattern, str) and pattern else None
    if query is None:
        raise InputError(f"{pattern!r} is not a valid SMARTS pattern.")
    if count is not None and (not isinstance(count, int | np.integer) or count < 2):
        raise InputError(f"count must be an integer of at least 2, or None, not {count!r}.")

    rng = np.random.default_rng(seed)
    lines = Path(RDConfig.RDDataDir, "NCI", "first_5K.smi").read_text().splitlines()
    # Some molecules are listed twice, and could end up on both sides of a split.
    candidates = list(dict.fromkeys(line.split()[0] for line in lines))
    classes: tuple[list[tuple[Chem.Mol, str]], ...] = ([], [])
    for smiles in rng.permutation(candidates).tolist():
        if (molecule := _parse(smiles)) is not None:
            classes[molecule.HasSubstructMatch(query)].append((molecule, smiles))
        if count is not None and 2 * min(map(len, classes)) >= count:
            break
    available = 2 * min(map(len, classes))
    if available < (count or 2):
        raise InputError(
            f"{len(classes[1])} molecules of the NCI sample match {pattern!r} and {len(classes[0])} do not, "
            f"so a balanced set holds at most {available}. Choose another pattern or a lower count."
        )

    graphs = []
    for place in rng.permutation(count or available).tolist():
        rank, label = divmod(place, 2)
        molecule, smiles = classes[label][rank]
        graph = _to_graph(molecule, smiles)
        graph.y, graph.edge_truth = (
            torch.tensor([label]),
            _matched_bonds(molecule, query).repeat_interleave(2),
        )
        graphs.append(graph)
    return graphs


def _parse(smiles: str) -> Chem.Mol | None:
    settings = Chem.SmilesParserParams()
    settings.parseName = False  # or "CC O" would be ethane, named "O"
    with rdBase.BlockLogs():
        return Chem.MolFromSmiles(smiles.strip(), settings)


def _to_graph(molecule: Chem.Mol, smiles: str) -> Data:
    # By index and in NumPy: RDKit's iterators and small torch operations cost more than parsing does.
    atoms = map(molecule.GetAtomWithIdx, range(molecule.GetNumAtoms()))
    bonds = list(map(molecule.GetBondWithIdx, range(molecule.GetNumBonds())))
    ends = np.array([(bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()) for bond in bonds], np.int64).reshape(-1, 2)
    return Data(
        x=torch.from_numpy(_one_hot([atom.GetSymbol() for atom in atoms], ELEMENTS)),
        edge_index=torch.from_numpy(np.array([ends.ravel(), ends[:, ::-1].ravel()])),
        edge_attr=torch.from_numpy(_one_hot([bond.GetBondType().name for bond in bonds], BONDS).repeat(2, axis=0)),
        smiles=smiles,
    )


def _one_hot(values: Sequence[str], known: Sequence[str]) -> np.ndarray:
    columns = [known.index(value) if value in known else len(known) for value in values]
    return np.eye(len(known) + 1, dtype=np.float32)[columns]


def _matched_bonds(molecule: Chem.Mol, query: Chem.Mol) -> Tensor:
    matched = torch.zeros(molecule.GetNumBonds(), dtype=torch.bool)
    # Matches on the same atoms can use different bonds, as a chain does in a ring.
    for atoms in molecule.GetSubstructMatches(query, uniquify=False, maxMatches=100_000):
        for bond in query.GetBonds():
            ends = atoms[bond.GetBeginAtomIdx()], atoms[bond.GetEndAtomIdx()]
            matched[molecule.GetBondBetweenAtoms(*ends).GetIdx()] = True
    return matched
