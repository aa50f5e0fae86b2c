"""The inputs of the networks. Each is scaled to be of order one, and then compressed by asinh."""

from typing import Literal, NamedTuple

import numpy as np

from nuosc_dnn.detector import observables as o
from nuosc_dnn.detector.detector import Detector
from nuosc_dnn.detector.observables import Floats, Observables
from nuosc_dnn.reco.frame import align

Method = Literal["paper", "best"]

_NUCLEON = 0.939
_REMOVAL_ENERGY = 0.03
# Networks predict log(E / (E_visible + this)), which is finite when nothing is seen.
_FLOOR = 0.05
# Events at a time: the intermediate arrays then stay in the processor's cache. A power of two would collide there.
BLOCK = 4000

_MESONS = {"pions": o.PIONS, "photons": o.PHOTONS, "kaons": o.KAONS, "leading_pion": o.LEADING_PION}
_BARYONS = {
    "protons": o.PROTONS,
    "hyperons": o.HYPERONS,
    "leading_proton": o.LEADING_PROTON,
    "second_proton": o.SECOND_PROTON,
}
_NEUTRONS = {"neutrons": o.NEUTRONS, "leading_neutron": o.LEADING_NEUTRON}


class Inputs(NamedTuple):
    """``values`` has a row for each event. A direction is predicted as ``origin`` plus a combination of ``axes``."""

    names: tuple[str, ...]
    values: Floats
    base_energy: Floats
    origin: Floats
    axes: Floats


def _hadrons(neutrons: str) -> dict[str, tuple[int, int]]:
    """Each group, and the column of its energy in Eq. 1."""
    baryons = _BARYONS if neutrons == "none" else _BARYONS | _NEUTRONS
    mesons = {name: (group, o.ENERGY) for name, group in _MESONS.items()}
    return mesons | {name: (group, o.KINETIC) for name, group in baryons.items()}


def _species_sums(table: Floats, neutrons: str) -> dict[str, Floats]:
    """The paper's inputs: the summed energy and momentum of each species."""
    features = {}
    for name, (group, energy) in ({"lepton": (o.LEPTON, o.ENERGY)} | _hadrons(neutrons)).items():
        if group < o.SUMS:
            features[f"{name}.energy"] = 3 * table[group, energy]
            features |= {f"{name}.p{axis}": 2 * table[group, o.PX + index] for index, axis in enumerate("xyz")}
    return features


def _mass(energy: Floats, momentum: Floats) -> Floats:
    return np.sqrt(np.maximum(energy**2 - (momentum**2).sum(axis=0), 0))


def _kinematics(table: Floats, neutrons: str, visible: Floats) -> dict[str, Floats]:
    """The inputs of `best`. The lepton's flavour is not among them, so that both flavours are read alike."""
    base = visible + _FLOOR
    lepton, total = table[o.LEPTON], table[: o.SUMS, o.PX :].sum(axis=0)
    hadronic, hadronic_momentum = visible - lepton[o.ENERGY], total - lepton[o.PX :]
    backward = lepton[o.ENERGY] - lepton[o.PZ]
    q2 = 2 * visible * backward
    transverse = np.hypot(total[0], total[1])
    # For a nucleon at rest, Σ(E − pz) of Eq. 1's energies vanishes, whatever the neutrino's energy.
    imbalance = visible - total[2] + _REMOVAL_ENERGY
    # So one unseen nucleon that balances the event has this kinetic energy.
    unseen = (transverse**2 + imbalance**2) / (2 * np.maximum(_NUCLEON - imbalance, 0.1))
    quasi_elastic = _NUCLEON * lepton[o.ENERGY] / np.maximum(_NUCLEON - backward, 0.1)
    pair = table[o.LEADING_PROTON] + table[o.LEADING_PION]
    features = {
        "log_energy": np.log(base / 2) / 2,
        "inelasticity": 2 * hadronic / base,
        "hadronic_energy": hadronic / 0.05,
        "lepton.energy": lepton[o.ENERGY] / 0.2,
        "lepton.px": lepton[o.PX] / 0.2,
        "lepton.backward": backward / 0.1,
        "lepton.angle": 5 * backward / (lepton[o.ENERGY] + _FLOOR),
        "q2": q2 / 0.2,
        "w2": (2 * _NUCLEON * hadronic - q2) / 0.3,
        "hadronic_mass2": (hadronic * (hadronic + 2 * _NUCLEON) - (hadronic_momentum**2).sum(axis=0)) / 0.3,
        "hadrons.px": hadronic_momentum[0] / 0.3,
        "hadrons.backward": (hadronic - hadronic_momentum[2]) / 0.2,
        "total.px": total[0] / 0.2,
        "total.py": total[1] / 0.2,
        "total.pt": transverse / 0.1,
        "total.pt_over_smearing": transverse / (0.1 + 0.1 * hadronic + 0.025 * lepton[o.ENERGY]),
        "total.backward": imbalance / 0.2,
        "unseen_nucleon": unseen / 0.03,
        "unseen_fraction": 10 * unseen / base,
        "quasi_elastic_excess": 10 * (quasi_elastic - visible) / base,
        "proton_pion_mass": (_mass(pair[o.ENERGY], pair[o.PX :]) - 1.23) * (pair[o.COUNT] == 2) / 0.15,
    }
    for name, (group, column) in _hadrons(neutrons).items():
        particles, energy = table[group], table[group, column]
        if group < o.SUMS:
            features[f"{name}.count"] = 2 * particles[o.COUNT]
        features[f"{name}.energy"] = energy / 0.1
        features[f"{name}.fraction"] = 3 * energy / base
        if name not in _NEUTRONS or neutrons == "direction":
            features[f"{name}.px"] = particles[o.PX] / 0.3
            features[f"{name}.py"] = particles[o.PY] / 0.3
            features[f"{name}.backward"] = (energy - particles[o.PZ]) / 0.2
    return features


def network_inputs(seen: Observables, method: Method) -> Inputs:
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
    return Inputs(tuple(features), np.arcsinh(np.stack(list(features.values()))).T, visible + _FLOOR, origin, axes)


def feature_names(method: Method, detector: Detector, atmospheric: bool) -> tuple[str, ...]:
    nothing = Observables(np.zeros((0, o.GROUPS, o.COLUMNS), np.float32), np.zeros(0, bool), detector, atmospheric)
    return network_inputs(nothing, method).names
