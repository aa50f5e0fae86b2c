"""How far a figure of merit would move with other simulated events, or with a finer grid of true energies.

At a minimum, a small change of the expectation changes χ² as it would with all parameters held. So nothing is fitted
again: the data and the best fit are both multiplied, bin by bin, by what the change does to the nominal spectra.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.experiment.dataset import Dataset, Process
from nuosc_dnn.experiment.setup import Setup
from nuosc_dnn.experiment.spectra import Spectra
from nuosc_dnn.fit.model import FitModel
from nuosc_dnn.response.model import GROUPS
from nuosc_dnn.sensitivity.figures import Figure, Reading

_WHOLE_MODELS = 3
_MOST_KEPT = 10_000_000  # matrix entries; with more, each sketch is made when it is needed and then forgotten
_HALVED_STEP = 1 / 3  # the grid's error falls as the square of its step, so a third of the last change is still to come


class Shifts(NamedTuple):
    """Changes of the logarithm of one figure's strength.

    The squares of ``by_group`` add up to the Monte Carlo variance. ``noise_bias`` is what the noise has added to the
    figure by looking like information, and ``grid`` is what an infinitely fine grid would add.
    """

    by_group: Array
    noise_bias: float
    grid: float


class Sketches:
    """Variants of a detector's nominal expectation, which serve all experiments that differ only in uncertainties."""

    def __init__(self, setup: Setup) -> None:
        self.setup, self.has_noise = setup, any(swap.response.is_from_events for swap in setup.swaps)
        entries = sum(channel.migration.matrix.nnz for channel in setup.along_energy.channels())
        self.sketch = lru_cache(None if entries < _MOST_KEPT else 0)(lambda *given: _binned(setup.sketch(*given)))

    def coarser(self) -> Dataset:
        """On a grid half as fine."""
        return self.sketch(self.setup.fineness / 2, None)

    def replicas(self) -> Iterator[Dataset]:
        """On the definition's grid, with each group's noise and lastly with none."""
        return (self.sketch(0.0, group) for group in (*range(GROUPS), None))


def _binned(dataset: Dataset) -> Dataset:
    """Without the kernels behind its matrices, which take more memory than those."""
    return dataset.with_channels(lambda _, each: replace(each, migration=replace(each.migration, unbinned=None)))


def _relative_change(before: Array, after: Array) -> Array:
    return np.divide(after - before, before, out=np.zeros_like(before), where=before > 0)


def deviance(data: Array, expected: Array) -> Array:
    data, expected = np.maximum(data, 0), np.maximum(expected, 1e-9 * np.maximum(data, 1e-200))
    return 2 * (expected - data + data * np.log(np.maximum(data, 1e-300) / expected))


