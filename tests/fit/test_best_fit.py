from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pytest
from scipy.special import xlogy

import nuosc_dnn as nd
from nuosc_dnn.oscillation.cells import Trajectory

DEFINITIONS = Path(__file__).parents[1] / "bridge/definitions"


def poisson(data, expected):
    return 2 * np.sum(expected - data + xlogy(data, data) - xlogy(data, expected))


def counts(experiment, at=None):
    return {rule.name: rule.signal + rule.background for rule in nd.rates(experiment, at).detectors[0].rules}


def test_chi2_of_observed_counts_is_poissons(dune):
    small, random = dune.scaled(0.01), np.random.default_rng(0)
    data = {name: random.poisson(expected) for name, expected in counts(small).items()}
    windows = {rule.name: slice(*rule.window) for rule in small.datasets[0].samples}
    expected = counts(small, {"theta23": 0.7})
    by_hand = sum(poisson(data[name][window], expected[name][window]) for name, window in windows.items())
    assert nd.chi2(small.with_data(data), {"theta23": 0.7}, systematics=False).chi2 == pytest.approx(by_hand)


def test_the_fit_finds_a_truth_in_the_other_octant_and_ordering(dune):
    nature = dune.with_truth(theta23="42deg", delta_cp="140deg", dm31=-2.4e-3)
    fit = nd.fit(dune.with_data(nature))
    assert fit.valid
    assert fit.chi2 < 1e-3
    assert {name: fit.best[name] for name in asdict(nature.truth)} == pytest.approx(asdict(nature.truth), rel=2e-3)
    assert fit.minuit.covariance["dm31", "dm31"] == pytest.approx(fit.errors["dm31"] ** 2, rel=0.02, abs=0)


def test_a_fixed_parameter_gives_the_profile(dune):
    fit = nd.fit(dune, fixed={"sin2_theta23": 0.5})
    assert fit.errors["theta23"] is None
    assert fit.chi2 == pytest.approx(nd.profile(dune, "theta23", ["45deg"]).chi2[0], abs=1e-3)


def test_a_reactor_has_no_error_on_delta():
    fit = nd.fit(nd.load_experiment(DEFINITIONS / "reactor.glb").with_data(None))
    assert fit.valid
    assert fit.errors["delta_cp"] is None
    assert 0 < fit.errors["dm21"] < 2.07e-6


def test_data_of_the_wrong_size_give_both_sizes(dune):
    with pytest.raises(nd.InputError, match=r"3 bins.*74"):
        dune.with_data({"nue_app": [1, 2, 3]})


def test_an_own_chi_function_equals_the_built_in_one(tmp_path):
    for file in DEFINITIONS.glob("*.dat"):
        (tmp_path / file.name).write_bytes(file.read_bytes())
    start = (DEFINITIONS / "reactor.glb").read_text().partition("rule(#calibrated)")[0]

    def with_rule(function, errors):
        rule = f'rule(#r)< @signal = 1@#survives @background = 1@#accidental @sys_on_function = "{function}"'
        (tmp_path / "own.glb").write_text(f'{start}{rule} @sys_on_errors = {errors} @sys_off_function = "chiZero" >')
        return nd.load_experiment(tmp_path / "own.glb")

    def norms(given):
        rule, (signal, background) = given.rule, 1 + given.nuisances
        expected = signal * rule.signal + background * rule.background
        return poisson(rule.data[rule.window], expected[rule.window]) + np.sum((given.nuisances / given.errors) ** 2)

    own, at = with_rule("chiNorms", "{0.05, 0.1}"), {"theta12": 0.5, "dm21": 6e-5}
    with pytest.raises(nd.InputError, match="chiNorms"):
        nd.chi2(own, at)
    built_in = nd.chi2(with_rule("chiSpectrumTilt", "{0.05, 1e-9, 0.1, 1e-9}"), at).chi2
    assert built_in > 1
    assert nd.chi2(own.with_chi_function("chiNorms", norms), at).chi2 == pytest.approx(built_in, abs=1e-3)

    with_rule("chiTilted", "{0.05, 1e-9, 0.1, 1e-9}")
    stood_in = nd.load_experiment(tmp_path / "own.glb", chi_functions={"chiTilted": "chiSpectrumTilt"})
    assert nd.chi2(stood_in, at).chi2 == built_in

    def by_channel(given):
        seen.append((given.rule.name, given.parameters.dm21))
        np.testing.assert_allclose(given.rule.channels["survives"], given.rule.signal)
        return norms(given)

    seen = []
    fits = [
        nd.fit(each, fixed=at)
        for each in (
            own.with_chi_function("chiNorms", by_channel),
            with_rule("chiSpectrumTilt", "{0.05, 1e-9, 0.1, 1e-9}"),
        )
    ]
    assert fits[0].degrees_of_freedom == fits[1].degrees_of_freedom
    assert seen[-1] == ("r", 6e-5)


def test_a_reactors_aliases_do_not_hide_the_best_fit(dune):
    """A beam at the L / E of a reactor at 52 km, which a perfect detector resolves."""
    (beam,) = dune.datasets
    cells = replace(beam.cells, trajectories=(Trajectory(np.array([4e4]), np.zeros(1)),))
    far = nd.Experiment.of("far", [replace(beam, cells=cells)])
    data = far.with_data(far.with_truth(dm31=2.2e-3))
    assert nd.fit(data).best["dm31"] == pytest.approx(2.2e-3, rel=1e-4)
    assert nd.profile(data, "theta23", [dune.truth.theta23]).chi2[0] < 1e-3


def test_no_parabolic_error_is_given_that_the_profile_contradicts(dune):
    maximal = dune.scaled(0.1).with_truth(theta23="45.6deg")
    result, interval = nd.fit(maximal), nd.precision(maximal).intervals["theta23"]
    assert "theta23" in result.not_parabolic
    assert result.intervals["theta23"] == pytest.approx((-interval.minus, interval.plus), rel=1e-3)
    assert result.errors["theta23"] == pytest.approx(interval.half_width, rel=1e-3)


def test_data_where_nothing_is_predicted_are_named(dune):
    def blind(sample, channel):
        efficiency = channel.migration.bin_efficiency * (np.arange(len(sample)) != 20)
        return replace(channel, migration=replace(channel.migration, bin_efficiency=efficiency))

    experiment = nd.Experiment.of("blind", [dune.datasets[0].with_channels(blind)])
    data = counts(experiment)["numu_dis"] + (np.arange(len(dune.datasets[0].samples[0])) == 20)
    _, note = nd.chi2(experiment.with_data({"numu_dis": data})).notes
    assert "numu_dis has 1 events where the prediction is zero" in note
