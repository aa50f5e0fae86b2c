"""Smeared events as tensors, with what the network should answer."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.detector.detector import Detector
from nuosc_dnn.detector.kernel import rotations
from nuosc_dnn.detector.observe import FinalStates, observe_final_states
from nuosc_dnn.reco.features import BLOCK, Method, network_inputs
from nuosc_dnn.reco.store import Rows


class Examples(NamedTuple):
    values: Tensor
    origin: Tensor
    axes: Tensor
    log_ratio: Tensor  # log(E / base energy)
    is_antineutrino: Tensor
    direction: Tensor
    weight: Tensor

    def pieces(self, size: int) -> list["Examples"]:
        """Nearly equal parts, of about this size."""
        count = max(round(len(self.weight) / size), 1)
        return [Examples(*piece) for piece in zip(*(column.tensor_split(count) for column in self), strict=True)]

    def to(self, device: torch.device) -> "Examples":
        return Examples(*(column.to(device) for column in self))


def examples(
    rows: Rows, states: FinalStates, weight: Array, method: Method, detector: Detector, atmospheric: bool, seed: int
) -> Examples:
    seen = observe_final_states(states, detector, seed, atmospheric)
    blocks = [network_inputs(seen[start : start + BLOCK], method)[1:] for start in range(0, len(seen), BLOCK)]
    values, base_energy, origin, axes = map(np.concatenate, zip(*blocks, strict=True))
    direction = rotations(states.keys, seed)[:, 2] if atmospheric else origin
    columns = values, origin, axes, np.log(rows["energy"] / base_energy), rows["neutrino"] < 0, direction, weight
    return Examples(*(torch.from_numpy(np.ascontiguousarray(column, np.float32)) for column in columns))
