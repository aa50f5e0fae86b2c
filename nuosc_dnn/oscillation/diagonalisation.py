"""Probabilities of any Hermitian Hamiltonian, with exact derivatives.

Each layer's H L is diagonalised in plain numbers by Jacobi's rotations. First-order perturbation theory then makes its
eigenvalues and eigenvectors dual numbers, and all that follows is dual arithmetic.

A complex dual is the tuple (real, imaginary). Entry k of a complex array of duals is in its rows 2k and 2k + 1. The
number of states is passed as the length of a tuple, so that the loops are compiled for it.
"""

import math
from typing import Any

import numpy as np

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.kernels import inline, kernel, routine
from nuosc_dnn.oscillation.dual import LANES, Number, chain, load, store, value, variable, zero
from nuosc_dnn.oscillation.propagation import KILOMETRE, POTENTIAL, Numbers, sin_cos
from nuosc_dnn.oscillation.table import ACTIVE, DENSITY, NONE

SLOW_SPLITTINGS = (0.01, 0.03)  # eV²; between these, the averaging over each bin sets in

_LEAST_GAP = 1e-10  # in radians; phases that are closer are moved apart, since perturbation theory divides by the gap
_MOST_SWEEPS = 20
# Each energy starts from the eigenvectors of the last. After this many it starts afresh, to shed the rounding errors.
_FRESH_START = 16
_STERILE = 3


@inline
def _get(array: Array, entry: int) -> Numbers:
    return load(array, 2 * entry), load(array, 2 * entry + 1)


@inline
def _put(array: Array, entry: int, z: Numbers) -> None:
    store(array, 2 * entry, z[0])
    store(array, 2 * entry + 1, z[1])


@inline
def _plus_product(total: Numbers, a: Numbers, b: Numbers) -> Numbers:
    return total[0] + a[0] * b[0] - a[1] * b[1], total[1] + a[0] * b[1] + a[1] * b[0]


@inline
def _product(a: Numbers, b: Numbers) -> Numbers:
    return a[0] * b[0] - a[1] * b[1], a[0] * b[1] + a[1] * b[0]


@inline
def _conjugate(z: Numbers) -> Numbers:
    return z[0], -1.0 * z[1]


@inline
def _overlap(a: Numbers, b: Numbers) -> Number:
    """Re(a b*)"""
    return a[0] * b[0] + a[1] * b[1]


@inline
def _parameter(x: Array, lanes: Array, index: int, lane_name: int) -> Number:
    """x[index] as a dual, whose slope is 1 in the lane that has this name. An index of NONE stands for zero."""
    if index == NONE:
        return zero()
    for lane in range(1, LANES):
        if lanes[lane] == lane_name:
            return variable(x[index], lane)
    return zero() + x[index]


@routine
def _fill_terms(x: Array, lanes: Array, model: Any, size: int, mixing: Array, masses: Array, matter: Array) -> None:
    """Fill ``masses`` with U diag(m²) U†, and ``matter`` with the matrix that multiplies the electrons' potential."""
    rotations, splittings, couplings = model
    nothing = zero(), zero()
    for entry in range(size * size):
        _put(mixing, entry, (zero() + (1.0 if entry % (size + 1) == 0 else 0.0), zero()))
        _put(matter, entry, (zero() + (1.0 if entry == 0 else 0.0), zero()))
    for each in range(len(rotations)):
        i, j, angle, phase = rotations[each, 0], rotations[each, 1], rotations[each, 2], rotations[each, 3]
        sine, cosine = sin_cos(_parameter(x, lanes, angle, angle))
        sin_phase, cos_phase = sin_cos(_parameter(x, lanes, phase, phase))
        above = sine * cos_phase, -1.0 * sine * sin_phase
        for column in range(size):
            a, b = _get(mixing, i * size + column), _get(mixing, j * size + column)
            _put(mixing, i * size + column, _plus_product((cosine * a[0], cosine * a[1]), above, b))
            _put(
                mixing, j * size + column, _plus_product((cosine * b[0], cosine * b[1]), (-1.0 * above[0], above[1]), a)
            )
    for i in range(size):
        for j in range(size):
            total = nothing
            for state in range(1, size):
                mass = _parameter(x, lanes, splittings[state - 1], splittings[state - 1])
                u = _get(mixing, j * size + state)
                total = _plus_product(total, _get(mixing, i * size + state), (mass * u[0], -1.0 * mass * u[1]))
            _put(masses, i * size + j, total)
    for each in range(len(couplings)):
        i, j, strength, phase = couplings[each, 0], couplings[each, 1], couplings[each, 2], couplings[each, 3]
        sin_phase, cos_phase = sin_cos(_parameter(x, lanes, phase, phase))
        modulus, standard = _parameter(x, lanes, strength, strength), _get(matter, i * size + j)
        coupling = standard[0] + modulus * cos_phase, modulus * sin_phase
        _put(matter, i * size + j, coupling)
        _put(matter, j * size + i, _conjugate(coupling))


