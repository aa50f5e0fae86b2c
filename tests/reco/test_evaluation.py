import json
import warnings
from dataclasses import replace

import awkward as ak
import numpy as np
import pytest
import torch

import nuosc_dnn as nd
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
    run = nuosc(
        "evaluate", "--model", "calorimetric", "--detector", "paper", "--atmospheric", "--bins", "1,2,50,60", "--json"
    )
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
        evaluate(sample, lambda seen: seen.table[:, 0])


class DeepSet(torch.nn.Module):
    """Calorimetry from the list of particles, with a fixed uncertainty and a score for events without a proton."""

    def __init__(self, packing):
        super().__init__()
        self.packing, self.dropout = packing, torch.nn.Dropout(0.5)

    def forward(self, values, mask, others):
        column = dict(zip(nd.Observables.PADDED_COLUMNS, values.unbind(2), strict=True))
        is_lepton = mask & (column["is_muon"] + column["is_electron"] > 0)
        energy = self.dropout((column["energy"] * is_lepton).sum(1) + others[:, 0])
        no_proton = 1 - column["is_proton"].amax(1)
        return self.packing(energy, torch.full_like(energy, 0.15), no_proton)


@pytest.mark.parametrize(
    "packing",
    [
        lambda *columns: columns,
        lambda *columns: torch.stack(columns, 1),
        lambda *columns: dict(zip(["energy", "uncertainty", "antineutrino_score"], columns, strict=True)),
    ],
)
def test_a_module_takes_particles_and_gives_an_uncertainty_and_a_score(sample, packing):
    found = evaluate(sample, DeepSet(packing), bins=[0, 100], inputs=["particles", "hadronic_energy"])
    seen = observe(sample)
    assert found.bias == pytest.approx(evaluate(sample, "calorimetric", bins=[0, 100]).bias, abs=1e-3)
    assert found.coverage_68 == pytest.approx([(abs(sample.energy / seen.visible_energy - 1) < 0.15).mean()], abs=2e-3)
    assert found.tagged_neutrinos == pytest.approx([(seen.protons.count[sample.neutrino > 0] == 0).mean()], abs=2e-3)


def test_log_odds_are_refused_as_a_score(sample):
    with pytest.raises(InputError, match="sigmoid"):
        evaluate(sample, lambda seen: {"energy": seen.visible_energy, "antineutrino_score": seen.visible_energy})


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
        evaluate(replace(sample, **change(sample)), "best", "paper")
    assert any("unlike" in str(warning.message) and message in str(warning.message) for warning in caught)


@pytest.mark.parametrize("name", ["genie_numu_fhc", "more-generators/gibuu_numubar_wide", "nuwro_nuebar_wide"])
@pytest.mark.parametrize("model", ["paper", "best"])
def test_all_generators_are_familiar(shared, name, model):
    with warnings.catch_warnings(action="ignore"):
        notes = evaluate(shared / "events" / f"{name}.root", model).notes
    assert not any("unlike" in note for note in notes)
    assert any("trained on" in note for note in notes) == (model == "best" and "gibuu" in name)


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


def test_an_estimator_cannot_change_what_the_next_one_sees_of_the_shipped_events():
    def doubling(seen):
        for values in (seen.lepton.energy, seen.hadronic_charge, seen.visible_energy):
            values *= 2
        return seen.visible_energy

    def summed(seen):
        return seen.lepton.energy + seen.hadronic_charge

    evaluate(None, doubling)
    assert evaluate(None, summed).bias == pytest.approx(evaluate(read_events(), summed).bias, abs=1e-9)
