"""The network, as torch trains it."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from nuosc_dnn.core.arrays import Floats
from nuosc_dnn.reco import architecture as net
from nuosc_dnn.reco.examples import Examples
from nuosc_dnn.reco.features import Method


class Network(nn.Module):
    """The network in torch. It standardises its inputs on a ``sample``, and starts out close to calorimetry."""

    mean: Tensor
    spread: Tensor
    gain: Tensor
    offset: Tensor

    def __init__(self, method: Method, atmospheric: bool, sample: Tensor, particle_inputs: int) -> None:
        super().__init__()
        each = net.PARTICLE_HIDDEN[method]
        self.particle_layers = nn.ModuleList(nn.Linear(*pair) for pair in pairwise((particle_inputs, *each)))
        sizes = (sample.shape[1] + sum(each[-1:]), *net.HIDDEN[method], net.output_count(method, atmospheric))
        self.layers = nn.ModuleList(nn.Linear(*pair) for pair in pairwise(sizes))
        # The lower limit keeps an input that is nearly always 0 from being scaled up enormously.
        self.register_buffer("spread", sample.std(0).clamp(min=0.3))
        self.register_buffer("mean", sample.mean(0))
        gain, offset = torch.full(sizes[-1:], 0.2), torch.zeros(sizes[-1])
        if method == "best":
            gain[net.LOGITS] = gain[net.LOG_WIDTHS] = gain[net.SIGN] = 1
            offset[net.CENTRES] = 0.4 * torch.linspace(0, 1, net.COMPONENTS) ** 2
            offset[net.LOG_WIDTHS] = torch.linspace(-3.8, -2, net.COMPONENTS)
            if atmospheric:
                gain[net.LOG_ANGLE], offset[net.LOG_ANGLE] = 1, -1.5
        self.register_buffer("gain", gain)
        self.register_buffer("offset", offset)

    def _sums_over_particles(self, batch: Examples) -> Tensor:
        each = batch.particles
        for layer in self.particle_layers:
            each = nn.functional.silu(layer(each))
        event = torch.repeat_interleave(batch.counts, output_size=len(each))
        return each.new_zeros(len(batch.counts), each.shape[1]).index_add(0, event, each).asinh()

    def forward(self, batch: Examples) -> Tensor:
        values = (batch.values - self.mean) / self.spread
        if self.particle_layers:
            values = torch.cat([values, self._sums_over_particles(batch)], 1)
        for index, layer in enumerate(self.layers):
            values = layer(nn.functional.silu(values) if index else values)
        return values * self.gain + self.offset

    @torch.no_grad()
    def plain_layers(self) -> dict[str, Floats]:
        """Copy the layers into numpy arrays, with the scaling of the inputs and outputs built into them."""
        weights, biases = ([layer.get_parameter(name) for layer in self.layers] for name in ("weight", "bias"))
        pooled = (0, weights[0].shape[1] - len(self.mean))
        weights[0] = weights[0] / nn.functional.pad(self.spread, pooled, value=1)  # type: ignore[call-overload]
        biases[0] = biases[0] - weights[0] @ nn.functional.pad(self.mean, pooled)  # type: ignore[call-overload]
        weights[-1], biases[-1] = weights[-1] * self.gain[:, None], biases[-1] * self.gain + self.offset  # type: ignore[call-overload]
        named = {f"weight.{index}": weight for index, weight in enumerate(weights)}
        named |= {f"bias.{index}": bias for index, bias in enumerate(biases)}
        for index, layer in enumerate(self.particle_layers):
            named |= {f"particle.{name}.{index}": tensor for name, tensor in layer.named_parameters()}
        return {name: tensor.detach().cpu().numpy().copy() for name, tensor in named.items()}
