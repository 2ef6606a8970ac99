"""Run a method over a zoo of models, and check every result against deletion done by hand.

from edgewise import conformance
print(conformance.run(MyMethod()))
"""

from edgewise.conformance.checks import check, run
from edgewise.conformance.zoo import ZOO, Case

__all__ = ["ZOO", "Case", "check", "run"]
