import json
import pickle
from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse import csr_array

import nuosc_dnn as nd
from nuosc_dnn.fit.model import Cost, FitModel
from nuosc_dnn.fit.problems import make_batch
from nuosc_dnn.oscillation.cells import Averaging, Trajectory
from nuosc_dnn.sensitivity.figures import figure

NSI = {"eps_ee": 0.2, "eps_emu": 0.05, "phi_emu": 1.0, "eps_etau": 0.1, "phi_etau": -2.0, "eps_mutau": 0.02}
STERILE = {"dm41": 0.02, "theta14": 0.1, "theta24": 0.15, "theta34": 0.3, "delta14": 1.0, "delta24": -2.0}


def nsi_term(p, energy, potential, antineutrino):
    return (-1 if antineutrino else 1) * potential * p["x"] * np.array([[0, 1, 0], [1, 0, 0], [0, 0, 0]])


def nsi_probabilities(p, energies, lengths, densities, antineutrino):
    parameters = nd.Parameters.among(p).under("nsi", eps_emu=p["x"])
    return nd.probabilities(parameters, energies, lengths, densities, antineutrino=antineutrino)


OWN = {
    "hamiltonian": nd.Physics.from_hamiltonian("own", [nd.Parameter("x", step=0.1)], nsi_term),
    "probabilities": nd.Physics.from_probabilities("own", [nd.Parameter("x", step=0.1)], nsi_probabilities),
}


def with_cells(experiment, **changes):
    (dataset,) = experiment.datasets
    return nd.Experiment.of("changed", [replace(dataset, cells=replace(dataset.cells, **changes))])


def totals(experiment):
    return np.array([rule.signal + rule.background for rule in nd.rates(experiment).detectors[0].rules])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("model", ["nsi", "sterile"])
def test_rates_and_chi2_agree_with_globes_and_snu(shared, model):
    reference = json.loads((shared / f"reference/new-physics/{model}.json").read_text())
    tdr = nd.load_experiment(shared / "aedl" / reference["file"], physics=model, truth=reference["truth"])
    for point in reference["points"]:
        for ours, theirs in zip(nd.rates(tdr, point["params"]).detectors[0].rules, point["rules"], strict=True):
            for part in ("signal", "background"):
                np.testing.assert_allclose(getattr(ours, part), theirs[part], atol=2e-3 * max(theirs[part]), rtol=0)
        assert nd.chi2(tdr, point["params"]).chi2 == pytest.approx(point["chi2_systematics_on"], rel=0.01)
    if scan := reference.get("profile"):
        held = tdr.with_free(*scan["also_free"]).with_bounds(ordering="normal")
        assert nd.profile(held, scan["parameter"], scan["values"]).chi2 == pytest.approx(scan["chi2"], rel=0.01)


LAYERS = (Trajectory(np.array([400.0, 900]), np.array([2.0, 4]), np.array([0.5, 0.46])),)


