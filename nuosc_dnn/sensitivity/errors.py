"""How far a figure of merit would move with other simulated events, or with a finer grid of true energies.

At a minimum, a small change of the expectation changes χ² as it would with all parameters held. So nothing is fitted
again: the data and the best fit are both multiplied, bin by bin, by what the change does to their spectra.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.experiment.dataset import Dataset
from nuosc_dnn.experiment.model import Experiment
from nuosc_dnn.experiment.setup import Setup
from nuosc_dnn.experiment.spectra import SpectraAtPoints
from nuosc_dnn.fit.model import FitModel
from nuosc_dnn.fit.statistic import deviance
from nuosc_dnn.response.model import GROUPS
from nuosc_dnn.sensitivity.figures import Figure, Reading

_WHOLE_MODELS = 3
_HALVED_STEP = 1 / 3  # the grid's error falls as the square of its step, so a third of the last change is still to come


class Shifts(NamedTuple):
    """Changes of the logarithm of one figure's strength.

    The squares of ``by_group`` add up to the Monte Carlo variance. ``noise_bias`` is what the noise has added to the
    figure by looking like information, and ``grid`` is what an infinitely fine grid would add.
    """

    by_group: Array
    noise_bias: float
    grid: float


class _Changes(NamedTuple):
    """Relative changes of the expectation: on a coarser grid as [point, bin], and by noise as [group, point, bin]."""

    coarser: Array
    noisy: Array | None


def _relative_change(before: Array, after: Array) -> Array:
    return np.divide(after - before, before, out=np.zeros_like(after), where=before > 0)


def _moves_events(dataset: Dataset) -> bool:
    """Whether any nuisance parameter moves events along the energy axis, and the noise of the simulation with them.

    The systematics of a table do not, since their templates are smooth.
    """
    modifiers = (each for channel in dataset.channels() for each in channel.modifiers)
    return any(each.acts_on not in ("bins", "cells") and each.source != "table" for each in modifiers)


class FittedPoints:
    """The truths and the minima behind some readings of one likelihood, and the expectation at each of them.

    The likelihood is that of the ``experiment`` on a finer grid of true energies.
    """

    def __init__(self, experiment: Experiment, likelihood: FitModel, readings: Mapping[Figure, Reading]) -> None:
        self._as_defined, self.likelihood, self.readings = experiment, likelihood, readings
        every = np.concatenate([each for reading in readings.values() for each in (reading.truths, reading.points)])
        self.points, places = np.unique(every, axis=0, return_inverse=True)
        ends = np.cumsum([2 * len(reading.points) for reading in readings.values()])[:-1]
        self._places = [each.reshape(2, -1) for each in np.split(places.ravel(), ends)]
        self._expected, self._weights = likelihood.expected(self.points), 1 / (1 + likelihood.saturation)
        self._nominal_chi2 = self._chi2(self._expected)
        self._nominal = self._log_strengths(self._nominal_chi2)

    def setups(self) -> Iterator[tuple[int, Setup]]:
        """The detectors whose response matters, each with its number.

        Where nothing oscillates, a change of the response is the same in the data and in the fit, and cancels.
        """
        experiment = self.likelihood.experiment
        acts_nearby = experiment.truth.physics.acts_nearby
        return (pair for pair in enumerate(experiment.setups) if acts_nearby or not pair[1].own.cells.is_near)

    def _chi2(self, expected: Array) -> list[Array]:
        likelihood, expected = self.likelihood, expected.copy()
        for statistic, span in zip(likelihood.statistics, likelihood.spans, strict=True):
            if statistic.kind == "summed":
                expected[:, span] = expected[:, span].mean(axis=1, keepdims=True)
        return [deviance(expected[truths], expected[minima]) @ self._weights for truths, minima in self._places]

    def _log_strengths(self, chi2: Sequence[Array]) -> Array:
        values = [
            figure.strength(figure.value_with(reading, after - before))
            for (figure, reading), before, after in zip(self.readings.items(), self._nominal_chi2, chi2, strict=True)
        ]
        return np.log(np.maximum(values, 1e-300))

    def _shift(self, changes: Array) -> Array:
        """The change of each figure's ln(strength) when the expectations are multiplied by 1 + ``changes``."""
        return self._log_strengths(self._chi2(self._expected * (1 + changes))) - self._nominal

    def _up_and_down(self, changes: Iterator[Array]) -> Array:
        """The shifts for each change and for its opposite, as [sign, change, figure]."""
        return np.array([[self._shift(each), self._shift(-each)] for each in changes]).swapaxes(0, 1)

    def _in_all_bins(self, changes: Mapping[int, Array]) -> Array:
        """Join the changes of some detectors into one array over all bins, with zeros for the other detectors."""
        sizes = (sum(map(len, dataset.samples)) for dataset in self.likelihood.experiment.datasets)
        return np.hstack([changes.get(index, np.zeros((len(self.points), size))) for index, size in enumerate(sizes)])

    def _with_pulls(self, group: int | None) -> Array:
        """The expectation on the definition's grid with one group's noise, and the nuisances as they are pulled."""
        model = FitModel(self._as_defined.with_setups(lambda each: each.with_noise(group)))
        pulls = dict(zip(self.likelihood.names, self.points.T, strict=True))
        return model.expected(np.transpose([pulls.get(name, 0 * self.points[:, 0]) for name in model.names]))

    def _changes_with_pulls(self) -> Iterator[Array]:
        """The changes that noise makes when the nuisance parameters are pulled as in the fits.

        Noise leaves bumps in a spectrum, by which a fit would measure an uncertain energy scale or resolution.

        To see that takes the whole model. Every group shows about the same bias, so a few of them stand for all.
        """
        before = self._with_pulls(None)
        return (_relative_change(before, self._with_pulls(group)) for group in range(_WHOLE_MODELS))

    def shifts(self, changes: Mapping[int, _Changes]) -> dict[Figure, Shifts]:
        """The shifts of each figure, given the changes in each of the ``setups``."""
        grid = -_HALVED_STEP * self._shift(self._in_all_bins({key: each.coarser for key, each in changes.items()}))
        by_group, bias = np.zeros((GROUPS, len(grid))), np.zeros(len(grid))
        if noisy := {index: each.noisy for index, each in changes.items() if each.noisy is not None}:
            up, down = self._up_and_down(
                self._in_all_bins({index: each[group] for index, each in noisy.items()}) for group in range(GROUPS)
            )
            by_group = (up - down) / 2
            if any(map(_moves_events, self.likelihood.experiment.datasets)):
                up, down = self._up_and_down(self._changes_with_pulls())
            bias = GROUPS * (up + down).mean(axis=0) / 2
        return dict(zip(self.readings, map(Shifts, by_group.T, bias, grid), strict=True))