@routine
def _diagonalise(states: Any, a: Array, v: Array, phases: Array, is_near_last: bool) -> None:
    """The eigenvalues of the Hermitian matrix a, and its eigenvectors as the columns of v.

    a has room for two matrices, and is overwritten. If it ``is_near_last``, the last eigenvectors are the first guess.
    """
    size = len(states)
    if is_near_last:
        for i in range(size):
            for k in range(size):
                total = 0j
                for j in range(size):
                    total += a[i * size + j] * v[j * size + k]
                a[(size + i) * size + k] = total
        for i in range(size):
            for k in range(i, size):
                total = 0j
                for j in range(size):
                    total += v[j * size + i].conjugate() * a[(size + j) * size + k]
                a[i * size + k], a[k * size + i] = total, total.conjugate()
    else:
        for entry in range(size * size):
            v[entry] = 1.0 if entry % (size + 1) == 0 else 0.0
    for i in range(size):
        phases[i] = a[i * size + i].real
    for _ in range(_MOST_SWEEPS):
        is_diagonal = True
        for p in range(size - 1):
            for q in range(p + 1, size):
                off, half = a[p * size + q], 0.5 * (phases[q] - phases[p])
                squared = off.real * off.real + off.imag * off.imag
                if not squared > 1e-24 * min(half * half, 1.0) + 1e-100:
                    continue
                is_diagonal = False
                if squared < 1e-7 * half * half:  # a small angle needs no roots
                    inverse = 0.5 / half
                    inverse *= 1.0 - squared * inverse * inverse
                    cosine = 1.0 - 0.5 * squared * inverse * inverse
                else:
                    inverse = 1.0 / (half + math.copysign(math.sqrt(half * half + squared), half))
                    cosine = 1.0 / math.sqrt(1.0 + squared * inverse * inverse)
                sine = complex(cosine * inverse * off.real, cosine * inverse * off.imag)
                phases[p], phases[q] = phases[p] - squared * inverse, phases[q] + squared * inverse
                a[p * size + q] = a[q * size + p] = 0.0
                for k in range(size):
                    if k != p and k != q:
                        left, right = _rotated(a[k * size + p], a[k * size + q], cosine, sine)
                        a[k * size + p], a[p * size + k] = left, left.conjugate()
                        a[k * size + q], a[q * size + k] = right, right.conjugate()
                    v[k * size + p], v[k * size + q] = _rotated(v[k * size + p], v[k * size + q], cosine, sine)
        if is_diagonal:
            break
    for j in range(1, size):
        for i in range(j * j):  # moving one phase can bring it near another, so each is looked at again
            least = _LEAST_GAP + 1e-15 * abs(phases[j])
            if abs(phases[j] - phases[i % j]) < 0.9 * least:
                phases[j] = phases[i % j] + least


@inline
def _rotated(left: complex, right: complex, cosine: float, sine: complex) -> tuple[complex, complex]:
    return (
        complex(cosine * left.real, cosine * left.imag) - sine.conjugate() * right,
        complex(cosine * right.real, cosine * right.imag) + sine * left,
    )


@routine
def _perturb(states: Any, h: Array, v: Array, phases: Array, work: Array, vectors: Array, dual_phases: Array) -> None:
    """The eigenvectors and eigenvalues of h as duals, from those of its value. h is overwritten."""
    size, nothing = len(states), (zero(), zero())
    for i in range(size):
        for k in range(size):
            total = nothing
            for j in range(size):
                total = _plus_product(total, _get(h, i * size + j), (v[j * size + k].real, v[j * size + k].imag))
            _put(work, i * size + k, total)
    for i in range(size):
        for k in range(i, size):
            total = nothing
            for j in range(size):
                total = _plus_product(total, (v[j * size + i].real, -v[j * size + i].imag), _get(work, j * size + k))
            if i == k:
                store(dual_phases, i, chain(total[0], phases[i], 1.0))
                _put(h, i * size + i, (zero() + 1.0, zero()))
            else:
                inverse = 1.0 / (phases[k] - phases[i])
                real, imaginary = chain(total[0], 0.0, inverse), chain(total[1], 0.0, inverse)
                _put(h, i * size + k, (real, imaginary))
                _put(h, k * size + i, (-1.0 * real, imaginary))
    for i in range(size):
        for k in range(size):
            total = nothing
            for j in range(size):
                total = _plus_product(total, (v[i * size + j].real, v[i * size + j].imag), _get(h, j * size + k))
            _put(vectors, i * size + k, total)


