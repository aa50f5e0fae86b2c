"""Each effect by itself against a closed form, and all together against DUNE's published response."""

import math
from dataclasses import replace

import awkward as ak
import numpy as np
import pytest

import nuosc_dnn as nd
from nuosc_dnn.detector.detector import PARTICLES
from nuosc_dnn.detector.effects import EFFECTS
from nuosc_dnn.events.particles import ParticleList
from nuosc_dnn.events.record import RawEvents

MASSES = {13: 0.105658, 11: 0.000511, 22: 0.0, 211: 0.139570, 2212: 0.938272, 2112: 0.939565}
EXACT = {name: {"threshold": 0.03, "resolution": 0, "angle": 0} for name in PARTICLES}
COUNT = 20_000
MUON = (13, 0.1)


def seen_of(*particles, **effects):
    """Many events with these (pdg, kinetic energy) along the beam, in an exact detector with these effects."""
    pdg = np.tile([code for code, _ in particles], COUNT)
    pz = np.tile([math.sqrt(energy * (energy + 2 * MASSES[abs(code)])) for code, energy in particles], COUNT)
    listed = ParticleList(np.full(COUNT, len(particles)), pdg, 0 * pz, 0 * pz, pz)
    return nd.observe(RawEvents(np.full(COUNT, 2.0), 14, True, listed).events(), nd.Detector(**EXACT, **effects))


@pytest.fixture(scope="module")
def sample():
    return nd.read_events()


def test_a_muon_is_contained_if_the_wall_is_further_than_its_range():
    """The PDG's range of a 1 GeV muon in liquid argon is about 4.5 m."""
    seen = seen_of((13, 1.0), containment={"length": 10, "margin": 0})
    assert seen.is_contained.mean() == pytest.approx(1 - 4.5 / 10, abs=0.03)
    assert seen.lepton.kinetic_energy[seen.is_contained] == pytest.approx(1, rel=1e-4)
    assert np.log(seen.lepton.momentum[~seen.is_contained, 2]).std() == pytest.approx(0.2, rel=0.03)


def test_a_shower_has_a_constant_term_and_a_low_tail():
    energy = seen_of((11, 4.0), showers={"constant_term": 0.05, "leakage": 0}).lepton.energy
    assert energy.std() == pytest.approx(0.05 * 4, rel=0.03)
    low, median, high = np.quantile(seen_of((11, 4.0), showers={"constant_term": 0}).lepton.energy, [0.16, 0.5, 0.84])
    assert median == pytest.approx(4, rel=2e-3)
    assert median - low > 2 * (high - median)


def test_hadrons_survive_exponentially():
    """A proton of 300 MeV has a range of 0.53 m."""
    proton = seen_of(MUON, (2212, 0.3), reinteraction={"length": 0.5}).particles[:, 1]
    assert ak.mean(proton.is_contained) == pytest.approx(math.exp(-0.53 / 0.5), abs=0.02)
    assert ak.max(proton.kinetic_energy[~proton.is_contained]) < 0.3


def test_recombination_halves_the_charge_at_the_half_energy():
    seen = seen_of(MUON, (2212, 0.06), recombination={"half_energy": 0.06})
    assert seen.hadronic_charge.mean() == pytest.approx(0.03, rel=0.01)
    assert seen.protons.kinetic_energy == pytest.approx(0.06, rel=1e-4)


def test_neutrons_leave_charge_and_no_particle():
    seen = seen_of(MUON, (2112, 1.5), neutron_deposits={"slow": 0.2, "fast": 0.6})
    assert np.median(seen.stray_charge) == pytest.approx(0.4 * 1.5, rel=0.02)
    assert ak.all(ak.num(seen.particles) == 1)


def test_the_charge_of_a_missed_track_is_kept():
    effects = {"tracking": {"efficiency": 0.7}, "stray_charge": {"muon_share": 0, "noise": 0, "broken_muons": 0}}
    seen = seen_of(MUON, (2212, 0.2), (2212, 0.02), calorimetry={"muon_scale": 1.5}, **effects)
    assert seen.protons.count.mean() == pytest.approx(0.7, abs=0.01)
    assert seen.hadronic_charge == pytest.approx(0.22, rel=1e-4)
    assert seen.hadronic_energy == pytest.approx(1.5 * 0.22, rel=1e-4)


def test_a_mistaken_pion_can_take_the_place_of_a_muon_but_never_of_an_electron():
    confusion = {"pion_as_muon": 0.3, "pion_as_proton": 0.1}
    seen = seen_of(MUON, (211, 0.5), confusion=confusion)
    assert (seen.lepton.energy > 0.4).mean() == pytest.approx(0.3, abs=0.015)
    assert seen.protons.count.mean() == pytest.approx(0.1, abs=0.01)
    assert not seen_of((11, 0.1), (211, 0.5), confusion=confusion).is_muon.any()


