import json
import warnings
from dataclasses import replace

import awkward as ak
import numpy as np
import pytest

from nuosc_dnn.core.errors import InputError, NuoscWarning
from nuosc_dnn.detector.detector import Detector
from nuosc_dnn.detector.observe import observe
from nuosc_dnn.events.source import read_events
from nuosc_dnn.reco.evaluation import Evaluation, evaluate
from nuosc_dnn.reco.pipeline import Reconstruction
from nuosc_dnn.reco.spread import Spread


@pytest.fixture(scope="module")
def sample():
    return read_events()[::10]


def test_figures_are_those_of_numpy_with_weights(sample):
    weight = np.random.default_rng(0).exponential(size=len(sample))
    result = evaluate(replace(sample, weight=weight), "calorimetric", bins=[1, 4])
    inside = (sample.energy >= 1) & (sample.energy < 4)
    residual, weight = (observe(sample).visible_energy / sample.energy - 1)[inside], weight[inside]
    low, high = np.quantile(residual, [0.16, 0.84], weights=weight, method="inverted_cdf")
    assert result.events == [inside.sum()]
    assert result.bias == pytest.approx([np.average(residual, weights=weight)])
    assert result.resolution == pytest.approx([np.sqrt(np.cov(residual, aweights=weight, ddof=0))])
    assert result.half_width_68 == pytest.approx([(high - low) / 2], rel=3e-3)


def test_errors_match_the_scatter_of_repeated_samples_with_negative_weights():
    random, repeats, size = np.random.default_rng(0), 300, 1000
    spread = Spread(repeats)
    weight = random.choice([2.0, 1.0, -0.5], repeats * size)
    spread.fill(np.arange(repeats * size) % repeats, random.laplace(-0.1, 0.1, repeats * size), weight)
    truths = -0.1, 0.1 * np.sqrt(2), -0.1 * np.log(0.32)
    for (value, error), truth in zip((spread.mean(), spread.deviation(), spread.half_width_68()), truths, strict=True):
        assert value.mean() == pytest.approx(truth, rel=0.02)
        assert error.mean() == pytest.approx(value.std(), rel=0.15)


def test_the_command_gives_null_for_an_empty_bin(nuosc, tmp_path):
    run = nuosc("evaluate", "--model", "calorimetric", "--atmospheric", "--bins", "1,2,50,60", "--json")
    result = json.loads(run.out)
    for key in "resolution", "half_width_68", "bias", "angle_68":
        assert [value is None for value in result[key]] == [False, False, True]
    assert np.degrees(result["angle_68"][0]) == pytest.approx(19, abs=3)
    (tmp_path / "saved.json").write_text(run.out)
    assert "50–60" in str(Evaluation.load(tmp_path / "saved.json"))


@pytest.mark.parametrize(
    ("option", "value", "message"),
    [
        ("--bins", "2,1", "rising edges"),
        ("--bins", "500,1000", "Bins are in GeV"),
        ("--model", "calorimetry", "Did you mean 'calorimetric'"),
        ("--neutrons", "energies", "Did you mean 'energy'"),
        ("--detector", "absent.yaml", "absent.yaml"),
    ],
)
def test_bad_options_get_one_message(nuosc, option, value, message):
    run = nuosc("evaluate", option, value)
    assert (run.status, run.out) == (2, "")
    assert message in run.err


def test_a_users_function_may_return_bare_energies(sample):
    doubled = evaluate(sample, lambda seen: 2 * seen.visible_energy[:, None])
    assert doubled.resolution == pytest.approx(2 * evaluate(sample, "calorimetric").resolution)
    with pytest.raises(InputError, match="NaN"):
        evaluate(sample, lambda seen: np.where(seen.protons.count > 0, 1, np.nan))
    with pytest.raises(InputError, match="shape"):
        evaluate(sample, lambda seen: seen.lepton.momentum)


def test_a_part_may_have_no_usable_event(sample):
    part = Reconstruction.of("best")(replace(sample, charged_current=~sample.charged_current))
    assert len(part.estimate) == len(part.seen) == part.audit.tally.kept == 0


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda events: {"target": np.full(len(events), 1000060120)}, "100% are on C12, not Ar40"),
        (lambda events: {"energy": 8 * events.energy}, "lie outside"),
        (
            lambda events: {"particles": events.particles[abs(events.particles.pdg) != 211]},
            "charged pions average 0.00",
        ),
        (
            lambda events: {"particles": ak.concatenate([events.particles, *[events.particles[:, 1:]] * 2], 1)},
            "protons",
        ),
    ],
)
def test_unlike_events_get_a_warning(sample, change, message):
    with pytest.warns(NuoscWarning) as caught:
        evaluate(replace(sample, **change(sample)), "best")
    assert any("unlike" in str(warning.message) and message in str(warning.message) for warning in caught)


@pytest.mark.parametrize("name", ["genie_numu_fhc", "genie_numubar_rhc", "nuwro_nuebar_wide"])
@pytest.mark.parametrize("model", ["paper", "best"])
def test_both_generators_are_familiar(shared, name, model):
    with warnings.catch_warnings(action="ignore"):
        notes = evaluate(shared / "events" / f"{name}.root", model).notes
    assert not any("unlike" in note for note in notes)
    assert any("trained on" in note for note in notes) == (model == "best" and "genie" in name)


@pytest.mark.parametrize(
    ("model", "neutrons", "figure", "least", "most"),
    [
        ("calorimetric", "none", "resolution", 0.130, 0.136),
        ("calorimetric", "none", "bias", -0.090, -0.084),
        ("calorimetric", "energy", "resolution", 0.078, 0.084),
        ("paper", "none", "resolution", 0, 0.106),
        ("paper", "energy", "resolution", 0, 0.077),
        ("best", "none", "half_width_68", 0, 0.065),
        ("best", "energy", "half_width_68", 0, 0.055),
    ],
)
def test_resolution_on_the_beam(shared, model, neutrons, figure, least, most):
    events = shared / "events" / "nuwro_numu_fhc_b.root"
    assert least < getattr(evaluate(events, model, Detector.paper(neutrons), bins=[0.5, 6]), figure)[0] < most
