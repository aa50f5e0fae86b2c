"""Gains whose answers are known, and errors that mean what they say."""

import json
from dataclasses import replace

import numpy as np
import pytest
from nuosc_dnn.experiment.rewriting import with_doubled_sampling

import nuosc_dnn as nd
from nuosc_dnn.experiment.swap import default_channels

FIGURES = {"cp_violation", "non_maximal", "mass_ordering", "delta_cp", "theta23", "dm31", "theta13"}


def test_the_experiments_own_response_gains_nothing(dune):
    (detector,) = dune.detectors
    edges = detector.sampling_edges, detector.bin_edges
    kernels = {
        f"#{channel.smearing.name}": nd.MigrationMatrix.from_counts(channel.smearing.matrix, *edges)
        for channel in default_channels(detector)
    }
    for found in nd.compare(dune, {"own": nd.Response(kernels)}).gains["own"].values():
        assert found.gain == pytest.approx(0, abs=1e-3)
        assert found.gain_error is None  # the events behind a matrix are unknown


@pytest.mark.parametrize("scale", [1.3, 0.5, 4])
def test_more_exposure_gains_just_that(dune, scale):
    gains = nd.compare(dune, {"longer": dune.scaled(scale)}).gains["longer"]
    assert {name: 1 + each.gain for name, each in gains.items()} == pytest.approx(dict.fromkeys(FIGURES, scale), 3e-3)


def test_the_baseline_with_the_gained_exposure_reaches_the_same_figure(dune, toy, gain):
    found = gain(dune, toy(widths=(0.03, 0.2)), "non_maximal")
    longer = dune.scaled(1 + found.gain + found.noise_bias)
    assert found.gain > 0.1
    assert nd.profile(longer, "theta23", [np.pi / 4]).chi2[0] == pytest.approx(found.value, rel=2e-3)


def test_a_figure_out_of_reach_has_no_gain_and_says_why(dune, gain):
    # With one bin and a wide normalisation error, no exposure measures what a spectrum does.
    (detector,) = dune.detectors
    rules = tuple(replace(rule, window=(20, 21)) for rule in detector.rules)
    blind = replace(dune, detectors=(replace(detector, rules=rules[:1]),)).with_systematic("normalisation", 0.5)
    found = gain(blind, dune, "theta13")
    assert found.gain is None
    assert found.gain_error is None
    assert "out of the baseline's reach" in found.reason


def test_a_truth_without_cp_violation_has_no_gain_in_it(dune, toy, gain):
    found = gain(dune.with_truth(delta_cp=0), toy(), "cp_violation")
    assert found.gain is None
    assert "no sensitivity" in found.reason


def test_the_monte_carlo_error_is_the_scatter_of_independent_samples(dune, toy):
    samples = {str(seed): toy(4000, seed, widths=(0.05, 0.25)) for seed in range(16)}
    for name, gains in zip(
        figures := ["non_maximal", "dm31"],
        zip(*(each.values() for each in nd.compare(dune, samples, figures=figures).gains.values()), strict=True),
        strict=True,
    ):
        scatter = np.std([each.gain for each in gains], ddof=1)
        assert 0.6 < np.mean([each.monte_carlo_error for each in gains]) / scatter < 1.6, name


def test_random_classes_gain_nothing_on_the_shipped_sample(dune):
    gains = nd.compare(dune, ["random_classes", "best_unclassed"], figures=["cp_violation", "non_maximal"]).gains
    for name, random in gains["random_classes"].items():
        assert abs(random.gain - gains["best_unclassed"][name].gain) < 0.02
    assert gains["random_classes"]["non_maximal"].noise_bias > 0


def test_noise_in_a_small_sample_does_not_pass_for_information(dune, toy, gain):
    """The same events, with and without labels that mean nothing."""
    random = np.random.default_rng(5)
    true = np.exp(random.uniform(np.log(0.2), np.log(20), 5000))
    reconstructed = true * random.lognormal(0, 0.15, true.size)
    plain, labelled = (
        gain(dune, replace(nd.response_from_energies(true, reconstructed, classes=each), migrations=()), "non_maximal")
        for each in (None, random.integers(9, size=true.size))
    )
    assert abs(labelled.gain - plain.gain) < min(0.02, labelled.noise_bias)


def test_doubled_sampling_moves_no_gain_by_more_than_its_error(dune, toy):
    responses, finer = {"sharp": toy(widths=(0.02, 0.15)), "plain": toy()}, with_doubled_sampling(dune)
    before = nd.compare(dune, responses).gains
    swapped = {name: replace(finer.with_response(each), origin=None) for name, each in responses.items()}
    for baseline in (dune, finer):
        for name, gains in nd.compare(baseline, swapped).gains.items():
            for figure, after in gains.items():
                old = before[name][figure]
                assert abs(after.gain - old.gain - old.noise_bias) < old.gain_error < 0.1


def test_compare_reports_the_documented_keys_and_the_gains_are_in_order(nuosc):
    run = nuosc("compare", "--json")
    assert run.status == 0
    gains = json.loads(run.out)["gains"]
    assert list(gains) == ["calorimetric", "paper", "calorimetric_classes", "best"]
    for figures in gains.values():
        assert set(figures) == FIGURES
        for each in figures.values():
            assert each["converged"]
            assert each["reason"] is None
            assert each["value"] > 0
            assert 0 < each["gain_error"] < 0.06
            assert each["gain"] <= each["gain_without_class_systematics"] + 1e-3
    cp = {name: figures["cp_violation"] for name, figures in gains.items()}
    assert cp["calorimetric"]["gain_over_calorimetric"] == 0
    assert cp["calorimetric"]["gain"] < cp["paper"]["gain"] < cp["best"]["gain"] - 0.1
    assert cp["best"]["gain"] < cp["best"]["gain_without_class_systematics"] - 0.02
    # Gains nearly multiply, which shows that `best` is set against calorimetry with classes.
    ratio = (1 + cp["best"]["gain"]) / (1 + cp["calorimetric_classes"]["gain"])
    assert cp["best"]["gain_over_calorimetric"] == pytest.approx(ratio - 1, abs=0.02)
    assert 0 < cp["best"]["gain_over_calorimetric_error"] < 0.03