@pytest.mark.parametrize("cells", [{}, {"filter_width": 0.05}, {"trajectories": LAYERS}], ids=list)
@pytest.mark.parametrize(
    ("model", "truth"), [("standard", {}), ("nsi", NSI), ("sterile", STERILE), (OWN["hamiltonian"], {"x": 0.1})]
)
def test_the_gradient_is_the_slope(dune, cells, model, truth):
    experiment = with_cells(dune, **cells).with_physics(model, **truth).with_free(*truth)
    model = FitModel(experiment.with_systematic("energy_scale", 0.02))
    batch, steps = make_batch(model), model.space.steps
    cost, free = Cost(model, batch.objective(0)), batch.lower[0] < batch.upper[0]
    x = model.nominal + 0.05 * steps * free * np.random.default_rng(0).standard_normal(len(steps))
    slopes = [(cost(x + step) - cost(x - step)) / 2e-5 for step in 1e-5 * np.diag(steps)[free]]
    np.testing.assert_allclose((cost.gradient(x) * steps)[free], slopes, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("kind", OWN)
def test_a_users_model_gives_the_profile_of_the_built_in_one(dune, kind):
    held = dune.with_bounds(ordering="normal", octant="upper").with_priors(theta12=0, dm21=0)
    own = nd.profile(held.with_physics(OWN[kind]), "x", [0.03])
    assert own.chi2 == pytest.approx(nd.profile(held.with_physics("nsi"), "eps_emu", [0.03]).chi2, abs=1e-3)


def test_an_error_in_a_users_model_reaches_the_user(dune):
    def term(p, *_):
        return np.eye(3) * (0 if p["x"] == 0 else 1 / 0)

    with pytest.raises(ZeroDivisionError):
        nd.profile(dune.with_physics(nd.Physics.from_hamiltonian("own", [nd.Parameter("x")], term)), "x", [1])


def test_a_heavy_sterile_neutrino_leaves_no_aliases(dune):
    sterile = dune.with_physics("sterile", theta24=0.2)
    rates = np.array([totals(sterile.with_truth(dm41=dm41)) for dm41 in np.geomspace(10, 100, 12)])
    assert np.ptp(rates, axis=0).max() < 1e-4 * rates.max()


def test_the_average_over_a_bin_is_that_of_many_points(dune):
    averaged = dune.with_physics("sterile", **STERILE | {"dm41": 0.1})
    edges = dune.far_detector.cells.edges
    widths = np.repeat(np.diff(edges), 200) / 200
    weights = csr_array(np.repeat(np.eye(len(edges) - 1), 200, axis=1) / 200)
    many = with_cells(dune, averaging=Averaging((edges[0] + widths.cumsum() - widths / 2,), (widths,), weights))
    sampled = many.with_physics("sterile_unaveraged", **STERILE | {"dm41": 0.1})
    changes = totals(averaged) - totals(dune), totals(sampled) - totals(many)
    unaveraged = totals(averaged.with_physics("sterile_unaveraged")) - totals(dune)
    assert (
        np.abs(changes[0] - changes[1]).max() < 0.1 * np.abs(changes[1]).max() < np.abs(unaveraged - changes[1]).max()
    )


def test_neutral_currents_follow_the_active_flavours(dune):
    sterile = dune.with_physics("sterile", dm41=100, theta24=0.3, theta13=0, theta12=0, theta23=0)
    name = next(
        each.name
        for each in dune.datasets[0].channels()
        if each.process.is_neutral_current and each.process.initial == 1
    )
    left = nd.rates(sterile).channel(name).true.sum() / nd.rates(dune).channel(name).true.sum()
    assert left == pytest.approx(1 - np.sin(0.6) ** 2 / 2, abs=1e-4)


def test_a_near_detector_sees_a_sterile_neutrino(dune):
    near = with_cells(dune, is_near=True, trajectories=(Trajectory(np.array([0.574]), np.array([2.8])),))
    assert totals(near.with_physics("sterile", dm41=5, theta24=0.3))[2].sum() < 0.85 * totals(near)[2].sum()


def test_a_fit_finds_new_physics_and_its_result_can_be_stored(dune, tmp_path):
    nature = dune.with_physics("nsi", eps_emu=0.15, phi_emu=2.0)
    result = nd.fit(dune.with_physics("nsi").with_free("eps_emu", "phi_emu").with_data(nature))
    assert result.best["eps_emu"] * np.exp(1j * result.best["phi_emu"]) == pytest.approx(0.15 * np.exp(2j), abs=1e-3)
    assert result.errors["eps_etau"] is None
    (stored := nd.chi2(nature)).save(tmp_path / "chi2.json")
    assert type(stored).load(tmp_path / "chi2.json").at == nature.truth == pickle.loads(pickle.dumps(nature)).truth


def test_a_fit_searches_the_sterile_splitting(dune):
    nature = dune.with_physics("sterile", dm41=0.03, theta24=0.2)
    result = nd.fit(dune.with_physics("sterile").with_free("dm41", "theta24").with_data(nature))
    assert (result.best["dm41"], result.best["theta24"]) == pytest.approx((0.03, 0.2), rel=1e-3)


@pytest.mark.parametrize(("model", "name", "free"), [("nsi", "eps_emu", ["phi_emu"]), ("sterile", "theta24", [])])
def test_a_limit_is_where_the_profile_reaches_90_percent(dune, model, name, free):
    experiment = dune.with_physics(model, **({"dm41": 1} if model == "sterile" else {})).with_free(*free)
    limit = figure(name).read(FitModel(experiment)).value
    assert nd.profile(experiment, name, [limit]).chi2[0] == pytest.approx(2.706, abs=5e-3)


def test_pseudo_experiments_vary_a_freed_parameter_as_the_profile_says(dune):
    experiment = dune.with_physics("nsi").with_free("eps_emu").with_bounds(ordering="normal", octant="upper")
    spread = nd.pseudo_experiments(experiment, 100).best_fit["eps_emu"].std()
    assert spread == pytest.approx(nd.precision(experiment).intervals["eps_emu"].half_width, rel=0.3)
