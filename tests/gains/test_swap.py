"""A swap changes where events are reconstructed, and nothing else."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import lognorm

import nuosc_dnn as nd
from nuosc_dnn.experiment.binning import signal_like
from nuosc_dnn.experiment.dataset import CLASS_MARK
from nuosc_dnn.experiment.grid import refined
from nuosc_dnn.experiment.spectra import Spectra


def selected(experiment):
    """For each original channel, the share of its events that is selected at each true energy."""
    sums = {}
    for sample in experiment.datasets[0].samples:
        for channel in sample.channels:
            key = sample.rule, channel.name.split(CLASS_MARK)[0]
            sums[key] = sums.get(key, 0) + channel.efficiency
    return sums


def assert_same_selection(experiment, response):
    """Only events that fall into bins of low efficiency are missing, and none are added."""
    before, after = selected(experiment), selected(experiment.with_response(response))
    energies = experiment.datasets[0].cells.energies
    assert before.keys() == after.keys()
    for key in before:
        assert (after[key] <= before[key] + 1e-12).all(), key
        np.testing.assert_allclose(*(each[key][(energies > 1) & (energies < 7)] for each in (after, before)), rtol=0.04)


@pytest.mark.parametrize("widths", [(0.1,), (0.03, 0.1, 0.3)])
def test_the_selected_events_at_each_true_energy_stay(dune, toy, widths):
    assert_same_selection(dune, toy(widths=widths, scale=0.8))


@pytest.mark.filterwarnings("ignore::globes_bridge.AedlWarning")
def test_they_stay_in_the_tdr_whose_efficiencies_depend_on_the_reconstructed_energy(shared, toy):
    tdr = nd.load_experiment(shared / "aedl/dune-tdr/DUNE_GLoBES.glb")
    assert_same_selection(tdr, toy(widths=(0.03, 0.3), scale=0.8))


def test_a_matrix_from_events_is_the_distribution_that_made_them(toy):
    true, reco = np.array([1, 1.25, 3, 3.25]), np.linspace(0, 6, 49)
    found = toy(800_000).matrix("nue", true, reco).probabilities[0]
    for column in (0, 2):
        energies = np.linspace(*true[column : column + 2], 201)
        exact = np.diff(lognorm.cdf(reco[:, None], 0.1, scale=energies).mean(axis=1))
        np.testing.assert_allclose(found[:, column], exact, atol=0.006)


def test_where_events_are_missing_or_thin_the_own_columns_stand(dune):
    random = np.random.default_rng(1)
    true = np.concatenate([random.uniform(0.5, 2, 9000), random.uniform(4, 8, 9000), [15.0, 16.0, 17.0]])
    swapped = dune.with_response(nd.response_from_energies(true, true * random.normal(1, 0.02, true.size)))
    old, new = (each.datasets[0].samples[0].channels[0].response.toarray() for each in (dune, swapped))
    energies = dune.datasets[0].cells.energies
    is_own = np.isclose(old, new, rtol=1e-12, atol=0).all(axis=0)
    assert is_own[(energies < 0.5) | ((energies > 2.5) & (energies < 3.3)) | (energies > 10)].all()
    assert not is_own[((energies > 0.7) & (energies < 1.9)) | ((energies > 4.1) & (energies < 7.9))].any()
    assert np.isfinite(new).all()
    assert any("own response stands at true energies" in note for note in swapped.notes)


def test_too_few_events_or_energies_in_mev_are_refused(dune, toy):
    with pytest.raises(nd.InputError, match="at least 30 events"):
        toy(20)
    with pytest.raises(nd.InputError, match="in GeV"):
        dune.with_response(toy(energies=(200, 900)))


def test_other_backgrounds_keep_their_spectrum_and_divide_as_the_swapped_events(dune, toy):
    (before,), (after,) = dune.datasets, dune.with_response(toy(widths=(0.03, 0.3))).datasets
    swapped, spectra = signal_like(before), Spectra(before, nd.Parameters())

    def counts(sample, is_swapped):
        chosen = (each for each in sample.channels if (each.name.split(CLASS_MARK)[0] in swapped) == is_swapped)
        return sum(map(spectra.of_channel, chosen))[sample.is_fitted]

    signal, others = (np.array([counts(sample, kind) for sample in after.samples[:2]]) for kind in (True, False))
    assert others.sum() > 10
    np.testing.assert_allclose(others, counts(before.samples[0], False) * signal / signal.sum(axis=0), rtol=1e-3)


def test_class_migration_moves_events_and_makes_none(dune, toy):
    (dataset,) = dune.with_response(toy(widths=(0.03, 0.1, 0.3), energies=(0.05, 60))).datasets
    spectra, moved = Spectra(dataset, nd.Parameters()), {}
    for sample in dataset.samples:
        for channel in sample.channels:
            for modifier in (each for each in channel.modifiers if each.source == "class shares"):
                moved.setdefault((modifier.parameter, sample.rule), []).append(
                    modifier.shape * spectra.of_channel(channel)
                )
    assert len({parameter for parameter, _ in moved}) == 6
    for changes in moved.values():
        assert np.abs(np.sum(changes, axis=0)).max() < 1e-3 * np.abs(changes).max()


def test_identical_classes_tell_the_fit_nothing(dune, toy):
    kernel = toy(8000).kernels["numu"]
    plain = nd.Response.for_all(kernel)
    parts = np.array([0.2, 0.8])[:, None, None]
    cut = replace(kernel, weights=parts * kernel.weights, classes=("a", "b"), class_events=np.array([8e3, 32e3]))
    at = {"delta_cp": 0.3, "theta23": 0.8}
    one, two = (nd.chi2(dune.with_response(each), at).chi2 for each in (plain, nd.Response.for_all(cut)))
    assert two == pytest.approx(one, rel=1e-5)


def test_a_finer_grid_keeps_the_unoscillated_events(dune):
    (coarse,) = dune.datasets
    fine = refined(coarse, 1)
    assert len(fine.cells) > 2 * len(coarse.cells)
    for before, after in zip(coarse.channels(), fine.channels(), strict=True):
        np.testing.assert_allclose(after.unoscillated, before.unoscillated, rtol=1e-9)


def test_the_order_of_changes_does_not_matter(dune, toy):
    response, at = toy(widths=(0.05, 0.2)), {"delta_cp": 0.3, "dm31": 2.5e-3}
    first = dune.with_systematic("resolution", 0.1).scaled(2).with_response(response)
    second = dune.with_response(response).scaled(2).with_systematic("resolution", 0.1)
    assert nd.chi2(first, at).chi2 == pytest.approx(nd.chi2(second, at).chi2, rel=1e-9)