def _changes_of(setup: Setup, spectra: SpectraAtPoints) -> _Changes:
    coarser = _relative_change(spectra(setup.dataset), spectra(setup.sketch(setup.fineness / 2)))
    if not any(swap.response.is_from_events for swap in setup.swaps):
        return _Changes(coarser, None)
    noisy = np.array([spectra(setup.with_noise(group).sketch()) for group in range(GROUPS)])
    return _Changes(coarser, _relative_change(spectra(setup.sketch()), noisy))


def shifts(fitted: Sequence[FittedPoints]) -> list[dict[Figure, Shifts]]:
    """The shifts of each likelihood's figures. Detectors that differ only in uncertainties share the work."""
    alike: dict[Hashable, list[tuple[FittedPoints, int, Setup]]] = defaultdict(list)
    for each in fitted:
        for index, setup in each.setups():
            alike[index, setup.sketch_identity].append((each, index, setup))
    changes: dict[FittedPoints, dict[int, _Changes]] = defaultdict(dict)
    for sharers in alike.values():
        _, index, setup = sharers[0]
        oscillations = (each.likelihood.oscillation_at(point) for each, _, _ in sharers for point in each.points)
        found = _changes_of(setup, SpectraAtPoints([(values, scales[index]) for values, scales in oscillations]))
        first = 0
        for each, _, _ in sharers:
            own, first = slice(first, first + len(each.points)), first + len(each.points)
            changes[each][index] = _Changes(found.coarser[own], None if found.noisy is None else found.noisy[:, own])
    return [each.shifts(changes[each]) for each in fitted]
