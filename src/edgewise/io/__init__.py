"""Users' own files as graphs: tables of SMILES, SDF, edge lists, graph files, and TU and OGB folders."""

from edgewise.io.loaded import Loaded
from edgewise.io.reading import read

__all__ = ["Loaded", "read"]
