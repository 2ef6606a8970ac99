"""The model folder that `train` writes. It holds only JSON and safetensors, so opening one runs no code."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from safetensors import SafetensorError
from safetensors.torch import load_file
from torch_geometric.data import Data

from edgewise.errors import InputError
from edgewise.io.loaded import Encoding, Loaded
from edgewise.methods import load_method
from edgewise.models import Baseline, GraphBaseline, NodeBaseline
from edgewise.parts.learned import Learned
from edgewise.pipeline.labels import label_matrix, with_labels
from edgewise.pipeline.outputs import read_json, write_json
from edgewise.saving import write_tensors

FORMAT = 1
CARD, WEIGHTS, METHOD = FILES = ("model.json", "weights.safetensors", "method.safetensors")


def build(encoding: Encoding, settings: dict[str, Any]) -> Baseline:
    return (NodeBaseline if encoding["kind"] == "network" else GraphBaseline)(**settings)


@dataclass(frozen=True)
class Trained:
    model: Baseline
    settings: dict[str, Any]
    """The network's arguments."""
    encoding: Encoding
    """How the reader made features and labels."""
    method: Learned | None = None
    """The default method, fitted on the training data. None if that has no edges, or too many."""
    test: str = ""
    """How it did on held-out data, in words."""

    def inputs(self, data: Loaded) -> list[Data]:
        """The graphs as the model takes them."""
        if not self.settings.get("labels"):
            return data.graphs
        if (labels := label_matrix(data)).isnan().all():
            raise InputError(
                f"This model reads the known labels of a node's neighbours, but the input has no values for "
                f"{', '.join(self.encoding['targets'])}. Give the node table with --nodes, or train with "
                "--no-neighbour-labels."
            )
        return [with_labels(data.graphs[0], labels, self.encoding, self.model.units.standard(labels))]

    def save(self, folder: Path, notes: dict[str, Any]) -> None:
        """The card comes last: a folder that has one is complete."""
        write_tensors(self.model.state_dict(), folder / WEIGHTS)
        if self.method:
            self.method.save(folder / METHOD)
        card = {
            "format": FORMAT,
            "training": notes,
            "test": self.test,
            "network": self.settings,
            "method": bool(self.method),
        }
        write_json(card | {"encoding": self.encoding}, folder / CARD)

    @classmethod
    def load(cls, folder: Path) -> Self:
        if not (folder / CARD).is_file():
            raise InputError(f"{folder} has no {CARD}, so it is not a folder that `edgewise train` completed.")
        card = read_json(folder / CARD, FORMAT)
        try:
            model = build(card["encoding"], card["network"])
            model.load_state_dict(load_file(folder / WEIGHTS))
            method = load_method(folder / METHOD) if card["method"] else None
        except (SafetensorError, FileNotFoundError, KeyError, TypeError, RuntimeError) as error:
            raise InputError(f"The model in {folder} is damaged ({error}). Train it again.") from error
        return cls(model.eval(), card["network"], card["encoding"], method, card.get("test", ""))
