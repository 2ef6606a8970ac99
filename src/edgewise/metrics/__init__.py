"""How good explanations are, measured by real deletion and shown beside a random baseline."""

from edgewise.metrics.evaluate import evaluate

__all__ = ["evaluate"]
