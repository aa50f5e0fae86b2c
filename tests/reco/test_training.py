import json
from dataclasses import replace

import numpy as np
import pytest
import torch

from nuosc_dnn.core.errors import InputError, NuoscWarning
from nuosc_dnn.core.provenance import Provenance
from nuosc_dnn.detector.observe import observe
from nuosc_dnn.events.model import Events
from nuosc_dnn.events.source import as_source, read_events
from nuosc_dnn.reco.card import uniform_hash
from nuosc_dnn.reco.evaluation import evaluate
from nuosc_dnn.reco.losses import angle_between
from nuosc_dnn.reco.priors import EnergyHistogram, cells
from nuosc_dnn.reco.training import train


def from_file(events, name):
    return replace(events, provenance=Provenance(inputs={name: f"hash of {name}"}))


@pytest.fixture(scope="module")
def sample():
    return read_events()


@pytest.fixture(scope="module")
def small(sample):
    return from_file(sample[::20], "small")


@pytest.fixture(scope="module")
def other(sample):
    return from_file(sample[1::10], "other")


def test_a_few_thousand_events_give_a_useful_model(small, other):
    model = train(small, "best", "paper", epochs=10)
    result, plain = (evaluate(other, estimator, "paper", bins=[0.5, 6]) for estimator in (model, "calorimetric"))
    assert result.half_width_68 < 0.9 * plain.half_width_68
    assert result.coverage_68 == pytest.approx([0.68], abs=0.04)
    assert result.tagged_antineutrinos - result.tagged_neutrinos > 0.5


def test_the_seed_decides_the_model(small):
    first, again, second = (train(small, "paper", seed=seed, epochs=1).tensors["weight.0"] for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.allclose(first, second)


def test_negative_weights_cancel_events(small, other):
    """Mislabelled events are added and then taken away. Ignoring the sign would put estimates 15% low."""
    wrong = replace(small, energy=0.8 * small.energy)
    mixed = Events.concatenate([small, wrong, replace(wrong, weight=-wrong.weight)])
    estimate = train(mixed, "paper", epochs=6)(observe(other))
    assert np.median(estimate.energy / other.energy) == pytest.approx(1, abs=0.04)


def test_events_that_were_fitted_on_are_never_evaluated(sample, small, other):
    model = train(small, "best", epochs=1, other_generators=[other])
    assert model.card.training_events == (~model.unseen(small)).sum() + (~model.unseen(other)).sum()
    is_first_half = other.entry < (other.entry.max() + 2) // 2
    assert model.unseen(other)[~is_first_half].all()
    assert model.unseen(other)[is_first_half].mean() == pytest.approx(0.1, abs=0.02)
    assert model.unseen(sample).all()
    with pytest.warns(NuoscWarning, match="trained on"):
        assert evaluate(small, model, bins=[0, 99]).events == [
            model.card.validation_events - ((uniform_hash(other.key) < 0.1) & is_first_half).sum()
        ]
    with pytest.raises(InputError, match="trained on all"):
        evaluate(small[~model.unseen(small)], model)


def test_the_penalty_evens_out_the_energy_scale_between_generators(sample):
    """The second generator has more energy for the same particles, and can be told by having no neutrons."""

    def second(events):
        return replace(events, energy=1.1 * events.energy, particles=events.particles[events.particles.pdg != 2112])

    def difference(penalty, seed=0):
        others = [from_file(second(sample[1::5]), "second")]
        own = from_file(sample[::10], "first")
        model = train(own, seed=seed, epochs=4, other_generators=others, generator_penalty=penalty)
        first, other = (np.median(model(observe(x)).energy / x.energy) for x in (sample[2::10], second(sample[2::10])))
        return abs(first - other)

    # So short a training with the penalty scatters from 0.02 to 0.07, with the seed and even with rounding.
    assert np.mean([difference(30, seed) for seed in range(3)]) < 0.7 * difference(0)


def test_a_penalty_takes_a_second_generator(small):
    with pytest.raises(InputError, match="other generator"):
        train(small, generator_penalty=1)


def test_neutral_weights_favour_no_energy_sign_or_generator(sample):
    random = np.random.default_rng(0)
    peaked = np.exp(-(np.log(sample.energy / 3) ** 2) / 2) * np.where(sample.neutrino > 0, 1, 0.3)
    generators = sample, sample[random.random(len(sample)) < peaked]
    histogram = EnergyHistogram(2)
    for index, events in enumerate(generators):
        histogram.fill(cells(events, index), events.weight)
    factors, edges = histogram.neutral(), 0.01 * np.exp(0.05 * np.arange(90, 141, 10))
    sums = np.array(
        [
            [np.histogram(events.energy, edges, weights=factors[cells(events, index)] * sign)[0] for sign in signs]
            for index, events in enumerate(generators)
            for signs in [(events.neutrino > 0, events.neutrino < 0)]
        ]
    )
    assert sums[:, 0] == pytest.approx(sums[:, 1], rel=1e-6)
    assert sums.sum(axis=(0, 1)) == pytest.approx(sums.sum() / 5, rel=1e-6)


def test_one_sign_gives_no_score(small):
    assert train(small[small.neutrino > 0], epochs=1)(observe(small)).antineutrino_score is None


def test_the_angle_is_the_arccos_with_a_finite_gradient_at_zero():
    vectors = torch.tensor([[0, 0, 2.0], [3, 0, 3], [0, 0, -1]], requires_grad=True)
    angles = angle_between(vectors, torch.tensor([[0, 0, 1.0]] * 3))
    angles.square().sum().backward()
    assert angles.tolist() == pytest.approx([0, np.pi / 4, np.pi], abs=1e-5)
    assert vectors.grad.isfinite().all()


def test_too_few_events_are_refused(small):
    with pytest.raises(InputError, match="at least 500"):
        train(small[:100])


def test_the_commands_train_and_evaluate(nuosc, tmp_path):
    *_, third, fourth = as_source(None).paths
    command = "train", third, "--method", "paper", "--atmospheric", "--neutrons", "energy", "--epochs", 2, "-o", "model"
    assert len(json.loads(nuosc(*command, "--json").out)["validation_loss"]) == 2
    written = (tmp_path / "model").read_bytes()
    assert nuosc(*command, "--seed", 1).status == 2
    assert (tmp_path / "model").read_bytes() == written
    result = json.loads(nuosc("evaluate", fourth, "--model", "model", "--bins", "2,4", "--json").out)
    assert result["detector"]["neutrons"] == "energy"
    assert 0.1 < result["angle_68"][0] < 0.25
    assert "another detector" in nuosc("evaluate", fourth, "--model", "model", "--neutrons", "none").err
