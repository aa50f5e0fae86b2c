"""GiBUU's ``FinalEvents.dat`` and ``RootTuple``. Both list some baryons that are still in the nuclear potential."""

import re

import numpy as np

from nuosc_dnn.core.arrays import AnyArray, Array
from nuosc_dnn.core.errors import InputError
from nuosc_dnn.events.formats.reader import Branches, LineError, TextReader, TreeReader, numbers, varying_mean
from nuosc_dnn.events.particles import (
    ELECTRON,
    ParticleList,
    at,
    is_lepton,
    nucleus,
    primary_lepton,
)
from nuosc_dnn.events.record import RawEvents

# The values of process_ID. They are negative for antineutrinos.
_ELECTROMAGNETIC, _CHARGED_CURRENT = 1, 2
_QUASI_ELASTIC = 1
_CHARGED_LEPTON_MASSES = np.array([0.000511, 0.10566, 1.7769])

# The columns that are read: run, event, ID, charge, weight, E, px, py, pz, production channel and neutrino energy.
_COLUMNS = [0, 1, 2, 3, 4, 8, 9, 10, 11, 13, 14]
# The run and the event have seven characters each, so they touch from the millionth event on.
_RUN_AND_EVENT = rb"^[ \t]*(\d{8,14}|\d+[ \t]+\d+)[ \t]"
_TOUCHING = re.compile(rb"\n[ \t]*(\d{1,7})(?=\d{7}[ \t])")
_LONG_EXPONENT = re.compile(rb"(?<=\d)(?=[-+]\d{3}\b)")  # Fortran writes 1E-100 as 1-100
# An event is all the rows that share a run and an event number, with any blank lines and comments among them.
_EVENT = re.compile(_RUN_AND_EVENT + rb".*(?:\n(?:[ \t]*\1[ \t].*|#.*|[ \t\r]*(?=\n)))*+", re.MULTILINE)

