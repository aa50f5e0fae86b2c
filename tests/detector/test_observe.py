import math
from dataclasses import replace

import awkward as ak
import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from nuosc_dnn.core import vector_math
from nuosc_dnn.core.errors import InputError
from nuosc_dnn.detector.detector import PARTICLES, Detector
from nuosc_dnn.detector.distortion import move_proton_energy_to_neutrons
from nuosc_dnn.detector.observe import observe, true_direction
from nuosc_dnn.events.particles import ParticleList
from nuosc_dnn.events.record import RawEvents
from nuosc_dnn.events.source import read_events

MUON, PROTON, NEUTRON, PION, NEUTRAL_PION, LAMBDA = 0.105658, 0.938272, 0.939565, 0.139570, 0.134977, 1.115683
PERFECT = Detector(neutrons="direction", **{name: {"threshold": 0, "resolution": 0, "angle": 0} for name in PARTICLES})


def copies(particles, count=1):
    """Events that each hold these (pdg, px, py, pz)."""
    columns = [np.tile(column, count) for column in zip(*particles, strict=True)]
    return RawEvents(np.full(count, 2.0), 14, True, ParticleList(np.full(count, len(particles)), *columns)).events()


def momentum(kinetic, mass):
    return math.sqrt(kinetic * (kinetic + 2 * mass))


@pytest.fixture(scope="module")
def sample():
    return read_events()[::20]


@pytest.mark.parametrize(
    ("pdg", "group", "energy"),
    [
        (2212, "protons", math.hypot(1, PROTON) - PROTON),
        (-2212, "protons", math.hypot(1, PROTON) - PROTON),
        (1000010020, "protons", math.hypot(1, 1.8761) - 1.8761),
        (-2112, "neutrons", math.hypot(1, NEUTRON) - NEUTRON),
        (-211, "pions", math.hypot(1, PION)),
        (-13, "pions", math.hypot(1, MUON)),
        (111, "photons", math.hypot(1, NEUTRAL_PION)),
        (11, "photons", 1),
        (130, "kaons", math.hypot(1, 0.497611)),
        (221, "kaons", math.hypot(1, 0.547862)),
        (3122, "hyperons", math.hypot(1, LAMBDA) - LAMBDA),
    ],
)
def test_each_particle_adds_its_term_of_equation_1(pdg, group, energy):
    seen = observe(copies([(13, 0, 0, 2.0), (pdg, 0.6, 0, -0.8), (12, 0, 0, 1.0)]), PERFECT)
    assert seen.visible_energy == pytest.approx([math.hypot(2, MUON) + energy], abs=2e-4)
    assert getattr(seen, group).momentum[0] == pytest.approx([0.6, 0, -0.8], abs=1e-6)
    assert seen.is_muon[0]


def test_thresholds_are_on_kinetic_energy():
    protons = [(2212, 0, 0, momentum(kinetic, PROTON)) for kinetic in (0.029, 0.031)]
    neutrons = [(2112, 0, 0, momentum(kinetic, NEUTRON)) for kinetic in (0.099, 0.101)]
    seen = observe(copies([(13, 0, 0, momentum(0.029, MUON)), *protons, *neutrons]), Detector.paper("energy"))
    assert (seen.lepton.count[0], seen.protons.count[0], seen.neutrons.count[0]) == (0, 1, 1)
    assert not seen.is_muon[0]


@pytest.mark.parametrize(("pdg", "group", "alpha", "degrees"), [(13, "lepton", 0.05, 2), (211, "pions", 0.1, 10)])
@pytest.mark.parametrize("axis", [(0, 0, 1), (0, 0, -1), (2 / 3, -2 / 3, -1 / 3)])
def test_smearing_has_the_widths_of_table_1(pdg, group, alpha, degrees, axis):
    measured = getattr(observe(copies([(pdg, *(4.0 * np.array(axis)))], 20_000), "paper"), group).momentum.astype(float)
    size = np.linalg.norm(measured, axis=1)
    assert stats.kstest((size - 4) / (alpha * 2), "norm").pvalue > 1e-3
    across = np.cross(measured / size[:, None], axis)
    assert stats.kstest(np.arcsin(np.linalg.norm(across, axis=1)) / math.radians(degrees), "halfnorm").pvalue > 1e-3
    _, first, second = np.linalg.eigvalsh(across.T @ across)
    assert first == pytest.approx(second, rel=0.1)


