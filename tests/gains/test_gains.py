"""Gains whose answers are known, and errors that mean what they say."""

import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import nuosc_dnn as nd
from nuosc_dnn.experiment.binning import signal_like

FIGURES = {"cp_violation", "non_maximal", "mass_ordering", "delta_cp", "theta23", "dm31", "theta13"}


def finely_sampled(experiment, fineness=1.0):
    return experiment.with_setups(lambda setup: replace(setup, fineness=fineness))


def test_the_experiments_own_response_gains_nothing(dune):
    (dataset,) = dune.datasets
    edges = dataset.cells.edges, dataset.samples[0].edges
    kernels = {
        f"#{channel.migration.name}": nd.MigrationMatrix.from_counts(channel.migration.matrix.toarray(), *edges)
        for channel in dataset.channels()
        if channel.name in signal_like(dataset)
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
    longer = finely_sampled(dune.scaled(1 + found.gain + found.noise_bias))
    assert found.gain > 0.1
    assert nd.profile(longer, "theta23", [np.pi / 4]).chi2[0] == pytest.approx(found.value, rel=2e-3)


def test_a_figure_out_of_reach_has_no_gain_and_says_why(dune, gain):
    # With one bin and a wide normalisation error, no exposure measures what a spectrum does.
    (dataset,) = dune.datasets
    one_bin = replace(dataset, samples=(replace(dataset.samples[0], window=(20, 21)),))
    blind = nd.Experiment.of("blind", [one_bin]).with_systematic("normalisation", 0.5)
    found = gain(blind, dune, "theta13")
    assert found.gain is None
    assert found.gain_error is None
    assert "out of the reach of the experiment's own response" in found.reason
    assert found.ratio == pytest.approx(found.value / found.baseline_value)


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
    random, plain = (replace(nd.response(name), simulation=None) for name in ("random_classes", "best_unclassed"))
    gains = nd.compare(dune, {"random": random}, baseline=plain, figures=["cp_violation", "non_maximal"]).gains
    for each in gains["random"].values():
        assert abs(each.gain) < max(0.005, 2.5 * each.gain_error)
        assert abs(each.gain_without_class_systematics) < 0.005
    assert gains["random"]["non_maximal"].noise_bias > 0.02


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


def test_noise_does_not_measure_an_uncertain_energy_scale(dune):
    """Labels that mean nothing put bumps into each class's spectrum, which a change of the scale would move."""
    random = np.random.default_rng(1)
    true = np.exp(random.uniform(np.log(0.2), np.log(20), 8000))
    reconstructed = true * random.lognormal(0, 0.15, true.size)
    plain, labelled = (
        replace(nd.response_from_energies(true, reconstructed, classes=each), migrations=())
        for each in (None, random.integers(6, size=true.size))
    )
    known, uncertain = (
        nd.compare(each, {"labelled": labelled}, baseline=plain, figures=["dm31"]).gains["labelled"]["dm31"]
        for each in (dune, dune.with_systematic("energy_scale", 0.05))
    )
    assert uncertain.noise_bias > 2 * known.noise_bias
    assert abs(uncertain.gain) < 2 * uncertain.gain_error


def test_a_finer_grid_moves_no_gain_by_half_a_point(dune, toy):
    swapped = {"sharp": dune.with_response(toy(widths=(0.04, 0.2))), "plain": dune.with_response(toy())}
    before = nd.compare(dune, swapped).gains
    finer = {name: finely_sampled(each, 3) for name, each in swapped.items()}
    for name, gains in nd.compare(finely_sampled(dune, 3), finer).gains.items():
        for figure, after in gains.items():
            old = before[name][figure]
            assert abs(after.gain - old.gain) < 0.005 * max(1, old.gain), (name, figure)


def test_paired_errors_are_the_scatter_of_the_difference(dune):
    found = []
    for seed in range(12):
        random = np.random.default_rng(seed)
        true = np.exp(random.uniform(np.log(0.2), np.log(20), 8000))
        noise = random.normal(0, 0.1, true.size)
        pair = {
            name: nd.response_from_energies(true, true * np.exp(size * noise)) for name, size in (("a", 1), ("b", 0.95))
        }
        gains = nd.compare(dune, pair, baseline="a", figures=["dm31"]).gains
        assert (gains["a"]["dm31"].gain, gains["a"]["dm31"].gain_error) == (0, 0)
        found.append((gains["b"]["dm31"].gain, gains["b"]["dm31"].gain_error))
    gains, errors = np.transpose(found)
    assert errors.mean() < 0.15 * gains.mean()
    assert 0.5 < errors.mean() / gains.std(ddof=1) < 2


def test_the_baseline_is_named_and_gains_over_it_invert(nuosc):
    arguments = "compare", "--figure=dm31", "--response=calorimetric", "--response=perfect", "--known-response"
    forward, back = (
        json.loads(nuosc(*arguments, "--baseline", name, "--json").out) for name in ("calorimetric", "perfect")
    )
    assert forward["baseline_name"] == "calorimetric"
    gains = forward["gains"]["perfect"]["dm31"]["gain"], back["gains"]["calorimetric"]["dm31"]["gain"]
    assert (1 + gains[0]) * (1 + gains[1]) == pytest.approx(1, abs=0.1)
    assert "Exposure gain over perfect [%]" in nuosc(*arguments, "--baseline", "perfect").out
    assert nuosc(*arguments, "--baseline", "calorimetric").out.count("Exposure gain over calorimetr") == 1
    assert "unknown baseline 'calorimetrc'" in nuosc(*arguments, "--baseline", "calorimetrc").err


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
            assert 0 < each["gain_error"] < 0.06 * (1 + each["gain"])
    cp = {name: figures["cp_violation"] for name, figures in gains.items()}
    assert cp["calorimetric"]["gain_over_calorimetric"] == 0
    assert cp["calorimetric"]["gain"] < cp["paper"]["gain"] < cp["best"]["gain"] - 0.1
    assert cp["best"]["value_without"]["νe against νμ"] > cp["best"]["value"] > cp["best"]["baseline_value"]
    # Gains nearly multiply, which shows that `best` is set against calorimetry with classes.
    ratio = (1 + cp["best"]["gain"]) / (1 + cp["calorimetric_classes"]["gain"])
    assert cp["best"]["gain_over_calorimetric"] == pytest.approx(ratio - 1, abs=0.02)
    assert 0 < cp["best"]["gain_over_calorimetric_error"] < 0.03


@pytest.mark.filterwarnings("ignore::globes_bridge.AedlWarning")
def test_the_readmes_headlines_are_what_compare_gives(shared):
    found = nd.compare(shared / "aedl/dune-tdr/DUNE_GLoBES.glb", ["paper", "best"], figures=["cp_violation"]).gains
    best, paper = found["best"]["cp_violation"], found["paper"]["cp_violation"]
    readme = (Path(__file__).parents[2] / "README.md").read_text(encoding="utf-8")
    quoted = re.findall(r"(\d+)%", readme.split("**Gain.**")[1].split("**Speed.**")[0])
    measured = [100 * gain for gain in (best.gain, best.gain_over_calorimetric_classes, paper.gain)]
    assert list(map(int, quoted)) == pytest.approx(measured, abs=0.7)
