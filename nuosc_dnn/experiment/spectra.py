"""A dataset's expected events at one set of oscillation parameters, with every nuisance parameter at zero."""

from collections.abc import Iterable, Sequence

import numpy as np

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.experiment.dataset import Channel, Dataset, Process, Sample
from nuosc_dnn.oscillation.cells import TrueCells
from nuosc_dnn.oscillation.parameters import Parameters
from nuosc_dnn.oscillation.physics import Physics
from nuosc_dnn.oscillation.probabilities import tabulated
from nuosc_dnn.oscillation.table import ACTIVE, TableRows


def transition_of(process: Process, cells: TrueCells, physics: Physics) -> tuple[int, int, int] | float:
    """The sign, initial and final flavour whose probability multiplies a process; or that factor, if it is constant."""
    if not process.oscillates:
        follows_the_active = process.is_neutral_current and physics.loses_neutrinos
        return (process.sign, process.initial, ACTIVE) if follows_the_active else 1.0
    if cells.is_near and not physics.acts_nearby:
        return float(process.initial == process.final)
    return process.sign, process.initial, process.final


class Spectra:
    """The spectra of one dataset's channels and samples. ``density_scale`` multiplies the density of the matter."""

    def __init__(self, dataset: Dataset, parameters: Parameters, density_scale: float = 1.0) -> None:
        self._cells, self._physics, rows = dataset.cells, parameters.physics, TableRows()
        finals = range(4 if self._physics.loses_neutrinos else 3)
        channels = *dataset.channels(), *dataset.idle_channels
        self._rows = {
            (sign, initial, final): rows.first(self._cells, len(self._physics.names), sign, initial, final)
            for sign, initial in {(each.process.sign, each.process.initial) for each in channels}
            for final in finals
        }
        self._probabilities = tabulated(parameters, rows.flights(), density_scale)

    def interactions(self, process: Process) -> Array:
        """The oscillated events in each true cell, before any selection."""
        transition = transition_of(process, self._cells, self._physics)
        if isinstance(transition, float):
            return process.events * transition
        return process.events * self._probabilities[self._rows[transition] :][: len(self._cells)]

    def of_channel(self, channel: Channel) -> Array:
        return channel.spectrum(self.interactions(channel.process))

    def _total(self, sample: Sample, channels: Iterable[Channel]) -> Array:
        return sum(map(self.of_channel, channels), np.zeros(len(sample)))

    def signal(self, sample: Sample) -> Array:
        return self._total(sample, (channel for channel in sample.channels if channel.is_signal))

    def background(self, sample: Sample) -> Array:
        return self._total(sample, (channel for channel in sample.channels if not channel.is_signal))

    def expected(self, sample: Sample) -> Array:
        """The sample's Asimov data."""
        return self.signal(sample) + sample.statistic.background_scale * self.background(sample)


class SpectraAtPoints:
    """The nominal expectation at several points, each given as oscillation parameters and a density scale.

    It serves many versions of one detector's dataset, and computes the probabilities once for each grid.
    """

    def __init__(self, points: Sequence[tuple[Parameters, float]]) -> None:
        self._points = points
        self._spectra: dict[bytes, list[Spectra]] = {}

    def __call__(self, dataset: Dataset) -> Array:
        """As [point, bin], for the bins of all samples in turn."""
        if (grid := dataset.cells.edges.tobytes() + len(dataset.cells).to_bytes(4)) not in self._spectra:
            self._spectra[grid] = [Spectra(dataset, *point) for point in self._points]
        events = {
            process: np.array([each.interactions(process) for each in self._spectra[grid]])
            for process in dataset.processes
            if process.events.any()
        }
        smeared: dict[object, Array] = {}

        def of_channel(channel: Channel) -> Array:
            own = channel.migration  # a background has the same matrix in every event class
            if (key := (id(own.matrix), own.cell_efficiency.tobytes(), channel.process)) not in smeared:
                smeared[key] = own.smeared(events[channel.process])
            return channel.selected(smeared[key])

        def of_sample(sample: Sample) -> Array:
            channels = (each for each in sample.channels if each.process in events)
            return sum(map(of_channel, channels), np.zeros((len(self._points), len(sample))))

        return np.hstack([of_sample(sample) for sample in dataset.samples])