# The PDG codes of each GiBUU ID, for the charges −1, 0, +1 and +2.
_NUCLEON, _DELTA = (0, 2112, 2212, 0), (1114, 2114, 2214, 2224)
_CODES = {
    1: _NUCLEON,
    2: _DELTA,
    # The few heavier resonances that have not decayed by the end are read as the lightest particle of their kind.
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
    # Antineutrinos have a negative ID. Other antiparticles have the ID of their particle, and differ only in charge.
    if code := (antiparticle or particle) if identity < 0 else (particle or antiparticle):
        return code
    raise InputError(f"GiBUU has no particle with ID {identity} and charge {charge} (columns 3 and 4)")


def _pdg_codes(identity: AnyArray, charge: AnyArray) -> AnyArray:
    if not np.isfinite([identity, charge]).all():
        raise InputError("a particle's ID or charge (columns 3 and 4) is NaN or infinite")
    _, firsts, kind = np.unique(100 * identity + charge, return_index=True, return_inverse=True)
    return np.array([_pdg_code(int(identity[row]), int(charge[row])) for row in firsts])[kind]


def _rows(text: bytes) -> tuple[list[bytes], Array]:
    lines = _TOUCHING.sub(rb"\n\1 ", b"\n" + text).splitlines()
    lines = [line for line in lines if line.lstrip()[:1] not in b"#"]
    try:
        return lines, numbers(lines, _COLUMNS)
    except LineError:
        return lines, numbers([_LONG_EXPONENT.sub(b"E", line) for line in lines], _COLUMNS)


class FinalEvents(TextReader):
    """GiBUU's text file, with a row for each particle. The row of weight 0 is the struck nucleon."""

    format = "GiBUU FinalEvents"
    generator = "GiBUU"
    signature = re.compile(_RUN_AND_EVENT + rb"([ \t]*-?\d+[ \t]){2}([ \t]*[-+.\dEe]+[ \t]){9}", re.MULTILINE)

    def __init__(self, head: bytes) -> None:
        starts = self.event_starts(head)
        self._is_electron_beam = len(starts) > 1 and _is_electron_beam(head[starts[0] : starts[-1]])

    def event_starts(self, text: bytes) -> list[int]:
        return [match.start() for match in _EVENT.finditer(text)]

    def read(self, text: bytes) -> RawEvents:
        lines, (run, event, identity, charge, weight, energies, px, py, pz, _, energy) = _rows(text)
        is_first = (np.diff(run, prepend=-1) != 0) | (np.diff(event, prepend=-1) != 0)
        starts = np.flatnonzero(is_first)
        for row in np.flatnonzero(~is_first & (np.abs(np.diff(energy, prepend=0)) > 0))[:1]:
            raise LineError(lines[row], "the neutrino energy changes within an event. The file is truncated or damaged")
        rows = ParticleList(np.diff(starts, append=len(run)), _pdg_codes(identity, charge), px, py, pz)
        lepton = at(rows.pdg, rows.first(is_lepton(rows.pdg)))
        charged_current = (lepton % 2 == 1) & ~((lepton == ELECTRON) & self._is_electron_beam)
        is_final = weight != 0
        return RawEvents(
            energy=energy[starts],
            neutrino=lepton + np.sign(lepton) * charged_current,
            charged_current=charged_current,
            particles=rows.where(is_final),
            weight=at(weight, rows.first(is_final)),
            particle_energies=lambda: energies[is_final],
        )


def _is_electron_beam(text: bytes) -> bool:
    """Whether the beam is of electrons. They scatter quasi-elastically on protons too, and νe do not."""
    _, (_, _, identity, charge, weight, *_, channel, _) = _rows(text)
    after_electron = np.roll((identity == 901) & (charge == -1), 1)
    return len(np.unique(charge[after_electron & (weight == 0) & (channel == _QUASI_ELASTIC)])) > 1


class RootTuple(TreeReader):
    format = "GiBUU RootTuple"
    generator = "GiBUU"
    signature = ("lepIn_E", "lepOut_Px")
    particle_branches = ("barcode", "Px", "Py", "Pz")
    energy_branch = "E"
    weights_are_cross_sections = True

    def __init__(self, head: Branches) -> None:
        super().__init__(head)
        self._run = None if "flavor_ID" in head else _flavour_and_process(head)
        shares = (1 / np.maximum(runs, 1) for runs in head.of_whole_tree("numRuns"))
        self._mean_share = varying_mean(shares) if "numRuns" in head else None

    def weights(self, branches: Branches) -> AnyArray:
        # The weights of each run add up to the cross section. So where jobs with different numbers of runs were merged,
        # each weight is divided by its job's number of runs.
        if self._mean_share:
            return branches["weight"] / np.maximum(branches["numRuns"], 1) / self._mean_share
        return branches["weight"]

    def read(self, branches: Branches) -> RawEvents:
        codes = self._run or (branches["flavor_ID"], branches["process_ID"])
        flavour, process = (np.broadcast_to(code, len(branches)) for code in codes)
        neutrino = np.sign(process) * (10 + 2 * flavour - (np.abs(process) == _ELECTROMAGNETIC))
        charged_current = np.abs(process) == _CHARGED_CURRENT
        lepton = (branches[f"lepOut_P{axis}"] for axis in "xyz")
        particles = self.particles(branches).preceded_by(primary_lepton(neutrino, charged_current), *lepton)
        return RawEvents(
            energy=branches["lepIn_E"],
            neutrino=neutrino,
            charged_current=charged_current,
            particles=particles,
            weight=self.weights(branches),
            target=nucleus(branches.get("nucleus_Z", 0), branches.get("nucleus_A", 0)),
            beam=tuple(branches.get(f"lepIn_P{axis}", 0.0) for axis in "xyz"),
            particle_energies=self.energies_after_lepton(branches, particles),
        )


def _flavour_and_process(head: Branches) -> tuple[int, int]:
    """Work out flavor_ID and process_ID for a tree that lacks them.

    The lepton's mass gives the flavour. In quasi-elastic charged currents, a neutrino strikes only neutrons and an
    antineutrino only protons. If both are struck, the run is of another kind and the result is (0, 0).
    """
    whole = Branches(head.tree, 0, head.tree.num_entries)
    if "nuc_charge" not in head or "evType" not in head:
        return 0, 0
    struck = np.unique(whole["nuc_charge"][whole["evType"] == _QUASI_ELASTIC])
    if len(struck) != 1:
        return 0, 0
    mass_squared = head["lepOut_E"] ** 2 - sum(head[f"lepOut_P{axis}"] ** 2 for axis in "xyz")
    flavour = 1 + np.abs(_CHARGED_LEPTON_MASSES**2 - np.median(mass_squared)).argmin()
    return int(flavour), -_CHARGED_CURRENT if struck[0] else _CHARGED_CURRENT
