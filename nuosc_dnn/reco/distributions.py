"""The reconstructed energy of events in narrow ranges of true energy."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from nuosc_dnn.core.arrays import Array, StoredArray
from nuosc_dnn.core.errors import InputError
from nuosc_dnn.core.result import Record, Result, Table
from nuosc_dnn.detector.detector import Detector
from nuosc_dnn.events.source import Paths, Source, as_source
from nuosc_dnn.reco.estimate import Estimator
from nuosc_dnn.reco.pipeline import Reconstruction
from nuosc_dnn.reco.spread import Moments

PAPER_RANGES = ((0.5, 0.6), (1.0, 1.1), (2.0, 2.1), (3.0, 3.1), (4.0, 4.1), (5.0, 5.1))

_TAIL = 0.8  # an event is in the low tail if less than this share of its energy is reconstructed
_REACH, _MOST_BINS, _FEWEST_BINS = 1.6, 80, 20


class Distribution(Record):
    """The energies that one estimator gives in one range of true energy.

    ``density`` is per GeV. If its integral is less than 1, the rest lies beyond the last edge. ``bias`` and
    ``resolution`` are the mean and the standard deviation of E_reco/E_true − 1, and ``low_tail`` is the share of events
    that get less than 80% of their true energy. Each of these three is a value and its error, and is NaN if the events
    are too few.
    """

    events: int
    edges: StoredArray
    density: StoredArray
    bias: StoredArray
    resolution: StoredArray
    low_tail: StoredArray


class Distributions(Result):
    """The distributions of reconstructed energy that ``energy_distributions`` gives.

    Attributes:
        ranges: The ranges of true energy, in GeV.
        estimators: For each estimator, a distribution in each range.
    """

    ranges: list[tuple[float, float]]
    estimators: dict[str, list[Distribution]]

    def tables(self) -> list[Table]:
        def percent(pair: Array) -> str:
            return "–" if np.isnan(pair[0]) else f"{100 * pair[0]:.1f} ± {100 * pair[1]:.1f}%"

        rows = [
            [f"{low:g}–{high:g}", name, f"{each.events:,}", *map(percent, (each.bias, each.resolution, each.low_tail))]
            for index, (low, high) in enumerate(self.ranges)
            for name, each in ((name, found[index]) for name, found in self.estimators.items())
        ]
        header = ["true GeV", "estimator", "events", "bias", "resolution", f"below {_TAIL:.0%}"]
        return [Table("Reconstructed energy", header, rows)]


class _RangeHistogram:
    """Gathers, chunk by chunk, the reconstructed energies of the events in one range of true energy."""

    def __init__(self, low: float, high: float) -> None:
        self.low, self.high = low, high
        self.edges = np.linspace(0, _REACH * high, _MOST_BINS + 1)
        self.counts, self.total = np.zeros(_MOST_BINS), 0.0
        self.residual, self.tail = Moments(1), Moments(1)

    def fill(self, true: Array, estimated: Array, weight: Array) -> None:
        inside = (self.low <= true) & (true < self.high)
        ratio, weight, only_bin = estimated[inside] / true[inside], weight[inside], np.zeros(inside.sum(), int)
        self.counts += np.histogram(estimated[inside], self.edges, weights=weight)[0]
        self.total += weight.sum()
        self.residual.fill(only_bin, ratio - 1, weight)
        self.tail.fill(only_bin, (ratio < _TAIL).astype(float), weight)

    def distribution(self) -> Distribution:
        events = int(self.residual.count[0])
        merged = 1 if events >= 2000 else 2 if events >= 200 else _MOST_BINS // _FEWEST_BINS
        counts, edges = self.counts.reshape(-1, merged).sum(axis=1), self.edges[::merged]
        return Distribution(
            events=events,
            edges=edges,
            density=counts / np.diff(edges) / (self.total if self.total > 0 else np.nan),
            bias=np.ravel(self.residual.mean()),
            resolution=np.ravel(self.residual.deviation()),
            low_tail=np.ravel(self.tail.mean()),
        )


def energy_distributions(
    events: Paths | Source | None,
    estimators: Mapping[str, str | Path | Estimator],
    ranges: Sequence[tuple[float, float]] = PAPER_RANGES,
    detector: Detector | str | Path | None = None,
    seed: int = 0,
) -> Distributions:
    """Histogram the reconstructed energy in narrow ranges of true energy, as in Fig. 4 of arXiv:2405.15867.

    Args:
        events: Event files, or events that are already open. None stands for the shipped sample.
        estimators: The estimators by name, each in any form that ``evaluate`` takes.
        ranges: The lowest and the highest true energy of each range, in GeV.
        detector: A ``Detector``, its file or its name, as for ``evaluate``.
        seed: The seed of the random numbers. The same seed gives the same result.

    >>> import nuosc_dnn as nd
    >>> list(nd.energy_distributions(None, {"calorimetry": "calorimetric"}, [(2.0, 2.5)]).estimators)
    ['calorimetry']
    """
    if not (estimators and ranges and all(0 <= low < high < np.inf for low, high in ranges)):
        raise InputError("give at least one estimator, and ranges of true energy in GeV such as [(2.0, 2.1)]")
    source, found, detectors = as_source(events), {}, []
    for name, estimator in estimators.items():
        all_sums = [_RangeHistogram(low, high) for low, high in ranges]
        reconstruction = Reconstruction.of(estimator, detector, seed=seed)
        detectors.append(reconstruction.detector.model_dump())
        for part in reconstruction.stream(source):
            for sums in all_sums:
                sums.fill(part.events.energy, part.estimate.energy, part.events.weight)
        found[name] = [sums.distribution() for sums in all_sums]
    provenance = source.provenance.including(seed=seed, detectors=detectors)
    return Distributions(ranges=list(ranges), estimators=found, provenance=provenance)
