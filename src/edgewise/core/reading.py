"""Pick each instance's row out of whatever a model returns."""

from collections.abc import Mapping
from dataclasses import is_dataclass
from typing import Any

from torch import Tensor
from torch_geometric.data import Data

from edgewise.core.calling import HOOK, LINKS
from edgewise.core.question import Level
from edgewise.errors import ModelError

_USUAL_KEYS = ("logits", "logit", "out", "output", "pred", "preds", "prediction", "y_hat", "y_pred", "scores")


class Reader:
    """Finds the prediction in the first output it sees, and looks in the same place from then on."""

    def __init__(self, level: Level) -> None:
        self.level = level
        self.classes: int | None = None
        """The number of classes in the labels, which tells a prediction from an embedding."""
        self._path: tuple[Any, ...] | None = None

    def __call__(self, output: Any, rows: int, node_count: int) -> Tensor:
        """A matrix with `rows` rows: one per graph, per node of the level's type, or per link."""
        if self._path is None:
            self._path = self._choose(_leaves(output), rows, node_count)
        tensor = _leaves(output)[self._path]
        matrix = _as_matrix(tensor, rows)
        if matrix is None:
            raise ModelError(self._wrong_shape([tensor], rows, node_count))
        return matrix

    def _choose(self, leaves: dict[tuple[Any, ...], Tensor], rows: int, node_count: int) -> tuple[Any, ...]:
        leaves = {path: v for path, v in leaves.items() if self.level.kind in path} or leaves
        widths = {path: m.size(1) for path, v in leaves.items() if (m := _as_matrix(v, rows)) is not None}
        widths = {path: width for path, width in widths.items() if leaves[path].dim()} or widths  # not a loss
        if not widths:
            raise ModelError(self._wrong_shape([*leaves.values()], rows, node_count))
        named = [path for key in _USUAL_KEYS for path in widths if key in path]
        fitting = [path for path, width in widths.items() if width == self.classes]
        first = next(iter(widths))
        if named or len(fitting) == 1:
            return (named or fitting)[0]
        if widths[first] == min(widths.values()) and (len(widths) == 1 or isinstance(first[-1], int)):
            return first
        places = " and ".join("output" + "".join(f"[{key!r}]" for key in path) for path in widths)
        raise ModelError(f"The prediction could be any of {places}. Pick one with {HOOK}")

    def _wrong_shape(self, tensors: list[Tensor], rows: int, node_count: int) -> str:
        if not tensors:
            return f"The model returned no floating-point tensor. Return its scores, not its classes, with {HOOK}"
        per_node = any(tensor.shape[:1] == (node_count,) for tensor in tensors)
        advice = {
            "graph": "To explain a node or a link, pass nodes=[...] or links=[...]." if per_node else "",
            "node": "To explain a graph-level model, leave out nodes.",
            "link": "If these are embeddings, show how they score a link: forward=lambda model, data: "
            f"model(data.x, data.edge_index)[data.{LINKS}].prod(0).sum(-1) is the dot product.",
        }[self.level.name]
        shapes = ", ".join(str(list(tensor.shape)) for tensor in tensors)
        return f"The model returned shape {shapes}, not {rows} row(s), one per {self.level.name}. {advice}".strip()


def _leaves(value: Any, path: tuple[Any, ...] = ()) -> dict[tuple[Any, ...], Tensor]:
    if isinstance(value, Tensor):
        return {path: value} if value.is_floating_point() else {}
    if isinstance(value, Data):
        value = value.to_dict()
    elif is_dataclass(value):
        value = vars(value)
    elif hasattr(value, "_asdict"):
        value = value._asdict()
    items = value.items() if isinstance(value, Mapping) else enumerate(value) if isinstance(value, list | tuple) else ()
    return {found: leaf for key, item in items for found, leaf in _leaves(item, (*path, key)).items()}


def _as_matrix(tensor: Tensor, rows: int) -> Tensor | None:
    """Models squeeze or keep axes of length 1 as they please."""
    shape = [size for size in tensor.shape if size != 1]
    if rows == 1 and len(shape) <= 1 and (tensor.dim() < 2 or len(tensor) == 1):
        return tensor.reshape(1, -1)
    return tensor.reshape(rows, -1) if shape[:1] == [rows] and len(shape) <= 2 else None
