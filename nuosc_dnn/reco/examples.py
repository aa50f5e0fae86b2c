"""Training examples: smeared events as tensors, together with the answers that the network should give."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.detector.detector import Detector
from nuosc_dnn.detector.directions import random_rotations
from nuosc_dnn.detector.final_states import FinalStates
from nuosc_dnn.detector.observe import observe_final_states
from nuosc_dnn.reco.features import BLOCK, Method, network_inputs, particle_inputs
from nuosc_dnn.reco.store import StoredEvents


class Examples(NamedTuple):
    """A batch of examples. ``particles`` has ``counts[i]`` rows for event i, and the others have one entry each."""

    particles: Tensor
    counts: Tensor
    values: Tensor
    origin: Tensor
    axes: Tensor
    log_ratio: Tensor  # log(E / base energy)
    is_antineutrino: Tensor
    direction: Tensor
    weight: Tensor
    cell: Tensor  # the event's generator, sign, flavour and energy, as priors.cells numbers them

    def pieces(self, size: int) -> list["Examples"]:
        """Split the examples into nearly equal batches of about this size."""
        count = max(round(len(self.weight) / size), 1)
        particles = self.particles.split([int(part.sum()) for part in self.counts.cpu().tensor_split(count)])
        others = (column.tensor_split(count) for column in self[1:])
        return [Examples(*piece) for piece in zip(particles, *others, strict=True)]

    def to(self, device: torch.device) -> "Examples":
        return Examples(*(column.to(device) for column in self))


def examples(
    rows: StoredEvents,
    states: FinalStates,
    weight: Array,
    method: Method,
    detector: Detector,
    atmospheric: bool,
    seed: int,
) -> Examples:
    seen, blocks = observe_final_states(states, detector, seed, atmospheric), []
    for start in range(0, len(seen), BLOCK):
        inputs = network_inputs(block := seen[start : start + BLOCK], method)
        blocks.append((*particle_inputs(block, inputs, method)[1:], *inputs[1:]))
    particles, counts, values, base_energy, origin, axes = map(np.concatenate, zip(*blocks, strict=True))
    direction = random_rotations(states.keys, seed)[:, 2] if atmospheric else origin
    columns = values, origin, axes, np.log(rows["energy"] / base_energy), rows["neutrino"] < 0, direction, weight

    def tensor(column: np.ndarray, dtype: type = np.float32) -> Tensor:
        return torch.from_numpy(np.ascontiguousarray(column, dtype))

    return Examples._make(
        [tensor(particles), tensor(counts, np.int64), *map(tensor, columns), tensor(rows["cell"], np.int64)]
    )
