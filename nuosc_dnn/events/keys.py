"""The identity of an event."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def event_keys(first_entry: int, energy: NDArray[Any], lepton_pz: NDArray[Any], neutrino: NDArray[Any]) -> NDArray[Any]:
    """A hash of the event's position in its file, and of enough of its content to tell files apart."""

    def leading_bits(values: NDArray[Any]) -> NDArray[Any]:
        # Formats differ in the last digits. The odd offset keeps round numbers away from the steps.
        return ((values.astype(np.float32).view(np.uint32) + np.uint32(0x555)) >> np.uint32(12)).astype(np.uint64)

    content = leading_bits(energy) << 40 | leading_bits(lepton_pz) << 20 | neutrino.astype(np.uint8)
    return _mix(_mix(content) + np.arange(first_entry, first_entry + len(energy), dtype=np.uint64))


def _mix(bits: NDArray[Any]) -> NDArray[Any]:
    """SplitMix64's finaliser (Steele, Lea and Flood, 2014): each bit of the input reaches every bit of the output."""
    bits = (bits ^ bits >> 30) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> 27) * np.uint64(0x94D049BB133111EB)
    return bits ^ bits >> 31
