"""What release 0.1 stored still opens, whole."""

import json
from pathlib import Path

import numpy as np
import pytest

import nuosc_dnn as nd

STORED = Path(__file__).parent / "version_1"
RESULTS = sorted(file for file in STORED.glob("*.json") if file.name != "expected.json")


def holds(found, stored):
    """Whether everything that was stored is still there."""
    if isinstance(stored, dict):
        return all(key in found and holds(found[key], value) for key, value in stored.items())
    return found == stored


@pytest.mark.parametrize("file", RESULTS, ids=lambda file: file.name)
def test_results_open_and_print(file):
    stored = json.loads(file.read_text())
    result = nd.load_result(file)
    assert type(result) is getattr(nd, stored["kind"])
    assert holds(json.loads(result.to_json()), stored)
    assert len(str(result).splitlines()) > 3


@pytest.mark.parametrize("name", ["classes", "gaussian"])
def test_responses_have_their_matrices_and_errors_and_save_again(name, tmp_path):
    expected = json.loads((STORED / "expected.json").read_text())["matrices"][name]
    opened = nd.load_response(STORED / f"{name}.npz")
    nd.save_response(opened, tmp_path / "again.npz")
    for response in (opened, nd.load_response(tmp_path / "again.npz")):
        found = response.matrix("numu", [2, 2.5], [0, 1.5, 2, 2.5, 5]).probabilities
        np.testing.assert_allclose(found, expected, atol=1e-7)
        assert len(response.migrations) == (18 if name == "classes" else 0)
    gain = nd.compare("dune", {name: opened}, figures=["cp_violation"]).gains[name]["cp_violation"]
    assert 0.003 < gain.monte_carlo_error < 0.012


def test_the_config_gives_its_experiment_and_responses():
    study = nd.load_study(STORED / "fit.yaml")
    assert study.experiment.truth.theta23 == pytest.approx(np.radians(40))
    assert list(study.responses(list(study.config.responses))) == ["calorimetric", "paper", "design"]
