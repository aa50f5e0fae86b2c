"""From each event's reconstructed particles to its lepton, its energy, and its sums over each species."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from nuosc_dnn.core.arrays import Array, Floats
from nuosc_dnn.core.kernels import inline, kernel
from nuosc_dnn.detector import columns as c
from nuosc_dnn.detector.species import ELECTRON, MUON, NEUTRON, PHOTON, PION, PROTON

RowNumbers = NDArray[np.int64]

_GROUP_OF_KIND = np.array(
    [c.LEPTON, c.LEPTON, c.PHOTONS, c.PIONS, c.KAONS, c.PROTONS, c.NEUTRONS, c.HYPERONS], np.uint8
)


@kernel
def find_leptons_and_energies(
    rows: Floats, offsets: RowNumbers, stray_charge: Array, muon_scale: float, electron_scale: float
) -> Floats:
    """Choose each event's lepton, move it to the event's first row, and return ``Observables.per_event``.

    The lepton is the muon or electron with the most energy. Other muons become pions, and other electrons photons.
    The scales turn hadronic charge into energy. They are 0 in a detector that adds up the particles' energies instead.
    """
    per_event = np.empty((len(stray_charge), c.EVENT_COLUMNS), np.float32)
    for event in range(len(per_event)):
        start, stop = np.uint64(offsets[event]), np.uint64(offsets[event + 1])
        lepton: Any = start
        most: Any = np.float32(-1)
        # The sums first take in every particle, and the lepton is taken out afterwards.
        energy, charge, neutron_energy, michels, leptons = 0.0, 0.0, 0.0, 0.0, 0
        for row in range(start, stop):
            kind, kinetic, total = rows[row, c.KIND], rows[row, c.KINETIC], rows[row, c.ENERGY]
            if (kind <= ELECTRON) & (total > most):
                lepton, most = row, total
            leptons += kind <= ELECTRON
            energy += (kind >= PROTON) * kinetic + (kind < PROTON) * total
            neutron_energy += (kind == NEUTRON) * kinetic
            charge, michels = charge + rows[row, c.CHARGE], michels + rows[row, c.HAS_MICHEL]
        lepton_energy, is_muon, is_contained, has_michel = 0.0, False, 0.0, 0.0
        if leptons:
            lepton_energy, is_muon = most, rows[lepton, c.KIND] == MUON
            is_contained, has_michel = rows[lepton, c.IS_CONTAINED], rows[lepton, c.HAS_MICHEL]
            charge -= rows[lepton, c.CHARGE]
        if lepton != start:
            for column in range(c.PARTICLE_COLUMNS):
                rows[start, column], rows[lepton, column] = rows[lepton, column], rows[start, column]
        if leptons > 1:
            for row in range(start + np.uint64(1), stop):
                if rows[row, c.KIND] <= ELECTRON:
                    rows[row, c.KIND] = PION if rows[row, c.KIND] == MUON else PHOTON
        charge += stray_charge[event]
        if muon_scale:
            hadronic_energy = (muon_scale if is_muon else electron_scale) * charge + neutron_energy
        else:
            hadronic_energy = energy - lepton_energy + stray_charge[event]
        per_event[event, c.IS_MUON] = is_muon
        per_event[event, c.LEPTON_IS_CONTAINED], per_event[event, c.LEPTON_HAS_MICHEL] = is_contained, has_michel
        per_event[event, c.HADRONIC_MICHELS], per_event[event, c.STRAY_CHARGE] = (
            michels - has_michel,
            stray_charge[event],
        )
        per_event[event, c.HADRONIC_CHARGE], per_event[event, c.HADRONIC_ENERGY] = charge, hadronic_energy
        per_event[event, c.VISIBLE_ENERGY] = lepton_energy + hadronic_energy
    return per_event


@inline
def _add(table: Floats, event: int, group: int, rows: Floats, row: int) -> None:
    table[event, group, c.COUNT] += 1
    for column in range(c.KINETIC, c.COLUMNS):
        table[event, group, column] += rows[row, column]


@kernel
def sums_over_groups(rows: Floats, starts: RowNumbers, stops: RowNumbers) -> Floats:
    """``Observables.table``: each event's sums over each species, and its leading particles."""
    table = np.zeros((len(starts), c.GROUPS, c.COLUMNS), np.float32)
    # For each species, the two highest energies in the event so far and the rows that have them.
    highest, leaders = np.empty((c.SUMS, 2), np.float32), np.zeros((c.SUMS, 2), np.uint64)
    for event in range(len(starts)):
        for group in range(c.SUMS):
            highest[group, 0] = highest[group, 1] = -1
        for row in range(np.uint64(starts[event]), np.uint64(stops[event])):
            group, energy = _GROUP_OF_KIND[np.uint8(rows[row, c.KIND])], rows[row, c.ENERGY]
            _add(table, event, group, rows, row)
            first, second, first_row, second_row = (
                highest[group, 0],
                highest[group, 1],
                leaders[group, 0],
                leaders[group, 1],
            )
            highest[group, 0], highest[group, 1] = max(first, energy), max(second, min(first, energy))
            leaders[group, 0] = row if energy > first else first_row
            leaders[group, 1] = first_row if energy > first else row if energy > second else second_row
        for group, rank, target in (
            (c.PROTONS, 0, c.LEADING_PROTON),
            (c.PROTONS, 1, c.SECOND_PROTON),
            (c.PIONS, 0, c.LEADING_PION),
            (c.NEUTRONS, 0, c.LEADING_NEUTRON),
        ):
            if highest[group, rank] >= 0:
                _add(table, event, target, rows, leaders[group, rank])
    return table


@kernel
def rows_in_order(rows: Floats, starts: RowNumbers, stops: RowNumbers, most: int) -> RowNumbers:
    """The positions of each event's rows, at most ``most`` of them: the lepton, then the others by falling energy."""
    order, filled = np.empty((stops - starts).sum(), np.int64), 0
    for event in range(len(starts)):
        for count, row in enumerate(range(starts[event], stops[event])):
            place = filled + count
            while place > filled:
                before = order[place - 1]
                if rows[before, c.KIND] <= ELECTRON or rows[before, c.ENERGY] >= rows[row, c.ENERGY]:
                    break
                order[place] = before
                place -= 1
            order[place] = row
        filled += min(stops[event] - starts[event], most)
    return order[:filled]
