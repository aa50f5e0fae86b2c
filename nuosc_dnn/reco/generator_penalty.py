"""A penalty on a network whose energy scale differs from one generator to another."""

import torch
from torch import Tensor

from nuosc_dnn.reco import architecture as net
from nuosc_dnn.reco.examples import Examples
from nuosc_dnn.reco.priors import comparable_groups

# Shifts are measured in this unit, which is about one event's resolution. At a strength of 1, a shift then costs about
# as much in the penalty as in the likelihood.
_UNIT = 0.1
# One batch has too few events to show a difference, so running sums are kept. Each batch replaces this share of them.
_RENEWAL = 0.02
_NEWTON_STEPS = 4


def _median(outputs: Tensor) -> Tensor:
    """The median of each predicted mixture, with its gradient.

    The mean would be simpler, but a network could move it with a far tail and leave its estimate as it was.
    """
    weights, centres = outputs[:, net.LOGITS].softmax(1), outputs[:, net.CENTRES]
    slopes = torch.exp(-outputs[:, net.LOG_WIDTHS].clamp(*net.LOG_WIDTH_RANGE))

    def newton_step(root: Tensor) -> Tensor:
        below = torch.sigmoid((root[:, None] - centres) * slopes)
        density = (weights * slopes * below * (1 - below)).sum(1).detach()
        return root - (((weights * below).sum(1) - 0.5) / density.clamp(min=0.3)).clamp(-_UNIT, _UNIT)

    with torch.no_grad():
        root = (weights * slopes * centres).sum(1) / (weights * slopes).sum(1)
        for _ in range(_NEWTON_STEPS - 1):
            root = newton_step(root)
    return newton_step(root)


class GeneratorPenalty:
    """``strength`` × the variance between generators of the mean of ln(E_reco/E_true) / 0.1.

    The variance is taken at equal sign and true energy, and averaged over the events.
    """

    def __init__(self, strength: float, generators: int, device: torch.device) -> None:
        groups = torch.from_numpy(comparable_groups(generators)).view(generators, -1)
        self._strength, self._shape = strength, (generators, int(groups.max()) + 1)
        self._group_of_cell = (groups + self._shape[1] * torch.arange(generators)[:, None]).ravel().to(device)
        self._running = torch.zeros(2, self._shape[0] * self._shape[1], device=device)

    def _sums(self, residual: Tensor, batch: Examples) -> Tensor:
        size = batch.weight.abs()
        terms = torch.stack([size, size * residual.detach()])
        return torch.zeros_like(self._running).index_add(1, self._group_of_cell[batch.cell], terms)

    def _deviations(self, sums: Tensor, batch: Examples) -> Tensor:
        """For each event, how far its generator's mean residual lies from that of all generators."""
        weight, total = sums.view(2, *self._shape)
        deviations = total / weight.clamp(min=1e-6) - total.sum(0) / weight.sum(0).clamp(min=1e-6)
        return deviations.ravel()[self._group_of_cell[batch.cell]]

    def for_gradient(self, outputs: Tensor, batch: Examples) -> Tensor:
        """A term to add to a batch's loss. It has the penalty's gradient, but not its value."""
        residual = (_median(outputs) - batch.log_ratio) / _UNIT
        self._running.lerp_(self._sums(residual, batch), _RENEWAL)
        return 2 * self._strength * (self._deviations(self._running, batch) * residual) @ batch.weight.abs()

    def value(self, outputs: Tensor, events: Examples) -> Tensor:
        """The penalty itself, summed over the events. They must be enough to show the differences."""
        sums = self._sums((_median(outputs) - events.log_ratio) / _UNIT, events)
        return self._strength * self._deviations(sums, events).square() @ events.weight.abs()
