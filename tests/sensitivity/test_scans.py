import numpy as np
import pytest

import nuosc_dnn as nd
from nuosc_dnn.sensitivity.significance import fraction_above


def test_neither_threads_nor_direction_change_a_scan(dune):
    deltas = np.linspace(-3, 3, 25)
    one = nd.mass_ordering(dune.scaled(0.05), values=deltas, compute=nd.Compute(threads=1))
    three = nd.mass_ordering(dune.scaled(0.05), values=deltas[::-1], compute=nd.Compute(threads=3))
    np.testing.assert_array_equal(one.chi2, three.chi2[::-1])


def test_a_true_hypothesis_is_not_excluded(dune):
    assert nd.cp_violation(dune, values=[0, "180deg", "-180deg"]).chi2.max() < 1e-5
    assert nd.non_maximal(dune, values=["45deg"]).chi2[0] < 1e-5


def test_each_point_carries_its_best_fit(dune):
    scan = nd.octant(dune, values=["41deg", "49deg"])
    assert scan.best_fit["theta23"][0] >= np.pi / 4 >= scan.best_fit["theta23"][1]
    assert (nd.mass_ordering(dune, 3).best_fit["dm31"] < 0).all()
    assert (nd.mass_ordering(dune.with_truth(preset="nufit-6.0-inverted"), 3).best_fit["dm31"] > 0).all()


def test_the_wrong_octant_is_the_lowest_of_the_profile_there(dune):
    profile = nd.profile(dune, "theta23", np.radians(np.linspace(41, 45, 81)))
    assert nd.octant(dune, values=[dune.truth.theta23]).chi2[0] == pytest.approx(profile.chi2.min(), abs=0.01)


def test_fraction_above_for_a_sine():
    chi2 = (6 * np.sin(np.linspace(-np.pi, np.pi, 73))) ** 2
    assert fraction_above(chi2, 3) == pytest.approx(2 / 3, abs=1e-3)
    assert fraction_above(chi2, 7) == 0


def test_precision_agrees_with_minos(dune):
    without_prior = dune.with_priors(theta13=None)
    minos = nd.fit(without_prior, minos=True).minos
    for name, interval in nd.precision(without_prior).intervals.items():
        assert (-interval.minus, interval.plus) == pytest.approx(minos[name], rel=0.01)


def test_the_interval_of_delta_crosses_pi(dune):
    near_pi = dune.with_truth(delta_cp="178deg")
    interval = nd.precision(near_pi, ["delta_cp"]).intervals["delta_cp"]
    beyond = interval.truth + interval.plus - 2 * np.pi
    assert -np.pi < beyond < -2.5
    assert nd.profile(near_pi, "delta_cp", [beyond]).chi2[0] == pytest.approx(1, abs=0.01)


def test_an_interval_without_an_end_is_marked(dune):
    assert nd.precision(dune.scaled(1e-4), ["delta_cp"]).intervals["delta_cp"].is_open


def test_a_contour_projects_onto_the_profile(dune):
    contour = nd.contour(dune, "theta23", "delta_cp", ["49deg", "50deg"], np.linspace(-2, -1, 41))
    np.testing.assert_allclose(
        contour.chi2.min(axis=1), nd.profile(dune, "theta23", ["49deg", "50deg"]).chi2, atol=0.01
    )


def test_a_default_contour_holds_its_regions(dune):
    chi2 = nd.contour(dune, "theta23", "dm31", points=15).chi2
    assert min(chi2[[0, -1]].min(), chi2[:, [0, -1]].min()) > 11.83
    assert (chi2 < 2.3).sum() > 4


@pytest.mark.parametrize("values", [[], [45], ["abc"], [float("nan")]])
def test_bad_values_are_refused(dune, values):
    with pytest.raises(nd.InputError):
        nd.profile(dune, "theta23", values)


def test_sin2_is_the_same_profile(dune):
    assert nd.profile(dune, "sin2_theta23", [0.5]).chi2 == pytest.approx(nd.profile(dune, "theta23", ["45deg"]).chi2)


def test_dm32_is_held_while_dm21_floats(dune):
    scan = nd.profile(dune, "dm32", [2.43e-3])
    dm21, dm31 = scan.best_fit["dm21"][0], scan.best_fit["dm31"][0]
    assert dm31 - dm21 == pytest.approx(2.43e-3, rel=1e-9)

    def by_hand(solar):
        prior = ((solar - dune.truth.dm21) / dune.priors["dm21"]) ** 2
        return nd.fit(dune, fixed={"dm21": solar, "dm32": 2.43e-3}).chi2 + prior

    assert scan.chi2[0] == pytest.approx(by_hand(dm21), abs=2e-3)
    assert min(by_hand(dm21 - 5e-7), by_hand(dm21 + 5e-7)) > scan.chi2[0] + 0.02
