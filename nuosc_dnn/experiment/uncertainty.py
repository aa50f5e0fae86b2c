"""The modifiers for how a response may differ with another generator."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache, lru_cache, partial
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from nuosc_dnn.core.parameter import Parameter
from nuosc_dnn.experiment.binning import signal_like
from nuosc_dnn.experiment.dataset import CLASS_MARK, CLASS_SHARES, Channel, Dataset, Migration, Modifier, Sample, sparse
from nuosc_dnn.experiment.swap import class_shares
from nuosc_dnn.response.generators import Difference, energy_shape
from nuosc_dnn.response.histograms import column_quantiles, rebinned, shares_below
from nuosc_dnn.response.model import SPECIES

_SOURCES = {"share": CLASS_SHARES, "scale": "energy scale", "lower_width": "resolution", "upper_width": "resolution"}

_STRETCH = 0.1  # by which a width is changed to find the slope of the response
_NEGLIGIBLE = 1e-4
_WINDOW = 0.1  # in ln E


@lru_cache(64)
def _pooled(own: Migration, edges: tuple[float, ...], true_edges: tuple[float, ...]) -> Migration:
    """Smooth a matrix: each column takes the mean distribution of E_reco / E_true at the true energies near it."""
    matrix, axis, widths = own.matrix.toarray(), np.array(edges), np.diff(true_edges)
    energies, totals, pooled = true_edges[:-1] + widths / 2, matrix.sum(axis=0), matrix.copy()
    for cell in np.flatnonzero(totals > 0):
        ratios = energies / energies[cell]
        near = (np.abs(np.log(ratios)) < 3 * _WINDOW) & (totals > 0)
        weights = np.exp(-((np.log(ratios[near]) / _WINDOW) ** 2) / 2) * (widths / energies)[near]
        column = rebinned(matrix[:, near], axis, axis[:, None] * ratios[near]) @ weights
        if column.any():
            pooled[:, cell] = column * totals[cell] / column.sum()
    return replace(own, matrix=sparse(pooled))


def without_noise(dataset: Dataset) -> Dataset:
    """Smooth the signal's listed matrices, as a response from events is smoothed.

    A fit would take their noise and their steps for marks, by which to measure the energy's scale and resolution.
    """
    usual, true_edges = signal_like(dataset), tuple(dataset.cells.edges)

    def smooth(sample: Sample, channel: Channel) -> Channel:
        if channel.name not in usual or channel.migration.widths is not None:
            return channel
        return replace(channel, migration=_pooled(channel.migration, tuple(sample.edges), true_edges))

    return dataset.with_channels(smooth)


def _width_templates(channel: Channel, sample: Sample) -> dict[str, csr_array]:
    """The change of the channel's response for each unit of ln(width), below and above the median."""
    response, edges = channel.response.toarray(), sample.edges
    # The energy is the last of the sample's axes, and the others keep their bins.
    columns = response.reshape(-1, len(edges) - 1, response.shape[1]).swapaxes(0, 1).reshape(len(edges) - 1, -1)
    totals, medians = columns.sum(axis=0), np.nan_to_num(column_quantiles(columns, edges), nan=1.0)
    power = np.exp(-_STRETCH)
    before, after = shares_below(columns, edges, np.outer(np.maximum(edges, 0) ** power, medians ** (1 - power)))
    moved, is_lower = (after - before) / _STRETCH, edges[:, None] < medians

    def template(is_moved: Any) -> csr_array:
        change = np.diff(moved * is_moved, axis=0)
        change *= (np.abs(change) >= _NEGLIGIBLE) * totals
        return sparse(change.reshape(len(edges) - 1, -1, response.shape[1]).swapaxes(0, 1).reshape(response.shape))

    return {"lower_width": template(is_lower), "upper_width": template(~is_lower)}


def _modifiers(
    samples: Sequence[Sample], parts: Sequence[Channel], differences: Mapping[Parameter, Difference]
) -> dict[Channel, list[Modifier]]:
    """The modifiers of one channel, whose ``parts`` are its events in each class of a rule."""
    sample, numbers = samples[0], {each.event_class: number for number, each in enumerate(samples)}
    shares, species = class_shares(np.array([part.unoscillated for part in parts])), parts[0].process.species
    templates = cache(partial(_width_templates, sample=sample))
    along_energy = cache(lambda order, at_edges: energy_shape(order, sample.edges if at_edges else sample.energies))
    added: dict[Channel, list[Modifier]] = {part: [] for part in parts}
    for parameter, each in differences.items():
        size = each.size * each.species[list(SPECIES).index(species)]
        if not size or each.event_class not in ("", *numbers):
            continue
        source = _SOURCES[each.kind] if any(each.species[2:]) else "νe against νμ"
        shape = size * along_energy(each.order, each.kind == "scale")
        if each.kind == "share":  # what one class gains, the others lose
            gainer, loss = parts[numbers[each.event_class]], -shape * shares[numbers[each.event_class]]
            losing, gaining = (Modifier(parameter, "bins", change, source=source) for change in (loss, loss + shape))
            for part in parts:
                added[part].append(gaining if part is gainer else losing)
            continue
        for part in [parts[numbers[each.event_class]]] if each.event_class else parts:
            if each.kind == "scale":
                added[part].append(Modifier(parameter, "energy", shape, source=source))
            else:
                added[part].append(Modifier(parameter, "response", shape, (templates(part)[each.kind],), source=source))
    return added


def with_differences(dataset: Dataset, differences: Sequence[Difference], suffix: str) -> Dataset:
    """Add a nuisance parameter for each difference between generators, on the signal and the beam's own νe."""
    usual = {name.rsplit(CLASS_MARK, 1)[0] for name in signal_like(dataset)}
    by_parameter = {Parameter(each.name + suffix, 1.0): each for each in differences}
    added: dict[Channel, list[Modifier]] = {}
    for samples in dataset.rules().values():
        for parts in zip(*(sample.channels for sample in samples), strict=True):
            if parts[0].name.rsplit(CLASS_MARK, 1)[0] in usual and parts[0].process.events.any():
                added |= _modifiers(samples, parts, by_parameter)
    return dataset.with_channels(lambda _, each: each.modified(*added[each]) if each in added else each)
