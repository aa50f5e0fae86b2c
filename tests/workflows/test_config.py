import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import nuosc_dnn as nd

CLEAN = """\
truth: {theta23: 40deg, dm21: 0.00007}
priors: {theta13: null}
exposure_scale: 0.1
systematics:
  - {kind: energy_scale, error: 0.02}
"""
AS_SAVED = {
    "CRLF and a byte-order mark": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "capitals": CLEAN.upper(),
    "a title and empty lines": "# My study\n---\n\n" + CLEAN.replace("\n", "\n\n"),
    "exponents and percent": CLEAN.replace("0.00007", "7e-5").replace("0.1", "1e-1").replace("0.02", "2%"),
    "one systematic, unlisted": CLEAN.replace("- {kind: energy_scale", "{kind: energy-scale"),
    "an emptied key": CLEAN + "responses:\n#  mine: calorimetric\n",
}


def loaded(folder, text):
    (folder / "fit.yaml").write_bytes(text.encode())
    return nd.load_study(folder / "fit.yaml")


@pytest.mark.parametrize("text", [CLEAN, *AS_SAVED.values()], ids=["clean", *AS_SAVED])
def test_a_config_is_the_python_calls(dune, tmp_path, text):
    by_hand = dune.with_truth(theta23="40deg", dm21=7e-5).with_priors(theta13=None).scaled(0.1)
    expected = nd.non_maximal(by_hand.with_systematic("energy_scale", 0.02), values=["40deg"]).chi2
    np.testing.assert_array_equal(nd.non_maximal(loaded(tmp_path, text).experiment, values=["40deg"]).chi2, expected)


def test_a_leading_zero_is_not_octal(tmp_path):
    assert loaded(tmp_path, "seed: 010").seed == 10


def test_paths_are_relative_to_the_config(tmp_path):
    folder = tmp_path / "study [1]"
    shutil.copytree(Path(nd.__file__).parent / "data/events", folder / "events")
    shutil.copytree(Path(nd.__file__).parent / "data/dune", folder / "aedl")
    study = loaded(
        folder, "experiment: aedl/dune.glb\nresponses: {mine: {plugin: calorimetric, events: events/*.root}}"
    )
    assert {"fit.yaml", "dune.glb", "nuwro_nue_sample.root"} <= study.with_response("mine").provenance.inputs.keys()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("experimnt: dune", "Did you mean 'experiment'"),
        ("experiment: absent.glb", "absent.glb: no such file"),
        ("truth: {theta23: 45}", "45deg"),
        ("truth:\n\ttheta23: 0.7", "line 2"),
        ("seed: 1\nseed: 2", "twice"),
        ("seed: 1\nSeed: 2", "twice"),
        ("exposure_scale: 1:30", "exposure_scale"),
        ("format_version: 2", "newer"),
        ("responses: {a: {plugin: gausian}}", "Did you mean 'gaussian'"),
        ("responses: {a: {plugin: gaussian, resolutoin: 0.1}}", "Did you mean 'resolution'"),
        ("responses: {a: {plugin: calorimetric, seed: [1, 2]}}", "seed: Input should be a valid integer"),
        ("responses: {a: {plugin: calorimetric, events: absent.root}}", "absent.root"),
        ("truth: !!python/object/apply:os.mkdir [made]", "line 1"),
    ],
)
def test_a_bad_config_gets_one_message_and_no_output(nuosc, tmp_path, text, message):
    (tmp_path / "fit.yaml").write_text(text)
    run = nuosc("compare", "fit.yaml", "-o", "out")
    assert (run.status, run.out) == (2, "")
    assert run.err.count("error:") == 1
    assert message in run.err
    assert [path.name for path in tmp_path.iterdir()] == ["fit.yaml"]


def test_two_experiments_and_a_run_plan(nuosc, tmp_path, dune):
    halves = "experiment: [{file: dune, exposure_scale: 0.5}, {file: dune, exposure_scale: 0.5}]\n"
    together = loaded(tmp_path, halves + "shared_systematics: true").experiment
    assert nd.chi2(together, {"delta_cp": 0}).chi2 == pytest.approx(nd.chi2(dune, {"delta_cp": 0}).chi2)
    loaded(tmp_path, "run_plan: [{years: 1, mass: 20, power: 1.2}, {years: 2, mass: 40, power: 1.2}]")
    scan = json.loads(nuosc("exposure", "fit.yaml", "--figure", "mass_ordering", "--json").out)
    assert scan["years"] == [1, 2, 3]
    assert scan["exposure"] == pytest.approx([24, 72, 120])