@inline
def _coherence(splitting: Number, lever: float) -> Number:
    """What is left of an oscillation in the mean over a bin, across which its phase changes by 2x = 2 lever splitting.

    It is the exact sin(x) / x where the bins resolve the oscillation. Beyond x = π they cannot, and what the exact
    mean leaves there would only be an alias, so it is tapered away. A splitting of the size of Δm²31 is not averaged,
    as Δm²31 itself is not: a definition's sampling is made for it.
    """
    x, size = lever * value(splitting), abs(value(splitting))
    if abs(x) < 1e-4 or size <= SLOW_SPLITTINGS[0]:
        return zero() + 1.0
    power = min((x / 2.5) ** 6, 100.0)
    taper, sinc = math.exp(-power), math.sin(x) / x
    mean = chain(lever * splitting, sinc * taper, taper * (math.cos(x) - sinc - 6.0 * power * sinc) / x)
    width = SLOW_SPLITTINGS[1] - SLOW_SPLITTINGS[0]
    t = min((size - SLOW_SPLITTINGS[0]) / width, 1.0)
    share = chain(splitting, t * t * (3.0 - 2.0 * t), math.copysign(6.0 * t * (1.0 - t) / width, x))
    return 1.0 + share * (mean - 1.0)


@routine
def _cross_layer(
    states: Any, vectors: Array, turns: Array, heavy: int, is_first: bool, initial: int, wave: Array
) -> None:
    """Carry the amplitudes of one initial flavour through a layer.

    ``wave`` holds the amplitude of each flavour, then the part of it that has always been in the ``heavy`` state, and
    then the amplitude of each of this layer's eigenstates at its end.
    """
    size, nothing = len(states), (zero(), zero())
    fast = nothing
    for state in range(size):
        if is_first:
            total = _conjugate(_get(vectors, initial * size + state))
        else:
            total = nothing
            for flavour in range(size):
                back = _conjugate(_get(vectors, flavour * size + state))
                total = _plus_product(total, back, _get(wave, flavour))
                if state == heavy:
                    fast = _plus_product(fast, back, _get(wave, size + flavour))
        _put(wave, 2 * size + state, _product(_get(turns, state), total))
    if heavy != NONE:
        fast = _get(wave, 2 * size + heavy) if is_first else _product(_get(turns, heavy), fast)
    for flavour in range(size):
        total = nothing
        for state in range(size):
            total = _plus_product(total, _get(vectors, flavour * size + state), _get(wave, 2 * size + state))
        _put(wave, flavour, total)
        if heavy != NONE:
            _put(wave, size + flavour, _product(_get(vectors, flavour * size + heavy), fast))


@routine
def _filtered(
    states: Any, vectors: Array, phases: Array, wave: Array, final: int, width: float, heavy: int, coherence: Number
) -> Number:
    """GLoBES's low-pass filter damps the interference of each two eigenstates. ``width`` is relative to the energy."""
    size, total = len(states), zero()
    for i in range(size):
        one = _product(_get(vectors, final * size + i), _get(wave, 2 * size + i))
        total = total + _overlap(one, one)
        for j in range(i):
            gap = load(phases, i) - load(phases, j)
            exponent = (-0.5 * width * width) * (gap * gap)
            damping = chain(exponent, math.exp(value(exponent)), math.exp(value(exponent)))
            if heavy in (i, j):
                damping = damping * coherence
            other = _product(_get(vectors, final * size + j), _get(wave, 2 * size + j))
            total = total + 2.0 * damping * _overlap(one, other)
    return total


@kernel
def fill_table(
    states: Any, model: Any, averaged: int, flights: Any, x: Array, lanes: Array, added: Array, table: Array
) -> None:
    """H = U diag(m²) U† / 2E + the potential of the matter + ``added``, which is in eV, as [block, node, entry].

    ``model`` holds the indices of the parameters in U, m² and the potential. A node is one layer at one energy of one
    flight. Oscillations with the splitting x[``averaged``] are averaged over each energy's width.
    """
    size, blocks = len(states), len(lanes)
    entries = 2 * size * size * LANES
    masses, matter, h = np.empty((blocks, entries)), np.empty((blocks, entries)), np.empty((blocks, entries))
    work, vectors, turns = np.empty(entries), np.empty((blocks, entries)), np.empty(entries)
    dual_phases, waves = np.empty((blocks, entries)), np.zeros((blocks, 3, 3 * entries))
    a, v, phases = np.empty(2 * size * size, np.complex128), np.empty(size * size, np.complex128), np.empty(size)
    arrays = masses, matter, h, work, vectors, turns, dual_phases, waves, a, v, phases
    _fill(states, model, averaged, flights, x, lanes, added, table, arrays)


