"""One SMILES string as a graph, or the reason why it gives none."""

from rdkit import Chem, rdBase
from torch_geometric.data import Data

from edgewise.datasets import from_smiles
from edgewise.errors import InputError

MAX_LENGTH = 5_000


def to_graph(smiles: str) -> Data | str:
    if not smiles:
        return "The SMILES cell is empty."
    if len(smiles) > MAX_LENGTH:
        return f"The SMILES is over the limit of {MAX_LENGTH:,} characters."
    # RDKit stops without complaint at a line break, and drops foreign characters from either end.
    if not (smiles.isascii() and smiles.isprintable()):
        odd = next(sign for sign in smiles if not (sign.isascii() and sign.isprintable()))
        return f"Invalid SMILES: it has the character {odd!r}."
    try:
        return from_smiles(smiles)
    except InputError:
        return f"Invalid SMILES: {_cause(smiles)}."


def is_smiles(cell: str) -> bool:
    return not isinstance(to_graph(cell), str)


def _cause(smiles: str) -> str:
    if " " in smiles:
        return "it has a space"
    with rdBase.BlockLogs():
        unchecked = Chem.MolFromSmiles(smiles, sanitize=False)
        problems = () if unchecked is None else Chem.DetectChemistryProblems(unchecked)
    if problems:
        return " ".join(problems[0].Message().split()).rstrip(".")
    return f"RDKit cannot parse {smiles[:60]!r}; check its symbols, brackets and ring numbers"