@pytest.mark.parametrize(("pdg", "decays"), [(13, 0.26), (-13, 1), (211, 1), (-211, 0), (2212, 0)])
def test_michel_electrons_come_from_what_argon_does_not_capture(pdg, decays):
    tagged = seen_of((pdg, 0.1), michel={"efficiency": 0.6, "false_tags": 0.05}).particles.has_michel
    assert ak.mean(tagged) == pytest.approx(0.6 * decays + 0.05 * (1 - decays), abs=0.012)


@pytest.mark.parametrize("effect", EFFECTS)
def test_each_effect_can_be_switched_off_by_itself(sample, effect):
    events = sample[::50]
    whole, without = (nd.observe(events, nd.Detector.realistic().without(*names)) for names in ([], [effect]))
    assert np.isfinite(without.padded()[0]).all()
    assert not np.allclose(whole.visible_energy, without.visible_energy)


def test_without_michel_electrons_nothing_tells_the_sign_of_a_charge(sample):
    events, detector = sample[::50], nd.Detector.realistic().without("michel")
    mirrored = replace(events, particles=ak.with_field(events.particles, -events.particles.pdg, "pdg"))
    assert np.array_equal(nd.observe(events, detector).padded()[0], nd.observe(mirrored, detector).padded()[0])


# The 68% half-widths of the DUNE TDR's migration matrices, in %.
TDR = {
    12: [19.2, 15.5, 12.7, 11.2, 10.2],
    -12: [17.0, 14.0, 10.9, 8.9, 7.6],
    14: [19.3, 18.0, 17.1, 17.3, 17.8],
    -14: [16.0, 16.5, 14.9, 15.7, 17.8],
}


@pytest.mark.parametrize("species", TDR)
def test_calorimetry_has_the_widths_of_the_tdr(sample, species):
    found = nd.evaluate(sample[sample.neutrino == species], "calorimetric", bins=[0.75, 1.25, 2, 3, 4, 6])
    assert (np.abs(100 * found.half_width_68 - TDR[species]) < 2.5 + 100 * found.half_width_68_error).all()


def test_the_particle_list_holds_what_the_sums_do(sample):
    seen = nd.observe(sample[::20])[::-3]
    particles, (values, mask) = seen.particles, seen.padded(64)
    hadrons = particles[(particles.pdg != 11) & (particles.pdg != 13)]
    assert np.allclose(ak.sum(particles.energy[particles.pdg == 2212], axis=1), seen.protons.energy, atol=1e-5)
    assert np.allclose(ak.sum(hadrons.charge, axis=1) + seen.stray_charge, seen.hadronic_charge, atol=1e-5)
    assert ak.all(hadrons.energy[:, 1:] <= hadrons.energy[:, :-1])
    assert np.array_equal(values[mask][:, seen.PADDED_COLUMNS.index("pz")], ak.flatten(particles.pz))
    assert np.array_equal(values[:, 0, seen.PADDED_COLUMNS.index("is_muon")], seen.is_muon)
    assert not values[~mask].any()
    assert np.array_equal(seen.padded(2)[0], values[:, :2])


def smear_protons(particles, random):
    factor = 1 + 0.1 * random.normal() * (particles.pdg == 2212)
    seen = ak.zip({"pdg": particles.pdg} | {axis: factor * particles[axis] for axis in ("px", "py", "pz")})
    return seen[(particles.pdg != 2112) & ((random.uniform() < 0.8) | (abs(particles.pdg) < 20))]


@pytest.mark.filterwarnings("ignore:left out")
def test_a_function_is_a_detector(sample, tmp_path):
    detector, events = nd.Detector.from_function(smear_protons), sample[::20]
    seen = nd.observe(events, detector, atmospheric=True)
    assert seen.protons.count.sum() == pytest.approx(0.8 * ak.sum(events.particles.pdg == 2212), rel=0.03)
    along = (seen.lepton.momentum * nd.true_direction(events)).sum(axis=1)
    assert np.isclose(along, events.particles.pz[:, 0].to_numpy(), atol=1e-4).mean() > 0.99
    assert np.array_equal(nd.observe(events[700:], detector, atmospheric=True).table, seen.table[700:])
    nd.train(events, detector=detector, epochs=1).save(path := tmp_path / "model")
    assert nd.evaluate(sample[sample.neutrino == 12][1::20], path, detector).detector.name == "smear_protons"
    with pytest.raises(nd.InputError, match="from_function"):
        nd.evaluate(None, path)
    with pytest.raises(nd.InputError, match="another detector"):
        nd.evaluate(None, "best", detector)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda particles, random: particles.px, "must return an awkward array"),
        (lambda particles, random: particles[1:], "for each of 10 events"),
        (lambda particles, random: ak.with_field(particles, particles.px * np.nan, "px"), "px that is missing"),
    ],
)
def test_a_function_that_goes_wrong_is_told_how(sample, function, message):
    with pytest.raises(nd.InputError, match=message):
        nd.observe(sample[:10], nd.Detector.from_function(function))
