"""A finer grid of true energies than the definition's, for gains that do not depend on how it was sampled."""

from dataclasses import replace
from functools import cache

import numpy as np
from scipy.sparse import csr_array

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.experiment.dataset import Channel, Dataset, Migration, Process
from nuosc_dnn.response.gaussian import gaussian_columns

_PHASE = 2.534 * 2.5e-3  # Δm²31 L / 2E in radians, for L in km and E in GeV
_PARTS = 13  # of the fullest bin, if the phase changes by one radian across it
_MOST_PARTS = 12
_ADDED_CELLS = 200  # at most, about


def _parts(dataset: Dataset, fineness: float) -> np.ndarray:
    """Into how many parts each true bin is cut. Bins that feed little into the windows stay whole."""
    cells = dataset.cells
    selected = sum(
        (sample.is_fitted @ channel.response) * channel.process.events
        for sample in dataset.samples
        for channel in sample.channels
        if channel.is_signal
    )
    phases = _PHASE * cells.baseline * np.diff(cells.edges) / cells.energies**2
    # A bin in n parts is wrong by its events × (phase / n)². This choice of n gives the least error for the cost.
    wanted = np.minimum(
        _PARTS * np.cbrt(phases**2 * np.maximum(selected, 0) / np.max(selected, initial=1e-300)), _MOST_PARTS
    )
    pairs = np.rint(wanted * min((_ADDED_CELLS + len(cells)) / max(wanted.sum(), 1), 1) / 2)
    return np.maximum(np.rint(2 * pairs * fineness), 1).astype(int)


def refined(dataset: Dataset, fineness: float) -> Dataset:
    """Cut each true bin into parts across which the phase changes little. A ``fineness`` of 2 doubles them.

    Each bin keeps its unoscillated events. A listed matrix holds for all parts of its bin, and a formula is integrated
    over each.
    """
    cells = dataset.cells
    if not fineness:
        return dataset
    parts = _parts(dataset, fineness)
    parent = np.repeat(np.arange(len(parts)), parts)
    places = np.append(0, np.cumsum(1 / parts[parent]).round(9))
    fine = replace(cells, edges=np.interp(places, np.arange(len(cells.edges)), cells.edges))

    def between(values: Array) -> Array:
        return np.interp(fine.energies, cells.energies, values)

    @cache
    def divided(process: Process) -> Process:
        density = np.maximum(between(process.events / np.diff(cells.edges)), 1e-300)
        return replace(process, events=process.events[parent] * (density / np.bincount(parent, density)[parent]))

    matrices: dict[int, csr_array] = {}

    def stretched(own: Migration, edges: Array) -> Migration:
        widths = None if own.widths is None else between(own.widths)
        if id(own.matrix) not in matrices:
            matrices[id(own.matrix)] = csr_array(
                own.matrix[:, parent]
                if widths is None
                else gaussian_columns(fine.energies, widths, np.diff(fine.edges), edges)
            )
        return Migration(own.name, matrices[id(own.matrix)], own.bin_efficiency, own.cell_efficiency[parent], widths)

    def changed(edges: Array, channel: Channel) -> Channel:
        return replace(channel, process=divided(channel.process), migration=stretched(channel.migration, edges))

    return replace(
        dataset.with_channels(lambda sample, each: changed(sample.edges, each)), cells=fine, idle_channels=()
    )
