import numpy as np
import pytest
from scipy import stats

import nuosc_dnn as nd


def test_a_toy_depends_on_its_seed_and_number_alone(dune):
    many = nd.pseudo_experiments(dune, 60, seed=4, compute=nd.Compute(threads=2))
    few = nd.pseudo_experiments(dune, 30, seed=4, compute=nd.Compute(threads=1))
    np.testing.assert_array_equal(many.chi2[:30], few.chi2)
    assert not np.isin(nd.pseudo_experiments(dune, 30, seed=5).chi2, many.chi2).any()


def test_wilks_holds_at_high_statistics(dune):
    large = dune.with_truth(delta_cp=0).scaled(10)
    toys = nd.pseudo_experiments(large, 400)
    assert all(toys.converged)
    assert stats.kstest(toys.delta_chi2, stats.chi2(1).cdf).pvalue > 0.01
    fit = nd.fit(large)
    assert toys.chi2.mean() == pytest.approx(fit.degrees_of_freedom, rel=0.03)
    assert toys.best_fit["dm31"].std() == pytest.approx(fit.errors["dm31"], rel=0.12)


def test_critical_values_cover_and_need_enough_toys(dune):
    small = dune.scaled(0.05)
    result = nd.feldman_cousins(small, 200, values=[small.truth.delta_cp], levels=[0.68, 0.99])
    others = nd.pseudo_experiments(small, 200, seed=1).delta_chi2
    assert (others < result.critical[0, 0]).mean() == pytest.approx(0.68, abs=0.1)
    # sin δCP cannot pass −1, which lowers the critical value there.
    assert result.critical[0, 0] < 0.9
    assert np.isnan(result.critical[0, 1])
    assert result.failed == 0
