"""GiBUU's ``FinalEvents.dat``: one row for each particle, with GiBUU's own particle numbers."""

import re

import numpy as np

from nuosc_dnn.core.errors import InputError
from nuosc_dnn.events.record import Column, ParticleList, Record, at
from nuosc_dnn.events.text import LineError, TextReader, numbers

# Run, event, ID, charge, weight, px, py, pz, and the neutrino's energy.
_COLUMNS = [0, 1, 2, 3, 4, 9, 10, 11, 14]
_ROW = re.compile(rb"^[ \t]*(\d+)[ \t]+(\d+)[ \t]", re.MULTILINE)
# The rows that share a run and an event number, with any blank lines and comments among them.
_EVENT = re.compile(_ROW.pattern + rb".*(?:\n(?:[ \t]*\1[ \t]+\2[ \t].*|#.*|[ \t\r]*(?=\n)))*+", re.MULTILINE)

# The PDG codes of each GiBUU ID, for the charges −1, 0, +1 and +2.
_NUCLEON, _DELTA = (0, 2112, 2212, 0), (1114, 2114, 2214, 2224)
_CODES = {
    1: _NUCLEON,
    2: _DELTA,
    # The few heavier resonances that outlast the simulation stand in as the lightest of their kind.
    **dict.fromkeys(range(3, 19), _NUCLEON),
    **dict.fromkeys(range(19, 32), _DELTA),
    32: (0, 3122, 0, 0),
    33: (3112, 3212, 3222, 0),
    **dict.fromkeys(range(34, 53), (3114, 3214, 3224, 0)),
    53: (3312, 3322, 0, 0),
    54: (3314, 3324, 0, 0),
    55: (3334, 0, 0, 0),
    56: (0, 0, 4122, 0),
    57: (0, 4112, 4212, 4222),
    58: (0, 4114, 4214, 4224),
    59: (0, 4132, 4232, 0),
    60: (0, 4314, 4324, 0),
    61: (0, 4332, 0, 0),
    101: (-211, 111, 211, 0),
    102: (0, 221, 0, 0),
    103: (-213, 113, 213, 0),
    104: (0, 9000221, 0, 0),
    105: (0, 223, 0, 0),
    106: (0, 331, 0, 0),
    107: (0, 333, 0, 0),
    108: (0, 441, 0, 0),
    109: (0, 443, 0, 0),
    110: (0, 311, 321, 0),
    111: (-321, -311, 0, 0),
    112: (0, 313, 323, 0),
    113: (-323, -313, 0, 0),
    114: (0, 421, 411, 0),
    115: (-411, -421, 0, 0),
    116: (0, 423, 413, 0),
    117: (-413, -423, 0, 0),
    118: (0, 0, 431, 0),
    119: (-431, 0, 0, 0),
    120: (0, 0, 433, 0),
    121: (-433, 0, 0, 0),
    122: (0, 225, 0, 0),
    901: (11, 0, 0, 0),
    902: (13, 0, 0, 0),
    903: (15, 0, 0, 0),
    911: (0, 12, 0, 0),
    912: (0, 14, 0, 0),
    913: (0, 16, 0, 0),
    999: (0, 22, 0, 0),
}


def _pdg_code(identity: int, charge: int) -> int:
    codes = dict(enumerate(_CODES.get(abs(identity), ()), start=-1))
    particle, antiparticle = codes.get(charge, 0), -codes.get(-charge, 0)
    # Antineutrinos have a negative ID. Other antiparticles have their particle's, and only the charge tells.
    if code := (antiparticle or particle) if identity < 0 else (particle or antiparticle):
        return code
    raise InputError(f"GiBUU has no particle with ID {identity} and charge {charge} (columns 3 and 4)")


def _pdg_codes(identity: Column, charge: Column) -> Column:
    _, firsts, kind = np.unique(100 * identity + charge, return_index=True, return_inverse=True)
    return np.array([_pdg_code(int(identity[row]), int(charge[row])) for row in firsts])[kind]


class FinalEvents(TextReader):
    format = "GiBUU FinalEvents"
    signature = re.compile(rb"^[ \t]*\d+[ \t]+\d+([ \t]+-?\d+){2}([ \t]+[-+.\dEe]+){10}", re.MULTILINE)

    def event_starts(self, text: bytes) -> list[int]:
        return [match.start() for match in _EVENT.finditer(text)]

    def read(self, text: bytes) -> Record:
        lines = [line for line in text.splitlines() if line.lstrip()[:1] not in b"#"]
        run, event, identity, charge, weight, px, py, pz, energy = numbers(lines, _COLUMNS)
        is_first = (np.diff(run, prepend=-1) != 0) | (np.diff(event, prepend=-1) != 0)
        starts = np.flatnonzero(is_first)
        for row in np.flatnonzero(~is_first & (np.abs(np.diff(energy, prepend=0)) > 0))[:1]:
            raise LineError(lines[row], "the neutrino energy changes within an event. The file is truncated or damaged")
        rows = ParticleList(np.diff(starts, append=len(run)), _pdg_codes(identity, charge), px, py, pz)
        lepton = at(rows.pdg, rows.first(np.abs(rows.pdg) <= 16))
        charged_current = lepton % 2 == 1
        # The row of weight 0 is the struck nucleon.
        is_final = weight != 0
        return Record(
            energy=energy[starts],
            neutrino=lepton + np.sign(lepton) * charged_current,
            charged_current=charged_current,
            particles=rows.where(is_final),
            weight=at(weight, rows.first(is_final)),
        )
