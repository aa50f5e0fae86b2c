import json

import numpy as np
import pytest

from globes_bridge import Fit, Globes, GlobesError

TRUTH = {"theta12": 0.59, "theta13": 0.15, "theta23": 0.866, "delta_cp": -1.2, "dm21": 7.39e-5, "dm31": 2.525e-3}


def test_without_the_library_the_command_says_how_to_point_to_it(nuosc, definitions, monkeypatch):
    monkeypatch.delenv("NUOSC_LIBGLOBES", raising=False)
    monkeypatch.setenv("PATH", "")
    monkeypatch.setattr("ctypes.util.find_library", lambda name: None)
    run = nuosc("check-globes", definitions / "near_far.glb")
    assert run.status == 2
    assert "--libglobes PATH or NUOSC_LIBGLOBES=PATH" in run.err


def test_a_file_that_is_no_library_is_an_error_and_no_crash(definitions):
    with pytest.raises(GlobesError, match="cannot load"):
        Globes(definitions / "near_far.glb", library=definitions / "beam.dat").evaluate(TRUTH)


def test_the_command_compares_both_engines(nuosc, definitions, libglobes):
    run = nuosc("check-globes", definitions / "stored_beams.glb", "--define", "BASELINE=4000", "--json")
    result = json.loads(run.out)
    assert (run.status, result["agrees"], len(result["rules"]), len(result["points"])) == (0, True, 4, 8)


def test_the_command_tells_a_disagreement(nuosc, edited, libglobes):
    # GLoBES gives the second detector the first one's lengths as densities.
    path = edited("$densitysteps = 1  $lengthtab = {0.5}  $densitytab = {0}", "")
    run = nuosc("check-globes", path)
    assert run.status == 1
    assert "DO NOT agree" in run.out


def test_an_exit_inside_globes_is_an_error_here(edited, libglobes):
    with pytest.raises(GlobesError, match="Missing version"):
        Globes(edited('$version = "3.2.18"', "")).evaluate(TRUTH)


def test_fits_find_the_parameters_of_the_data_given(definitions, libglobes):
    globes = Globes(definitions / "near_far.glb")
    rules = [rule for each in globes.evaluate(TRUTH | {"dm31": 2.4e-3})["detectors"] for rule in each["rules"]]
    data = [np.add(rule["signal"], rule["background"]) for rule in rules]
    given, asimov = globes.minimise([Fit(TRUTH, {}, ["dm31"], data=data), Fit(TRUTH, {"dm31": 2.45e-3}, ["dm31"])])
    assert (given.params["dm31"], asimov.params["dm31"]) == pytest.approx((2.4e-3, 2.525e-3), rel=1e-3)


def test_fits_reproduce_the_reference_scan(shared, libglobes):
    scans = json.loads((shared / "reference/dune-tdr.scans.json").read_text())
    free = [*scans["prior_widths"], "theta23", "dm31"]
    fit = Fit(scans["truth"], {"delta_cp": np.pi}, free, scans["prior_widths"])
    (minimum,) = Globes(shared / "aedl/dune-tdr/DUNE_GLoBES.glb").minimise([fit])
    assert minimum.chi2 == pytest.approx(scans["cp_violation"]["chi2"][9], abs=1e-3)
