import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import expm
from scipy.sparse import csr_array

import nuosc_dnn as nd
from nuosc_dnn.oscillation.cells import Averaging, Trajectory, TrueCells
from nuosc_dnn.oscillation.probabilities import tabulated
from nuosc_dnn.oscillation.table import TableRows

POTENTIAL, KM = 7.63247e-14 * 0.5, 1 / 1.97327e-10


def rotation(size, i, j, angle, phase=0.0):
    matrix = np.eye(size, dtype=complex)
    matrix[i, i] = matrix[j, j] = np.cos(angle)
    matrix[i, j], matrix[j, i] = np.sin(angle) * np.exp(-1j * phase), -np.sin(angle) * np.exp(1j * phase)
    return matrix


def hamiltonian(p, energy, density, sign):
    """In eV, from the conventions in the manual."""
    size = 4 if "dm41" in p else 3
    u = (
        rotation(size, 1, 2, p["theta23"])
        @ rotation(size, 0, 2, p["theta13"], p["delta_cp"])
        @ rotation(size, 0, 1, p["theta12"])
    )
    matter = np.diag([1, 0, 0, 0.5][:size]).astype(complex)
    if size == 4:
        u = (
            rotation(4, 2, 3, p["theta34"])
            @ rotation(4, 1, 3, p["theta24"], p["delta24"])
            @ rotation(4, 0, 3, p["theta14"], p["delta14"])
            @ u
        )
    else:
        for (i, j), name in {(0, 1): "emu", (0, 2): "etau", (1, 2): "mutau"}.items():
            matter[i, j] = p[f"eps_{name}"] * np.exp(1j * p[f"phi_{name}"])
        matter += np.triu(matter, 1).conj().T + np.diag([p["eps_ee"], p["eps_mumu"], p["eps_tautau"]])
    vacuum = u @ np.diag([0, p["dm21"], p["dm31"], p.get("dm41")][:size]) @ u.conj().T / (2e9 * energy)
    whole = vacuum + sign * POTENTIAL * density * matter
    return whole if sign > 0 else whole.conj()


def or_zero(values):
    return st.just(0.0) | values


angle, phase, coupling = or_zero(st.floats(0, np.pi / 2)), st.floats(-np.pi, np.pi), or_zero(st.floats(-3, 3))
standard = st.builds(nd.Parameters, angle, angle, angle, phase, or_zero(st.floats(0, 2e-4)), st.floats(-5e-3, 5e-3))
KINDS = {"eps": coupling, "phi": phase, "del": phase, "the": angle, "dm4": or_zero(st.floats(-0.01, 10))}
layers = st.lists(st.tuples(st.floats(0, 3000), or_zero(st.floats(0, 13))), min_size=1, max_size=3)


def drawn(data, model):
    own = {each.name: data.draw(KINDS[each.name[:3]]) for each in nd.physics(model).own_parameters}
    return data.draw(standard).under(model, **own)


@pytest.mark.parametrize("model", ["nsi", "sterile"])
@given(st.data(), st.floats(0.2, 100), layers, st.sampled_from([1, -1]))
def test_probabilities_agree_with_a_matrix_exponential(model, data, energy, path, sign):
    p, evolution = drawn(data, model), np.eye(4 if model == "sterile" else 3)
    for length, density in path:
        evolution = expm(-1j * hamiltonian(p.as_dict(), energy, density, sign) * length * KM) @ evolution
    ours = nd.probabilities(p, energy, *zip(*path, strict=True), antineutrino=sign < 0)
    np.testing.assert_allclose(ours, np.abs(evolution.T[:3, :3]) ** 2, atol=1e-9, rtol=0)


@pytest.mark.parametrize("model", ["nsi", "sterile"])
@given(st.data(), st.floats(0.01, 10), st.sampled_from([1, -1]))
def test_the_filter_damps_each_interference_term(model, data, energy, sign):
    p = drawn(data, model)
    phases, states = np.linalg.eigh(hamiltonian(p.as_dict(), energy, 2.7, sign) * 80 * KM)
    gaps = phases[:, None] - phases
    damped = np.exp(-1j * gaps - 0.5 * (gaps * 0.02 / energy) ** 2)
    exact = np.einsum("bi,ai,bj,aj,ij->ab", states, states.conj(), states.conj(), states, damped).real
    ours = nd.probabilities(p, energy, 80, 2.7, antineutrino=sign < 0, filter_width=0.02)
    np.testing.assert_allclose(ours, exact[:3, :3], atol=1e-9, rtol=0)


