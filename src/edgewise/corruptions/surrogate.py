"""Sparse Bayesian linear regression (automatic relevance determination), for many small problems at once.

    y = X w + noise of precision beta,    w_j ~ N(0, 1 / lambda_j),    lambda_j, beta ~ Gamma(a, a)

The precisions follow MacKay's updates, as in scikit-learn's ARDRegression.
"""

import math

import torch
from torch import Tensor

_GAMMA, _IRRELEVANT = 1e-6, 1e4
_UNSEEN = 0.1
"""The prior variance of the weight of a label that no query has shown. With 0 the search does not explore."""


def fit_ard(x: Tensor, y: Tensor, seen: Tensor, iterations: int) -> tuple[Tensor, Tensor]:
    """The posterior mean and covariance of w, from x [problems, rows, features] and the rows flagged `seen`.

    There are fewer rows than features, so the Woodbury identity keeps every solve at the size of the rows.
    """
    x, y, count = x * seen[..., None], torch.where(seen, y, 0)[..., None], seen.sum(1)
    prior, noise = torch.ones_like(x[:, 0]), torch.ones_like(y[:, 0, 0])  # 1 / lambda and 1 / beta
    for iteration in range(iterations + 1):
        scaled = x * prior[:, None]
        kernel = scaled @ x.mT
        kernel.diagonal(dim1=1, dim2=2).add_(noise[:, None])
        solved = torch.linalg.inv(kernel) @ scaled
        mean = (y.mT @ solved)[:, 0]
        if iteration == iterations:
            break
        used = (solved * x).sum(1)
        prior = (mean.square() + 2 * _GAMMA) / (used + 2 * _GAMMA) * (prior > 0)
        prior *= prior > 1 / _IRRELEVANT
        error = (y - x @ mean[..., None]).square().sum((1, 2))
        noise = (error + 2 * _GAMMA) / ((count - used.sum(1)).clamp(min=0) + 2 * _GAMMA)
    return mean, prior.diag_embed() - scaled.mT @ solved


def expected_improvement(mean: Tensor, deviation: Tensor, best: Tensor) -> Tensor:
    """E[max(0, y - best)] for y ~ N(mean, deviation^2)."""
    z = (mean - best) / deviation
    return deviation * (z * torch.special.ndtr(z) + (-z.square() / 2).exp() / math.sqrt(2 * math.pi))


class Surrogate:
    """Predicts the gain of a move from the labels whose counts it changes. Each graph has its own model.

    `labels` and `counts` are [graphs, moves, entries], and `gains` is [graphs, moves], NaN where unknown.
    """

    def __init__(self, labels: Tensor, counts: Tensor, gains: Tensor, iterations: int) -> None:
        ordered = labels.flatten(1).sort().values
        column = (ordered.diff(prepend=ordered[:, :1]) != 0).cumsum(1)
        self.vocabulary = ordered[:, -1:].repeat(1, int(column.max()) + 1).scatter_(1, column, ordered)
        x = counts.new_zeros(*gains.shape, self.vocabulary.size(1))
        x.scatter_add_(2, self._columns(labels)[0], counts)
        y = gains / gains.square().nanmean(1, keepdim=True).sqrt().nan_to_num().clamp(min=1e-12)
        self.mean, self.covariance = fit_ard(x, y, ~y.isnan(), iterations)
        self.best = y.nan_to_num(-1e3).amax(1, keepdim=True)

    def _columns(self, labels: Tensor) -> tuple[Tensor, Tensor]:
        flat = labels.flatten(1)
        column = torch.searchsorted(self.vocabulary, flat).clamp(max=self.vocabulary.size(1) - 1)
        return column.view_as(labels), (self.vocabulary.gather(1, column) == flat).view_as(labels)

    def improvement(self, labels: Tensor, counts: Tensor) -> Tensor:
        """The expected improvement of each move."""
        column, known = self._columns(labels)
        x = counts * known
        mean = (self.mean.gather(1, column.flatten(1)).view_as(x) * x).sum(2)
        cells = column[..., None] * self.vocabulary.size(1) + column[..., None, :]
        block = self.covariance.flatten(1).gather(1, cells.flatten(1)).view_as(cells)
        variance = ((block * x[..., None, :]).sum(3) * x).sum(2) + _UNSEEN * (counts - x).square().sum(2)
        return expected_improvement(mean, variance.clamp(min=1e-12).sqrt(), self.best)
