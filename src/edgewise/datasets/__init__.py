"""Data sets as PyG graphs. Where the true explanation is known, `edge_truth` flags its edges."""

from edgewise.datasets._molecules import NITRO, from_smiles, nci
from edgewise.datasets._ogb import ogb
from edgewise.datasets._split import split
from edgewise.datasets._synthetic import (
    ba_2motifs,
    ba_3motifs,
    ba_community,
    ba_shapes,
    tree_cycles,
    tree_grid,
)
from edgewise.datasets._tu import tu

__all__ = [
    "NITRO",
    "ba_2motifs",
    "ba_3motifs",
    "ba_community",
    "ba_shapes",
    "from_smiles",
    "nci",
    "ogb",
    "split",
    "tree_cycles",
    "tree_grid",
    "tu",
]
