"""The uncertainty that generators give a response, and the near detector that comes with it."""

from pathlib import Path

import numpy as np
import pytest

import nuosc_dnn as nd

pytestmark = pytest.mark.filterwarnings("ignore::nuosc_dnn.NuoscWarning")

SHIPPED = Path(nd.__file__).parent / "data" / "events"


def sizes(response):
    return {each.name: each.size for each in response.uncertainty.differences}


def width(experiment, name):
    return nd.compare(experiment, {"same": experiment}, figures=[name]).gains["same"][name].value


@pytest.fixture(scope="module")
def calorimetric():
    return nd.response("calorimetric")


@pytest.fixture(scope="module")
def halves():
    events = nd.read_events()
    return events[np.arange(len(events)) % 2 == 0], events[np.arange(len(events)) % 2 == 1]


def test_sampling_noise_is_no_difference_between_generators(halves):
    classed = nd.response("calorimetric_classes", events=halves[0])
    found = sizes(nd.with_other_generators(classed, [halves[1]]))
    assert found == sizes(nd.with_other_generators(classed, [halves[0]]))
    assert not any("share" in name for name in found)
    assert any("share" in name for name in sizes(classed))


def test_a_known_difference_of_the_energy_scale_sets_its_prior(halves):
    def reading(events):
        return nd.response_from_estimator(lambda seen: seen.visible_energy, events)

    lossy = nd.move_proton_energy_to_neutrons(halves[1], 0.8)
    medians = []
    for events in (halves[0], lossy):
        ratios = nd.observe(events).visible_energy / events.energy
        ranges = ((events.energy > low) & (events.energy < 2 * low) for low in (0.5, 1, 2, 4))
        medians.append(np.mean([np.log(np.median(ratios[each])) for each in ranges]))
    found = sizes(nd.with_other_generators(reading(halves[0]), [lossy]))
    assert found["scale"] == pytest.approx(1.5 * (medians[0] - medians[1]), rel=0.3)
    assert found["scale"] > 0.04


def test_the_uncertainty_is_stored_with_the_response(calorimetric, tmp_path):
    nd.save_response(calorimetric, tmp_path / "response.npz")
    assert nd.load_response(tmp_path / "response.npz").uncertainty.differences == calorimetric.uncertainty.differences


def test_a_free_spectrum_lets_the_prior_of_the_energy_scale_matter_and_a_near_detector_helps(dune):
    loose = dune.with_systematic("spectrum", 0.3)
    tight, wide = (loose.with_systematic("energy_scale", error) for error in (0.005, 0.5))
    assert width(wide, "dm31") > 1.25 * width(tight, "dm31") > 1.25 * width(dune, "dm31")
    assert width(wide.with_near_detector(), "dm31") < 0.9 * width(wide, "dm31")


def test_no_bin_of_a_near_detector_is_known_better_than_its_floor(dune):
    """The near detector alone could otherwise fix the spectrum entirely, since it has millions of events."""
    loose = dune.with_systematic("spectrum", 0.2)
    errors = [width(loose.with_near_detector(floor=floor), "theta23") for floor in (0.001, 0.02, 0.9)]
    assert errors == sorted(errors)
    assert errors[0] < 1.15 * width(dune, "theta23")
    assert errors[2] == pytest.approx(width(loose, "theta23"), rel=0.03)


def test_a_config_gives_a_near_detector_its_own_definition(dune, tmp_path):
    config = tmp_path / "fit.yaml"
    config.write_text("near_detector: {definition: {file: dune, distance: 0.574, exposure_scale: 0.002}, floor: 0.03}")
    far, near = nd.rates(nd.load_experiment(config)).detectors
    assert near.rules[2].signal.sum() > 1000 * far.rules[2].signal.sum()


def test_the_breakdown_is_what_a_fit_without_the_uncertainty_gives(dune):
    added = dune.with_systematic("energy_scale", 0.02).with_systematic("spectrum", 0.05)
    found = nd.compare(dune, {"added": added}, figures=["dm31"]).gains["added"]["dm31"]
    without_spectrum = width(dune.with_systematic("energy_scale", 0.02), "dm31")
    assert found.value_without["flux × cross section"] == pytest.approx(without_spectrum, rel=0.02)
    assert without_spectrum < 0.9 * found.value


@pytest.mark.filterwarnings("ignore::globes_bridge.AedlWarning")
def test_the_noise_of_the_tdrs_matrices_does_not_measure_their_uncertainty(shared, calorimetric):
    """Calorimetry is as sharp as the TDR, so the same uncertainty must cost the two about the same."""
    tdr = nd.load_experiment(shared / "aedl/dune-tdr/DUNE_GLoBES.glb")
    for each in nd.compare(tdr, {"cal": calorimetric}, figures=["non_maximal", "dm31"]).gains["cal"].values():
        assert each.gain == pytest.approx(each.gain_without_class_systematics, abs=0.35)


def test_the_export_says_that_it_leaves_the_uncertainty_out(dune, calorimetric, tmp_path):
    swapped = dune.with_response(calorimetric)
    file = nd.write_aedl(swapped, tmp_path / "out")
    assert "written as known" in file.read_text(encoding="utf-8")
    at = {"delta_cp": 0}
    assert nd.chi2(nd.load_experiment(file), at).chi2 == pytest.approx(
        nd.chi2(swapped.with_known_response(), at).chi2, rel=1e-4
    )


def test_a_generator_that_did_not_size_the_uncertainty_shifts_little_and_a_known_response_much(dune, calorimetric):
    gibuu, genie = SHIPPED / "gibuu_*.root", SHIPPED / "genie_*.root"
    covered = nd.mock_data(dune, calorimetric, gibuu, other_generators=[genie], points=3)
    exposed = nd.mock_data(dune, calorimetric, gibuu, known_response=True, points=3)
    assert max(np.abs(shifts).max() for shifts in covered.shift_sigma.values()) < 1.3
    assert np.abs(exposed.shift_sigma["dm31"]).min() > 3


def test_a_fit_says_when_its_model_cannot_describe_the_data(dune, toy):
    assert "DOES NOT DESCRIBE" in str(nd.mock_data(dune, toy(), toy(scale=0.85), points=2))
    assert "DOES NOT DESCRIBE" not in str(nd.mock_data(dune, toy(), toy(scale=0.995), points=2))