@routine
def _fill(
    states: Any,
    model: Any,
    averaged: int,
    flights: Any,
    x: Array,
    lanes: Array,
    added: Array,
    table: Array,
    arrays: Any,
) -> None:
    masses, matter, h, work, vectors, turns, dual_phases, waves, a, v, phases = arrays
    records, energies, energy_widths, lengths, electrons, neutrons = flights
    size, blocks, node = len(states), len(lanes), 0
    for block in range(blocks):
        _fill_terms(x, lanes[block], model, size, work, masses[block], matter[block])
    for flight in records:
        sign, rows, heavy = flight.sign, flight.rows, np.int64(NONE)
        for index in range(flight.end_energy - flight.first_energy):
            energy, baseline = energies[flight.first_energy + index], 0.0
            for layer in range(flight.first_layer, flight.end_layer):
                length = lengths[layer] * KILOMETRE
                baseline, vacuum = baseline + length, length / (2e9 * energy)
                for block in range(blocks):
                    scale = (length * POTENTIAL) * _parameter(x, lanes[block], flight.density, DENSITY)
                    charged = electrons[layer] * scale
                    for entry in range(size * size):
                        mass, coupling = _get(masses[block], entry), _get(matter[block], entry)
                        real = vacuum * mass[0] + sign * (charged * coupling[0])
                        imaginary = (sign * vacuum) * mass[1] + charged * coupling[1]
                        if entry == _STERILE * (size + 1):  # the neutral current, which the other three share
                            real = real + (0.5 * sign * neutrons[layer]) * scale
                        if added.size:
                            term = _get(added[block, node], entry)
                            real, imaginary = real + length * term[0], imaginary + length * term[1]
                        _put(h[block], entry, (real, imaginary))
                        a[entry] = complex(value(real), value(imaginary))
                node += 1
                _diagonalise(states, a, v, phases, index % _FRESH_START > 0)
                if averaged != NONE:
                    heavy = _heaviest(states, v, phases, vacuum * x[averaged])
                for block in range(blocks):
                    _perturb(states, h[block], v, phases, work, vectors[block], dual_phases[block])
                    for state in range(size):
                        sine, cosine = sin_cos(load(dual_phases[block], state))
                        _put(turns, state, (cosine, -1.0 * sine))
                    for initial in range(3):
                        if (
                            max(rows[4 * initial], rows[4 * initial + 1], rows[4 * initial + 2], rows[4 * initial + 3])
                            >= 0
                        ):
                            is_first = layer == flight.first_layer
                            _cross_layer(states, vectors[block], turns, heavy, is_first, initial, waves[block, initial])
            lever = baseline * energy_widths[flight.first_energy + index] / (4e9 * energy * energy)
            for block in range(blocks):
                coherence = _coherence(_parameter(x, lanes[block], averaged, averaged), lever)
                for initial in range(3):
                    wave, active, is_summed = waves[block, initial], zero(), rows[4 * initial + ACTIVE] != NONE
                    for final in range(3):
                        row = rows[4 * initial + final]
                        if row == NONE and not is_summed:
                            continue
                        if flight.filter_width > 0.0:
                            width = flight.filter_width / energy
                            chance = _filtered(
                                states, vectors[block], dual_phases[block], wave, final, width, heavy, coherence
                            )
                        else:
                            whole, fast = _get(wave, final), _get(wave, size + final)
                            beat = _overlap((whole[0] - fast[0], whole[1] - fast[1]), fast)
                            chance = _overlap(whole, whole) + 2.0 * (coherence - 1.0) * beat
                        active = active + chance
                        if row != NONE:
                            store(table[block], row + index, chance)
                    if is_summed:
                        store(table[block], rows[4 * initial + ACTIVE] + index, active)


@inline
def _heaviest(states: Any, v: Array, phases: Array, phase: float) -> int:
    """The eigenstate that continues the fourth mass state, whose phase in vacuum is given.

    Where that phase stands out, it is the state that is nearest to it. Otherwise it is the most sterile one.
    """
    size, nearest, most_sterile, others = len(states), 0, 0, 0.0
    for state in range(1, size):
        if abs(phases[state] - phase) < abs(phases[nearest] - phase):
            nearest = state
        one, best = v[(size - 1) * size + state], v[(size - 1) * size + most_sterile]
        if one.real**2 + one.imag**2 > best.real**2 + best.imag**2:
            most_sterile = state
    for state in range(size):
        others = max(others, 0.0 if state == nearest else abs(phases[state]))
    return nearest if abs(phase) > 2.0 * others else most_sterile
