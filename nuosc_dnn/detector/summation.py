"""From each event's list of reconstructed particles to its lepton, its sums over species and its leading particles."""

import numpy as np
from numpy.typing import NDArray

from nuosc_dnn.core.kernels import inline, kernel
from nuosc_dnn.detector import observables as o
from nuosc_dnn.detector.observables import Floats
from nuosc_dnn.detector.species import ELECTRON, MUON, PHOTON, PION

_SUM_OF_KIND = (o.PIONS, o.PHOTONS, o.PHOTONS, o.PIONS, o.KAONS, o.PROTONS, o.NEUTRONS, o.HYPERONS)


@inline
def _move_forward(rows: Floats, source: int, target: int) -> None:
    """Put row ``source`` at ``target``, and shift those between back by one."""
    for column in range(o.PARTICLE_COLUMNS):
        value = rows[source, column]
        for row in range(source, target, -1):
            rows[row, column] = rows[row - 1, column]
        rows[target, column] = value


@inline
def _add(table: Floats, event: int, group: int, rows: Floats, row: int) -> None:
    table[event, group, o.COUNT] += 1
    for column in range(o.KINETIC, o.COLUMNS):
        table[event, group, column] += rows[row, column]


@kernel
def sort_and_sum(rows: Floats, offsets: NDArray[np.int64], table: Floats, per_event: Floats) -> None:
    """Order each event's rows: the lepton, and then the others by falling energy. Add them to ``table``, and fill in
    what ``per_event`` says of the lepton and the charge. Other muons become pions, and other electrons photons."""
    for event in range(len(table)):
        start, stop = offsets[event], offsets[event + 1]
        for row in range(start + 1, stop):
            place = row
            while place > start and rows[place - 1, o.ENERGY] < rows[row, o.ENERGY]:
                place -= 1
            if place < row:
                _move_forward(rows, row, place)
        for row in range(start, stop):
            if rows[row, o.KIND] <= ELECTRON:
                if row > start:
                    _move_forward(rows, row, start)
                _add(table, event, o.LEPTON, rows, start)
                per_event[event, o.IS_MUON] = rows[start, o.KIND] == MUON
                per_event[event, o.LEPTON_IS_CONTAINED] = rows[start, o.IS_CONTAINED]
                per_event[event, o.LEPTON_HAS_MICHEL] = rows[start, o.HAS_MICHEL]
                start += 1
                break
        per_event[event, o.HADRONIC_CHARGE] = per_event[event, o.STRAY_CHARGE]
        for row in range(start, stop):
            if rows[row, o.KIND] <= ELECTRON:
                rows[row, o.KIND] = PION if rows[row, o.KIND] == MUON else PHOTON
            group = _SUM_OF_KIND[int(rows[row, o.KIND])]
            rank = table[event, group, o.COUNT]
            _add(table, event, group, rows, row)
            if group == o.PROTONS and rank < 2:
                _add(table, event, o.SECOND_PROTON if rank else o.LEADING_PROTON, rows, row)
            elif (group == o.PIONS or group == o.NEUTRONS) and rank == 0:
                _add(table, event, o.LEADING_PION if group == o.PIONS else o.LEADING_NEUTRON, rows, row)
            per_event[event, o.HADRONIC_CHARGE] += rows[row, o.CHARGE]
            per_event[event, o.HADRONIC_MICHELS] += rows[row, o.HAS_MICHEL]
