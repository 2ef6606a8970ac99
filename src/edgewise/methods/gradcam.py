"""Grad-CAM (Selvaraju et al., ICCV 2017), for edges as in ReFine (Wang et al., NeurIPS 2021), or by layer."""

from dataclasses import dataclass
from typing import ClassVar

from torch import Tensor

from edgewise.core import Game, Problem
from edgewise.core.activations import last_layer
from edgewise.errors import UnsupportedError
from edgewise.parts.method import Context, Method
from edgewise.parts.slopes import slopes


@dataclass(frozen=True, kw_only=True)
class GradCAM(Method):
    """By default the baseline of ReFine and V-InfoR. With a weight w on each edge:

        score(e) = max(0, d support / d w_e)  at  w = 1

    `layer=True` is the textbook form, for whole graphs, on the output h of the last graph layer. An edge gets the
    mean of its ends:

        score(v) = max(0, sum_k alpha_k h_vk),  where alpha_k is the mean over nodes of d support / d h_vk

    Departures from ReFine: it differentiates by the edge features where there are any, explains the true
    label, and divides by the total.
    """

    needs_gradients: ClassVar[bool] = True

    layer: bool = False

    @property
    def name(self) -> str:
        return "gradcam-layer" if self.layer else "gradcam"

    def needs_masks(self) -> bool:
        return not self.layer

    def path(self, problem: Problem) -> str:
        return "activations" if self.layer else super().path(problem)

    def score(self, game: Game, context: Context) -> Tensor:
        if not self.layer:
            return slopes(game).relu()
        if game.graphs.roots.numel():
            raise UnsupportedError(
                "GradCAM(layer=True) explains whole graphs: the prediction for a node or link reads no other "
                "node's row of the last layer. Use GradCAM() for nodes and links."
            )
        if (found := last_layer(game)) is None:
            raise UnsupportedError(
                "GradCAM(layer=True) needs one type of node, and a graph layer whose output has a row per node "
                "and leads to the prediction by a differentiable path. Use GradCAM() for this model."
            )
        graphs, (activations, gradients) = game.graphs, found
        alpha = graphs.node_mean(gradients)
        heat = (alpha[graphs.batch] * activations).sum(1).relu()
        return heat[graphs.player_ends].mean(0)
