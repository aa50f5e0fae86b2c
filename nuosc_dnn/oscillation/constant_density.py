"""Three-flavour probabilities in one layer of constant density, which is where a beam's fit spends its time.

By the Cayley–Hamilton theorem, exp(−i A) = α + β A + γ A² for the traceless matrix A = H L, where the three complex
numbers depend only on its eigenvalues. The work is done in two passes. The first finds the eigenvalues and their sines
in plain numbers, for several energies at once. The second needs only sums and products, and carries the derivatives.

The eigenvalues of A are 2φ/3 and −φ/3 ± w, where φ and w are the phase and the gap of ``propagation.split``.
"""

from nuosc_dnn.core.kernels import inline
from nuosc_dnn.oscillation.dual import Number, chain
from nuosc_dnn.oscillation.propagation import KILOMETRE, POTENTIAL, Numbers, completed, sin_cos, split


@inline
def phase_terms(masses: Numbers, energy: float, length: float, density: float) -> Numbers:
    """The first pass: φ, sin φ, cos φ, w², cos w, sin(w) / w, the slope of that in w², and 1 / (φ² − w²).

    The density is negative for antineutrinos.
    """
    phase, _, gap, _, _ = split(masses, energy, length, density)
    sin_phase, cos_phase = sin_cos(phase)
    sin_gap, cos_gap = sin_cos(gap)
    squared, inverse = gap * gap, 1.0 / gap
    sinc = sin_gap * inverse
    slope = 0.5 * (cos_gap - sinc) * inverse * inverse if squared > 1e-4 else squared / 60.0 - 1.0 / 6.0
    return phase, sin_phase, cos_phase, squared, cos_gap, sinc, slope, 1.0 / (phase * phase - squared)


@inline
def _in_flavour_basis(matrix: Numbers, rotation: Numbers) -> Numbers:
    """Of W matrix W†: the entries ee and μμ, and the real and imaginary parts of μe."""
    c23, real, imaginary = rotation
    mu_mu = matrix[5] + c23 * (c23 * (matrix[3] - matrix[5]) + 2.0 * real * matrix[4])
    return matrix[0], mu_mu, c23 * matrix[1] + real * matrix[2], imaginary * matrix[2]


@inline
def mass_terms(mixed: Numbers) -> Numbers:
    """What all energies share: the traceless mass matrix M and M² in the flavour basis, tr(M²) / 2, and det M."""
    (a, b, c, d, e, f), rotation = mixed
    bb, cc, ee = b * b, c * c, e * e
    square = a * a + bb + cc, c * e - b * f, b * e - c * d, bb + d * d + ee, b * c - a * e, cc + ee + f * f
    determinant = a * (d * f - ee) + b * square[1] + c * square[2]
    half_trace = 0.5 * (square[0] + square[3] + square[5])
    return _in_flavour_basis(mixed[0], rotation), _in_flavour_basis(square, rotation), half_trace, determinant


@inline
def _squared(real: Number, imaginary: Number) -> Number:
    return real * real + imaginary * imaginary


@inline
def in_one_layer(
    terms: Numbers, phases: Numbers, energy: float, sign: float, length: float, density: Number
) -> Numbers:
    """The second pass: the nine probabilities, at index 3 × initial + final, from ``mass_terms`` and ``phase_terms``.

    Here A = k M + v diag(2, −1, −1). The density is negative for antineutrinos, and so is the ``sign``.
    """
    (m_ee, m_mm, m_real, m_imaginary), (n_ee, n_mm, n_real, n_imaginary), half_trace, determinant = terms
    at, sine, cosine, gap_squared, cos_gap, sinc, sinc_slope, inverse = phases
    k = length * KILOMETRE / 2e9 / energy
    v = (length * KILOMETRE * POTENTIAL / 3.0) * density
    vv, v_ee = v * v, v * m_ee

    # The eigenvalues solve λ³ − p λ − d = 0, so their derivatives follow from those of p and d.
    p = 3.0 * vv + k * (3.0 * v_ee + k * half_trace)
    d = 2.0 * v * vv + k * (3.0 * v * v_ee + k * (v * (3.0 * n_ee - 2.0 * half_trace) + k * determinant))
    phase = chain(at * p + 1.5 * d, at, inverse)
    third = (1.0 / 3.0) * phase
    ninth = third * third
    w2 = chain(p - 3.0 * ninth, gap_squared, 1.0)
    cos_w, sinc_w = chain(w2, cos_gap, -0.5 * sinc), chain(w2, sinc, sinc_slope)
    norm = chain(9.0 * ninth - w2, inverse, -inverse * inverse)

    # Up to a common phase, exp(−i A) = cos w − i B sin(w) / w + γ (B² − w²), with B = A + φ/3.
    turned = third * sinc_w
    gamma_re = (chain(phase, cosine, -sine) - cos_w) * norm
    gamma_im = (3.0 * turned - chain(phase, sine, cosine)) * norm
    beta_re, beta_im = 2.0 * third * gamma_re, 2.0 * third * gamma_im - sinc_w
    alpha_re, alpha_im = cos_w + (ninth - w2) * gamma_re, (ninth - w2) * gamma_im - turned

    a, aa = 2.0 * v + k * m_ee, 4.0 * vv + k * (4.0 * v_ee + k * n_ee)
    e_to_e = _squared(alpha_re + a * beta_re + aa * gamma_re, alpha_im + a * beta_im + aa * gamma_im)
    a, aa = k * m_mm - v, vv + k * (k * n_mm - 2.0 * v * m_mm)
    mu_to_mu = _squared(alpha_re + a * beta_re + aa * gamma_re, alpha_im + a * beta_im + aa * gamma_im)
    # The amplitudes for e → μ and μ → e are even ± i odd, of which the odd part carries sin δCP.
    a, aa = k * m_real, k * (v * m_real + k * n_real)
    even_re, even_im = a * beta_re + aa * gamma_re, a * beta_im + aa * gamma_im
    a, aa = sign * k * m_imaginary, sign * k * (v * m_imaginary + k * n_imaginary)
    odd_re, odd_im = a * beta_re + aa * gamma_re, a * beta_im + aa * gamma_im
    e_to_mu, mu_to_e = _squared(even_re - odd_im, even_im + odd_re), _squared(even_re + odd_im, even_im - odd_re)
    return completed((e_to_e, e_to_mu, mu_to_e, mu_to_mu))
