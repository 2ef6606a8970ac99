"""edgewise inside other libraries."""

from edgewise.interop.pyg import PyGAlgorithm

__all__ = ["PyGAlgorithm"]
