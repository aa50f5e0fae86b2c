import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import expm

from nuosc_dnn import InputError, Parameters, probabilities
from nuosc_dnn.oscillation.cells import Trajectory
from nuosc_dnn.oscillation.physics import STANDARD
from nuosc_dnn.oscillation.table import one_flight


def hamiltonian(p, energy, density, sign):
    """In 1/km, from the PDG's mixing matrix."""
    (s12, s13, s23), (c12, c13, c23) = (f([p.theta12, p.theta13, p.theta23]) for f in (np.sin, np.cos))
    phase = np.exp(1j * sign * p.delta_cp)
    u = (
        np.array([[1, 0, 0], [0, c23, s23], [0, -s23, c23]])
        @ np.array([[c13, 0, s13 / phase], [0, 1, 0], [-s13 * phase, 0, c13]])
        @ np.array([[c12, s12, 0], [-s12, c12, 0], [0, 0, 1]])
    )
    vacuum = u @ np.diag([0, p.dm21, p.dm31]) @ u.conj().T / (2e9 * energy)
    return (vacuum + np.diag([sign * 7.63247e-14 * 0.5 * density, 0, 0])) / 1.97327e-10


def by_exponential(p, energy, lengths, densities, sign):
    s = np.eye(3)
    for length, density in zip(lengths, densities, strict=True):
        s = expm(-1j * hamiltonian(p, energy, density, sign) * length) @ s
    return np.abs(s.T) ** 2


def or_zero(values):
    return st.just(0.0) | values


angles = or_zero(st.floats(0, np.pi / 2))
parameters = st.builds(
    Parameters, angles, angles, angles, st.floats(-np.pi, np.pi), or_zero(st.floats(0, 2e-4)), st.floats(-5e-3, 5e-3)
)
layers = st.lists(st.tuples(st.floats(0, 6000), or_zero(st.floats(0, 13))), min_size=1, max_size=4)


@given(parameters, st.floats(0.005, 100), layers, st.sampled_from([1, -1]))
def test_any_parameters_and_layers_agree_with_a_matrix_exponential(p, energy, path, sign):
    lengths, densities = zip(*path, strict=True)
    ours = probabilities(p, energy, lengths, densities, antineutrino=sign < 0)
    np.testing.assert_allclose(ours, by_exponential(p, energy, lengths, densities, sign), atol=1e-9, rtol=0)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    "changes", [{}, {"dm31": -2.45e-3}, {"theta13": 0}, {"dm21": 0}, {"theta13": 0, "dm21": 0}, {"dm21": 0, "dm31": 0}]
)
@pytest.mark.parametrize("density", [0, 2.848])
def test_dune_energies_are_exact_and_unitary(sign, changes, density):
    p = Parameters(delta_cp=0.7, **changes)
    level_crossing = 2.525e-3 / (2e9 * 7.63247e-14 * 0.5 * 2.848)
    energies = np.append(np.geomspace(0.05, 110, 40), level_crossing)
    ours = probabilities(p, energies, 1284.9, density, antineutrino=sign < 0)
    exact = [by_exponential(p, energy, [1284.9], [density], sign) for energy in energies]
    np.testing.assert_allclose(ours, exact, atol=1e-11, rtol=0)
    np.testing.assert_allclose([ours.sum(axis=1), ours.sum(axis=2)], 1, atol=1e-12)


@given(parameters, st.floats(0.002, 10), st.sampled_from([1, -1]))
def test_filter_damps_each_interference_term(p, energy, sign):
    phases, states = np.linalg.eigh(hamiltonian(p, energy, 2.7, sign) * 800)
    gaps = phases[:, None] - phases
    damped = np.exp(-1j * gaps - 0.5 * (gaps * 0.02 / energy) ** 2)
    exact = np.einsum("bi,ai,bj,aj,ij->ab", states, states.conj(), states.conj(), states, damped).real
    ours = probabilities(p, energy, 800, 2.7, antineutrino=sign < 0, filter_width=0.02)
    np.testing.assert_allclose(ours, exact, atol=1e-9, rtol=0)


@pytest.mark.parametrize("arguments", [(0.0, 1300), (np.nan, 1300), (1.0, -5), (1.0, 1300, np.nan)])
def test_unphysical_paths_are_refused(arguments):
    with pytest.raises(InputError):
        probabilities(Parameters(), *arguments)


@pytest.mark.parametrize("sign", [1.0, -1.0])
@pytest.mark.parametrize("changes", [{}, {"dm31": -2.45e-3}, {"theta13": 0}, {"dm21": 0}, {"theta13": 0, "dm21": 0}])
@pytest.mark.parametrize("density_scale", [0, 1])
def test_one_layer_and_its_two_halves_give_the_same_derivatives(sign, changes, density_scale):
    def filled(*lengths):
        path = Trajectory(np.array(lengths), np.full(len(lengths), 2.8))
        table, fill = STANDARD.table(one_flight(np.geomspace(0.05, 110, 75), path, sign, 0.0, 6), [], 7)
        table.point[:] = *Parameters(delta_cp=0.7, **changes).as_array(), density_scale
        fill()
        return table.values * [1, *(each.step for each in STANDARD.parameters), 1]

    np.testing.assert_allclose(filled(1300.0), filled(650.0, 650.0), atol=1e-8, rtol=0)
