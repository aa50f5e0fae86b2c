from dataclasses import replace

import awkward as ak
import numpy as np
import pytest
from matplotlib.figure import Figure

import nuosc_dnn as nd


@pytest.fixture(scope="module")
def dune():
    return nd.load_experiment()


def test_correlations_are_those_of_numpy(numu):
    weight = np.random.default_rng(0).exponential(size=4000)
    events = replace(numu[:4000], weight=weight)
    particles = ak.values_astype(events.particles, float)
    size = np.sqrt(particles.px**2 + particles.py**2 + particles.pz**2)
    neutron, proton = particles.pdg == 2112, particles.pdg == 2212
    kept = (ak.any(neutron, axis=1) & ak.any(proton, axis=1)).to_numpy()
    protons = np.array([ak.sum(particles[axis][proton], axis=1)[kept] for axis in ("px", "py", "pz")])
    columns = {
        "Eν": events.energy[kept],
        "Kn": ak.sum(np.hypot(size[neutron], 0.939565) - 0.939565, axis=1)[kept],
        "cos θℓ": (particles.pz / size)[kept, 0],
        "cos θp": protons[2] / np.linalg.norm(protons, axis=0),
    }
    covariance = np.cov(np.array(list(columns.values())), aweights=weight[kept])
    result = nd.correlations(events)
    places = [result.quantities.index(name) for name in columns]
    assert result.events == kept.sum()
    expected = covariance / np.sqrt(np.outer(*[np.diag(covariance)] * 2))
    assert result.coefficients[np.ix_(places, places)] == pytest.approx(expected, abs=1e-4)


def test_distributions_of_a_users_estimator_are_those_of_numpy(numu):
    result = nd.energy_distributions(numu, {"mine": lambda seen: 1.1 * seen.visible_energy}, [(1, 1.5), (500, 600)])
    found, empty = result.estimators["mine"]
    inside = numu[(numu.energy >= 1) & (numu.energy < 1.5)]
    estimated = 1.1 * nd.observe(inside).visible_energy
    counts = np.histogram(estimated, found.edges)[0]
    assert found.density * np.diff(found.edges) == pytest.approx(counts / len(inside))
    assert found.bias[0] == pytest.approx(np.mean(estimated / inside.energy) - 1, abs=1e-6)
    assert found.low_tail[0] == pytest.approx(np.mean(estimated < 0.8 * inside.energy))
    assert empty.events == 0
    assert len(nd.plots.distribution_panels(result, Figure()).axes) == 2


def test_a_gaussian_matrix_reads_back_as_its_own_resolution(dune, numu):
    smeared = dune.with_response(nd.response("gaussian", resolution=0.2, bias=-0.1))
    evaluation = nd.evaluate(numu[:2000], "calorimetric", bins=[2, 3, 4])
    matrix = nd.resolutions({"calorimetry": evaluation}, {"smeared": smeared}).matrices["smeared"]
    assert matrix.resolution == pytest.approx([0.2, 0.2], abs=0.005)
    assert matrix.bias == pytest.approx([-0.1, -0.1], abs=0.005)


def test_spectra_find_the_rule_and_add_up_classes(dune, shipped):
    plain, classed = (nd.response("calorimetric", events=shipped[::4], classes=each) for each in (False, True))
    experiments = {"own": dune, "plain": dune.with_response(plain), "classed": dune.with_response(classed)}
    spectra = nd.event_spectra(experiments).spectra
    rule = next(each for each in nd.rates(dune).detectors[0].rules if each.name == "numu_dis")
    assert spectra["own"].signal == pytest.approx(rule.signal[slice(*rule.window)])
    assert spectra["classed"].signal == pytest.approx(spectra["plain"].signal, rel=0.02, abs=0.5)
    assert spectra["classed"].background == pytest.approx(spectra["own"].background)
    assert nd.event_spectra({"own": dune}, "nuebar").spectra["own"].rule == "nuebar_app"


def test_the_baseline_with_the_gained_exposure_matches_the_response(dune):
    sharp = nd.response("gaussian", resolution=0.1)
    case = "cp_violation", {"delta_cp": "-45deg"}
    (panel,) = nd.exposure_curves({"DUNE": dune}, {"sharp": sharp}, [case], [dune.exposure]).panels
    longer = dune.with_truth(delta_cp="-45deg").scaled(1 + panel.gains["sharp"].gain)
    reached = nd.against_exposure(longer, ["cp_violation"], scales=[1]).values["cp_violation"]
    assert panel.setting == "δCP = −45°"
    assert panel.gains["sharp"].gain > 0.02
    assert panel.scans["sharp"].values["cp_violation"] == pytest.approx(reached, rel=2e-3)
