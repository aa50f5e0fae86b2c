"""The modifiers for how a response may differ with another generator."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, lru_cache, partial

import numpy as np
from scipy.sparse import csr_array

from nuosc_dnn.core.parameter import Parameter
from nuosc_dnn.experiment.binning import signal_like
from nuosc_dnn.experiment.dataset import CLASS_MARK, CLASS_SHARES, Channel, Dataset, Migration, Modifier, Sample, sparse
from nuosc_dnn.experiment.swap import class_shares
from nuosc_dnn.response.generators import Difference, energy_shape
from nuosc_dnn.response.matrix import column_medians, rebinned
from nuosc_dnn.response.model import SPECIES

_SOURCES = {"share": CLASS_SHARES, "scale": "energy scale", "lower_width": "resolution", "upper_width": "resolution"}

_STRETCH = 0.1  # by which a width is changed to find the slope of the response
_NEGLIGIBLE = 1e-4
_WINDOW = 0.1  # in ln E


@lru_cache(64)
def _pooled(own: Migration, edges: tuple[float, ...], true_edges: tuple[float, ...]) -> Migration:
    """Each column takes the mean distribution of E_reco / E_true in a window of true energies around it."""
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
    """With the signal's listed matrices smoothed, as a response from events is.

    A fit would take their noise and their steps for marks, by which to measure the energy's scale and resolution.
    """
    usual, true_edges = signal_like(dataset), tuple(dataset.cells.edges)

    def smooth(sample: Sample, channel: Channel) -> Channel:
        if channel.name not in usual or channel.migration.widths is not None:
            return channel
        return replace(channel, migration=_pooled(channel.migration, tuple(sample.edges), true_edges))

    return dataset.with_channels(smooth)


def _stretch(channel: Channel, sample: Sample, is_lower: bool) -> csr_array:
    """The change of the channel's response for each unit of ln(width), on one side of the median."""
    response, edges = channel.response.toarray(), sample.edges
    # The energy is the last of the sample's axes, and the others keep their bins.
    columns = response.reshape(-1, len(edges) - 1, response.shape[1]).swapaxes(0, 1).reshape(len(edges) - 1, -1)
    is_filled = columns.any(axis=0)
    filled = columns[:, is_filled]
    medians = column_medians(filled, edges)
    ratios = edges[:, None] / medians
    sources = medians * np.where((ratios < 1) == is_lower, ratios ** np.exp(-_STRETCH), ratios)
    change = np.zeros_like(columns)
    change[:, is_filled] = (rebinned(filled, edges, sources) - filled) / _STRETCH
    change[np.abs(change) < _NEGLIGIBLE * columns.sum(axis=0)] = 0
    return sparse(change.reshape(len(edges) - 1, -1, response.shape[1]).swapaxes(0, 1).reshape(response.shape))


def _modifiers(
    samples: Sequence[Sample], parts: Sequence[Channel], differences: Sequence[Difference], suffix: str
) -> Iterator[tuple[Channel, Modifier]]:
    """For one channel's ``parts`` in the classes of a rule."""
    sample, names = samples[0], [each.event_class for each in samples]
    shares, stretch = class_shares(np.array([part.unoscillated for part in parts])), cache(_stretch)
    for each in differences:
        size = each.size * each.species[list(SPECIES).index(parts[0].process.species)]
        if not size or each.event_class not in ("", *names):
            continue
        source = _SOURCES[each.kind] if any(each.species[2:]) else "νe against νμ"
        modifier = partial(Modifier, Parameter(each.name + suffix, 1.0), source=source)
        shape = size * energy_shape(each.order, sample.edges if each.kind == "scale" else sample.energies)
        for name, part in zip(names, parts, strict=True):
            if each.kind == "share":  # what one class gains, the others lose
                yield (
                    part,
                    modifier("bins", shape * ((name == each.event_class) - shares[names.index(each.event_class)])),
                )
            elif each.event_class in ("", name) and each.kind == "scale":
                yield part, modifier("energy", shape)
            elif each.event_class in ("", name):
                yield part, modifier("response", shape, (stretch(part, sample, each.kind == "lower_width"),))


def with_differences(dataset: Dataset, differences: Sequence[Difference], suffix: str) -> Dataset:
    """With a nuisance parameter for each difference between generators, on the signal and the beam's own νe."""
    usual = {name.rsplit(CLASS_MARK, 1)[0] for name in signal_like(dataset)}
    added: dict[Channel, list[Modifier]] = defaultdict(list)
    for samples in dataset.rules().values():
        for parts in zip(*(sample.channels for sample in samples), strict=True):
            if parts[0].name.rsplit(CLASS_MARK, 1)[0] in usual and parts[0].process.events.any():
                for part, modifier in _modifiers(samples, parts, differences, suffix):
                    added[part].append(modifier)
    return dataset.with_channels(lambda _, channel: channel.modified(*added.get(channel, ())))
