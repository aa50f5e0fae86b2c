"""Records that list every particle of an event with a status code, as RooTracker and HepMC do."""

import numpy as np

from nuosc_dnn.events.record import NEUTRINOS, Column, ParticleList, Record, at

_FINAL = 1


def from_statuses(record: ParticleList, energies: Column, status: Column, is_initial: Column, weight: Column) -> Record:
    """The probe is the first initial lepton, and the target the first initial nucleus or nucleon."""
    is_lepton = (np.abs(record.pdg) >= 11) & (np.abs(record.pdg) <= 16)
    probe = record.first(is_initial & is_lepton)
    neutrino = at(record.pdg, probe)
    # Generators number their processes in their own ways, so the current is told from the leptons. A decayed τ or a
    # Pauli-blocked lepton is not final; a Dalitz electron comes after the neutrino that a neutral current leaves.
    of_event = neutrino[record.event]
    charged = record.first((record.pdg == of_event - np.sign(of_event)) & ~is_initial)
    neutral = record.first((record.pdg == of_event) & (status == _FINAL))
    charged_current = np.isin(neutrino, NEUTRINOS) & (charged >= 0) & ((neutral < 0) | (charged < neutral))
    target = at(record.pdg, record.first(is_initial & (record.pdg > 2000)))
    return Record(
        energy=at(energies, probe),
        neutrino=neutrino,
        charged_current=charged_current,
        particles=record.where(status == _FINAL),
        weight=weight,
        target=np.where(target == 2212, 1000010010, target),
        beam=tuple(at(component, probe) for component in record.columns[1:]),
    )
