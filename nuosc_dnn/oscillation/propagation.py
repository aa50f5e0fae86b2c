"""Three-flavour probabilities in layers of constant density, for floats and for duals.

θ23 and δCP commute with the matter term, so H = W H' W† with W = R23 diag(1, 1, e^{iδ}) and H' real and symmetric.
H' L is split into its best separated eigenstate and the remaining pair. Nothing is divided by the pair's gap that does
not vanish with it, so results and gradients stay finite at θ13 = 0, Δm²21 = 0, in vacuum and at level crossings.

A symmetric matrix is the tuple (ee, eμ, eτ, μμ, μτ, ττ). A complex number is the tuple (real, imaginary).
"""

import math
from typing import Any

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.kernels import inline, routine
from nuosc_dnn.core.vector_math import sin_and_cos
from nuosc_dnn.oscillation.dual import Number, chain, value

# GLoBES's constants: 1 km in 1/eV, and the potential in eV at 1 g/cm³ with half an electron for each nucleon.
KILOMETRE = 1 / 1.97327e-10
POTENTIAL = 7.63247e-14 * 0.5

_TINY = 1e-16  # added to a squared phase, it keeps an exact degeneracy from dividing by zero

Numbers = Any  # a tuple of floats or duals, or of such tuples


@inline
def sin_cos(angle: Number) -> Numbers:
    """The sine and the cosine, with their derivatives if the angle is a dual number."""
    sine, cosine = sin_and_cos(value(angle))
    return chain(angle, sine, cosine), chain(angle, cosine, -sine)


@inline
def _reciprocal(x: Number) -> Number:
    inverse = 1.0 / value(x)
    return chain(x, inverse, -inverse * inverse)


@inline
def _mix(x: Number, a: Numbers, y: Number, b: Numbers) -> Numbers:
    """x a + y b for symmetric matrices."""
    return (
        x * a[0] + y * b[0], x * a[1] + y * b[1], x * a[2] + y * b[2],
        x * a[3] + y * b[3], x * a[4] + y * b[4], x * a[5] + y * b[5],
    )  # fmt: skip


@inline
def _complement(a: Numbers) -> Numbers:
    """1 − a for a symmetric matrix."""
    return 1.0 - a[0], -1.0 * a[1], -1.0 * a[2], 1.0 - a[3], -1.0 * a[4], 1.0 - a[5]


@inline
def _half_square(a: Numbers) -> Number:
    """tr(a²) / 2"""
    return 0.5 * (a[0] * a[0] + a[3] * a[3] + a[5] * a[5]) + a[1] * a[1] + a[2] * a[2] + a[4] * a[4]


@routine
def mixing(theta12: Number, theta13: Number, theta23: Number, delta: Number, dm21: Number, dm31: Number) -> Numbers:
    """What does not depend on the energy: the traceless mass matrix of H', and the elements of W."""
    s12, c12 = sin_cos(theta12)
    s13, c13 = sin_cos(theta13)
    s23, c23 = sin_cos(theta23)
    sin_delta, cos_delta = sin_cos(delta)
    solar, cross = dm21 * s12 * s12, dm21 * s12 * c12
    mean = (1.0 / 3.0) * (dm21 + dm31)
    masses = (
        solar * c13 * c13 + dm31 * s13 * s13 - mean, cross * c13, (dm31 - solar) * s13 * c13,
        dm21 - solar - mean, -1.0 * cross * s13, solar * s13 * s13 + dm31 * c13 * c13 - mean,
    )  # fmt: skip
    return masses, (c23, s23 * cos_delta, s23 * sin_delta)


@inline
def _outer_root(p: Number, determinant: Number) -> Number:
    """The root of λ³ − p λ − determinant that lies farthest from the other two."""
    size = math.sqrt(value(p) * (1.0 / 3.0))
    r = abs(value(determinant)) / (2.0 * size * size * size)
    # x = 2 cos(arccos(r) / 3) solves x³ − 3x = 2r. This fit is good to 2e-5, and each Newton step squares the error.
    x = 1.732068 + r * (0.332761 + r * (-0.091738 + r * (0.035031 - r * 0.008136)))
    x = 2.0 * (x * x * x + r) / (3.0 * (x * x - 1.0))
    root = math.copysign(size * x, value(determinant))
    return root - (root * root * root - root * p - determinant) * (1.0 / (3.0 * root * root - value(p)))


