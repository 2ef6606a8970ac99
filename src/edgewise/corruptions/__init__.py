"""Ways to corrupt graphs, to see whether explanations survive them."""

from edgewise.corruptions.corrupt import KINDS, corrupt
from edgewise.corruptions.grabnel import Grabnel

__all__ = ["KINDS", "Grabnel", "corrupt"]
