"""Oscillation probabilities at many energies."""

import numpy as np
from numpy.typing import ArrayLike

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.errors import InputError
from nuosc_dnn.core.kernels import inline, kernel
from nuosc_dnn.oscillation.cells import Trajectory
from nuosc_dnn.oscillation.constant_density import in_one_layer, mass_terms, phase_terms
from nuosc_dnn.oscillation.parameters import Parameters
from nuosc_dnn.oscillation.physics import STANDARD
from nuosc_dnn.oscillation.propagation import Numbers, mixing, through_any_path
from nuosc_dnn.oscillation.table import Flights, one_flight


@inline
def put_nine(out: Array, index: int, nine: Numbers) -> None:
    for pair in range(9):
        out[9 * index + pair] = min(max(nine[pair], 0.0), 1.0)


@kernel
def _fill(out: Array, x: Array, energies: Array, sign: float, lengths: Array, densities: Array, width: float) -> None:
    mixed = mixing(x[0], x[1], x[2], x[3], x[4], x[5])
    if len(lengths) == 1 and width <= 0:
        # A loop of its own, which the compiler runs on several energies at once.
        terms, length, density = mass_terms(mixed), lengths[0], sign * densities[0]
        for index in range(len(energies)):
            phases = phase_terms(mixed[0], energies[index], length, density)
            put_nine(out, index, in_one_layer(terms, phases, energies[index], sign, length, density))
    else:
        for index in range(len(energies)):
            put_nine(out, index, through_any_path(mixed, energies[index], sign, lengths, densities, 1.0, width))


def tabulated(parameters: Parameters, flights: Flights, density_scale: float = 1.0) -> Array:
    """The probability in each row of a table whose density scale comes right after the model's parameters."""
    table, fill = parameters.physics.table(flights, [], len(parameters.physics.names) + 1)
    table.point[:] = *parameters.as_array(), density_scale
    fill()
    # The weights of an average are not all positive, so that a cell beside a deep dip can lie just below zero.
    return np.maximum(table.values[0, :, 0], -np.inf if len(flights.means.records) else 0)


def probabilities(
    parameters: Parameters,
    energies: ArrayLike,
    lengths: ArrayLike,
    densities: ArrayLike = 0.0,
    *,
    antineutrino: bool = False,
    filter_width: float = 0.0,
) -> Array:
    """Compute oscillation probabilities along a path through layers of matter.

    The result is an array P[energy, initial flavour, final flavour], with e, μ and τ as 0, 1 and 2. Each entry is
    |⟨final| ∏ exp(−i H L) |initial⟩|², where the product runs over the layers, each with its Hamiltonian H and length
    L.

    Args:
        parameters: The oscillation parameters. With ``Parameters.under`` they bring their own model.
        energies: The neutrino energies, in GeV.
        lengths: The length of each layer, in km.
        densities: The density of each layer, in g/cm³, with as many neutrons as electrons.
        antineutrino: Whether the probabilities are those of antineutrinos.
        filter_width: The width in GeV over which fast oscillations are averaged, as by GLoBES's low-pass filter.

    >>> float(probabilities(Parameters(), 2.5, 1284.9, 2.848)[1, 0].round(3))
    0.09
    """
    at = np.asarray(energies, dtype=float)
    layers = np.array(np.broadcast_arrays(np.atleast_1d(lengths), densities), dtype=float)
    if at.size and not 0 < at.min() <= at.max() < np.inf:
        raise InputError("energies must be positive and finite")
    if layers.ndim != 2 or not (layers.size and np.isfinite(layers).all() and layers.min() >= 0):
        raise InputError("lengths and densities must be finite and not negative, one of each for every layer")
    if filter_width > 0 and layers.shape[1] > 1:
        raise InputError("the low-pass filter needs a single layer of constant density")
    sign, model = -1.0 if antineutrino else 1.0, parameters.physics
    if model != STANDARD:
        flight = one_flight(at.flatten(), Trajectory(*layers), sign, filter_width, len(model.names))
        return tabulated(parameters, flight).reshape(9, -1).T.reshape(*at.shape, 3, 3)
    out = np.empty(9 * at.size)
    _fill(out, parameters.as_array(), at.flatten(), sign, layers[0], layers[1], float(filter_width))
    return out.reshape(*at.shape, 3, 3)
