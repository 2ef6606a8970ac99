"""The explanation methods, and the one table of their names."""

import json
from collections.abc import Callable
from functools import partial
from os import PathLike

from safetensors import SafetensorError, safe_open

from edgewise.errors import InputError, unknown
from edgewise.methods.attention import Attention
from edgewise.methods.edgewise import Edgewise
from edgewise.methods.eigsearch import EiGSearch
from edgewise.methods.gnnexplainer import GNNExplainer
from edgewise.methods.grad import Grad
from edgewise.methods.gradcam import GradCAM
from edgewise.methods.ig import IntegratedGradients
from edgewise.methods.pgexplainer import PGExplainer
from edgewise.methods.pgm import PGMExplainer
from edgewise.methods.random import Random
from edgewise.methods.refine import ReFine
from edgewise.methods.rgexplainer import RGExplainer
from edgewise.methods.shapley import Shapley
from edgewise.methods.subgraphx import SubgraphX
from edgewise.methods.vinfor import VInfoR
from edgewise.parts.learned import FORMAT, Learned
from edgewise.parts.method import Method

METHODS: dict[str, Callable[[], Method]] = {
    "edgewise": Edgewise,
    "vinfor": VInfoR,
    "mixup-pgexplainer": partial(PGExplainer, mixup=True),
    "mixup-gnnexplainer": partial(GNNExplainer, mixup=True),
    "pgexplainer": PGExplainer,
    "gnnexplainer": GNNExplainer,
    "refine": ReFine,
    "pgm": PGMExplainer,
    "subgraphx": SubgraphX,
    "rgexplainer": RGExplainer,
    "gradcam": GradCAM,
    "ig": IntegratedGradients,
    "grad": Grad,
    "attention": Attention,
    "eigsearch": EiGSearch,
    "shapley": Shapley,
    "random": Random,
}
DEFAULT = "edgewise"
_STORED: dict[str, type[Learned]] = {
    cls.__name__: cls for cls in (Attention, Edgewise, PGExplainer, ReFine, RGExplainer, VInfoR)
}


def resolve(method: str | Method | None) -> Method:
    """The method for a name, in any letter case; a configured method as it is."""
    if isinstance(method, Method):
        return method
    if isinstance(method, type) and issubclass(method, Method):
        return method()
    name = DEFAULT if method is None else str(method).strip().lower()
    if name not in METHODS:
        raise unknown("method", method, METHODS)
    return METHODS[name]()


def load_method(path: str | PathLike[str]) -> Learned:
    """A fitted method from the file that its `save` wrote. The file holds only numbers and JSON."""
    try:
        with safe_open(path, "pt") as file:
            header = json.loads((file.metadata() or {})["edgewise"])
            if header["format"] > FORMAT:
                raise InputError(f"{path} has format {header['format']}, from a newer edgewise. Upgrade to open it.")
            return _STORED[header["class"]].restore(header, file.get_tensors())
    except (SafetensorError, json.JSONDecodeError, KeyError, TypeError, RuntimeError) as error:
        raise InputError(f"{path} is damaged, or is not a method that edgewise saved ({error}).") from error
