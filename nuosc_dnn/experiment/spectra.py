"""A dataset's expected events at one set of oscillation parameters, with every nuisance parameter at zero."""

from collections.abc import Iterable

import numpy as np

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.experiment.dataset import Channel, Dataset, Process, Sample
from nuosc_dnn.oscillation.parameters import Parameters
from nuosc_dnn.oscillation.probabilities import probabilities


class Spectra:
    """The spectra of one dataset's channels and samples. ``density_scale`` multiplies the density of the matter."""

    def __init__(self, dataset: Dataset, parameters: Parameters, density_scale: float = 1.0) -> None:
        cells = dataset.cells
        self._probabilities = {
            sign: np.concatenate(
                [
                    probabilities(
                        parameters,
                        cells.energies,
                        trajectory.lengths,
                        trajectory.densities * density_scale,
                        antineutrino=sign < 0,
                        filter_width=cells.filter_width,
                    )
                    for trajectory in cells.trajectories
                ]
            )
            for sign in (1, -1)
        }

    def interactions(self, process: Process) -> Array:
        """The oscillated events in each true cell, before any selection."""
        if not process.oscillates:
            return process.events
        return process.events * self._probabilities[process.sign][:, process.initial, process.final]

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
