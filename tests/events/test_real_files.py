import json

import awkward as ak
import numpy as np
import pyhepmc
import pytest
import uproot

from nuosc_dnn.core.errors import InputError
from nuosc_dnn.events.source import read_events
from nuosc_dnn.events.summary import summarise_events


@pytest.fixture
def formats(shared):
    return shared / "events" / "formats"


@pytest.mark.parametrize(
    ("name", "events", "charged_current", "usable", "mean_energy"),
    [
        ("genie_gst_numu_ar40.root", 1000, 754, 754, 9.462314),
        ("genie_gst_electron_c12.root", 1000, 0, 0, 5.010000),
        ("genie_rootracker_c12.root", 1000, 727, 727, 1.854344),
        ("genie34_*.root", 2000, 2000, 2000, 4.091699),
        ("nuwro21_*.root", 1200, 1200, 1200, 4.103170),
        ("nuwro_nuhepmc_*", 8, 6, 6, 18.178906),
        ("neut_nuhepmc_v0.1.hepmc", 1000, 749, 742, 1.764292),
        ("gibuu_roottuple_o16.root", 4755, 4755, 4755, 24.775206),
        ("gibuu_FinalEvents.dat", 1, 1, 1, 1.0),
        ("nuisance_flattree_slim.root", 4975, 3674, 0, 1.803121),
    ],
)
def test_summary(name, events, charged_current, usable, mean_energy, formats, nuosc):
    summary = json.loads(nuosc("events", formats / name, "--json").out)
    assert (summary["events"], summary["charged_current"], summary["usable"]) == (events, charged_current, usable)
    assert summary["mean_energy"] == pytest.approx(mean_energy, abs=1e-6)


def test_gibuu_weights(formats):
    [file] = summarise_events(formats / "gibuu_roottuple_o16.root").files
    assert (file.negative_weights, file.weight_sum) == (5, pytest.approx(16.381025))
    assert file.weighted_mean_energy == pytest.approx(33.451719)


@pytest.mark.parametrize("pair", ["genie34_*", "nuwro21_*", "nuwro_nuhepmc_*"])
def test_the_same_events_in_two_formats(pair, formats, assert_same):
    one, other = map(read_events, formats.glob(pair))
    assert_same(one, other)
    np.testing.assert_array_equal(one.target, other.target)


def test_currents_agree_with_the_generator(formats):
    path = formats / "genie_rootracker_c12.root"
    with uproot.open(path) as file:
        stated = ["Weak[CC]" in code for code in file["gRooTracker/EvtCode/fString"].array().tolist()]
    assert read_events(path).charged_current.tolist() == stated


def test_particles_agree_with_pyhepmc(formats):
    path = formats / "neut_nuhepmc_v0.1.hepmc"
    with pyhepmc.open(path) as events:
        final = [[p.momentum.pz / 1000 for p in event.particles if p.status == 1] for event in events]
    ours = read_events(path).particles.pz
    assert ak.all(ak.isclose(ak.sort(ours), ak.sort(ak.Array(final))))


def test_refusals(formats, nuosc):
    run = nuosc("events", formats / "genie_ghep.root")
    assert (run.status, run.out) == (2, "")
    assert "-f gst" in run.err
    with pytest.raises(InputError, match="no particles"):
        read_events(formats / "nuisance_flattree_slim.root")


def test_the_shipped_sample_is_a_cut(shared, shipped, assert_same):
    assert_same(read_events(shared / "events" / "nuwro_nue_wide.root")[:25_000], shipped[0])
