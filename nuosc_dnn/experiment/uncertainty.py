"""The modifiers for what is not known about a response, and about flux × cross section."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.parameter import Parameter
from nuosc_dnn.experiment.binning import signal_like
from nuosc_dnn.experiment.dataset import CLASS_MARK, Channel, Dataset, Modifier, Sample, sparse
from nuosc_dnn.experiment.swap import class_shares
from nuosc_dnn.experiment.systematics import rebinned
from nuosc_dnn.response.generators import Difference, energy_shape
from nuosc_dnn.response.matrix import column_medians
from nuosc_dnn.response.model import SPECIES

SOURCES = {"share": "class shares", "scale": "energy scale", "lower_width": "resolution", "upper_width": "resolution"}
PRESERVE = True

_STRETCH = 0.1  # by which a width is changed to find the slope of the response
_NEGLIGIBLE = 1e-4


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
    sample: Sample, channel: Channel, differences: Sequence[Difference], shares: dict[str, Array], suffix: str
) -> Iterator[Modifier]:
    """``shares`` are each class's part of this species' events, in each bin."""
    templates: dict[str, csr_array] = {}
    for each in differences:
        size = each.size * each.species[list(SPECIES).index(channel.process.species)]
        is_own = each.event_class in ("", sample.event_class)
        if not size or not (is_own or (each.kind == "share" and each.event_class in shares)):
            continue
        parameter, source = Parameter(each.name + suffix, 1.0), SOURCES[each.kind]
        if each.kind == "share":
            preserve = PRESERVE or each.name.startswith("nue_")
            if not (preserve or is_own):
                continue
            moved = is_own - shares[each.event_class] * preserve  # the other classes make up for it
            yield Modifier(parameter, "bins", size * moved * energy_shape(each.order, sample.energies), source=source)
        elif each.kind == "scale":
            yield Modifier(parameter, "energy", size * energy_shape(each.order, sample.edges), source=source)
        else:
            if each.kind not in templates:
                templates[each.kind] = _stretch(channel, sample, each.kind == "lower_width")
            yield Modifier(parameter, "response", size, (templates[each.kind],), source=source)


def with_differences(dataset: Dataset, differences: Sequence[Difference], suffix: str) -> Dataset:
    """With a nuisance parameter for each difference between generators, on the signal and the beam's own νe."""
    usual, samples = {name.rsplit(CLASS_MARK, 1)[0] for name in signal_like(dataset)}, []
    for classes in dataset.rules().values():
        by_place = []
        for parts in zip(*(sample.channels for sample in classes), strict=True):
            if parts[0].name.rsplit(CLASS_MARK, 1)[0] in usual and parts[0].process.events.any():
                names = (sample.event_class for sample in classes)
                shares = dict(zip(names, class_shares(np.array([part.unoscillated for part in parts])), strict=True))
                pairs = zip(classes, parts, strict=True)
                parts = tuple(
                    part.modified(*_modifiers(sample, part, differences, shares, suffix)) for sample, part in pairs
                )
            by_place.append(parts)
        samples += (
            replace(sample, channels=channels)
            for sample, channels in zip(classes, zip(*by_place, strict=True), strict=True)
        )
    return replace(dataset, samples=tuple(samples))
