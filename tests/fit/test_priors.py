import lzma
import pickle
from pathlib import Path

import iminuit
import numpy as np
import pytest
from scipy.optimize import minimize

import nuosc_dnn as nd

DEFINITIONS = Path(__file__).parents[1] / "bridge/definitions"


def reactor(sin2_2theta13):
    return ((sin2_2theta13 - 0.08) / 0.002) ** 2


def test_a_gaussian_a_function_and_a_table_are_one_prior(dune):
    grid = np.linspace(0.06, 0.11, 12)
    forms = [
        dune.with_priors(sin2_2theta13="0.08 ± 0.002"),
        dune.with_prior(reactor),
        dune.with_prior(nd.PriorTable({"sin2_2theta13": grid}, reactor(grid))),
    ]
    # Without any prior, the profile gives what the data say, and the prior can be added by hand.
    values = np.linspace(0.079, 0.086, 71)
    by_hand = nd.profile(dune, "sin2_2theta13", values).chi2 + reactor(values)
    for result in map(nd.fit, forms):
        assert result.chi2 == pytest.approx(by_hand.min(), abs=2e-3)
        assert np.sin(2 * result.best["theta13"]) ** 2 == pytest.approx(values[by_hand.argmin()], abs=1e-4)


@pytest.mark.parametrize("scanned", ["theta23", "dm21"])
def test_a_prior_on_dm32_is_that_function_of_both_splittings(dune, scanned):
    held, values = dune.with_bounds(ordering="normal"), {"theta23": [0.85], "dm21": [9e-5]}[scanned]
    by_function = held.with_prior(lambda dm31, dm21: ((dm31 - dm21 - 2.43e-3) / 1e-5) ** 2)
    ours = held.with_priors(dm32=(2.43e-3, 1e-5), dm21=None)
    assert nd.fit(ours, fixed={scanned: values[0]}).chi2 == pytest.approx(
        nd.fit(by_function, fixed={scanned: values[0]}).chi2, abs=1e-3
    )


def test_a_significance_is_measured_from_the_best_fit(dune):
    pulled = dune.with_priors(sin2_theta13=(0.019, 0.0005))
    assert nd.fit(pulled).chi2 > 3
    assert nd.cp_violation(pulled, values=[-np.pi / 2]).chi2[0] == pytest.approx(
        nd.profile(pulled, "delta_cp", [0, np.pi]).chi2.min(), abs=1e-3
    )


def test_nufits_projections_are_read_in_their_units(dune, tmp_path):
    def write(name, middle, offset):
        lines = ["# T13 projection: sin^2(theta13) Delta_chi^2", "0.02 1", "", "# DMA/DCP projection: and so on"]
        for splitting in middle + np.linspace(-0.2, 0.2, 9):
            lines += [
                f"{splitting} {phase} {offset + ((splitting - middle) / 0.02) ** 2 + 1 - np.cos(np.radians(phase))}"
                for phase in range(-180, 181, 10)
            ]
        (tmp_path / name).write_bytes(lzma.compress("\n".join([*lines, "", "# T12 projection: x", "0.3 0"]).encode()))
        return nd.PriorTable.read(tmp_path / name, "DMA/DCP")

    normal, inverted = write("NO.txt.xz", 2.5, 0), write("IO.txt.xz", -2.48, 6)
    assert list(inverted.axes) == ["dm32", "delta_cp"]
    assert normal(2.53e-3, 2 * np.pi + 1) == pytest.approx(2.25 + 1 - np.cos(1), abs=1e-4)
    result = nd.fit(dune.scaled(1e-9).with_prior(normal, inverted))
    assert (result.best["dm31"], result.best["delta_cp"]) == pytest.approx((2.5e-3, 0), abs=1e-2, rel=1e-3)
    assert min(each.delta_chi2 for each in result.minima if each.ordering == "inverted") == pytest.approx(6, abs=1e-3)


def test_a_table_in_degrees_is_refused(dune):
    with pytest.raises(nd.InputError, match="radians"):
        dune.with_prior(nd.PriorTable({"theta23": [40, 43, 46, 49]}, [4, 1, 0, 1]))


def test_a_held_ordering_or_octant_gives_its_significance(dune):
    at = {"values": [dune.truth.delta_cp]}
    assert nd.fit(dune.with_bounds(ordering="inverted")).chi2 == pytest.approx(
        nd.mass_ordering(dune, **at).chi2[0], abs=1e-3
    )
    lower = nd.fit(dune.with_bounds(octant="lower"))
    assert lower.chi2 == pytest.approx(nd.octant(dune, values=[dune.truth.theta23]).chi2[0], abs=1e-3)
    rival = next(each for each in nd.fit(dune).minima if each.octant == "lower")
    assert rival.delta_chi2 == pytest.approx(lower.chi2, abs=1e-3)


