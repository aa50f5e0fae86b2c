"""Our numbers against those that GLoBES 3.2.18 gave; definitions/record.py records them."""

import json
from pathlib import Path

import numpy as np
import pytest

import globes_bridge
import nuosc_dnn
from nuosc_dnn.experiment.aedl_import import datasets_of
from nuosc_dnn.experiment.model import Experiment
from nuosc_dnn.experiment.rates import rates
from nuosc_dnn.fit.points import chi2_values

pytestmark = pytest.mark.filterwarnings("ignore::globes_bridge.AedlWarning")
DUNE = Path(nuosc_dnn.__file__).parent / "data/dune"


@pytest.fixture(params=["near_far", "reactor", "stored_beams", "dune"])
def recorded(request, definitions):
    answers = json.loads((definitions / f"{request.param}.json").read_text())
    folder = DUNE if request.param == "dune" else definitions
    return globes_bridge.read(folder / answers["file"], answers["variables"]), answers


@pytest.fixture(params=["as read", "written and read back"])
def experiment(request, recorded, tmp_path):
    definition, answers = recorded
    if request.param != "as read":
        definition = globes_bridge.read(globes_bridge.write(definition, tmp_path))
    return Experiment.of("test", datasets_of(definition)).with_truth(answers["truth"])


def test_rates(experiment, recorded):
    for ours, theirs in zip(rates(experiment).detectors, recorded[1]["detectors"], strict=True):
        np.testing.assert_allclose(ours.bin_centers, theirs["bin_centers"], rtol=1e-9)
        for rule, expected in zip(ours.rules, theirs["rules"], strict=True):
            assert rule.name == expected["name"]
            for part in ("signal", "background"):
                np.testing.assert_allclose(getattr(rule, part), expected[part], rtol=0, atol=1e-7 * max(expected[part]))


def test_chi2(experiment, recorded):
    points = recorded[1]["points"]
    for state in ("off", "on"):
        ours = chi2_values(experiment, (point["params"] for point in points), systematics=state == "on")
        assert ours == pytest.approx([point[f"chi2_systematics_{state}"] for point in points], abs=2e-3, rel=1e-4)


def test_grids_and_channels(recorded):
    definition, answers = recorded
    ours = rates(Experiment.of("test", datasets_of(definition)).with_truth(answers["truth"])).detectors
    for detector, totals, theirs in zip(definition.detectors, ours, answers["detectors"], strict=True):
        np.testing.assert_allclose(detector.sampling_centers, theirs["sampling_points"], rtol=1e-9)
        assert dict(totals.channel_totals) == pytest.approx(dict(theirs["channel_totals"]), rel=1e-7)


def test_real_definitions_survive_writing(shared, tmp_path, all_rates):
    for file in ("dune-tdr/DUNE_GLoBES.glb", "minos/minos-cc.glb", "chips/CHIPS-GLB/glb-CHIPS10-7mrad-ME-FAR.glb"):
        path = shared / "aedl" / file
        definition = globes_bridge.read(path, search_path=[path.parent.parent])
        again = globes_bridge.read(globes_bridge.write(definition, tmp_path / path.stem))
        np.testing.assert_allclose(all_rates(again), all_rates(definition), rtol=1e-8)
        assert [each.energy_range for each in again.detectors] == [each.energy_range for each in definition.detectors]
