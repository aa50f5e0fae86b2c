import awkward as ak
import numpy as np
import pytest
import uproot

import nuosc_dnn as nd


@pytest.fixture(scope="session")
def shipped():
    return nd.read_events()


@pytest.fixture(scope="session")
def numu(shipped):
    return shipped[shipped.neutrino == 14]


@pytest.fixture
def write(tmp_path):
    """Save events as a flat tree."""

    def save(name, events, **changes):
        branches = {"Enu_true": events.energy, "PDGnu": events.neutrino, "cc": events.charged_current}
        branches |= {key: events.particles[key] for key in ("pdg", "px", "py", "pz")} | changes
        with uproot.recreate(tmp_path / name) as file:
            types = {key: ak.Array(values).type.content for key, values in branches.items()}
            file.mktree("FlatTree_VARS", types).extend(branches)
        return tmp_path / name

    return save


@pytest.fixture(scope="session")
def beam(numu):
    """Events with a peak in energy, as a beam has."""
    return numu[np.abs(np.log(numu.energy / 2)) < 0.7]
