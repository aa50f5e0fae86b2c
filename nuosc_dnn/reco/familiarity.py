"""Whether events resemble those that a network was trained on."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from nuosc_dnn.core.arrays import Array, StoredArray
from nuosc_dnn.core.result import Record
from nuosc_dnn.detector.observables import Observables
from nuosc_dnn.events.model import Events
from nuosc_dnn.events.selection import count_codes, target_name

# Samples are compared in cells of equal sign and true energy, so that another flux alone does not make them differ.
# Each cell spans an octave, which is a factor of two in energy, and the first begins at 1/16 GeV.
_OCTAVES = 12
_CELLS = 2 * _OCTAVES
# The quantities whose means are compared, and the factor by which they may differ. NuWro and GENIE differ by less.
_QUANTITIES = {"protons": 2.0, "charged pions": 2.0, "photons": 2.0, "visible energy / true energy": 1.15}
_SLACK = 0.05
_ENOUGH_EVENTS = 100
_NOTABLE_SHARE = 0.05
_ENERGY_MARGIN = 1.2


class Domain(Record):
    """What a network was trained on: the range of energies, the nuclei, and the mean of each quantity in each cell."""

    energy_range: tuple[float, float]
    targets: list[int]
    means: StoredArray


@dataclass(frozen=True)
class EventSums:
    """Sums over events in each cell, which can be added up over chunks.

    The rows of ``sums`` are the number of events, their weight, and then the weighted sum of each quantity.
    """

    sums: Array = field(default_factory=lambda: np.zeros((2 + len(_QUANTITIES), _CELLS)))
    targets: Counter[int] = field(default_factory=Counter)
    out_of_range: int = 0

    @classmethod
    def of(cls, events: Events, seen: Observables, domain: Domain | None = None) -> "EventSums":
        octave = np.clip(np.log2(events.energy) + 4, 0, _OCTAVES - 1).astype(int)
        cell, weight = octave + _OCTAVES * (events.neutrino < 0), np.abs(events.weight)
        values = (1, seen.protons.count, seen.pions.count, seen.photons.count, seen.visible_energy / events.energy)
        sums = [np.bincount(cell, minlength=_CELLS), *(np.bincount(cell, weight * value, _CELLS) for value in values)]
        low, high = domain.energy_range if domain else (0, np.inf)
        outside = (events.energy < low / _ENERGY_MARGIN) | (events.energy > high * _ENERGY_MARGIN)
        return cls(np.array(sums), count_codes(events.target), int(np.count_nonzero(outside)))

    def __add__(self, other: "EventSums") -> "EventSums":
        return EventSums(self.sums + other.sums, self.targets + other.targets, self.out_of_range + other.out_of_range)

    def domain(self, energy_range: tuple[float, float]) -> Domain:
        means = self.sums[2:] / np.where(self.sums[0] >= _ENOUGH_EVENTS / 5, self.sums[1], np.nan)
        return Domain(energy_range=energy_range, targets=sorted(set(self.targets) - {0}), means=means)

    def differences(self, domain: Domain) -> list[str]:
        """Say in words how these events differ from those of the training. The list may be empty."""
        total, found = self.sums[0].sum(), []
        foreign = {code: count for code, count in self.targets.items() if code not in (0, *domain.targets)}
        if domain.targets and sum(foreign.values()) > _NOTABLE_SHARE * total:
            theirs, ours = (", ".join(map(target_name, codes)) for codes in (foreign, domain.targets))
            found.append(f"{sum(foreign.values()) / total:.0%} are on {theirs}, not {ours}")
        if self.out_of_range > _NOTABLE_SHARE * total:
            found.append("{:.0%} lie outside {:.2g}–{:.3g} GeV".format(self.out_of_range / total, *domain.energy_range))
        for sign, cells in (("neutrinos", slice(_OCTAVES)), ("antineutrinos", slice(_OCTAVES, None))):
            sums, means = self.sums[:, cells], domain.means[:, cells]
            known = np.isfinite(means[0])
            if not known.any() and sums[0].sum() > _NOTABLE_SHARE * total:
                found.append(f"{sums[0].sum() / total:.0%} are {sign}, of which it was trained on almost none")
            if sums[0, known].sum() < _ENOUGH_EVENTS:
                continue
            weight = sums[1, known]
            observed, expected = sums[2:, known].sum(axis=1) / weight.sum(), means[:, known] @ weight / weight.sum()
            for (name, factor), here, there in zip(_QUANTITIES.items(), observed, expected, strict=True):
                if max(here, there) > factor * min(here, there) + _SLACK:
                    found.append(f"for {sign}, {name} average {here:.2f}, not {there:.2f}")
        return found
