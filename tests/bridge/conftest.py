import shutil
from pathlib import Path

import numpy as np
import pytest

import globes_bridge
from nuosc_dnn.experiment.aedl_import import datasets_of
from nuosc_dnn.experiment.model import Experiment
from nuosc_dnn.experiment.rates import rates


@pytest.fixture(scope="session")
def definitions():
    return Path(__file__).parent / "definitions"


@pytest.fixture(scope="session")
def libglobes():
    try:
        return globes_bridge.find_library()
    except globes_bridge.GlobesError:
        pytest.skip("needs libglobes")


@pytest.fixture
def edited(definitions, tmp_path):
    """Copies the definitions to a scratch folder, changes one file, and gives the path of near_far.glb there."""

    def edit(old="", new="", file="near_far.glb"):
        shutil.copytree(definitions, tmp_path, dirs_exist_ok=True)
        text = (tmp_path / file).read_text()
        assert old in text
        (tmp_path / file).write_text(text.replace(old, new, 1))
        return tmp_path / "near_far.glb"

    return edit


@pytest.fixture(scope="session")
def all_rates():
    """Signal and background of every rule in one array, from an experiment, a definition or a file."""

    def flat(source):
        source = globes_bridge.read(source) if isinstance(source, Path) else source
        experiment = source if isinstance(source, Experiment) else Experiment.of("test", datasets_of(source))
        rules = [rule for detector in rates(experiment).detectors for rule in detector.rules]
        return np.concatenate([counts for rule in rules for counts in (rule.signal, rule.background)])

    return flat
