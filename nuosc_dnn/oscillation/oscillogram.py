"""Probabilities through the Earth, on a grid of directions × energies.

A shell's eigenstates do not depend on the direction, and so are found once for each energy. A path through the Earth
is symmetric, and so is its amplitude, which is built from the deepest shell outwards. Energies are taken in blocks,
which the compiler runs side by side, as long as each loop states that it stays within a block.
"""

import numpy as np
from numpy.typing import ArrayLike

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.errors import InputError
from nuosc_dnn.core.kernels import inline, kernel, routine
from nuosc_dnn.oscillation.earth import Earth
from nuosc_dnn.oscillation.parameters import Parameters
from nuosc_dnn.oscillation.physics import STANDARD
from nuosc_dnn.oscillation.probabilities import put_nine, tabulated
from nuosc_dnn.oscillation.propagation import (
    Numbers,
    completed,
    dot,
    evolved,
    flavour_probabilities,
    in_full,
    mixing,
    split,
)
from nuosc_dnn.oscillation.table import one_flight

_BLOCK = 64  # the number of energies that are worked on together
_LENGTH = 1e4  # a shell's phases are stored for this length in km, and are scaled to each path
# What is kept of a shell: two symmetric matrices, and the phase, the gap and its inverse.
_PHASE, _GAP, _OVER_GAP, _STORED = (row * _BLOCK for row in (12, 13, 14, 15))


@inline
def _matrix(block: Array, at: int) -> Numbers:
    return (
        block[at], block[at + _BLOCK], block[at + 2 * _BLOCK],
        block[at + 3 * _BLOCK], block[at + 4 * _BLOCK], block[at + 5 * _BLOCK],
    )  # fmt: skip


@inline
def _put(block: Array, at: int, matrix: Numbers) -> None:
    block[at], block[at + _BLOCK], block[at + 2 * _BLOCK] = matrix[:3]
    block[at + 3 * _BLOCK], block[at + 4 * _BLOCK], block[at + 5 * _BLOCK] = matrix[3:]


@inline
def _keep(block: Array, at: int, first: Numbers, second: Numbers) -> None:
    _put(block, at, first)
    _put(block, at + 6 * _BLOCK, second)


@inline
def _amplitude(block: Array, at: int) -> Numbers:
    return in_full(_matrix(block, at), _matrix(block, at + 6 * _BLOCK))


@inline
def _across(shell: Array, at: int, length: float) -> Numbers:
    """The real and imaginary parts of the amplitude over this length of a shell."""
    phase, gap = shell[at + _PHASE] * (length / _LENGTH), shell[at + _GAP] * (length / _LENGTH)
    return evolved(phase, _matrix(shell, at), gap, shell[at + _OVER_GAP], _matrix(shell, at + 6 * _BLOCK))


@inline
def _product(a: Numbers, symmetric: Numbers) -> Numbers:
    x, y, z = symmetric
    return (
        (dot(a[0], x), dot(a[0], y), dot(a[0], z)),
        (dot(a[1], x), dot(a[1], y), dot(a[1], z)),
        (dot(a[2], x), dot(a[2], y), dot(a[2], z)),
    )


@routine
def _diagonalise(masses: Numbers, energies: Array, density: float, shell: Array) -> None:
    for at in range(min(len(energies), _BLOCK)):
        phase, outer, gap, _, rest = split(masses, energies[at], _LENGTH, density)
        _keep(shell, at, outer, rest)
        shell[at + _PHASE], shell[at + _GAP], shell[at + _OVER_GAP] = phase, gap, 1.0 / gap


@routine
def _begin(shell: Array, length: float, count: int, amplitudes: Array) -> None:
    """Start the path with its deepest shell."""
    for at in range(min(count, _BLOCK)):
        real, imaginary = _across(shell, at, length)
        _keep(amplitudes, at, real, imaginary)


