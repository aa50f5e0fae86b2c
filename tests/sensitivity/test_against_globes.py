"""Scans against GLoBES 3.2.18's. benchmarks/record_scans.py recorded those of the built-in experiment."""

import json
from pathlib import Path

import numpy as np
import pytest

import nuosc_dnn as nd

pytestmark = pytest.mark.filterwarnings("ignore::globes_bridge.AedlWarning")
RECORDED = json.loads(Path(__file__).with_name("globes_scans.json").read_text())


def assert_agrees(experiment, name, values, expected):
    is_curve = name in ("cp_violation", "mass_ordering")
    scan = getattr(nd, name)(experiment, values=values) if is_curve else nd.profile(experiment, name, values)
    np.testing.assert_allclose(scan.chi2, expected, atol=0.01, rtol=0.002, err_msg=name)
    assert all(scan.converged)


@pytest.mark.parametrize("case", RECORDED, ids=lambda case: f"{case['truth']} × {case['exposure_scale']}")
def test_other_truths_orderings_and_exposures(case):
    experiment = nd.load_experiment(truth=case["truth"], exposure_scale=case["exposure_scale"])
    for name, scan in case["scans"].items():
        assert_agrees(experiment, name, scan["values"], scan["chi2"])


def test_tdr_scans(shared):
    reference = json.loads((shared / "reference/dune-tdr.scans.json").read_text())
    tdr = nd.load_experiment(shared / "aedl/dune-tdr/DUNE_GLoBES.glb")
    for name in ("cp_violation", "mass_ordering"):
        assert_agrees(tdr, name, reference[name]["true_delta_cp"], reference[name]["chi2"])
    for name, scan in reference["profiles"].items():
        assert_agrees(tdr, name, scan["values"], scan["chi2"])


def test_rates_and_chi2_of_every_reference_file(shared):
    files = [file for file in sorted((shared / "reference").glob("*.json")) if ".scans" not in file.name]
    assert files
    for file in files:
        reference = json.loads(file.read_text())
        path = shared / "aedl" / reference["file"]
        experiment = nd.load_experiment(
            path, truth=reference["truth"], variables=reference["variables"], search_path=[path.parent.parent]
        )
        for ours, theirs in zip(nd.rates(experiment).detectors, reference["detectors"], strict=True):
            for rule, expected in zip(ours.rules, theirs["rules"], strict=True):
                for part in ("signal", "background"):
                    tolerance = 1e-4 * np.abs(expected[part]).max()
                    np.testing.assert_allclose(getattr(rule, part), expected[part], 0, tolerance, err_msg=file.name)
        for point in reference["points"]:
            for state in ("off", "on"):
                ours = nd.chi2(experiment, point["params"], systematics=state == "on").chi2
                np.testing.assert_allclose(ours, point[f"chi2_systematics_{state}"], 1e-3, 0.01, err_msg=file.name)
