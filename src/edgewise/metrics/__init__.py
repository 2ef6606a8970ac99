"""How good explanations are, measured by real deletion and shown beside a random baseline."""

from edgewise.metrics.evaluate import evaluate
from edgewise.metrics.fidelity import RobustFidelity
from edgewise.metrics.metric import Metric
from edgewise.metrics.runs import Answer
from edgewise.metrics.shift import DistributionShift

__all__ = ["Answer", "DistributionShift", "Metric", "RobustFidelity", "evaluate"]