@routine
def _enclose(shell: Array, length: float, count: int, amplitudes: Array) -> None:
    """Add a shell at both ends of the path."""
    for at in range(min(count, _BLOCK)):
        real, imaginary = _across(shell, at, length)
        ends = in_full(real, imaginary)
        e, mu, tau = _product(ends, _amplitude(amplitudes, at))
        a, b, c = dot(e, ends[0]), dot(e, ends[1]), dot(e, ends[2])
        d, f, g = dot(mu, ends[1]), dot(mu, ends[2]), dot(tau, ends[2])
        _keep(amplitudes, at, (a[0], b[0], c[0], d[0], f[0], g[0]), (a[1], b[1], c[1], d[1], f[1], g[1]))


@routine
def _finish(
    air: Array, length: float, count: int, amplitudes: Array, rotation: Numbers, sign: float, out: Array
) -> None:
    """Put the air in front of the path, and write the probabilities."""
    for at in range(min(count, _BLOCK)):
        real, imaginary = _across(air, at, length)
        whole = _product(_amplitude(amplitudes, at), in_full(real, imaginary))
        put_nine(out, at, completed(flavour_probabilities(whole, rotation, sign)))


@kernel
def _fill(out: Array, x: Array, energies: Array, sign: float, densities: Array, air: Array, halves: Array) -> None:
    """The last of the ``densities`` is that of the air."""
    masses, rotation = mixing(x[0], x[1], x[2], x[3], x[4], x[5])
    shells, amplitudes = np.empty((len(densities), _STORED)), np.empty(12 * _BLOCK)
    for first in range(0, len(energies), _BLOCK):
        count = min(_BLOCK, len(energies) - first)
        for shell in range(len(densities)):
            _diagonalise(masses, energies[first : first + count], sign * densities[shell], shells[shell])
        for direction in range(len(air)):
            lengths, deepest = halves[direction], 0
            while deepest < len(lengths) - 1 and lengths[deepest] == 0.0:
                deepest += 1
            _begin(shells[deepest], 2.0 * lengths[deepest], count, amplitudes)
            for shell in range(deepest + 1, len(lengths)):
                _enclose(shells[shell], lengths[shell], count, amplitudes)
            _finish(shells[-1], air[direction], count, amplitudes, rotation, sign, out[direction, 9 * first :])


def oscillogram(
    parameters: Parameters,
    energies: ArrayLike,
    cos_zenith: ArrayLike,
    earth: Earth | None = None,
    *,
    antineutrino: bool = False,
) -> Array:
    """Compute the probabilities of atmospheric neutrinos on a grid of directions and energies.

    The result is an array P[direction, energy, initial flavour, final flavour], with e, μ and τ as 0, 1 and 2. Each
    entry is at exactly that point: fast oscillations are not averaged.

    Args:
        parameters: The oscillation parameters. With ``Parameters.under`` they bring their own model.
        energies: The neutrino energies, in GeV.
        cos_zenith: 1 for neutrinos from straight above, and −1 for those that cross the Earth's centre.
        earth: The shells and the production height. By default these are PREM and 15 km.
        antineutrino: Whether the probabilities are those of antineutrinos.

    >>> oscillogram(Parameters(), [3, 6, 12], [-0.7, 1])[:, 1, 1, 0].round(1)
    array([0.5, 0. ])
    """
    at, cosines = (np.asarray(each, float).flatten() for each in (energies, cos_zenith))
    if not ((at > 0) & (at < np.inf)).all() or not (np.abs(cosines) <= 1).all():
        raise InputError("energies must be positive and finite, and the cosines of zenith angles between −1 and 1")
    earth, sign = earth or Earth.prem(), -1.0 if antineutrino else 1.0
    out = np.empty((len(cosines), 9 * len(at)))
    if parameters.physics == STANDARD:
        densities = np.append(2 * earth.electron_fractions * earth.densities, 0.0)
        _fill(out, parameters.as_array(), at, sign, densities, *earth.half_chords(cosines))
    else:
        for row, cosine in zip(out, cosines.tolist(), strict=True):
            flight = one_flight(at, earth.trajectory(cosine), sign, 0.0, len(parameters.physics.names))
            row[:] = tabulated(parameters, flight).reshape(9, -1).T.ravel()
    return out.reshape(len(cosines), len(at), 3, 3)
