"""Choosing the events that a response can be built from, and counting those that are left out."""

import warnings
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from nuosc_dnn.core.arrays import AnyArray
from nuosc_dnn.core.errors import InputError, NuoscWarning
from nuosc_dnn.events.model import ARGON, CHUNK_SIZE, Events, flattened
from nuosc_dnn.events.particles import ELECTRON, at, primary_lepton
from nuosc_dnn.events.source import Paths, Source, as_source

# If most energies are above this many GeV, they must really be in MeV: no beam for oscillations goes so high.
HIGH_ENERGY = 150
_NAMELESS = "events"
_OF_CHARGED_CURRENTS = ("neutral-current", "neither νe nor νμ", "with no outgoing lepton (as when Pauli-blocked)")


def count_codes(codes: AnyArray) -> Counter[int]:
    values, counts = np.unique(codes, return_counts=True) if np.diff(codes).any() else (codes[:1], [len(codes)])
    return Counter({int(value): int(count) for value, count in zip(values, counts, strict=False)})


def target_name(code: int) -> str:
    from particle import InvalidParticle, Particle, ParticleNotFound

    try:
        return Particle.from_pdgid(code).name if code else "unknown"
    except (ParticleNotFound, InvalidParticle, ValueError):
        return str(code)


@dataclass(frozen=True)
class Tally:
    """How many events a selection kept and left out. Add up the tallies of all chunks, and ``report`` the sum."""

    kept: int = 0
    left_out: Counter[str] = field(default_factory=Counter)
    targets: Counter[int] = field(default_factory=Counter)
    # For each file, the number of its events above HIGH_ENERGY minus the number below.
    excess_above_limit: dict[str, int] = field(default_factory=dict)

    @property
    def too_high(self) -> list[str]:
        """The files whose energies seem to be in MeV."""
        return [name for name, excess in self.excess_above_limit.items() if excess > 0]

    def __add__(self, other: "Tally") -> "Tally":
        excess = Counter(self.excess_above_limit)
        excess.update(other.excess_above_limit)
        return Tally(self.kept + other.kept, self.left_out + other.left_out, self.targets + other.targets, dict(excess))

    def notes(self) -> list[str]:
        """What a user should know about the selection, in sentences."""
        notes = []
        if lost := self.left_out.total():
            reasons = ", ".join(f"{count:,} {reason}" for reason, count in self.left_out.most_common())
            notes.append(f"left out {lost:,} of {lost + self.kept:,} events: {reasons}")
        if others := [(code, count) for code, count in self.targets.most_common() if code not in (0, ARGON)]:
            listed = ", ".join(f"{count:,} on {target_name(code)}" for code, count in others)
            notes.append(
                f"kept events that are not on argon ({listed}); the shipped detector and networks assume argon"
            )
        if self.too_high:
            notes.append(f"most neutrinos have over {HIGH_ENERGY} GeV. If the energies are in MeV, give them in GeV")
        return notes

    def report(self) -> None:
        """Raise an error if no usable event is left. Warn of events that were left out or are not on argon."""
        names = sorted(self.excess_above_limit)
        where = ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "") or _NAMELESS
        if not self.kept:
            cause = "".join(f"; {note}" for note in self.notes())
            raise InputError(f"{where}: the selection is empty{cause}. Give charged-current νe or νμ events")
        if self.too_high:
            raise InputError(f"{', '.join(self.too_high)}: {self.notes()[-1]}")
        for note in self.notes():
            warnings.warn(f"{where}: {note}", NuoscWarning, stacklevel=2)


def faults(events: Events) -> dict[str, AnyArray]:
    """For each reason to leave an event out, which events it applies to. An event is counted under its first one."""
    flavour = np.abs(events.neutrino)
    offsets, flat = flattened(events.particles)
    first_particle = at(flat["pdg"].to_backend_array(), np.where(offsets[1:] > offsets[:-1], offsets[:-1], -1))
    lepton = primary_lepton(events.neutrino, events.charged_current)
    return {
        "from electron scattering or neutrino–electron scattering": (flavour == ELECTRON) | (events.target == ELECTRON),
        "whose neutrino the file does not name": flavour == 0,
        "neutral-current": ~events.charged_current,
        "neither νe nor νμ": (flavour != 12) & (flavour != 14),
        "with no outgoing lepton (as when Pauli-blocked)": first_particle != lepton,
        "with no positive neutrino energy": events.energy <= 0,
        "of weight zero": events.weight == 0,
    }


def select(events: Events, keeps_neutral_currents: bool = False) -> tuple[Events, Tally]:
    """Keep the charged-current νe and νμ events, of either sign, that can be reconstructed, and count the rest."""
    keep = np.ones(len(events), bool)
    left_out: Counter[str] = Counter()
    for reason, has_fault in faults(events).items():
        if keeps_neutral_currents and reason in _OF_CHARGED_CURRENTS:
            has_fault = has_fault & events.charged_current
        if count := np.count_nonzero(has_fault & keep):
            left_out[reason] = int(count)
            keep &= ~has_fault
    kept = events[keep] if left_out else events
    excess = 2 * int(np.count_nonzero(kept.energy > HIGH_ENERGY)) - len(kept)
    names = events.provenance.inputs or [_NAMELESS]
    return kept, Tally(len(kept), left_out, count_codes(kept.target), dict.fromkeys(names, excess))


def selected_chunks(events: Paths | Source | None, size: int = CHUNK_SIZE) -> Iterator[Events]:
    """Give the selected events of a source in chunks, none of them empty. Then report what was left out."""
    total = Tally()
    for chunk in as_source(events).chunks(size):
        kept, tally = select(chunk)
        total += tally
        if len(kept):
            yield kept
    total.report()
