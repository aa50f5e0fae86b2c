import bz2
import gzip
from dataclasses import replace

import awkward as ak
import numpy as np
import pytest
import uproot
from scipy.spatial.transform import Rotation

from nuosc_dnn.core.errors import NuoscWarning
from nuosc_dnn.events.source import read_events
from nuosc_dnn.events.text_file import TextFile


@pytest.fixture(scope="module")
def weighted(sample):
    weight = np.random.default_rng(1).normal(1, 0.7, len(sample))
    assert (weight < 0).any()
    return replace(sample, weight=weight / np.abs(weight).mean())


@pytest.mark.parametrize("name", ["rntuple", "gst", "rootracker", "nuwro", "roottuple", "hepmc", "final_events"])
def test_every_format_gives_the_same_events(name, weighted, write, assert_same, tmp_path):
    events = read_events(getattr(write, name)(tmp_path / "no_telling_name", weighted))
    assert_same(events, weighted, keys=False)
    assert_same(events, read_events(write.flat(tmp_path / "flat.root", weighted)))


@pytest.mark.parametrize("name", ["hepmc", "final_events"])
@pytest.mark.parametrize(
    "change", [gzip.compress, bz2.compress, lambda text: text.replace(b"\n", b"\r\n\r\n"), bytes.rstrip]
)
def test_text_as_it_is_saved(name, change, sample, write, assert_same, tmp_path):
    path = getattr(write, name)(tmp_path / "events", sample)
    expected = read_events(path)
    path.write_bytes(change(path.read_bytes()))
    assert_same(read_events(path), expected)


@pytest.mark.parametrize("name", ["hepmc", "final_events"])
@pytest.mark.parametrize("size", [300, 20_000])
def test_text_is_cut_between_events(name, size, sample, write, assert_same, tmp_path):
    path = getattr(write, name)(tmp_path / "events", sample[:60])
    whole = read_events(path)
    pieces = [block.record().events(block.first_entry) for block in TextFile(path).blocks(size)]
    assert len(pieces) > 1
    assert_same(replace(whole.concatenate(pieces), weight=whole.weight), whole)


@pytest.mark.parametrize("name", ["hepmc", "final_events"])
def test_text_files_joined_end_to_end(name, sample, write, assert_same, tmp_path):
    path = getattr(write, name)(tmp_path / "events", sample)
    path.write_bytes(path.read_bytes() * 2)
    assert_same(read_events(path), sample.concatenate([sample, sample]), keys=False)


def test_beams_are_turned_to_z(sample, write, assert_same, tmp_path):
    random = np.random.default_rng(2)
    azimuth, polar = random.uniform(0, 2 * np.pi, len(sample)), random.uniform(0, np.pi, len(sample))
    turns = Rotation.from_rotvec(np.c_[-np.sin(azimuth), np.cos(azimuth), 0 * azimuth] * polar[:, None])
    counts = ak.num(sample.particles).to_numpy()
    momenta = np.column_stack([ak.flatten(sample.particles[axis]).to_numpy() for axis in ("px", "py", "pz")])
    turned = turns[np.repeat(np.arange(len(sample)), counts)].apply(momenta)
    beam = turns.apply([0, 0, 1]) * sample.energy[:, None]
    changes = {"pdg_init": ak.singletons(sample.neutrino)}
    for index, axis in enumerate(("px", "py", "pz")):
        changes[axis] = ak.unflatten(turned[:, index].copy(), counts)
        changes[f"{axis}_init"] = ak.singletons(beam[:, index].copy())
    assert_same(read_events(write.flat(tmp_path / "tilted.root", sample, **changes)), sample, keys=False)


def test_flat_tree_in_mev(sample, write, assert_same, tmp_path):
    with pytest.warns(NuoscWarning, match="MeV"):
        events = read_events(write.flat(tmp_path / "mev.root", sample, unit=1000))
    assert_same(events, read_events(write.flat(tmp_path / "gev.root", sample)))


def test_flat_tree_with_other_branches(weighted, write, assert_same, tmp_path):
    ones = np.ones(len(weighted), int)
    others = {"Mode": -26 * ones, "PDGLep": weighted.particles.pdg[:, 0], "fScaleFactor": 1e-42 * ones}
    others |= {"InputWeight": weighted.weight / 2, "RWWeight": 2.0 * ones}
    path = write.flat(tmp_path / "a.root", weighted, cc=None, PDGnu=None, Weight=None, **others)
    assert_same(read_events(path), weighted, keys=False)


def test_the_latest_cycle_is_read_once(sample, write, tmp_path):
    with uproot.recreate(tmp_path / "cycles.root") as file:
        for count in (10, 30):
            branches = write.flat_branches(sample[:count])
            types = {name: ak.Array(values).type.content for name, values in branches.items()}
            file.mktree("run/FlatTree_VARS", types).extend(branches)
    assert len(read_events(tmp_path / "cycles.root")) == 30


@pytest.mark.parametrize("neutrino", [12, -14])
def test_gibuu_tree_that_names_no_flavour(neutrino, sample, write, assert_same, tmp_path):
    events = sample[sample.neutrino == neutrino]
    kind = np.arange(len(events)) % 3
    struck = np.where(kind == 1, neutrino < 0, kind // 2)
    path = write.roottuple(tmp_path / "a.root", events, flavor_ID=None, process_ID=None, evType=kind, nuc_charge=struck)
    assert_same(read_events(path), events, keys=False)


def test_gibuu_antiparticles_and_neutral_currents(tmp_path):
    rows = [(-912, 0), (1, -1), (111, -1), (110, 0), (32, 0), (999, 0)]
    path = tmp_path / "FinalEvents.dat"
    path.write_text("".join(f"1 1 {code} {charge} 0.5 0 0 0 1 0 0 0.4 0 34 5.0\n" for code, charge in rows))
    events = read_events(path)
    assert events.particles.pdg.tolist() == [[-14, -2212, -321, 311, 3122, 22]]
    assert (events.neutrino[0], events.charged_current[0]) == (-14, False)
