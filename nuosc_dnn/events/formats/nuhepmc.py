"""NuHepMC (arXiv:2310.13211) in HepMC3's ASCII form."""

import re

import numpy as np

from nuosc_dnn.core.errors import InputError
from nuosc_dnn.events.formats.reader import LineError, TextReader, generator_named, numbers
from nuosc_dnn.events.particles import (
    ParticleList,
)
from nuosc_dnn.events.record import MEV, RawEvents, from_statuses

# The status codes of the beam, of the target, of the target in version 0.1, and of the struck nucleon or electron.
_INITIAL = (4, 20, 11, 21)


class NuHepMC(TextReader):
    format = "NuHepMC"
    signature = re.compile(rb"^HepMC::", re.MULTILINE)
    footer = b"HepMC::Asciiv3-END_EVENT_LISTING"

    def __init__(self, head: bytes) -> None:
        if b"HepMC::Asciiv3-START" not in head:
            raise InputError("HepMC, but not HepMC3's ASCII form (Asciiv3). Write it with HepMC3's WriterAscii")
        header = head.partition(b"\nE ")[0]
        self._weight_column = _weight_column(header)
        # Each line "T name\|version\|description" names a program that made or converted the events.
        self.generator = generator_named(b" ".join(re.findall(rb"(?m)^T ([^\\\n]*)", header)).decode("latin-1"))

    def event_starts(self, text: bytes) -> list[int]:
        return [match.start() for match in re.finditer(rb"\nE ", b"\n" + text)]

    def read(self, text: bytes) -> RawEvents:
        # If several files were joined into one, there are more headers in the middle.
        events, *later = text.split(self.footer)
        for header in (rest.partition(b"\nE ")[0] for rest in later if b"\nE " in rest):
            if _weight_column(header) != self._weight_column:
                raise InputError("files were joined whose weights are in different orders. Give them one by one")
        lines = np.array(b"".join([events, *(rest[rest.find(b"\nE ") :] for rest in later)]).splitlines(), object)
        kinds = lines.astype("S1")
        event = np.cumsum(kinds == b"E") - 1
        openings = lines[kinds == b"E"]

        counts = np.bincount(event[kinds == b"P"], minlength=len(openings))
        [promised] = numbers(openings.tolist(), [3])
        for index in np.flatnonzero((counts != promised) | (counts == 0))[:1]:
            cause = f"the event has {counts[index]} of its {promised[index]:.0f} particles"
            raise LineError(openings[index], f"{cause}. The file is truncated or damaged; copy or make it again")
        pdg, *momentum, status = numbers(lines[kinds == b"P"].tolist(), [3, 4, 5, 6, 7, 9])

        unit, weight = np.ones(len(openings)), np.ones(len(openings))
        unit[event[kinds == b"U"]] = [_unit(line) for line in lines[kinds == b"U"]]
        if (has_weight := kinds == b"W").any():
            weight[event[has_weight]] = numbers(lines[has_weight].tolist(), [self._weight_column])[0]

        px, py, pz, energies = (component * np.repeat(unit, counts) for component in momentum)
        particles = ParticleList(counts, pdg.astype(np.int32), px, py, pz)
        return from_statuses(particles, energies, status, np.isin(status, _INITIAL), weight)


def _weight_column(header: bytes) -> int:
    line = re.search(rb"^W (.*)", header, re.MULTILINE)
    names = line[1].replace(rb"\|", b" ").split() if line else []
    return 1 + (names.index(b"CV") if b"CV" in names else 0)


def _unit(line: bytes) -> float:
    if b"MEV" not in line.upper() and b"GEV" not in line.upper():
        raise LineError(line, "the unit of momentum must be MEV or GEV")
    return MEV if b"MEV" in line.upper() else 1.0
