"""Data sets as PyG graphs. Where the true explanation is known, `edge_truth` flags its edges."""

from edgewise.datasets._split import split
from edgewise.datasets._tu import tu

__all__ = ["split", "tu"]