@inline
def split(masses: Numbers, energy: float, length: float, density: Number) -> Numbers:
    """H' L = phase × outer + rest, up to a multiple of 1.

    ``outer`` projects on the best separated state and ``pair`` on the other two, on which ``rest`` has the eigenvalues
    ±gap. The density is negative for antineutrinos.
    """
    k = length * KILOMETRE / 2e9 / energy
    third = (length * KILOMETRE * POTENTIAL / 3.0) * density
    a = (
        k * masses[0] + 2.0 * third, k * masses[1], k * masses[2],
        k * masses[3] - third, k * masses[4], k * masses[5] - third,
    )  # fmt: skip
    cofactors = (
        a[3] * a[5] - a[4] * a[4], a[2] * a[4] - a[1] * a[5], a[1] * a[4] - a[2] * a[3],
        a[0] * a[5] - a[2] * a[2], a[1] * a[2] - a[0] * a[4], a[0] * a[3] - a[1] * a[1],
    )  # fmt: skip
    p = _half_square(a) + _TINY
    root = _outer_root(p, a[0] * cofactors[0] + a[1] * cofactors[1] + a[2] * cofactors[2])
    squared = root * root
    norm = _reciprocal(3.0 * squared - p)
    b, diagonal = _mix(norm, cofactors, norm * root, a), norm * squared
    outer = (b[0] + diagonal, b[1], b[2], b[3] + diagonal, b[4], b[5] + diagonal)
    phase, half = 1.5 * root, 0.5 * root
    c = _mix(1.0, a, -1.0 * phase, outer)
    rest = (c[0] + half, c[1], c[2], c[3] + half, c[4], c[5] + half)
    gap_squared = _half_square(rest) + _TINY
    gap = math.sqrt(value(gap_squared))
    return phase, outer, chain(gap_squared, gap, 0.5 / gap), _complement(outer), rest


@inline
def _evolution(masses: Numbers, energy: float, length: float, density: Number) -> Numbers:
    """The real and imaginary parts of exp(−i H' L)."""
    phase, outer, gap, _, rest = split(masses, energy, length, density)
    return evolved(phase, outer, gap, _reciprocal(gap), rest)


@inline
def evolved(phase: Number, outer: Numbers, gap: Number, over_gap: Number, rest: Numbers) -> Numbers:
    """exp(−i H' L) from the parts that ``split`` gives. ``over_gap`` × ``rest`` has the eigenvalues ±1."""
    sin_phase, cos_phase = sin_cos(phase)
    sin_gap, cos_gap = sin_cos(gap)
    return _mix(cos_phase, outer, cos_gap, _complement(outer)), _mix(
        -1.0 * sin_phase, outer, -1.0 * sin_gap * over_gap, rest
    )


@inline
def in_full(x: Numbers, y: Numbers) -> Numbers:
    """The symmetric matrix x + i y, as three rows of three complex numbers."""
    e_mu, e_tau, mu_tau = (x[1], y[1]), (x[2], y[2]), (x[4], y[4])
    return ((x[0], y[0]), e_mu, e_tau), (e_mu, (x[3], y[3]), mu_tau), (e_tau, mu_tau, (x[5], y[5]))


@inline
def _rotate(mu: Numbers, tau: Numbers, c23: Number, real: Number, imaginary: Number) -> Numbers:
    """c23 mu + (real + i imaginary) tau"""
    return c23 * mu[0] + real * tau[0] - imaginary * tau[1], c23 * mu[1] + real * tau[1] + imaginary * tau[0]


@inline
def _squared(z: Numbers) -> Number:
    return z[0] * z[0] + z[1] * z[1]


@inline
def flavour_probabilities(s: Numbers, rotation: Numbers, sign: float) -> Numbers:
    """|W s W†|² for e→e, e→μ, μ→e and μ→μ. Unitarity gives the other five."""
    c23, real, imaginary = rotation[0], rotation[1], sign * rotation[2]
    to_mu = (
        _rotate(s[1][0], s[2][0], c23, real, imaginary),
        _rotate(s[1][1], s[2][1], c23, real, imaginary),
        _rotate(s[1][2], s[2][2], c23, real, imaginary),
    )
    mu_to_e = _rotate(s[0][1], s[0][2], c23, real, -1.0 * imaginary)
    mu_to_mu = _rotate(to_mu[1], to_mu[2], c23, real, -1.0 * imaginary)
    return _squared(s[0][0]), _squared(to_mu[0]), _squared(mu_to_e), _squared(mu_to_mu)


