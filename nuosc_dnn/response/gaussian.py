"""A Gaussian response."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.errors import InputError
from nuosc_dnn.response.matrix import ALL, MigrationMatrix, TrueBins


def gaussian_columns(means: Array, sigmas: Array, spreads: Array, reco_edges: Array) -> Array:
    """Integrate Gaussians over the reconstructed bins, and give the result as [reconstructed, true].

    Each Gaussian is averaged over means that fill a range of the width ``spreads`` evenly, as the energies in a bin do.
    """
    sigmas = np.maximum(sigmas, 1e-9 * np.abs(means))
    spreads = np.maximum(spreads, 1e-3 * sigmas)
    ends = (reco_edges[:, None] - means + np.array([0.5, -0.5])[:, None, None] * spreads) / sigmas
    # That average needs the integral of the normal distribution function Φ(z). It is max(z, 0) plus a tail that is
    # small on both sides of 0. The two parts are kept apart so that no digits are lost.
    far = np.abs(ends)
    tails = np.exp(-(far**2) / 2) / np.sqrt(2 * np.pi) - far * ndtr(-far)
    ramp = np.clip((reco_edges[:, None] - means) / spreads + 0.5, 0, 1)
    columns = np.diff(ramp, axis=0) + np.diff((tails[0] - tails[1]) * sigmas / spreads, axis=0)
    return np.where(columns > 1e-10, columns, 0)


@dataclass(frozen=True, eq=False)
class Gaussian:
    """A kernel in which the reconstructed energy is normally distributed.

    Args:
        sigma: Its standard deviation in GeV, as a function of the true energy E in GeV.
        bias: Its relative bias, also as a function of E. The mean is E (1 + bias).

    >>> kernel = Gaussian(lambda energy: 0.1 * energy)
    >>> kernel.on_grid(np.array([1.9, 2.1]), np.array([1.8, 2.2]), at_centers=True).probabilities.round(3)
    array([[[0.683]]])
    """

    sigma: Callable[[Array], Array | float]
    bias: Callable[[Array], Array | float] = np.zeros_like

    @property
    def classes(self) -> tuple[str, ...]:
        """The names of the event classes, of which a Gaussian has just one."""
        return ALL

    @property
    def class_events(self) -> None:
        """A formula has no events, and no Monte Carlo error."""

    def replica(self, group: int) -> "Gaussian":
        """Give the kernel itself, since a formula has no Monte Carlo noise.

        Args:
            group: The number of a group of events, which is not used.

        >>> kernel = Gaussian(lambda energy: 0.1 * energy)
        >>> kernel.replica(3) is kernel
        True
        """
        return self

    def medians(self, true_edges: Array) -> Array:
        """Give the median reconstructed energy at the centre of each true bin.

        Args:
            true_edges: The edges of the bins of true energy, in GeV.

        >>> Gaussian(lambda energy: 0.1, bias=lambda energy: -0.1).medians(np.array([1.0, 3.0])).tolist()
        [1.8]
        """
        centers = (true_edges[1:] + true_edges[:-1]) / 2
        return centers * (1 + self.bias(centers))

    def on_grid(self, true_edges: Array, reco_edges: Array, at_centers: bool = False) -> MigrationMatrix:
        """Give the migration matrix on some bins.

        Args:
            true_edges: The edges of the bins of true energy, in GeV.
            reco_edges: The edges of the bins of reconstructed energy, in GeV.
            at_centers: Whether all of a true bin's events have the energy at its centre, as in GLoBES. Otherwise they
                fill the bin evenly.

        >>> Gaussian(lambda energy: 0.2).on_grid(np.array([1.0, 3.0]), np.array([0.0, 2.0, 4.0])).probabilities.round(2)
        array([[[0.5],
                [0.5]]])
        """
        centers = (true_edges[1:] + true_edges[:-1]) / 2
        sigmas, scales = self.sigma(centers) + 0 * centers, 1 + self.bias(centers) + 0 * centers
        for name, values, is_good in (("σ", sigmas, sigmas >= 0), ("1 + bias", scales, scales > 0)):
            if (faults := np.flatnonzero(~(is_good & np.isfinite(values)))).size:
                raise InputError(f"the Gaussian's {name} is {values[faults[0]]:g} at E = {centers[faults[0]]:g} GeV")
        columns = gaussian_columns(
            scales * centers, sigmas, scales * np.diff(true_edges) * (not at_centers), reco_edges
        )
        kind: TrueBins = "centres" if at_centers else "events"
        return MigrationMatrix.from_probabilities(columns, true_edges, reco_edges, true_bins=kind)
