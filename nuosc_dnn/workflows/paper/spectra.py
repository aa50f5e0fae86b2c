"""One event sample's signal and background, in several experiments side by side."""

from collections.abc import Mapping

import numpy as np

from nuosc_dnn.core.arrays import StoredArray
from nuosc_dnn.core.errors import InputError, unknown_name
from nuosc_dnn.core.provenance import Provenance
from nuosc_dnn.core.result import Record, Result, Table
from nuosc_dnn.experiment.model import Experiment
from nuosc_dnn.experiment.rates import Spectra
from nuosc_dnn.experiment.swap import species_of
from nuosc_dnn.response.model import SPECIES

_DIP = (1.5, 4.0)  # GeV: where DUNE's first oscillation maximum is looked for


class Spectrum(Record):
    """Expected events in each bin of the rule's window, at the truth. ``exposure`` is in kt·MW·yr."""

    rule: str
    is_swapped: bool  # whether another response than the experiment's own is in it
    exposure: float | None
    edges: StoredArray
    signal: StoredArray
    background: StoredArray

    @property
    def dip(self) -> float:
        """The fewest signal events per GeV in a bin between 1.5 and 4 GeV; NaN if there is no such bin."""
        inside = (self.edges[:-1] >= _DIP[0]) & (self.edges[1:] <= _DIP[1])
        return float(min((self.signal / np.diff(self.edges))[inside], default=np.nan))


class EventSpectra(Result):
    species: str
    spectra: dict[str, Spectrum]
    notes: list[str]

    def tables(self) -> list[Table]:
        rows = [
            [name, each.rule, *(f"{count:,.0f}" for count in (each.signal.sum(), each.background.sum(), each.dip))]
            for name, each in self.spectra.items()
        ]
        header = ["", "rule", "signal", "background", "least signal per GeV at {:g}–{:g} GeV".format(*_DIP)]
        return [Table("Expected events", header, rows, self.notes)]


def _spectrum(experiment: Experiment, species: str) -> Spectrum:
    index, detector = max(enumerate(experiment.detectors), key=lambda each: each[1].baseline)
    spectra, parents = Spectra(detector, experiment.truth), experiment.parent_rules
    counts: dict[str, float] = {}
    for rule in detector.rules:
        name = parents.get((index, rule.name), rule.name)
        own = spectra.total(term for term in rule.signal if species_of(term.channel) == species)
        counts[name] = counts.get(name, 0) + own.sum()
    if not any(counts.values()):
        raise InputError(f"{experiment.name} has no rule with a {species} signal")
    name = max(counts, key=counts.__getitem__)
    rules = [rule for rule in detector.rules if parents.get((index, rule.name), rule.name) == name]
    low, high = rules[0].window
    return Spectrum(
        rule=name,
        is_swapped=experiment.origin is not None,
        exposure=experiment.exposure,
        edges=detector.bin_edges[low : high + 1],
        signal=spectra.total(term for rule in rules for term in rule.signal)[low:high],
        background=spectra.total(term for rule in rules for term in rule.background)[low:high],
    )


def event_spectra(experiments: Mapping[str, Experiment], species: str = "numu") -> EventSpectra:
    """Fig. 5a of arXiv:2405.15867. Of each experiment, the far detector's rule with the most signal of ``species``.

    Event classes are added up.
    """
    if not experiments:
        raise InputError("give at least one experiment")
    if species not in SPECIES:
        raise unknown_name("species", species, SPECIES)
    return EventSpectra(
        species=species,
        spectra={name: _spectrum(experiment, species) for name, experiment in experiments.items()},
        notes=list(dict.fromkeys(note for each in experiments.values() for note in each.notes)),
        provenance=Provenance().including(*(each.provenance for each in experiments.values()), species=species),
    )
