"""The inputs of the networks.

Each input is divided by its typical size, and then passed through asinh, which tames the rare large values.
"""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nuosc_dnn.core.arrays import Floats
from nuosc_dnn.detector import columns as c
from nuosc_dnn.detector.detector import Detector
from nuosc_dnn.detector.observables import Observables
from nuosc_dnn.detector.species import RECONSTRUCTED
from nuosc_dnn.reco.frame import align, hadrons_in_frame

Method = Literal["paper", "best"]

_NUCLEON = 0.939  # its mass, in GeV
_REMOVAL_ENERGY = 0.03  # GeV, to take a nucleon out of the argon nucleus
# Networks predict ln(E / base energy). The base is the visible energy plus this, so that it is never 0.
_FLOOR = 0.05
# This many events are handled at a time, so that the arrays in between stay in the processor's cache. It is not a
# power of two, because the rows of such arrays would compete for the same places in the cache.
BLOCK = 2000

_MESONS = {"pions": c.PIONS, "photons": c.PHOTONS, "kaons": c.KAONS, "leading_pion": c.LEADING_PION}
_BARYONS = {
    "protons": c.PROTONS,
    "hyperons": c.HYPERONS,
    "leading_proton": c.LEADING_PROTON,
    "second_proton": c.SECOND_PROTON,
}
_NEUTRONS = {"neutrons": c.NEUTRONS, "leading_neutron": c.LEADING_NEUTRON}
_HADRON_KINDS = {name: kind for kind, name in enumerate(RECONSTRUCTED) if name not in ("muon", "electron")}


class ParticleInputs(NamedTuple):
    """The inputs for single particles. ``values`` has a row for each but the lepton, ``counts`` per event."""

    names: tuple[str, ...]
    values: Floats
    counts: NDArray[np.int64]


class EventInputs(NamedTuple):
    """The inputs for whole events, with a row of ``values`` for each.

    A network predicts a direction as ``origin`` plus some combination of the three ``axes``.
    """

    names: tuple[str, ...]
    values: Floats
    base_energy: Floats
    origin: Floats
    axes: Floats


def _hadrons(neutrons: str) -> dict[str, tuple[int, int]]:
    """For each group of hadrons, its place in the table and the column of its energy in the calorimetric sum."""
    baryons = _BARYONS if neutrons == "none" else _BARYONS | _NEUTRONS
    mesons = {name: (group, c.ENERGY) for name, group in _MESONS.items()}
    return mesons | {name: (group, c.KINETIC) for name, group in baryons.items()}


def _species_sums(table: Floats, neutrons: str) -> dict[str, Floats]:
    """The paper's inputs: the summed energy and momentum of each species."""
    features = {}
    for name, (group, energy) in ({"lepton": (c.LEPTON, c.ENERGY)} | _hadrons(neutrons)).items():
        if group < c.SUMS:
            features[f"{name}.energy"] = 3 * table[group, energy]
            features |= {f"{name}.p{axis}": 2 * table[group, c.PX + index] for index, axis in enumerate("xyz")}
    return features


def _mass(energy: Floats, momentum: Floats) -> Floats:
    return np.sqrt(np.maximum(energy**2 - (momentum**2).sum(axis=0), 0))


def _kinematics(table: Floats, neutrons: str, visible: Floats) -> dict[str, Floats]:
    """The inputs of `best` that follow from the particles' momenta. "Backward" stands for E − pz.

    The lepton's flavour is not among them, since an idealised detector measures muons and electrons alike.
    """
    base = visible + _FLOOR
    lepton, total = table[c.LEPTON], table[: c.SUMS, c.PX :].sum(axis=0)
    hadronic, hadronic_momentum = visible - lepton[c.ENERGY], total - lepton[c.PX :]
    backward = lepton[c.ENERGY] - lepton[c.PZ]
    q2 = 2 * visible * backward
    transverse = np.hypot(total[0], total[1])
    # If the struck nucleon was at rest and all particles are seen, the visible energy equals the summed pz.
    imbalance = visible - total[2] + _REMOVAL_ENERGY
    # If a single unseen nucleon makes up for the missing momentum, this is its kinetic energy.
    unseen = (transverse**2 + imbalance**2) / (2 * np.maximum(_NUCLEON - imbalance, 0.1))
    quasi_elastic = _NUCLEON * lepton[c.ENERGY] / np.maximum(_NUCLEON - backward, 0.1)
    pair = table[c.LEADING_PROTON] + table[c.LEADING_PION]
    features = {
        "log_energy": np.log(base / 2) / 2,
        "inelasticity": 2 * hadronic / base,
        "hadronic_energy": hadronic / 0.05,
        "lepton.energy": lepton[c.ENERGY] / 0.2,
        "lepton.px": lepton[c.PX] / 0.2,
        "lepton.backward": backward / 0.1,
        "lepton.angle": 5 * backward / (lepton[c.ENERGY] + _FLOOR),
        "q2": q2 / 0.2,
        "w2": (2 * _NUCLEON * hadronic - q2) / 0.3,
        "hadronic_mass2": (hadronic * (hadronic + 2 * _NUCLEON) - (hadronic_momentum**2).sum(axis=0)) / 0.3,
        "hadrons.px": hadronic_momentum[0] / 0.3,
        "hadrons.backward": (hadronic - hadronic_momentum[2]) / 0.2,
        "total.px": total[0] / 0.2,
        "total.py": total[1] / 0.2,
        "total.pt": transverse / 0.1,
        "total.pt_over_smearing": transverse / (0.1 + 0.1 * hadronic + 0.025 * lepton[c.ENERGY]),
        "total.backward": imbalance / 0.2,
        "unseen_nucleon": unseen / 0.03,
        "unseen_fraction": 10 * unseen / base,
        "quasi_elastic_excess": 10 * (quasi_elastic - visible) / base,
        "proton_pion_mass": (_mass(pair[c.ENERGY], pair[c.PX :]) - 1.23) * (pair[c.COUNT] == 2) / 0.15,
    }
    for name, (group, column) in _hadrons(neutrons).items():
        particles, energy = table[group], table[group, column]
        if group < c.SUMS:
            features[f"{name}.count"] = 2 * particles[c.COUNT]
        features[f"{name}.energy"] = energy / 0.1
        features[f"{name}.fraction"] = 3 * energy / base
        if name not in _NEUTRONS or neutrons == "direction":
            features[f"{name}.px"] = particles[c.PX] / 0.3
            features[f"{name}.py"] = particles[c.PY] / 0.3
            features[f"{name}.backward"] = (energy - particles[c.PZ]) / 0.2
    return features


