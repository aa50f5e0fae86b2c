"""The examples, run as a user runs them."""

import json
import os
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples"


@pytest.fixture
def python(tmp_path):
    def run(*arguments, **variables):
        environment = os.environ | {"MPLBACKEND": "agg"} | variables
        done = subprocess.run(
            [sys.executable, *arguments], cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


def test_the_example_plugin_installs_and_works_in_a_config(python, tmp_path):
    python("-m", "pip", "install", "--no-deps", "--no-build-isolation", "--target", "site", ROOT / "plugins/example")
    config = tmp_path / "fit.yaml"
    config.write_text((EXAMPLES / "plugin.yaml").read_text() + "  plain: {plugin: scaled_hadrons, factor: 1}\n")
    printed = python(
        "-m", "nuosc_dnn", "compare", config, "--figure=dm31", "--known-response", "--json", PYTHONPATH="site"
    )
    gains = {name: figures["dm31"]["gain"] for name, figures in json.loads(printed)["gains"].items()}
    assert gains["plain"] == pytest.approx(gains["calorimetric"], abs=1e-3)
    assert abs(gains["mine"] - gains["plain"]) > 0.01


def test_sensitivity_curves(python, tmp_path):
    printed = python(EXAMPLES / "sensitivity_curves.py")
    own, network = (int(line.split()[-3].rstrip("%")) for line in printed.splitlines())
    assert 30 < own < network < 80
    assert (tmp_path / "sensitivity_curves.png").exists()


def test_the_notebook_shows_a_table_and_two_plots():
    notebook = NotebookClient(nbformat.read(EXAMPLES / "sensitivity_curves.ipynb", 4)).execute()
    shown = [kind for cell in notebook.cells for output in cell.get("outputs", []) for kind in output.get("data", {})]
    assert (shown.count("text/html"), shown.count("image/png")) == (1, 2)


def test_the_drop_in_smearing_gives_the_swapped_rates(python):
    printed = python(EXAMPLES / "smearing_for_globes.py", ROOT / "nuosc_dnn/data/dune/dune.glb")
    _, swapped, dropped_in = printed.split("Expected events")
    assert swapped == dropped_in


def test_caf_against_caf(python, tmp_path):
    printed = python(EXAMPLES / "caf_against_caf.py")
    assert "Where the gain of mine over standard comes from" in printed
    assert "The best choice for CP violation is my_cut" in printed
    assert (tmp_path / "cut.png").exists()


def test_two_estimators(python, tmp_path):
    python(EXAMPLES / "two_estimators.py")
    gains = json.loads((tmp_path / "two_estimators.json").read_text())["gains"]
    assert list(gains) == ["constant_correction", "neutron_correction"]
    assert all(-0.5 < figures["dm31"]["gain_over_calorimetric"] < 0.5 for figures in gains.values())


def test_lorentz_violation_gets_a_limit_and_a_gain(python):
    line = next(line for line in python(EXAMPLES / "lorentz_violation.py").splitlines() if "limit on a_emu" in line)
    assert 0 < float(line.split()[4]) < 50


def test_t2k_and_nova_agree_with_their_published_splitting(python, shared):
    lines = [line.split() for line in python(EXAMPLES / "t2k_nova.py", shared / "aedl").splitlines() if "Δm²32" in line]
    assert [float(line[3]) for line in lines] == pytest.approx([2.43, -2.48], abs=0.04)
