import numpy as np
import pytest

import nuosc_dnn as nd
from nuosc_dnn.fit.model import FitModel

AT = {"theta23": 0.8, "dm31": 2.45e-3}


def pulled(experiment, name, pull):
    """Each rule's spectrum [rule, bin] at the truth, before and after the pull."""
    likelihood = FitModel(experiment)
    points = np.tile(likelihood.nominal, (2, 1))
    points[1, likelihood.names.index(name)] = pull
    return likelihood.expected(points).reshape(2, len(likelihood.spans), -1)


def test_an_energy_scale_moves_the_quantiles(dune):
    before, after = pulled(dune.with_systematic("energy_scale", 0.02), "energy_scale", 0.01)[:, 2]
    counts, edges = before.sum() * np.array([0.3, 0.5]), dune.datasets[0].samples[0].edges[1:]
    moved = np.interp(counts, after.cumsum(), edges) / np.interp(counts, before.cumsum(), edges)
    assert moved == pytest.approx(1.01, abs=2e-3)  # a few events also enter at the lower end of the window


def test_a_worse_resolution_fills_the_dip_as_a_wider_gaussian_does(dune):
    narrow, wide = (dune.with_response(nd.response("gaussian", resolution=width)) for width in (0.15, 0.153))
    before, after = pulled(narrow.with_systematic("resolution", 0.1, channels="*dis_sig*"), "resolution", 0.02)[:, 2]
    exact = FitModel(wide).observed().reshape(4, -1)[2] - before
    dip = slice(10, 32)
    np.testing.assert_allclose((after - before)[dip], exact[dip], atol=0.15 * np.abs(exact[dip]).max())


def test_tilt_and_normalisation_act_on_the_chosen_rules(dune):
    before, after = pulled(dune.with_systematic("normalisation", 0.1, rules="nue*"), "normalisation", 0.1)
    np.testing.assert_allclose(after, before * np.array([[1.1], [1.1], [1], [1]]))
    before, after = pulled(dune.with_systematic("tilt", 0.1), "tilt", 0.1)[:, 0]
    logs = np.log(dune.datasets[0].samples[0].energies[before > 0])
    assert np.polyfit(logs, after[before > 0] / before[before > 0], 1)[0] == pytest.approx(0.1)


def test_an_energy_scale_sets_the_floor_of_the_mass_splitting(dune):
    free = nd.precision(dune.scaled(0.2).with_systematic("energy_scale", 0.01), ["dm31"]).intervals["dm31"].half_width
    known = nd.precision(dune.scaled(0.2), ["dm31"]).intervals["dm31"].half_width
    assert 1.02 * known < free < 1.02 * np.hypot(known, 0.01 * dune.truth.dm31)


def test_percent_given_for_a_fraction_is_refused(dune):
    with pytest.raises(nd.InputError, match=r"0\.02"):
        dune.with_systematic("energy_scale", 2)


def test_separate_experiments_add_their_chi2(dune):
    assert nd.chi2(dune + dune.scaled(2), AT).chi2 == pytest.approx(
        nd.chi2(dune, AT).chi2 + nd.chi2(dune.scaled(2), AT).chi2
    )


def test_halves_with_shared_systematics_are_the_whole(dune):
    whole = dune.with_systematic("tilt", 0.05)
    halves = nd.combine([whole.scaled(0.3), whole.scaled(0.7)], shared=True)
    np.testing.assert_allclose(nd.cp_violation(halves, 5).chi2, nd.cp_violation(whole, 5).chi2, atol=1e-4)
