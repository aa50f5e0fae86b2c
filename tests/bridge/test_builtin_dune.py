from pathlib import Path

import numpy as np
import pytest

import globes_bridge
import nuosc_dnn
from nuosc_dnn.experiment.aedl_import import datasets_of
from nuosc_dnn.experiment.model import Experiment
from nuosc_dnn.experiment.rates import rates
from nuosc_dnn.sensitivity.significance import cp_violation


@pytest.mark.filterwarnings("ignore::globes_bridge.AedlWarning")
def test_it_is_near_the_tdr(shared):
    def figures(path):
        experiment = Experiment.of("test", datasets_of(globes_bridge.read(path)))
        totals = {
            rule.name: [rule.signal.sum(), rule.background.sum()] for rule in rates(experiment).detectors[0].rules
        }
        return totals | {"peak": np.sqrt(cp_violation(experiment).chi2.max())}

    ours = figures(Path(nuosc_dnn.__file__).parent / "data/dune/dune.glb")
    for name, value in figures(shared / "aedl/dune-tdr/DUNE_GLoBES.glb").items():
        assert ours[name] == pytest.approx(value, rel=0.05)
