"""Each command gives what its Python call gives, as JSON, as a table, as a file and as a plot."""

import json
import signal
import subprocess
import sys
from html import escape
from pathlib import Path

import numpy as np
import pytest

import nuosc_dnn as nd

CALLS = {
    "rates": nd.rates,
    "chi2 --at delta_cp=0 --no-systematics": lambda dune: nd.chi2(dune, {"delta_cp": 0}, systematics=False),
    "fit --minos": lambda dune: nd.fit(dune, minos=True),
    "reach mass_ordering --sigma 10": lambda dune: nd.exposure_to_reach(dune, "mass_ordering", 10),
}
PLOTTED_CALLS = {
    "sensitivity cp-violation --points 5": lambda dune: nd.cp_violation(dune, 5),
    "sensitivity mass-ordering --points 3": lambda dune: nd.mass_ordering(dune, 3),
    "sensitivity octant --points 3": lambda dune: nd.octant(dune, 3),
    "sensitivity non-maximal --points 3": lambda dune: nd.non_maximal(dune, 3),
    "profile delta_cp --values -2,30deg": lambda dune: nd.profile(dune, "delta_cp", [-2, "30deg"]),
    "contour sin2_theta23 dm32 --points 7": lambda dune: nd.contour(dune, "sin2_theta23", "dm32", points=7),
    "precision": nd.precision,
    "exposure --figure dm31 --figure octant --exposures 100,200": lambda dune: nd.against_exposure(
        dune, ["dm31", "octant"], [100, 200]
    ),
    "pseudo-experiments --toys 20 --seed 3": lambda dune: nd.pseudo_experiments(dune, 20, seed=3),
    "feldman-cousins --toys 40 --points 2": lambda dune: nd.feldman_cousins(dune, 40, points=2),
}


def timeless(text):
    return {key: value for key, value in json.loads(text).items() if key != "seconds"}


@pytest.mark.parametrize("command", CALLS | PLOTTED_CALLS)
def test_a_command_is_its_python_call(nuosc, tmp_path, command):
    expected = (CALLS | PLOTTED_CALLS)[command](nd.load_experiment(truth={"theta23": "42deg"}, exposure_scale=0.5))
    words = [*command.split(), "dune", "--set", "theta23=42deg", "--exposure-scale", 0.5]
    run = nuosc(*words, "--json", "-o", "result.json", *(["--plot", "plot.png"] if command in PLOTTED_CALLS else []))
    assert run.status == 0, run.err
    assert timeless(run.out) == timeless(expected.to_json())
    stored = type(expected).load(tmp_path / "result.json")
    assert timeless(stored.to_json()) == timeless(run.out)
    assert str(stored) == str(expected)
    assert "dune.glb" in stored.provenance.inputs
    assert (tmp_path / "plot.png").exists() == (command in PLOTTED_CALLS)


def test_true_delta_runs_from_minus_pi_to_pi(nuosc):
    scan = json.loads(nuosc("sensitivity", "cp-violation", "dune", "--json").out)
    np.testing.assert_allclose(scan["true_delta_cp"], np.linspace(-np.pi, np.pi, 37))
    assert len(scan["chi2"]) == 37
    assert scan["seconds"] > 0


def test_no_file_is_overwritten_unasked(nuosc, tmp_path):
    (tmp_path / "mine.json").write_text("mine")
    assert nuosc("rates", "-o", "mine.json").status == 2
    assert (tmp_path / "mine.json").read_text() == "mine"
    assert nuosc("rates", "-o", "mine.json", "--overwrite").status == 0
    assert json.loads((tmp_path / "mine.json").read_text())["kind"] == "Rates"


def test_the_report_keeps_a_name_as_text(dune, tmp_path):
    name = "<b>$a_{$ & co"
    nd.compare(dune, {name: nd.response("gaussian", resolution=0.1)}, figures=["dm31"], output=tmp_path / "out")
    page = (tmp_path / "out/report.html").read_text()
    assert escape(name) in page
    assert "<b>" not in page
    assert page.count('src="') == page.count('src="data:image/png') == 4


def test_help_loads_no_heavy_library():
    code = "import sys, nuosc_dnn.cli.main; print(sorted({'numpy', 'numba', 'torch', 'pydantic'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_ctrl_c_ends_a_long_run_cleanly(tmp_path):
    # A test run in the background ignores SIGINT, and its children would inherit that.
    code = "import signal as s, nuosc_dnn.cli.main as m; s.signal(s.SIGINT, s.default_int_handler); m.main()"
    command = [sys.executable, "-c", code, "pseudo-experiments", "--toys", "100000", "-o", "toys.json"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as run:
        assert any("s left" in line for line in run.stderr)
        run.send_signal(signal.SIGINT)
        assert "Traceback" not in run.stderr.read()
    assert run.returncode == 130
    assert not list(tmp_path.iterdir())


def test_a_formula_at_a_reactor_has_a_gain_and_no_rival():
    reactor = nd.load_experiment(Path(__file__).parents[1] / "bridge/definitions/reactor.glb").with_priors(dm21=None)
    gain = nd.compare(reactor, {"wide": nd.response("gaussian", resolution=0.2)}, figures=["dm21"]).gains["wide"][
        "dm21"
    ]
    assert -1 < gain.gain < -0.1
    assert gain.gain_over_calorimetric is None
