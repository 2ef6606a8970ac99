"""Files that edgewise writes: explanations that load back, and tables."""

from edgewise.storage.explanations import SUFFIX, load, save
from edgewise.storage.files import write_csv

__all__ = ["SUFFIX", "load", "save", "write_csv"]
