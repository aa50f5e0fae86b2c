from dataclasses import replace

import numpy as np
import pytest
from scipy.linalg import expm

import nuosc_dnn as nd
from nuosc_dnn.oscillation.averaging import averaged_cells
from nuosc_dnn.oscillation.probabilities import tabulated
from nuosc_dnn.oscillation.table import TableRows, one_flight

TRUTH = nd.Parameters().updated({"delta_cp": 1.1})
EARTH = nd.Earth.prem()


def by_exponentials(energy, path, sign):
    def rotation(i, j, angle, phase=0.0):
        matrix = np.eye(3, dtype=complex)
        matrix[i, i] = matrix[j, j] = np.cos(angle)
        matrix[i, j], matrix[j, i] = np.sin(angle) * np.exp(-1j * phase), -np.sin(angle) * np.exp(1j * phase)
        return matrix

    p, amplitude = TRUTH, np.eye(3)
    mixing = rotation(1, 2, p.theta23) @ rotation(0, 2, p.theta13, sign * p.delta_cp) @ rotation(0, 1, p.theta12)
    vacuum = mixing @ np.diag([0, p.dm21, p.dm31]) @ mixing.conj().T / (2e9 * energy)
    for length, electrons in zip(path.lengths, path.densities * path.electron_fractions, strict=True):
        hamiltonian = vacuum + np.diag([sign * 7.63247e-14 * electrons, 0, 0])
        amplitude = expm(-1j * hamiltonian * length / 1.97327e-10) @ amplitude
    return np.abs(amplitude.T) ** 2


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("physics", ["standard", "nsi"])
def test_probabilities_are_those_of_matrix_exponentials(sign, physics):
    energies, cosines = np.geomspace(0.1, 100, 70), [-1, -0.9, -0.5, -0.02, 0, 0.7]
    found = nd.oscillogram(TRUTH.under(nd.physics(physics)), energies, cosines, antineutrino=sign < 0)
    expected = [[by_exponentials(each, EARTH.trajectory(cosine), sign) for each in energies[::5]] for cosine in cosines]
    assert np.abs(found[:, ::5] - expected).max() < 1e-9


def test_the_earth_has_its_mass_and_its_chords():
    mass = 4 / 3 * np.pi * np.diff(EARTH.radii**3, prepend=0) @ EARTH.densities * 1e12
    assert mass == pytest.approx(5.972e24, rel=1e-3)
    cosines = np.linspace(-1, 1, 21)
    lengths = np.sqrt(6386**2 - 6371**2 * (1 - cosines**2)) - 6371 * cosines
    assert [EARTH.trajectory(each).length for each in cosines] == pytest.approx(lengths)


def test_merged_layers_keep_the_probabilities():
    energies, exact, merged = np.geomspace(0.3, 20, 50), EARTH.trajectory(-0.9), EARTH.trajectory(-0.9, 0.02)
    found = [tabulated(TRUTH, one_flight(energies, path, 1.0, 0.0, 6)) for path in (exact, merged)]
    assert len(merged.lengths) < len(exact.lengths) / 2
    assert np.abs(found[0] - found[1]).max() < 0.02


@pytest.mark.parametrize("dm31", [2.5e-3, -3.3e-3])
@pytest.mark.parametrize("center", [0.4, 1.0, 5.0])
def test_the_cells_give_the_integral_however_fast_the_oscillation(dm31, center):
    truth, edges, logs = replace(TRUTH, dm31=dm31), np.geomspace(0.2, 20, 51), np.linspace(*np.log([0.2, 20]), 20001)
    energies = np.exp(logs[1::2])
    events = np.exp(-((np.log(energies / center) / 0.15) ** 2) / 2)
    exact = np.average(nd.oscillogram(truth, energies, -0.7)[0, :, 1, 1], weights=events)
    rows = TableRows()
    rows.first(averaged_cells(edges, [[EARTH.trajectory(-0.7)]]), 6, 1, 1, 1)
    found = np.average(tabulated(truth, rows.flights())[:50], weights=events.reshape(50, -1).sum(axis=1))
    assert found == pytest.approx(exact, abs=3e-3)


def test_shells_are_read_as_people_save_them(tmp_path):
    (tmp_path / "earth.csv").write_text("\ufeffMy Earth\nradius;density\n\n6371;4.5\n3480;11.5 # core\n0;11.5\n")
    earth = nd.Earth.read(tmp_path / "earth.csv")
    assert (earth.radii.tolist(), earth.densities.tolist()) == ([3480, 6371], [11.5, 4.5])
    for text, cause in (
        ("n/a 13\n6371 4", "n/a"),
        ("3480e3 11\n6371e3 4", "in km"),
        ("6371 5500", "g/cm³"),
        ("6371", "every row"),
    ):
        (tmp_path / "earth.csv").write_text(text)
        with pytest.raises(nd.InputError, match=cause):
            nd.Earth.read(tmp_path / "earth.csv")
