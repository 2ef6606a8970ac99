"""Baseline networks, the papers' base models, and a trainer for them and for models like them."""

from edgewise.models._baselines import Baseline, GraphBaseline, NodeBaseline
from edgewise.models._mate import MATE
from edgewise.models._networks import GCN, GIN, LEConvNet
from edgewise.models._ogb_gcn import OGBGCN
from edgewise.models._tasks import trivial_score
from edgewise.models._training import score, train

__all__ = [
    "GCN",
    "GIN",
    "MATE",
    "OGBGCN",
    "Baseline",
    "GraphBaseline",
    "LEConvNet",
    "NodeBaseline",
    "score",
    "train",
    "trivial_score",
]
