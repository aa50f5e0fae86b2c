"""Selections that are functions of simulated events, and making a user's response again."""

from dataclasses import replace

import awkward as ak
import numpy as np
import pytest

import nuosc_dnn as nd

pytestmark = pytest.mark.filterwarnings("ignore::nuosc_dnn.NuoscWarning")


def has_electron(seen):
    return (seen.lepton.count > 0) & ~seen.is_muon


@pytest.fixture(scope="module")
def events():
    """The shipped events, of which every third has lost its lepton and become a neutral current."""
    charged = nd.read_events()
    some = charged[::3]
    neutral = replace(some, charged_current=~some.charged_current, particles=ak.to_packed(some.particles[:, 1:]))
    return nd.Events.concatenate([charged[1::3], neutral])


def efficiency(response, name):
    edges = np.array([2.0, 4.0])
    return response.kernels[name].on_grid(edges, np.array([0, 100.0])).probabilities.sum()


def test_neutral_currents_pass_for_signal_at_the_detectors_rate(events):
    samples = {"nue*": {"select": has_electron, "reco_energy": lambda seen: seen.visible_energy}}

    def passing(share):
        confusion = {"photon_as_electron": share, "pion_as_muon": 0}
        made = nd.response(
            "selection", samples=samples, events=events, detector=nd.Detector(base="realistic", confusion=confusion)
        )
        return efficiency(made, "nue*:nue"), efficiency(made, "nue*:nc")

    (signal, never), (_, always) = passing(0), passing(1)
    neutral = events[~events.charged_current & (events.neutrino > 0) & (events.energy > 2) & (events.energy < 4)]
    assert signal > 0.98
    assert never < 0.01
    assert always == pytest.approx(ak.mean(ak.any(neutral.particles.pdg == 111, axis=1)), abs=0.06)


def test_a_detector_that_knows_the_flavour_is_refused():
    with pytest.raises(nd.InputError, match="would see the true flavour"):
        nd.response_from_selection({"nue*": {"select": has_electron, "reco_energy": "calorimetric"}}, detector="paper")


def test_a_function_is_scanned(dune, events):
    def above(events, least):
        electrons = {
            "select": lambda seen: has_electron(seen) & (seen.lepton.energy > least),
            "reco_energy": "calorimetric",
        }
        return nd.response("selection", samples={"nue*": electrons}, events=events)

    scan = nd.scan_cut(dune, above, {"least": [0.5, 3]}, events=events, figures=["mass_ordering"])
    assert scan.best == {"least": 0.5}


def test_a_users_function_follows_the_detector_and_a_formula_does_not(dune):
    mine = nd.response("function", estimator=lambda seen: seen.visible_energy, detector=nd.Detector.paper())
    responses = {"mine": mine, "formula": nd.response("gaussian", resolution=0.1)}
    scan = nd.scan_detector("proton.threshold", [0.03, 0.3], dune, responses, figures=["mass_ordering"])
    (low, high), (first, second) = (scan.gains[name]["mass_ordering"] for name in responses)
    assert low.gain > high.gain + 0.01
    assert (first, scan.fixed) == (second, ["formula"])


def test_mock_data_take_a_users_function_and_a_formula(dune, tmp_path):
    mine = nd.response("function", estimator=lambda seen: seen.visible_energy)
    assert nd.mock_data(dune, mine, proton_energy_moved=0.3, points=1).shift["dm31"][0] < -1e-6
    (config := tmp_path / "fit.yaml").write_text(
        "responses: {fit: {plugin: gaussian, resolution: 0.1}, nature: {plugin: gaussian, resolution: 0.1, bias: 0.02}}"
    )
    shift = nd.mock_data(config, "fit", ["nature"], points=1).shift["dm31"][0]
    assert 0.005 < shift / dune.truth.dm31 < 0.025
    with pytest.raises(nd.InputError, match="not made from generator events"):
        nd.mock_data(dune, replace(mine, kernels={"nue": mine.kernels["nue"]}), proton_energy_moved=0.3)
