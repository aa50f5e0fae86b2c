import json

import numpy as np
import pytest
import uproot
from scipy.special import ndtr

import nuosc_dnn as nd

TRUE, RECO = np.geomspace(0.1, 60, 600), np.geomspace(0.02, 120, 800)
CONFIG = """
responses:
  formula: {plugin: gaussian, resolution: "6% ⊕ 0.08"}
  array: {plugin: matrix, file: matrix.npz}
  histogram: {plugin: matrix, file: matrix.root, true_axis: y, unit: MeV}
  table: {plugin: columns, file: table.root, true_energy: Ev, reco_energy: Ereco}
"""


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    """A Gaussian of 10%, in each form."""
    folder, random = tmp_path_factory.mktemp("ways"), np.random.default_rng(0)
    columns = np.diff(ndtr((RECO[:, None] / np.sqrt(TRUE[1:] * TRUE[:-1]) - 1) / 0.1), axis=0)
    np.savez(folder / "matrix.npz", matrix=columns, true_edges=TRUE, reco_edges=RECO)
    with uproot.recreate(folder / "matrix.root") as file:
        file["migration"] = columns, 1000 * RECO, 1000 * TRUE
    true = np.exp(random.uniform(np.log(0.1), np.log(60), 400_000))
    with uproot.recreate(folder / "table.root", compression=None) as file:
        file["caf"] = {"Ev": true, "Ereco": true * random.normal(1, 0.1, true.size)}
    (folder / "config.yaml").write_text(CONFIG, encoding="utf-8")
    return folder / "config.yaml"


def test_one_resolution_gives_one_gain_in_every_form(nuosc, config, tmp_path):
    run = nuosc("compare", config, "--figure", "cp_violation", "--json", "-o", "out")
    gains = {name: each["cp_violation"]["gain"] for name, each in json.loads(run.out)["gains"].items()}
    assert len(gains) == 4
    assert gains["formula"] > 0.1
    assert gains == pytest.approx(dict.fromkeys(gains, gains["formula"]), abs=0.008)
    assert (tmp_path / "out" / "responses.png").stat().st_size


@pytest.mark.parametrize("name", ["formula", "histogram", "table"])
def test_the_export_has_the_same_rates(nuosc, config, name):
    written = json.loads(nuosc("export", config, "--response", name, "--json").out)["experiment"]
    own, swapped, exported = (
        np.concatenate(
            [rule["signal"] for rule in json.loads(nuosc("rates", *given, "--json").out)["detectors"][0]["rules"]]
        )
        for given in ([config], [config, "--response", name], [written])
    )
    np.testing.assert_allclose(exported, swapped, rtol=1e-4, atol=1e-5)
    assert not np.allclose(own, swapped, rtol=0.02)


def test_a_function_and_a_module_that_sum_the_energies_are_calorimetry(assert_alike):
    import torch

    layer = torch.nn.Linear(2, 1, bias=False)
    torch.nn.init.ones_(layer.weight)
    module, inputs = torch.nn.Sequential(torch.nn.Dropout(), layer), ["lepton.energy", "hadronic_energy"]
    calorimetry = nd.response("calorimetric")
    assert_alike(nd.response("function", estimator=lambda seen: seen.visible_energy), calorimetry)
    assert_alike(nd.response("function", estimator=lambda rows: rows.sum(axis=1), inputs=inputs), calorimetry)
    assert_alike(nd.response("function", estimator=module, inputs=inputs), calorimetry)
    assert module.training
    with pytest.raises(nd.InputError, match="say what they hold"):
        nd.response("function", estimator=module)


def test_an_estimator_in_mev_is_refused():
    with pytest.raises(nd.InputError, match="over 30 times the true"):
        nd.response("function", estimator=lambda seen: 1000 * seen.visible_energy)


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ("{plugin: function, estimator: 'numpy:sum'}", "never runs code"),
        ("{plugin: gaussian, resolution: \"print('ran')\"}", "cannot stand in a formula"),
        ("{plugin: gaussian, resolution: E.real}", "one variable is E"),
        ("{plugin: gaussian, resolution: 9^9^9}", "power past the limit"),
        ("{plugin: gaussian, resolution: 15}", "for 15% write 0.15"),
    ],
)
def test_a_config_runs_no_code(nuosc, tmp_path, choice, message):
    (tmp_path / "config.yaml").write_text(f"responses: {{mine: {choice}}}")
    run = nuosc("compare", "config.yaml")
    assert (run.status, run.out) == (2, "")
    assert message in run.err


def test_formulas_by_species():
    response = nd.response("gaussian", resolution={"nue": "0.2/√E", "numu": 0.05}, bias={"numubar": -0.1})
    assert not response.is_from_events
    for species, sigma, bias in (("nuebar", 0.1, 0), ("numu", 0.05, 0), ("numubar", 0.05, -0.1)):
        matrix = response.matrix(species, [3.999, 4.001], np.linspace(0, 8, 1601))
        assert (matrix.resolution[0], matrix.bias[0]) == pytest.approx((sigma, bias), abs=1e-4)


def test_an_aedl_smearing_on_its_own_bins(tmp_path):
    (tmp_path / "smear.dat").write_text("energy(#mine)< @energy = {0,1,0.9,0.2}: {0,2,0.1,0.7,0.4}: {1,2,0.1,0.6}; >")
    edges = [1, 2, 3, 4]
    response = nd.response("matrix", file=tmp_path / "smear.dat", true_edges=edges, reco_edges=edges)
    expected = [[0.9, 0.2, 0], [0.1, 0.7, 0.4], [0, 0.1, 0.6]]
    np.testing.assert_allclose(response.matrix("nue", edges).probabilities[0], expected)


def test_a_square_matrix_must_say_which_axis_is_true(tmp_path):
    np.savez(tmp_path / "matrix.npz", counts=[[9, 1], [3, 7]], edges=[1, 2, 3])
    with pytest.raises(nd.InputError, match=r"matrix\.npz: nothing says which axis"):
        nd.read_matrix(tmp_path / "matrix.npz")
    matrix = nd.read_matrix(tmp_path / "matrix.npz", true_axis="rows").matrix("numu", [1, 2, 3])
    np.testing.assert_allclose(matrix.probabilities[0], [[0.9, 0.3], [0.1, 0.7]])


def test_a_saved_response_comes_back_whole(tmp_path, assert_alike):
    for number, response in enumerate([nd.response("calorimetric_classes"), nd.response("gaussian", sigma="0.2*√E")]):
        nd.save_response(response, path := tmp_path / f"{number}.npz")
        assert_alike(loaded := nd.response("matrix", file=path), response, atol=1e-5)
        assert loaded.migrations == response.migrations
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(nd.InputError, match="truncated"):
        nd.load_response(path)


@pytest.mark.filterwarnings("ignore:.*of the flux lies beyond")
def test_a_config_reweights_its_events(tmp_path):
    (tmp_path / "old.txt").write_text("0.1 1\n30 1\n")
    (tmp_path / "new.txt").write_text("0.1 0.1\n30 30\n")
    (tmp_path / "config.yaml").write_text("{flux: new.txt, original_flux: old.txt}")
    study = nd.load_study(tmp_path / "config.yaml")
    events = next(study.source.chunks())
    np.testing.assert_allclose(events.weight, events.energy / events.energy.mean())
    assert "new.txt" in study.response("calorimetric").provenance.inputs
