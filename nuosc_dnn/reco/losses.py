"""The loss functions: how wrong a network's answer for one event is."""

import torch
from torch import Tensor
from torch.nn import functional

from nuosc_dnn.reco import architecture as net
from nuosc_dnn.reco.examples import Examples


def angle_between(vector: Tensor, unit: Tensor) -> Tensor:
    """The angle between two vectors. It uses atan2, because the gradient of arccos is infinite at 0."""
    across = torch.linalg.cross(vector, unit).square().sum(1)
    return torch.atan2(torch.sqrt(across + 1e-12), (vector * unit).sum(1))


def _angle(outputs: Tensor, batch: Examples) -> Tensor:
    return angle_between(net.pointing(outputs, batch.origin, batch.axes), batch.direction)


def paper_loss(outputs: Tensor, batch: Examples, atmospheric: bool) -> Tensor:
    """10 (1 − E_reco/E)², plus 30 arccos²(v̂_reco·v̂) for atmospheric events (arXiv:2405.15867)."""
    loss = 10 * torch.expm1(outputs[:, net.ENERGY] - batch.log_ratio).square()
    return loss + 30 * _angle(outputs, batch).square() if atmospheric else loss


def best_loss(outputs: Tensor, batch: Examples, atmospheric: bool) -> Tensor:
    """The negative log likelihood of the true energy and of the true sign.

    For atmospheric events, that of the direction is added. Its density is s⁻² (1 + θ²/s²)⁻², where θ is the error in
    the angle and s the predicted 68% angle. That prediction is trained only by a quantile loss, so that it holds 68% of
    the events whatever their true distribution is.
    """
    # With the events along the last axis, sums over the mixture's components are quicker.
    rows = outputs.T.contiguous()
    log_width = rows[net.LOG_WIDTHS].clamp(*net.LOG_WIDTH_RANGE)
    distance = (batch.log_ratio - rows[net.CENTRES]) * torch.exp(-log_width)
    log_density = distance - 2 * functional.softplus(distance) - log_width
    loss = -torch.logsumexp(log_density + rows[net.LOGITS].log_softmax(0), 0)
    loss = loss + functional.binary_cross_entropy_with_logits(rows[net.SIGN], batch.is_antineutrino, reduction="none")
    if not atmospheric:
        return loss
    angle, log_limit = _angle(outputs, batch), rows[net.LOG_ANGLE]
    excess, scale = angle.detach().log() - log_limit, log_limit.detach()
    pointing = 2 * torch.log1p((angle / scale.exp()).square()) + 2 * scale
    return loss + pointing + torch.maximum(0.68 * excess, -0.32 * excess)
