"""A swap changes where events are reconstructed, and nothing else."""

from dataclasses import replace

import numpy as np
import pytest
from nuosc_dnn.experiment.rewriting import CLASS_MARK, with_doubled_sampling
from scipy.stats import lognorm

import nuosc_dnn as nd
from nuosc_dnn.experiment.rates import Spectra
from nuosc_dnn.experiment.swap import default_channels


def selected(experiment):
    """For each original channel, the share of its events that is selected at each true energy."""
    sums = {}
    for rule in experiment.detectors[0].rules:
        for channel in (term.channel for term in rule.signal + rule.background):
            key = rule.name.split(CLASS_MARK)[0], channel.name.split(CLASS_MARK)[0]
            sums[key] = sums.get(key, 0) + channel.pre_efficiency * (channel.post_efficiency @ channel.smearing.matrix)
    return sums


def assert_same_selection(experiment, response):
    before, after = selected(experiment), selected(experiment.with_response(response))
    assert before.keys() == after.keys()
    for key in before:
        np.testing.assert_allclose(after[key], before[key], rtol=1e-9, atol=1e-12, err_msg=str(key))


@pytest.mark.parametrize("widths", [(0.1,), (0.03, 0.1, 0.3)])
def test_the_selected_events_at_each_true_energy_stay(dune, toy, widths):
    assert_same_selection(dune, toy(widths=widths, scale=0.8))


@pytest.mark.filterwarnings("ignore::globes_bridge.AedlWarning")
def test_they_stay_in_the_tdr_whose_efficiencies_depend_on_the_reconstructed_energy(shared, toy):
    tdr = nd.load_experiment(shared / "aedl/dune-tdr/DUNE_GLoBES.glb")
    assert_same_selection(tdr, toy(widths=(0.03, 0.3), scale=0.8))


def test_a_matrix_from_events_is_the_distribution_that_made_them(toy):
    true, reco = np.array([1, 1.25, 3, 3.25]), np.linspace(0, 6, 49)
    found = toy(200_000).matrix("nue", true, reco).probabilities[0]
    for column in (0, 2):
        energies = np.linspace(*true[column : column + 2], 201)
        exact = np.diff(lognorm.cdf(reco[:, None], 0.1, scale=energies).mean(axis=1))
        np.testing.assert_allclose(found[:, column], exact, atol=0.006)


def test_where_events_are_missing_or_thin_the_own_columns_stand(dune):
    random = np.random.default_rng(1)
    true = np.concatenate([random.uniform(0.5, 2, 9000), random.uniform(4, 8, 9000), [15.0, 16.0, 17.0]])
    swapped = dune.with_response(nd.response_from_energies(true, true * random.normal(1, 0.02, true.size)))
    old, new = (each.detectors[0].rules[0].signal[0].channel.smearing.matrix for each in (dune, swapped))
    energies = dune.detectors[0].sampling_centers
    is_own = (old == new).all(axis=0)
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
    (before,), (after,) = dune.detectors, dune.with_response(toy(widths=(0.03, 0.3))).detectors
    swapped, whole = {channel.name for channel in default_channels(before)}, before.rules[0]

    def counts(detector, rule, is_swapped):
        terms = rule.signal + rule.background
        chosen = (term for term in terms if (term.channel.name.split(CLASS_MARK)[0] in swapped) == is_swapped)
        return Spectra(detector, nd.Parameters()).total(chosen)[slice(*whole.window)]

    signal, others = (np.array([counts(after, rule, kind) for rule in after.rules[:2]]) for kind in (True, False))
    assert others.sum() > 10
    np.testing.assert_allclose(others, counts(before, whole, False) * signal / signal.sum(axis=0), rtol=1e-9)


def test_class_migration_moves_events_and_makes_none(dune):
    swapped = dune.with_response(nd.response("calorimetric_classes"))
    spectra = Spectra(swapped.detectors[0], nd.Parameters())
    assert len(swapped.variations) == 18
    for variation in swapped.variations:
        moved = np.array([sum(x.shape * spectra.total([x]) for x in each) for each in variation.effects.values()])
        assert np.abs(moved).sum() > 1
        np.testing.assert_allclose(moved.sum(axis=0), 0, atol=1e-9)


def test_identical_classes_tell_the_fit_nothing(dune, toy):
    plain = toy()
    kernel = plain.kernels["numu"]
    parts = np.array([0.2, 0.8])[:, None, None]
    cut = replace(kernel, weights=parts * kernel.weights, squares=parts * kernel.squares, classes=("a", "b"))
    at = {"delta_cp": 0.3, "theta23": 0.8}
    one, two = (nd.chi2(dune.with_response(each), at).chi2 for each in (plain, nd.Response.for_all(cut)))
    assert two == pytest.approx(one, rel=1e-5)


def test_doubled_sampling_keeps_the_events(dune):
    finer = with_doubled_sampling(dune)
    assert len(finer.detectors[0].sampling_centers) == 2 * len(dune.detectors[0].sampling_centers)
    for coarse, fine in zip(*(nd.rates(each).detectors[0].rules for each in (dune, finer)), strict=True):
        assert fine.signal[slice(*fine.window)].sum() == pytest.approx(coarse.signal[slice(*fine.window)].sum(), 0.01)
