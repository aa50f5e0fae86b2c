import numpy as np
import pytest

import nuosc_dnn as nd

PLAN = [nd.Stage(years=1, mass=20, power=1.2), nd.Stage(years=6, mass=40, power=2.4)]


def totals(experiment):
    return np.array([rule.signal.sum() + rule.background.sum() for rule in nd.rates(experiment).detectors[0].rules])


def test_statistics_alone_grow_with_the_exposure(dune):
    assert dune.exposure == pytest.approx(40 * 1.2 * 13)
    one, three = (nd.chi2(each, {"delta_cp": 0}, systematics=False).chi2 for each in (dune, dune.scaled(3)))
    assert three == pytest.approx(3 * one)


def test_the_split_moves_time_between_the_beam_modes(dune):
    np.testing.assert_allclose(totals(dune.scaled(1, antineutrino_fraction=0.25)) / totals(dune), [1.5, 0.5, 1.5, 0.5])


def test_one_beam_mode_alone_can_be_fitted(dune):
    alone = nd.cp_violation(dune.scaled(1, antineutrino_fraction=0), values=["-90deg"])
    assert 0 < alone.chi2[0] < nd.cp_violation(dune, values=["-90deg"]).chi2[0]


def test_a_run_plan_adds_up_its_stages(dune):
    scan = nd.against_exposure(dune, ["cp_violation"], plan=PLAN, years=[1, 4])
    np.testing.assert_allclose(scan.exposure, [24, 24 + 3 * 96])
    half = nd.cp_violation(dune.scaled(0.5), values=[dune.truth.delta_cp])
    assert scan.values["cp_violation"][1] == pytest.approx(half.chi2[0])


def test_the_exposure_to_reach_reaches(dune):
    reach = nd.exposure_to_reach(dune, "cp_violation", 5, plan=PLAN)
    there = nd.cp_violation(dune.scaled(reach.exposure / 624), values=[dune.truth.delta_cp])
    assert there.significance[0] == pytest.approx(5, abs=0.01)
    assert 24 + 96 * (reach.years - 1) == pytest.approx(reach.exposure)


def test_half_of_delta_is_above_the_median_significance(dune):
    median = nd.against_exposure(dune, ["cp_violation_50%"], scales=[1]).values["cp_violation_50%"][0]
    assert (nd.cp_violation(dune, 201).chi2[1:] > median).mean() == pytest.approx(0.5, abs=0.02)


def test_a_goal_out_of_reach_has_a_reason(dune):
    reach = nd.exposure_to_reach(dune.with_truth(delta_cp=0), "cp_violation", 3)
    assert reach.exposure is None
    assert "Not reached" in reach.reason