def _detector_signals(seen: Observables) -> dict[str, Floats]:
    """The inputs that only a realistic detector gives: containment, Michel electrons and charge."""
    return {
        "is_muon": seen.is_muon.astype(np.float32),
        "is_contained": seen.is_contained.astype(np.float32),
        "has_michel": seen.has_michel.astype(np.float32),
        "hadronic_michels": seen.hadronic_michels,
        "hadronic_charge": seen.hadronic_charge / 0.1,
        "stray_charge": seen.stray_charge / 0.05,
        "stray_fraction": 5 * seen.stray_charge / (seen.visible_energy + _FLOOR),
    }


def particle_inputs(seen: Observables, inputs: EventInputs, method: Method) -> ParticleInputs:
    """The inputs for each single particle, in the same axes as ``inputs``. Only `best` has any."""
    if method == "paper":
        return ParticleInputs((), np.zeros((0, 0), np.float32), np.zeros(len(seen), np.int64))
    starts = seen.starts + seen.lepton.count.astype(np.int64)
    counts, rows = seen.stops - starts, hadrons_in_frame(seen.particle_rows, starts, seen.stops, inputs.axes)
    lepton = np.einsum("eij,ej->ie", inputs.axes, seen.lepton.momentum)
    lepton = np.repeat(lepton / (np.linalg.norm(lepton, axis=0) + 1e-6), counts, axis=1)
    kinetic, momentum, base = rows[c.KINETIC], rows[c.MOMENTUM], np.repeat(inputs.base_energy, counts)
    size = np.linalg.norm(momentum, axis=0) + 1e-6
    features = {f"is_{name}": (rows[c.KIND] == kind).astype(np.float32) for name, kind in _HADRON_KINDS.items()}
    features |= {
        "kinetic_energy": kinetic / 0.05,
        "fraction": 5 * kinetic / base,
        "charge": rows[c.CHARGE] / 0.05,
        "px": momentum[0] / 0.2,
        "py": momentum[1] / 0.2,
        "backward": (rows[c.ENERGY] - momentum[2]) / 0.3,
        "cosine": momentum[2] / size,
        "cosine_to_lepton": (momentum * lepton).sum(axis=0) / size,
        "is_contained": rows[c.IS_CONTAINED],
        "has_michel": rows[c.HAS_MICHEL],
    }
    return ParticleInputs(tuple(features), np.arcsinh(np.stack(list(features.values()))).T, counts)


def network_inputs(seen: Observables, method: Method) -> EventInputs:
    """The inputs for each event as a whole."""
    local, axes = align(seen.table, seen.atmospheric)
    visible, origin, neutrons = seen.visible_energy, axes[:, 2], seen.detector.neutrons
    if method == "best":
        features = _kinematics(local, neutrons, visible)
    elif seen.atmospheric:
        # As in the paper, the network works in the laboratory's axes.
        features = _species_sums(seen.table.transpose(1, 2, 0), neutrons)
        axes = np.broadcast_to(np.eye(3, dtype=np.float32), axes.shape)
    else:
        features = _species_sums(local, neutrons)
    if not seen.detector.is_idealised:
        features |= _detector_signals(seen)
    return EventInputs(tuple(features), np.arcsinh(np.stack(list(features.values()))).T, visible + _FLOOR, origin, axes)


def feature_names(method: Method, detector: Detector, atmospheric: bool) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The names of the inputs of an event, and of those of a particle."""
    shapes = (0, c.EVENT_COLUMNS), (0, c.PARTICLE_COLUMNS)
    per_event, rows = (np.zeros(shape, np.float32) for shape in shapes)
    nothing = Observables(per_event, rows, np.zeros(0, np.int64), np.zeros(0, np.int64), detector, atmospheric)
    inputs = network_inputs(nothing, method)
    return inputs.names, particle_inputs(nothing, inputs, method).names
