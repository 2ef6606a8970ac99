"""What people call their columns."""

import re

SMILES = ("smiles", "canonicalsmiles", "isomericsmiles", "smi", "mol", "structure")
NODE_IDS = ("id", "nodeid", "node", "vertex", "key")
NODE_NAMES = ("name", "label", "title")
WEIGHTS = ("weight", "value", "amount")
TOTALS = ("total", "totals", "grandtotal", "sum")
ENDS = (
    ("source", "target"),
    ("source", "destination"),
    ("src", "dst"),
    ("src", "dest"),
    ("src", "tgt"),
    ("from", "to"),
    ("fromnode", "tonode"),
    ("start", "end"),
    ("sender", "receiver"),
    ("sender", "recipient"),
    ("origin", "destination"),
    ("u", "v"),
)


def plain(name: str) -> str:
    """A name without letter case, spaces and separators. Signs stay: "CD4+" is not "CD4"."""
    return re.sub(r"[\s_.#-]+", "", name.casefold())


def is_id(name: str) -> bool:
    """True of "id", "mol_id", "Compound ID" and "userId", but not of "lipid" or "valid"."""
    return bool(re.search(r"(?i:(^|[\W_])(id|cid|uid|uuid|identifier))$|[a-z]I[dD]$", name))


def is_name(name: str) -> bool:
    return plain(name).endswith("name")