def test_neutron_scenarios():
    events = copies([(2112, 0, 0, momentum(4, NEUTRON))], 20_000)
    none, energy, direction = (observe(events, Detector.paper(name)) for name in ("none", "energy", "direction"))
    assert not none.table.any()
    assert energy.neutrons.kinetic_energy.std() == pytest.approx(0.4 * 2, rel=0.02)
    assert not energy.visible_momentum.any()
    assert direction.neutrons.momentum[:, 2].mean() == pytest.approx(momentum(4, NEUTRON), rel=0.03)


def test_photons_of_a_neutral_pion_are_flat_in_energy():
    seen = observe(copies([(111, 0.6, 0, 0.8)], 20_000), PERFECT.with_value("photon.threshold", 0.2))
    least = (math.hypot(1, NEUTRAL_PION) - 1) / 2
    assert (seen.photons.count == 1).mean() == pytest.approx(2 * (0.2 - least), abs=0.01)


def test_leading_particles_go_by_energy():
    particles = [(2212, 0, 0, 0.5), (2212, 0, 0.9, 0), (2212, 0.7, 0, 0), (211, 0, 0, 0.2), (-211, 0.4, 0, 0)]
    seen = observe(copies(particles), PERFECT)
    leaders = [group.momentum[0] for group in (seen.leading_proton, seen.second_proton, seen.leading_pion)]
    assert np.allclose(leaders, [[0, 0.9, 0], [0.7, 0, 0], [0.4, 0, 0]])


PARTICLE_LIST = [(13, 0.1, 0, 1.0), (2212, 0, 0.5, 0.1), (2212, 0.3, 0, 0.6), (111, 0, 0.2, 0.2), (211, 0.2, 0, 0.3)]


@given(st.permutations(PARTICLE_LIST[1:]))
def test_order_charge_and_invisible_particles_change_nothing(hadrons):
    mirrored = [(-pdg if pdg != 111 else pdg, *rest) for pdg, *rest in hadrons]
    other = copies([PARTICLE_LIST[0], (2112, 0, 0, 0.4), *mirrored])
    assert np.allclose(observe(other, "paper").table, observe(copies(PARTICLE_LIST), "paper").table, atol=1e-6)


@pytest.mark.parametrize("atmospheric", [False, True])
def test_an_event_depends_on_the_seed_and_on_no_other_event(sample, atmospheric):
    whole = observe(sample, seed=3, atmospheric=atmospheric).table
    order = np.random.default_rng(0).permutation(len(sample))
    pieces = [observe(chunk, seed=3, atmospheric=atmospheric).table for chunk in sample[order].chunks(777)]
    assert np.array_equal(np.concatenate(pieces), whole[order])
    assert (observe(sample, seed=4, atmospheric=atmospheric).table != whole).any(axis=(1, 2)).mean() > 0.99


def test_crowded_events_and_batches_change_no_event():
    """Ranks are counted in runs of particles, and events are simulated in batches. Neither may show at its ends."""
    random = np.random.default_rng(2)
    counts = np.concatenate([random.integers(0, 4, 13_000), [700], random.integers(0, 4, 100)])
    pdg = random.choice([13, 2212, -2212, 111, 1000010020, 4122], counts.sum())
    particles = ParticleList(counts, pdg, *random.normal(0, 0.4, (3, len(pdg))).round(1))
    events = RawEvents(np.full(len(counts), 2.0), 14, True, particles).events()
    whole, tail = observe(events)[12_400:], observe(events[12_400:])
    assert np.array_equal(whole.table, tail.table)
    assert np.array_equal(whole.per_event, tail.per_event)
    # Protons with the same momentum still get different random numbers.
    twins = observe(copies([(2212, 0, 0, 1.0)] * 300), "paper").particles.energy[0]
    assert len(set(twins.tolist())) == 300


