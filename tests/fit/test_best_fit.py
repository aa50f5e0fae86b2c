from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest
from scipy.special import xlogy

import nuosc_dnn as nd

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
    assert fit.minuit.covariance["dm31", "dm31"] == pytest.approx(fit.errors["dm31"] ** 2)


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