class _Points:
    """The truths and the minima behind some readings, and the expectation at each of them."""

    def __init__(self, likelihood: FitModel, readings: Mapping[Figure, Reading]) -> None:
        self.likelihood, self.readings = likelihood, readings
        every = np.concatenate([each for reading in readings.values() for each in (reading.truths, reading.points)])
        points, places = np.unique(every, axis=0, return_inverse=True)
        ends = np.cumsum([2 * len(reading.points) for reading in readings.values()])[:-1]
        self.places = [each.reshape(2, -1) for each in np.split(places.ravel(), ends)]
        self.points, self.expected = points, likelihood.expected(points)
        self.nominal_chi2 = self._chi2(self.expected)
        self.oscillations = [likelihood.oscillation_at(point) for point in points]
        self._interactions: dict[tuple[int, Process], Array] = {}
        self._spectra: dict[object, list[Spectra]] = {}

    def spectra(self, index: int, dataset: Dataset) -> Array:
        """The nominal expectation of a version of the experiment's dataset with this index, as [point, bin]."""
        if (key := (index, dataset.cells)) not in self._spectra:
            self._spectra[key] = [Spectra(dataset, each, scales[index]) for each, scales in self.oscillations]
        for process in dataset.processes:
            if (index, process) not in self._interactions:
                self._interactions[index, process] = np.array(
                    [each.interactions(process) for each in self._spectra[key]]
                )
        return np.hstack(
            [
                sum(
                    (
                        each.spectrum(self._interactions[index, each.process])
                        for each in sample.channels
                        if each.process.events.any()
                    ),
                    np.zeros((len(self.expected), len(sample))),
                )
                for sample in dataset.samples
            ]
        )

    def changes(self, versions: Mapping[int, tuple[Array, Array]]) -> Array:
        """The relative change of every bin, from the ``spectra`` of some datasets before and after."""
        sizes = [sum(map(len, dataset.samples)) for dataset in self.likelihood.experiment.datasets]
        changes = [np.zeros((len(self.expected), size)) for size in sizes]
        for index, (before, after) in versions.items():
            changes[index] = _relative_change(before, after)
        return np.hstack(changes)

    def with_pulls(self, group: int | None) -> Array:
        """The expectation on the definition's grid with one group's noise, and the nuisances as they are pulled."""
        model = FitModel(
            self.likelihood.experiment.with_setups(lambda each: replace(each.with_noise(group), fineness=0))
        )
        pulls = dict(zip(self.likelihood.names, self.points.T, strict=True))
        return model.expected(np.transpose([pulls.get(name, 0 * self.points[:, 0]) for name in model.names]))

    def _chi2(self, expected: Array) -> list[Array]:
        likelihood, expected = self.likelihood, expected.copy()
        for statistic, span in zip(likelihood.statistics, likelihood.spans, strict=True):
            if statistic.kind == "summed":
                expected[:, span] = expected[:, span].mean(axis=1, keepdims=True)
        weights = 1 / (1 + likelihood.saturation)
        return [deviance(expected[truths], expected[minima]) @ weights for truths, minima in self.places]

    def log_strengths(self, changes: Array) -> Array:
        """Of each figure, when the expectations are multiplied by 1 + ``changes``."""
        pairs = zip(self.readings.items(), self.nominal_chi2, self._chi2(self.expected * (1 + changes)), strict=True)
        values = [
            figure.strength(figure.value_with(reading, after - before)) for (figure, reading), before, after in pairs
        ]
        return np.log(np.maximum(values, 1e-300))


def _bias_with_pulls(points: _Points, nominal: Array) -> Array:
    """Noise also leaves marks in a spectrum, by which a fit would measure an uncertain energy scale or resolution.

    That needs the whole model. Every group shows about the same bias, so a few of them stand for all.
    """
    before, *noisy = map(points.with_pulls, (None, *range(_WHOLE_MODELS)))
    changes = (_relative_change(before, after) for after in noisy)
    return GROUPS * (np.mean([points.log_strengths(sign * each) for each in changes for sign in (1, -1)], 0) - nominal)


def shifts(
    likelihood: FitModel, readings: Mapping[Figure, Reading], sketches: Callable[[Setup], Sketches]
) -> dict[Figure, Shifts]:
    """For each figure that has been read from this likelihood."""
    points, setups = _Points(likelihood, readings), enumerate(likelihood.experiment.setups)
    # Where nothing oscillates, a change of the response is the same in the data and in the fit, and cancels.
    acts_nearby = likelihood.experiment.truth.physics.acts_nearby
    far = {index: (each.dataset, sketches(each)) for index, each in setups if acts_nearby or not each.own.cells.is_near}
    nominal = points.log_strengths(np.zeros(1))
    coarser = {
        index: (points.spectra(index, fine), points.spectra(index, each.coarser()))
        for index, (fine, each) in far.items()
    }
    grid = _HALVED_STEP * (nominal - points.log_strengths(points.changes(coarser)))
    noisy = {
        index: [points.spectra(index, one) for one in each.replicas()]
        for index, (_, each) in far.items()
        if each.has_noise
    }
    up, down = np.zeros((2, GROUPS, len(readings)))
    for group in range(GROUPS if noisy else 0):
        changes = points.changes({index: (spectra[-1], spectra[group]) for index, spectra in noisy.items()})
        up[group], down[group] = (points.log_strengths(sign * changes) - nominal for sign in (1, -1))
    bias, experiment = (up + down).sum(axis=0) / 2, likelihood.experiment
    is_too_large = any(each.is_counted or each.atmosphere for each in experiment.setups)
    if noisy and experiment.is_uncertain and not is_too_large:
        bias = _bias_with_pulls(points, nominal)
    return dict(zip(readings, map(Shifts, ((up - down) / 2).T, bias, grid), strict=True))
