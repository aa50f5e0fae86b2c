"""The migration of a large table, counted straight into an experiment's bins.

Smoothing in E_reco / E_true would blur whatever a user's selection does at a fixed reconstructed energy, such as a cut
on it. So where a table has enough events to need no smoothing, they are used as they are.
"""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.response.counts import Generated, Selected, true_places, weights_in
from nuosc_dnn.response.histograms import without_negatives
from nuosc_dnn.response.matrix import MigrationMatrix
from nuosc_dnn.response.model import GROUPS, Kernel
from nuosc_dnn.response.sampled import FEWEST_EVENTS, Sampled, with_group_noise

# With these numbers of events for each class and unit of ln E, the counts begin to replace the smooth kernel, and have.
_DENSITIES = (2_500, 7_500)


@dataclass(frozen=True, eq=False)
class Counted:
    """The selected events by class, ln E_true, ln E_reco and group, and the ``generated`` ones as [true bin, group].

    ``smooth`` is the kernel of the same events, which stands where they are too few.
    """

    smooth: Sampled
    labels: NDArray[np.uint8]
    log_true: NDArray[np.float32]
    log_reco: NDArray[np.float32]
    groups: NDArray[np.uint8]
    weights: Array
    generated: Array
    noisy_group: int | None = None
    _sums: dict[tuple[bytes, bool], list[Array]] = field(default_factory=dict, repr=False)  # shared among the replicas

    @classmethod
    def if_large(cls, smooth: Sampled, generated: Generated, selected: Selected, process: int) -> Kernel:
        """The counted kernel of one process, or the smooth one if the events are too few everywhere."""
        if smooth.is_gaussian or smooth.density.max() / len(smooth.classes) <= _DENSITIES[0]:
            return smooth
        labels, log_true, log_reco, groups, weights = selected.events(process)
        compact = labels.astype(np.uint8), log_true.astype(np.float32), log_reco.astype(np.float32)
        return cls(smooth, *compact, groups.astype(np.uint8), weights, generated.weights[process])

    @property
    def classes(self) -> tuple[str, ...]:
        return self.smooth.classes

    @property
    def class_events(self) -> Array:
        return self.smooth.class_events

    def medians(self, true_edges: Array) -> Array:
        return self.smooth.medians(true_edges)

    def replica(self, group: int) -> "Counted":
        """A copy with one group's noise. Its medians stay, so that the events need not be counted into new bins."""
        return replace(self, noisy_group=group)

    def _evening(self, log_true: Any) -> Array:
        """Factors with which the events fill each true bin evenly, whatever the spectrum of the table."""
        centers = np.log(self.smooth.edges[1:] * self.smooth.edges[:-1]) / 2
        spectrum = np.maximum(self.smooth.nearby(self.smooth.generated), 1e-100) / np.diff(self.smooth.edges)
        return np.interp(log_true, centers, 1 / spectrum)

    def _by_group(self, true_edges: Array, reco_edges: Array) -> tuple[Array, Array]:
        """The selected weight as [group, class, reconstructed, true], and the generated weight as [group, true]."""

        def places(edges: Array, logarithms: Any) -> NDArray[np.intp]:
            """Bin 0 and the last lie off the axis."""
            return np.searchsorted(np.log(np.maximum(edges, 1e-300)).astype(np.float32), logarithms, side="right")

        shape = (GROUPS, len(self.classes), len(reco_edges) + 1, len(true_edges) + 1)
        cells = self.groups, self.labels, places(reco_edges, self.log_reco), places(true_edges, self.log_true)
        selected = weights_in(np.ravel_multi_index(cells, shape), self.weights * self._evening(self.log_true), shape)
        true_bin, group = np.indices(self.generated.shape).reshape(2, -1)
        log_true = true_places(true_bin, group).astype(np.float32)
        columns = group * shape[3] + places(true_edges, log_true)
        generated = weights_in(columns, self.generated.ravel() * self._evening(log_true), (GROUPS, shape[3]))
        return selected[..., 1:-1, 1:-1], generated[:, 1:-1]

    def on_grid(self, true_edges: Array, reco_edges: Array, at_centers: bool = False) -> MigrationMatrix:
        kernel = self.smooth if self.noisy_group is None else self.smooth.replica(self.noisy_group)
        smooth, key = kernel.on_grid(true_edges, reco_edges), true_edges.tobytes() + reco_edges.tobytes()
        if (key, is_noisy := self.noisy_group is not None) not in self._sums:
            found = self._by_group(true_edges, reco_edges)
            self._sums[key, is_noisy] = [each if is_noisy else each.sum(axis=0) for each in found]
        selected, generated = (
            each if self.noisy_group is None else with_group_noise(each.sum(axis=0), each, self.noisy_group)
            for each in self._sums[key, is_noisy]
        )
        logs = np.log(np.maximum(true_edges, 1e-300))
        own_logs = np.log(self.smooth.edges)
        density = np.interp((logs[1:] + logs[:-1]) / 2, (own_logs[1:] + own_logs[:-1]) / 2, self.smooth.density)
        trust = np.interp(density / len(self.classes), _DENSITIES, (0, 1))
        trust *= smooth.covered & (generated > 0) & (density * np.diff(logs) > FEWEST_EVENTS)
        counted = without_negatives(selected, axis=(0, 1)) / np.where(generated > 0, generated, 1)
        return replace(smooth, probabilities=trust * counted + (1 - trust) * smooth.probabilities)
