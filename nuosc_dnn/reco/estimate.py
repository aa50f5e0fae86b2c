"""What a reconstruction returns, and what counts as one."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.errors import InputError
from nuosc_dnn.detector.observables import Observables


class Density(Protocol):
    """A distribution of the true energy for each event."""

    def quantile(self, probability: float) -> Array: ...


@dataclass(frozen=True)
class Estimate:
    """What an estimator says about some events. Each field has one entry for each event, and only the energy is
    required.

    Attributes:
        energy: The neutrino's energy in GeV.
        uncertainty: Half the width of the central 68% interval, as a fraction of the energy.
        antineutrino_score: The probability of an antineutrino, if both signs are equally likely beforehand.
        direction: The neutrino's unit vector, shape (events, 3).
        direction_uncertainty: The angle from ``direction``, in radians, within which the true one lies in 68% of cases.
        density: The predicted distribution behind ``interval``.
    """

    energy: Array
    uncertainty: Array | None = None
    antineutrino_score: Array | None = None
    direction: Array | None = None
    direction_uncertainty: Array | None = None
    density: Density | None = None

    def __len__(self) -> int:
        return len(self.energy)

    def interval(self, level: float = 0.68) -> tuple[Array, Array]:
        """The ends, in GeV, of the central interval that holds the true energy with this probability."""
        if self.density is None:
            raise InputError("this estimate has no distribution of the energy. The model `best` gives one")
        if not 0 < level < 1:
            raise InputError(f"the level of an interval lies between 0 and 1, not {level:g}")
        return self.density.quantile((1 - level) / 2), self.density.quantile((1 + level) / 2)

    @property
    def zenith(self) -> Array:
        """The angle of the direction from +z, in radians."""
        x, y, z = self._components()
        return np.arctan2(np.hypot(x, y), z)

    @property
    def azimuth(self) -> Array:
        """The angle of the direction about z, from +x towards +y, in radians."""
        x, y, _ = self._components()
        return np.arctan2(y, x)

    def _components(self) -> Array:
        if self.direction is None:
            raise InputError("this estimate has no direction. Use a model for atmospheric events")
        return self.direction.T


# A function may also return just the energies. It must be picklable to run on other processes.
Estimator = Callable[[Observables], Estimate | ArrayLike]


def unit_vectors(vectors: np.ndarray) -> Array:
    """Rows scaled to length 1; +z for a row of zeros."""
    vectors = np.asarray(vectors, float)
    length = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]
    return np.where(length > 0, vectors, [0.0, 0.0, 1.0]) / np.where(length > 0, length, 1)