@pytest.mark.parametrize(
    "rebuilt",
    [
        lambda x: ak.from_arrow(ak.to_arrow(x, extensionarray=False)),
        lambda x: x[::-1][::-1],
        lambda x: x[x.pdg != 0],
        ak.to_regular,
    ],
)
def test_it_does_not_matter_how_awkward_holds_the_particles(rebuilt):
    events = copies(PARTICLE_LIST, 50)
    assert np.array_equal(observe(replace(events, particles=rebuilt(events.particles))).table, observe(events).table)


def test_the_series_for_vector_loops_agree_with_numpy():
    values = np.concatenate([np.geomspace(1e-300, 1e300, 200), np.linspace(0.5, 2, 200)])
    assert numba.vectorize(lambda x: vector_math.log(x))(values) == pytest.approx(np.log(values), rel=1e-13)
    values = np.linspace(-690, 690, 999)
    assert numba.vectorize(lambda x: vector_math.exp(x))(values) == pytest.approx(np.exp(values), rel=1e-12, abs=0)
    values = np.linspace(-10, 10, 201)
    turned = numba.vectorize(lambda x: complex(*vector_math.sin_and_cos(x)[::-1]))(values)
    assert turned == pytest.approx(np.exp(1j * values), abs=1e-13)


def test_atmospheric_events_are_beam_events_turned_at_random(sample):
    beam, turned, direction = observe(sample, "paper"), observe(sample, "paper", 0, True), true_direction(sample)
    assert np.allclose((turned.lepton.momentum * direction).sum(axis=1), beam.lepton.momentum[:, 2], atol=1e-4)
    assert np.array_equal(turned.visible_energy, beam.visible_energy)
    for component in direction.T:
        assert stats.kstest(component, "uniform", args=(-1, 2)).pvalue > 1e-3


@pytest.mark.parametrize("detector", [Detector.paper("energy"), Detector.realistic()])
def test_nothing_in_atmospheric_observables_tells_the_true_direction(detector):
    """With isotropic final states, only a leak could correlate what is seen with the neutrino."""
    count, random = 20_000, np.random.default_rng(1)
    pdg = np.tile([13, 2212, 2112, 111], count)
    particles = ParticleList(np.full(count, 4), pdg, *random.normal(0, 0.4, (3, len(pdg))))
    events = RawEvents(np.full(count, 2.0), 14, True, particles).events()
    seen, direction = observe(events, detector, atmospheric=True), true_direction(events)
    columns = np.hstack([seen.table.reshape(count, -1), seen.per_event])
    inputs = np.hstack([columns, columns**2, np.signbit(columns)])
    inputs = inputs[:, inputs.std(axis=0) > 0]
    correlation = stats.zscore(inputs).T @ stats.zscore(np.hstack([direction, direction**2])) / count
    assert np.abs(correlation).max() < 5 / math.sqrt(count)


def test_moving_proton_energy_conserves_the_total(sample):
    moved = move_proton_energy_to_neutrons(sample, 0.2)
    before, after = observe(sample, PERFECT), observe(moved, PERFECT)
    assert np.allclose(after.visible_energy, before.visible_energy, atol=1e-4)
    assert after.protons.kinetic_energy.sum() == pytest.approx(0.8 * before.protons.kinetic_energy.sum(), rel=1e-3)
    assert ak.all(moved.particles.pdg[:, 0] == sample.particles.pdg[:, 0])
    with pytest.raises(InputError, match="between 0 and 1"):
        move_proton_energy_to_neutrons(sample, 20)
