"""One event sample's signal and background, in several experiments side by side."""

from collections.abc import Mapping

import numpy as np

from nuosc_dnn.core.arrays import StoredArray
from nuosc_dnn.core.errors import InputError, unknown_name
from nuosc_dnn.core.provenance import Provenance
from nuosc_dnn.core.result import Record, Result, Table
from nuosc_dnn.experiment.model import Experiment
from nuosc_dnn.experiment.spectra import Spectra
from nuosc_dnn.response.model import SPECIES

_DIP = (1.5, 4.0)  # GeV: where DUNE's first oscillation maximum is looked for


class Spectrum(Record):
    """The expected events in each fitted bin of one rule, at the true parameters. ``exposure`` is in kt·MW·yr."""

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
    """The spectra that ``event_spectra`` gives.

    Attributes:
        species: The neutrino species.
        spectra: The bins, signal and background of each experiment, by name.
        notes: What a reader should know about how the result came about.
    """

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
    spectra, rules = Spectra(experiment.far_detector, experiment.truth), experiment.far_detector.rules()

    def signal_events(rule: str) -> float:
        signal = (channel for sample in rules[rule] for channel in sample.channels if channel.is_signal)
        return sum(spectra.of_channel(channel).sum() for channel in signal if channel.process.species == species)

    samples = rules[name := max(rules, key=signal_events)]
    if not signal_events(name):
        raise InputError(f"{experiment.name} has no rule with a {species} signal")
    low, high = samples[0].window
    return Spectrum(
        rule=name,
        is_swapped=bool(experiment.swaps),
        exposure=experiment.exposure,
        edges=samples[0].edges[low : high + 1],
        signal=np.sum([spectra.signal(each) for each in samples], axis=0)[low:high],
        background=np.sum([spectra.background(each) for each in samples], axis=0)[low:high],
    )


def event_spectra(experiments: Mapping[str, Experiment], species: str = "numu") -> EventSpectra:
    """Compute the spectrum of selected events in several experiments, as in Fig. 5a of arXiv:2405.15867.

    Of each experiment, it takes the far detector's rule with the most signal of one species. Event classes are added
    up.

    Args:
        experiments: The experiments by name.
        species: The neutrino species, such as ``numu`` or ``nue``.

    >>> import nuosc_dnn as nd
    >>> list(nd.event_spectra({"DUNE": nd.load_experiment("dune")}, "nue").spectra)
    ['DUNE']
    """
    if not experiments:
        raise InputError("give at least one experiment")
    if species not in SPECIES:
        raise unknown_name("species", species, SPECIES)
    records = {name: each.record() for name, each in experiments.items()}
    settings = {name: each.settings for name, each in records.items()}
    return EventSpectra(
        species=species,
        spectra={name: _spectrum(experiment, species) for name, experiment in experiments.items()},
        notes=list(dict.fromkeys(note for each in experiments.values() for note in each.notes)),
        provenance=Provenance().including(*records.values(), species=species, experiments=settings),
    )
