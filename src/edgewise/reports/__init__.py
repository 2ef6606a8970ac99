"""Explanations as one HTML page that works offline."""

from edgewise.reports.writing import report

__all__ = ["report"]