def test_the_options_are_the_configs_keys_and_the_calls(nuosc, dune, tmp_path):
    (tmp_path / "fit.yaml").write_text(
        "physics: nsi\nfree: eps_ee\nordering: normal\noctant: lower\ndistance: 1000\ndensity: 3\n"
        "priors: {sin2_theta13: [0.021, 0.001], theta12: null}\nbounds: {eps_ee: [-0.1, 0.1]}\n"
    )
    options = "--physics nsi --free eps_ee --ordering normal --octant lower --distance 1000 --density 3"
    options += " --prior sin2_theta13=0.021+-0.001 --prior theta12=none --bounds eps_ee=-0.1,0.1"
    changed = (
        dune.with_physics("nsi")
        .with_free("eps_ee")
        .with_baseline(1000, 3)
        .with_priors(sin2_theta13=(0.021, 0.001), theta12=None)
    )
    expected = nd.fit(changed.with_bounds(ordering="normal", octant="lower", eps_ee=(-0.1, 0.1)))
    assert abs(expected.best["eps_ee"]) <= 0.1
    for arguments in (["fit.yaml"], options.split()):
        assert nuosc("fit", *arguments).out.strip() == str(expected)


def test_moving_the_detector_gives_the_rates_of_a_definition_there(tmp_path):
    for file in DEFINITIONS.glob("*.dat"):
        (tmp_path / file.name).write_bytes(file.read_bytes())
    text = (DEFINITIONS / "reactor.glb").read_text()
    place = '$oscillation_engine = "mine" $profiletype = 3 $lengthtab = {60} $densitytab = {3.1}'
    (tmp_path / "moved.glb").write_text(f"{text}\n{place}")
    with pytest.raises(ValueError, match="--engine mine="):
        nd.load_experiment(tmp_path / "moved.glb")
    there = nd.load_experiment(tmp_path / "moved.glb", engines={"mine": "nsi"})
    assert there.truth.eps_ee == 0
    moved = nd.load_experiment(DEFINITIONS / "reactor.glb").with_baseline(60, 3.1)
    for ours, theirs in zip(*(nd.rates(each).detectors[0].channels for each in (moved, there)), strict=True):
        np.testing.assert_allclose(ours.reconstructed, theirs.reconstructed, rtol=1e-8)


def test_the_likelihood_serves_iminuit_and_scipy(dune):
    experiment = dune.with_data(dune.with_truth(theta23=0.85, delta_cp=-1.2))
    cost, expected = pickle.loads(pickle.dumps(nd.Likelihood(experiment))), nd.fit(experiment)
    minuit = iminuit.Minuit(cost, **cost.start).migrad()
    assert (minuit.values["theta23"], minuit.ndof) == pytest.approx((0.85, expected.degrees_of_freedom), abs=2e-4)
    start, scales = np.array(list(cost.start.values())), cost.scales
    found = minimize(
        lambda x: cost(start + scales * x), 0 * start, jac=lambda x: scales * cost.grad(start + scales * x)
    )
    assert found.fun == pytest.approx(0, abs=1e-6)
    both = cost + iminuit.cost.NormalConstraint("delta_cp", -0.5, 0.2)
    with_prior = nd.fit(experiment.with_priors(delta_cp=(-0.5, 0.2)))
    assert iminuit.Minuit(both, **cost.start).migrad().fval == pytest.approx(with_prior.chi2, abs=1e-3)


def test_a_profiled_likelihood_is_chi2(dune):
    experiment = dune.with_priors(density_scale=0)
    cost = nd.Likelihood(experiment, profiled=True)
    assert cost(theta23=0.8) == pytest.approx(nd.chi2(dune, {"theta23": 0.8}).chi2, abs=1e-5)
    slope = (cost(theta23=0.8001) - cost(theta23=0.7999)) / 2e-4
    assert cost.grad(theta23=0.8)[cost.names.index("theta23")] == pytest.approx(slope, rel=1e-3)


def test_what_contradicts_a_held_ordering_is_named_or_refused(dune):
    inverted = dune.with_bounds(ordering="inverted")
    assert "wrong hypothesis" in nd.cp_violation(inverted, values=[0]).notes[0]
    with pytest.raises(nd.InputError, match="outside"):
        nd.profile(inverted, "dm32", [2.4e-3])
    with pytest.raises(nd.InputError, match="outside"):
        nd.fit(inverted, fixed={"dm31": 2.5e-3})
