"""Drawings of scored graphs."""
