import pickle
from pathlib import Path

import numpy as np
import pytest

import nuosc_dnn as nd
from nuosc_dnn.fit import minima
from nuosc_dnn.fit.minuit import lowest_by_migrad
from nuosc_dnn.fit.model import Cost, FitModel
from nuosc_dnn.fit.problems import make_batch

DEFINITIONS = Path(__file__).parents[1] / "bridge/definitions"


@pytest.fixture(params=["dune", "near_far.glb", "reactor.glb"])
def model(request, dune):
    if request.param == "dune":
        return FitModel(dune.with_systematic("energy_scale", 0.02).with_systematic("tilt", 0.05))
    return FitModel(nd.load_experiment(DEFINITIONS / request.param))


def test_the_gradient_is_the_slope(model):
    cost, steps = Cost(model, make_batch(model).objective(0)), model.space.steps
    x = model.nominal + 0.05 * steps * np.random.default_rng(0).standard_normal(len(steps))
    slopes = [(cost(x + step) - cost(x - step)) / 2e-6 for step in 1e-6 * np.diag(steps)]
    np.testing.assert_allclose(cost.gradient(x) * steps, slopes, rtol=1e-4, atol=1e-6 * np.abs(slopes).max())


@pytest.mark.parametrize(
    "changes",
    [{"theta13": 0}, {"dm21": 0}, {"density_scale": 0}, {"theta13": 0, "dm21": 0, "density_scale": 0}, {"dm31": 0}],
    ids=str,
)
@pytest.mark.parametrize("pull", [0, -30, 30])
@pytest.mark.parametrize("counts", [0.0, 5.0])
def test_no_nan_at_the_edges(model, changes, pull, counts):
    x = model.nominal.copy()
    x[model.first_nuisance :] = pull
    x[[model.names.index(name) for name in changes]] = list(changes.values())
    data = np.full_like(model.observed(), counts)
    for part in Cost(model, make_batch(model, data=data).objective(0)).expansion(x):
        assert np.isfinite(part).all()


@pytest.mark.parametrize("seed", range(8))
def test_the_fast_minimiser_agrees_with_migrad_from_other_starts(dune, seed):
    random = np.random.default_rng(seed)
    truth = {"theta23": random.uniform(0.7, 0.87), "delta_cp": random.uniform(-3, 3)}
    truth["dm31"] = random.choice([2.5e-3, -2.45e-3])
    model = FitModel(dune.with_truth(truth).scaled(random.choice([0.05, 1])))
    question = [{"fixed": {"delta_cp": 0.0}}, {"ordering": "wrong"}, {"octant": "wrong"}, {}][seed % 4]
    batch = make_batch(model, data=random.poisson(model.observed()), **question)
    fast = minima.minimise(model, batch)
    starts = batch.starts[0] + 0.2 * model.space.steps * random.standard_normal(batch.starts[0].shape)
    migrad = lowest_by_migrad(model, batch.objective(0), np.clip(starts, batch.lower[0], batch.upper[0]))
    assert fast.converged[0]
    assert fast.chi2[0] == pytest.approx(migrad.fval, abs=2e-3)


def test_a_failed_point_goes_to_migrad(dune, monkeypatch):
    expected = nd.cp_violation(dune, values=[-1.0])
    monkeypatch.setattr(minima, "fill_minima", lambda *_: None)
    retried = nd.cp_violation(dune, values=[-1.0])
    assert retried.chi2 == pytest.approx(expected.chi2, abs=2e-3)
    assert retried.converged == [True]


def test_problems_that_share_their_starts_end_as_each_does_alone(model):
    batch = make_batch(model, data=np.random.default_rng(0).poisson(model.observed(), (3, len(model.observed()))))
    batch.starts[1, 1, model.index("theta13")] += 0.01  # so that one start is not shared
    together = minima.solve(model, batch)
    alone = minima.Minima.joined([minima.solve(model, batch.select([index])) for index in range(3)])
    for ours, theirs in zip(together, alone, strict=True):
        np.testing.assert_array_equal(ours, theirs)


def test_a_model_that_has_been_used_can_be_pickled(model):
    expected = model.expected(model.nominal)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).expected(model.nominal), expected)