@inline
def dot(row: Numbers, column: Numbers) -> Numbers:
    """The product of two complex vectors, without conjugation."""
    (x, y, z), (a, b, c) = row, column
    return (
        x[0] * a[0] - x[1] * a[1] + y[0] * b[0] - y[1] * b[1] + z[0] * c[0] - z[1] * c[1],
        x[0] * a[1] + x[1] * a[0] + y[0] * b[1] + y[1] * b[0] + z[0] * c[1] + z[1] * c[0],
    )


@inline
def _times(rows: Numbers, column: Numbers) -> Numbers:
    return dot(rows[0], column), dot(rows[1], column), dot(rows[2], column)


@routine
def _through_layers(
    mixed: Numbers, energy: float, sign: float, lengths: Array, densities: Array, scale: Number
) -> Numbers:
    """Four probabilities, as from ``flavour_probabilities``, by carrying a νe and a νμ through each layer in turn."""
    c23, real, imaginary, zero = mixed[1][0], mixed[1][1], sign * mixed[1][2], 0.0 * scale
    electron = ((zero + 1.0, zero), (zero, zero), (zero, zero))
    muon = ((zero, zero), (c23, zero), (real, -1.0 * imaginary))
    for layer in range(len(lengths)):
        x, y = _evolution(mixed[0], energy, lengths[layer], sign * densities[layer] * scale)
        electron, muon = _times(in_full(x, y), electron), _times(in_full(x, y), muon)
    e_to_mu = _rotate(electron[1], electron[2], c23, real, imaginary)
    mu_to_mu = _rotate(muon[1], muon[2], c23, real, imaginary)
    return _squared(electron[0]), _squared(e_to_mu), _squared(muon[0]), _squared(mu_to_mu)


@routine
def _filtered(mixed: Numbers, energy: float, sign: float, length: float, density: Number, width: float) -> Numbers:
    """Four probabilities in one layer, with GLoBES's low-pass filter.

    The filter damps each interference term by d = exp(−(Δ width / E)² / 2), where Δ is its phase. That is what the sum
    of |A + d e^{−iΔ} B|² − |d B|² gives, over the three cyclic pairs of the eigenstates' amplitudes A and B.
    """
    phase, outer, gap, pair, rest = split(mixed[0], energy, length, density)
    half, over_gap = 0.0 * gap + 0.5, 0.5 * _reciprocal(gap)
    states = (outer, _mix(half, pair, over_gap, rest), _mix(half, pair, -1.0 * over_gap, rest))
    phases = (phase, gap, -1.0 * gap)
    zero = 0.0 * gap
    total = (zero, zero, zero, zero)
    for index in range(3):
        a, b = states[index], states[(index + 1) % 3]
        difference = phases[(index + 1) % 3] - phases[index]
        exponent = (-0.5 * (width / energy) ** 2) * (difference * difference)
        damping = chain(exponent, math.exp(value(exponent)), math.exp(value(exponent)))
        sine, cosine = sin_cos(difference)
        both = in_full(_mix(1.0, a, damping * cosine, b), _mix(0.0, a, -1.0 * damping * sine, b))
        plus = flavour_probabilities(both, mixed[1], sign)
        minus = flavour_probabilities(
            in_full(_mix(0.0, a, damping, b), (zero, zero, zero, zero, zero, zero)), mixed[1], sign
        )
        total = (
            total[0] + plus[0] - minus[0], total[1] + plus[1] - minus[1],
            total[2] + plus[2] - minus[2], total[3] + plus[3] - minus[3],
        )  # fmt: skip
    return total


@inline
def completed(four: Numbers) -> Numbers:
    """All nine probabilities from those among e and μ, since each row and each column sums to 1."""
    ee, em, me, mm = four
    return ee, em, 1.0 - ee - em, me, mm, 1.0 - me - mm, 1.0 - ee - me, 1.0 - em - mm, ee + em + me + mm - 1.0


@inline
def through_any_path(
    mixed: Numbers, energy: float, sign: float, lengths: Array, densities: Array, scale: Number, filter_width: float
) -> Numbers:
    """The nine probabilities, at index 3 × initial + final. ``scale`` multiplies the densities.

    For one layer without a filter, ``constant_density`` gives the same several times faster.
    """
    if filter_width > 0 and len(lengths) == 1:
        return completed(_filtered(mixed, energy, sign, lengths[0], sign * densities[0] * scale, filter_width))
    return completed(_through_layers(mixed, energy, sign, lengths, densities, scale))
