"""Drawings of explanations."""

from edgewise.pictures.molecules import draw_molecules

__all__ = ["draw_molecules"]
