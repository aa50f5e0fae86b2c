"""The events that a response is built from, and the account of those left out."""

import warnings
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

import awkward as ak
import numpy as np

from nuosc_dnn.core.errors import InputError, NuoscWarning
from nuosc_dnn.events.model import ARGON, CHUNK_SIZE, Events
from nuosc_dnn.events.record import NEUTRINOS, Column
from nuosc_dnn.events.source import Paths, Source, as_source

# GeV. No accelerator beam for oscillations lies mostly above this, and every one does when it is given in MeV.
_HIGH_ENERGY = 150


def count_codes(codes: Column) -> Counter[int]:
    values, counts = np.unique(codes, return_counts=True) if np.diff(codes).any() else (codes[:1], [len(codes)])
    return Counter({int(value): int(count) for value, count in zip(values, counts, strict=False)})


def target_name(code: int) -> str:
    from particle import Particle, ParticleNotFound

    try:
        return Particle.from_pdgid(code).name if code else "unknown"
    except (ParticleNotFound, ValueError):
        return str(code)


@dataclass(frozen=True)
class Tally:
    """What a selection kept and left out. Add the tallies of a stream's chunks, and ``report`` the sum."""

    kept: int = 0
    left_out: Counter[str] = field(default_factory=Counter)
    targets: Counter[int] = field(default_factory=Counter)
    high_energy: int = 0
    files: frozenset[str] = frozenset()

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(
            self.kept + other.kept,
            self.left_out + other.left_out,
            self.targets + other.targets,
            self.high_energy + other.high_energy,
            self.files | other.files,
        )

    def notes(self) -> list[str]:
        """What a user should know about the selection, in sentences."""
        notes = []
        if lost := self.left_out.total():
            reasons = ", ".join(f"{count:,} {reason}" for reason, count in self.left_out.most_common())
            notes.append(f"left out {lost:,} of {lost + self.kept:,} events: {reasons}")
        if others := [(code, count) for code, count in self.targets.most_common() if code not in (0, ARGON)]:
            listed = ", ".join(f"{count:,} on {target_name(code)}" for code, count in others)
            notes.append(f"kept events that are not on argon ({listed}); the shipped detector and networks assume argon")
        return notes

    def report(self) -> None:
        """Refuse a selection that is of no use, and warn of anything that was left out or is not argon."""
        names = sorted(self.files)
        where = ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "") or "events"
        if not self.kept:
            cause = "".join(f"; {note}" for note in self.notes())
            raise InputError(f"{where}: the selection is empty{cause}. Give charged-current νe or νμ events")
        if self.high_energy > self.kept / 2:
            raise InputError(
                f"{where}: most neutrinos have over {_HIGH_ENERGY} GeV. If the energies are in MeV, give them in GeV"
            )
        for note in self.notes():
            warnings.warn(f"{where}: {note}", NuoscWarning, stacklevel=2)


def select(events: Events) -> tuple[Events, Tally]:
    """The charged-current νe and νμ events, of either sign, that can be reconstructed; and the count of the rest."""
    flavour = np.abs(events.neutrino)
    faults = {
        "from electron scattering": flavour == 11,
        "neutral-current": ~events.charged_current,
        "ντ": flavour == NEUTRINOS[-1],
        "with no known neutrino": (flavour != 12) & (flavour != 14),
        "with no final state (Pauli-blocked)": ak.num(events.particles).to_numpy() == 0,
        "with no positive neutrino energy": events.energy <= 0,
        "of weight zero": events.weight == 0,
    }
    keep = np.ones(len(events), bool)
    left_out: Counter[str] = Counter()
    for reason, has_fault in faults.items():
        if count := np.count_nonzero(has_fault & keep):
            left_out[reason] = int(count)
            keep &= ~has_fault
    kept = events[keep] if left_out else events
    high_energy = int(np.count_nonzero(kept.energy > _HIGH_ENERGY))
    return kept, Tally(len(kept), left_out, count_codes(kept.target), high_energy, frozenset(events.provenance.inputs))


def selected_chunks(events: Paths | Source | None, size: int = CHUNK_SIZE) -> Iterator[Events]:
    """The selected events of a source, in chunks that are never empty. The tally is reported after the last."""
    total = Tally()
    for chunk in as_source(events).chunks(size):
        kept, tally = select(chunk)
        total += tally
        if len(kept):
            yield kept
    total.report()
