"""Quantiles and rebinning, against a Gaussian's closed form."""

import numpy as np
import pytest
from scipy.stats import norm

from nuosc_dnn.response.histograms import column_quantiles, rebinned

MEANS, WIDTHS = np.array([2.0, 4.0, 7.5]), np.array([0.2, 0.6, 0.3])


def gaussians(edges):
    return np.diff(norm.cdf(edges[:, None], MEANS, WIDTHS), axis=0) * [1, 10, 1e-30]


@pytest.mark.parametrize("level", [0.07, 0.5, 0.93])
def test_quantiles_are_those_of_the_distribution_and_an_empty_column_has_none(level):
    edges = np.linspace(0, 10, 501)
    found = column_quantiles(np.column_stack([gaussians(edges), np.zeros(500)]), edges, level)
    assert found[:3] == pytest.approx(norm.ppf(level, MEANS, WIDTHS), abs=1e-3)
    assert np.isnan(found[3])


def test_a_gaussian_in_coarse_uneven_bins_is_rebinned_exactly():
    edges, others = np.append(0, np.geomspace(0.5, 12, 20)), np.linspace(-1, 13, 57)
    found = rebinned(gaussians(edges), edges, others[:, None]) / [1, 10, 1e-30]
    assert found == pytest.approx(gaussians(others) / [1, 10, 1e-30], abs=1e-4)
