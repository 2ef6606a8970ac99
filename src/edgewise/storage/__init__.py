"""Files that edgewise writes: explanations that load back, and tables."""

from edgewise.storage.explanations import SUFFIX, load, save
from edgewise.storage.files import atomic, write_csv

__all__ = ["SUFFIX", "atomic", "load", "save", "write_csv"]