@pytest.mark.parametrize(
    ("model", "own"), [("nsi", {}), ("sterile", {}), ("sterile", {"dm41": 2.5e-3}), ("sterile", {"dm41": 30})], ids=str
)
def test_each_model_reduces_to_the_standard_one(dune, model, own):
    for ours, theirs in zip(
        *(nd.rates(each).detectors[0].rules for each in (dune.with_physics(model, **own), dune)), strict=True
    ):
        np.testing.assert_allclose(
            [ours.signal, ours.background], [theirs.signal, theirs.background], rtol=1e-8, atol=1e-9
        )


def test_a_users_hamiltonian_gives_what_the_built_in_one_does():
    def term(p, energy, potential, antineutrino):
        coupling = p["x"] * np.exp(-1j if antineutrino else 1j)
        return (
            (-1 if antineutrino else 1) * potential * np.array([[0, coupling, 0], [np.conj(coupling), 0, 0], [0, 0, 0]])
        )

    own = nd.Parameters().under(nd.Physics.from_hamiltonian("own", [nd.Parameter("x")], term), x=0.2)
    built_in = nd.Parameters().under("nsi", eps_emu=0.2, phi_emu=1)
    for antineutrino in (False, True):
        ours, theirs = (
            nd.probabilities(p, [1, 3], [500, 900], [2, 4], antineutrino=antineutrino) for p in (own, built_in)
        )
        np.testing.assert_allclose(ours, theirs, atol=1e-12)


@pytest.mark.parametrize(("matrix", "hint"), [(np.diag([0, 0, -1e-13j]), "Hermitian"), (np.eye(2), "3 × 3")])
def test_a_hamiltonian_that_cannot_be_one_is_refused(matrix, hint):
    model = nd.Physics.from_hamiltonian("bad", [], lambda *_: matrix)
    with pytest.raises(nd.InputError, match=hint):
        nd.probabilities(nd.Parameters().under(model), 1, 1000)


def test_a_parameter_of_another_model_names_that_model(dune):
    with pytest.raises(nd.InputError, match="model nsi"):
        dune.with_truth(eps_emu=0.1)


def test_an_installed_package_offers_a_model_by_name(nuosc, tmp_path, monkeypatch):
    (tmp_path / "my_models.py").write_text(
        "import nuosc_dnn as nd, numpy as np\n"
        "def term(p, energy, potential, antineutrino):\n"
        "    return (-1 if antineutrino else 1) * potential * np.diag([p['x'], 0, 0])\n"
        "model = nd.Physics.from_hamiltonian('mine', [nd.Parameter('x')], term)\n"
    )
    (record := tmp_path / "my_models-1.dist-info").mkdir()
    (record / "METADATA").write_text("Name: my_models\nVersion: 1\n")
    (record / "entry_points.txt").write_text("[nuosc_dnn.physics]\nmine = my_models:model\n")
    monkeypatch.syspath_prepend(tmp_path)
    own, built_in = (
        nuosc("chi2", "--physics", *each).out.splitlines()[0]
        for each in (["mine", "--at", "x=0.5"], ["nsi", "--at", "eps_ee=0.5"])
    )
    assert own == built_in != "χ² = 0.0000"


@pytest.mark.parametrize("model", ["standard", "nsi"])
def test_a_cell_is_the_mean_over_its_energies_and_its_paths(model):
    paths = tuple(
        Trajectory(np.array([length, 500.0]), np.array([3.0, 9]), np.array([0.5, 0.4]))
        for length in (1e3, 2e3, 3e3, 4e3)
    )
    weights = csr_array(np.kron(np.eye(2), np.tile(np.repeat(np.eye(2), 2, axis=1), 2)) / 4)
    averaging = Averaging((np.array([1.25, 1.75, 2.5, 3.5]),) * 4, (np.array([0.5, 0.5, 1, 1]),) * 4, weights)
    cells, rows = TrueCells(np.array([1.0, 2, 4]), paths, averaging=averaging), TableRows()
    p = nd.Parameters().under(model)
    rows.first(cells, len(p.physics.names), -1, 1, 0)
    points = [
        nd.probabilities(nd.Parameters(), [1.25, 1.75, 2.5, 3.5], path.lengths, [3, 7.2], antineutrino=True)
        for path in paths
    ]
    mean = np.array(points)[..., 1, 0].reshape(2, 2, 2, 2).mean(axis=(1, 3))
    np.testing.assert_allclose(tabulated(p, rows.flights())[:4], mean.ravel(), atol=1e-10)
