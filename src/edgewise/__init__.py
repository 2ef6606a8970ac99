"""Explain graph neural networks: which edges made the model answer as it did, checked against the model."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from edgewise import bench, conformance, datasets, models
    from edgewise.api import explain
    from edgewise.core import Explanation, Game
    from edgewise.corruptions import Grabnel, corrupt
    from edgewise.errors import EdgewiseError, InputError, ModelError, UnsupportedError, WorkerError
    from edgewise.interop import PyGAlgorithm
    from edgewise.io import read
    from edgewise.masking import register_mask_rule
    from edgewise.methods import (
        METHODS,
        Attention,
        Edgewise,
        EiGSearch,
        GNNExplainer,
        Grad,
        GradCAM,
        IntegratedGradients,
        PGExplainer,
        PGMExplainer,
        Random,
        ReFine,
        RGExplainer,
        Shapley,
        SubgraphX,
        VInfoR,
        load_method,
    )
    from edgewise.metrics import evaluate
    from edgewise.parts.method import Context, Method
    from edgewise.parts.search import Search
    from edgewise.parts.views import Mixup
    from edgewise.reports import report
    from edgewise.storage import load, save

# PyTorch takes seconds to import, so names load on first use and the command line starts at once.
_EXPORTS = {
    "api": ["explain"],
    "core": ["Explanation", "Game"],
    "corruptions": ["Grabnel", "corrupt"],
    "errors": ["EdgewiseError", "InputError", "ModelError", "UnsupportedError", "WorkerError"],
    "interop": ["PyGAlgorithm"],
    "io": ["read"],
    "masking": ["register_mask_rule"],
    "methods": [
        "METHODS",
        "Attention",
        "Edgewise",
        "EiGSearch",
        "GNNExplainer",
        "Grad",
        "GradCAM",
        "IntegratedGradients",
        "PGExplainer",
        "PGMExplainer",
        "Random",
        "ReFine",
        "RGExplainer",
        "Shapley",
        "SubgraphX",
        "VInfoR",
        "load_method",
    ],
    "metrics": ["evaluate"],
    "parts.method": ["Context", "Method"],
    "parts.search": ["Search"],
    "parts.views": ["Mixup"],
    "reports": ["report"],
    "storage": ["load", "save"],
}
_MODULES = ["bench", "conformance", "datasets", "models"]
_HOME = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = [*_HOME, *_MODULES]


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"edgewise.{name}")
    if name in _HOME:
        return getattr(import_module(f"edgewise.{_HOME[name]}"), name)
    raise AttributeError(f"module 'edgewise' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
