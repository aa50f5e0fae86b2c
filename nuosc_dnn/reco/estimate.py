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
    """The predicted probability distribution of the true energy in each event."""

    def quantile(self, probability: float) -> Array:
        """The energy, in GeV, below which the true one lies with this probability."""


@dataclass(frozen=True)
class Estimate:
    """What an estimator says about some events. Each field has an entry for each event. Only the energy is needed.

    Attributes:
        energy: The neutrino's energy in GeV.
        uncertainty: Half the width of the central 68% interval, as a fraction of the energy.
        antineutrino_score: The probability of an antineutrino, if both signs are equally likely beforehand.
        direction: The neutrino's unit vector, shape (events, 3).
        direction_uncertainty: The angle from ``direction``, in radians, within which the true one lies in 68% of cases.
        density: The predicted distribution behind ``interval``.

    >>> len(Estimate(energy=np.array([1.2, 2.6]), uncertainty=np.array([0.1, 0.2])))
    2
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
        """Give the central interval that holds the true energy with some probability.

        Args:
            level: That probability.

        Returns:
            The lower and the upper end for each event, in GeV.

        >>> import nuosc_dnn as nd
        >>> estimate = nd.load_model("best")(nd.observe(nd.read_events()[:10]))
        >>> low, high = estimate.interval(0.9)
        >>> bool(((low < estimate.energy) & (estimate.energy < high)).all())
        True
        """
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


# An estimator returns an Estimate, or just the energies. To run in other processes, it must be possible to pickle it.
Estimator = Callable[[Observables], Estimate | ArrayLike]


def unit_vectors(vectors: np.ndarray) -> Array:
    """Scale each row to a length of 1. A row of zeros becomes the +z direction."""
    vectors = np.asarray(vectors, float)
    length = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]
    return np.where(length > 0, vectors, [0.0, 0.0, 1.0]) / np.where(length > 0, length, 1)
