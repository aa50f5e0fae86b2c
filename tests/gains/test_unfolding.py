import numpy as np
import pytest

import nuosc_dnn as nd

RANDOM = np.random.default_rng(0)
TRUE = np.exp(RANDOM.uniform(np.log(0.1), np.log(24), 1_000_000))
RECONSTRUCTED = TRUE * RANDOM.lognormal(-0.03, 0.08, len(TRUE))


def histogram(true_edges, reco_edges):
    counts = np.histogram2d(RECONSTRUCTED, TRUE, [reco_edges, true_edges])[0]
    return nd.MigrationMatrix.from_counts(counts, true_edges, reco_edges)


@pytest.mark.parametrize("edges", [np.linspace(0, 30, 151), np.linspace(0, 30, 121), np.geomspace(0.1, 30, 41)])
def test_a_coarse_histogram_gains_what_its_events_do(dune, gain, edges):
    binned = nd.Response(dict.fromkeys(("nue", "numu", "nuebar", "numubar"), histogram(edges, edges)))
    expected = gain(dune, nd.response_from_energies(TRUE, RECONSTRUCTED), "dm31").gain
    assert gain(dune, binned, "dm31").gain == pytest.approx(expected - 0.015, abs=0.035)  # it errs on the low side


def test_unfolding_keeps_each_cell():
    true, reco = np.linspace(0, 10, 21), np.linspace(0, 15, 31)
    coarse = histogram(true, reco)
    fine = coarse.on_grid(np.linspace(0, 10, 81), np.linspace(0, 15, 91)).probabilities
    np.testing.assert_allclose(fine.reshape(1, 30, 3, 20, 4).sum(axis=2).mean(axis=3), coarse.probabilities, atol=1e-9)


def test_an_empty_class_and_negative_energies_give_no_nan():
    edges = np.linspace(-1, 5, 13)
    counts = np.stack([np.eye(12), np.zeros((12, 12))])
    matrix = nd.MigrationMatrix.from_counts(counts, edges, edges, ("full", "empty"))
    fine = matrix.on_grid(np.linspace(0, 5, 41), np.linspace(0, 5, 41)).probabilities
    assert not fine[1].any()
    np.testing.assert_allclose(fine[0].sum(axis=0).reshape(-1, 4).mean(axis=1), 1)
