"""Drawings of scored graphs."""

from edgewise.pictures.molecules import molecule

__all__ = ["molecule"]
