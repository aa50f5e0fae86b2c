"""The modifiers for what is not known about a response, and about flux × cross section."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, partial

import numpy as np
from scipy.sparse import csr_array

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.parameter import Parameter
from nuosc_dnn.experiment.binning import signal_like
from nuosc_dnn.experiment.dataset import CLASS_MARK, Channel, Dataset, Modifier, Sample, sparse
from nuosc_dnn.experiment.swap import class_shares
from nuosc_dnn.response.generators import Difference, energy_shape
from nuosc_dnn.response.matrix import column_medians, rebinned
from nuosc_dnn.response.model import SPECIES

SOURCES = {"share": "class shares", "scale": "energy scale", "lower_width": "resolution", "upper_width": "resolution"}
PRESERVE = True

_STRETCH = 0.1  # by which a width is changed to find the slope of the response
_STEEPEST = 0.5  # change of a bin at 1σ that is made up for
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


def _drift(spectrum: Array, edges: Array, speeds: Array) -> Array:
    """The change of each bin as the events move across the edges, at these ``speeds`` in ln E."""
    by_energy = spectrum.reshape(-1, len(edges) - 1)
    density, widths = by_energy / np.diff(edges), np.diff(edges)
    # The weighted harmonic mean of its neighbours is the density that the fit takes at an edge.
    below, above = 2 * widths[1:] + widths[:-1], widths[1:] + 2 * widths[:-1]
    product = (below + above) * density[:, :-1] * density[:, 1:]
    inner = np.divide(product, below * density[:, 1:] + above * density[:, :-1], out=0 * product, where=product > 0)
    return -np.diff(np.hstack([density[:, :1], inner, density[:, -1:]]) * edges * speeds).ravel()


def _relative(change: Array, spectrum: Array) -> Array:
    return np.clip(np.divide(change, spectrum, out=np.zeros_like(change), where=spectrum > 0), -_STEEPEST, _STEEPEST)


class _Classes:
    """One channel's parts in the classes of a rule, and the modifiers that a difference gives each of them."""

    def __init__(self, samples: Sequence[Sample], parts: Sequence[Channel]) -> None:
        self.samples, self.parts, self.names = samples, parts, [sample.event_class for sample in samples]
        self.spectra = np.array([part.unoscillated for part in parts])
        self.stretches = cache(lambda kind: [_stretch(part, samples[0], kind == "lower_width") for part in parts])

    def modifiers(self, difference: Difference, suffix: str) -> Iterator[tuple[int, Modifier]]:
        """Each with the number of its class."""
        size = difference.size * difference.species[list(SPECIES).index(self.parts[0].process.species)]
        if not size or difference.event_class not in ("", *self.names):
            return
        modifier = partial(Modifier, Parameter(difference.name + suffix, 1.0), source=SOURCES[difference.kind])
        sample, is_own = self.samples[0], np.array([difference.event_class in ("", name) for name in self.names])
        if difference.kind == "share":
            moved = is_own[:, None] - class_shares(self.spectra)[is_own] * (PRESERVE or difference.name.startswith("nue"))
            shapes = size * moved * energy_shape(difference.order, sample.energies)
            yield from ((number, modifier("bins", shape)) for number, shape in enumerate(shapes) if shape.any())
            return
        numbers = np.flatnonzero(is_own).tolist()
        if difference.kind == "scale":
            speeds = size * energy_shape(difference.order, sample.edges)
            changes = np.array([_drift(self.spectra[number], sample.edges, speeds) for number in numbers])
            yield from ((number, modifier("energy", speeds)) for number in numbers)
        else:
            templates = self.stretches(difference.kind)
            shape = size * energy_shape(difference.order, sample.energies)
            changes = shape * np.array([templates[number] @ self.parts[number].process.events for number in numbers])
            yield from ((number, modifier("response", shape, (templates[number],))) for number in numbers)
        if len(self.parts) > 1:
            # Each class keeps its share of the unoscillated events in each bin. Otherwise the shares, which other
            # generators change in ways of their own, would pass for a precise calibration in the near detector.
            together = 0.0 if difference.event_class else _relative(changes.sum(axis=0), self.spectra.sum(axis=0))
            shapes = together - _relative(changes, self.spectra[numbers])
            yield from ((number, modifier("bins", shape)) for number, shape in zip(numbers, shapes, strict=True))


def with_differences(dataset: Dataset, differences: Sequence[Difference], suffix: str) -> Dataset:
    """With a nuisance parameter for each difference between generators, on the signal and the beam's own νe."""
    usual = {name.rsplit(CLASS_MARK, 1)[0] for name in signal_like(dataset)}
    added: dict[Channel, list[Modifier]] = defaultdict(list)
    for samples in dataset.rules().values():
        for parts in zip(*(sample.channels for sample in samples), strict=True):
            if parts[0].name.rsplit(CLASS_MARK, 1)[0] in usual and parts[0].process.events.any():
                classes = _Classes(samples, parts)
                for number, modifier in (pair for each in differences for pair in classes.modifiers(each, suffix)):
                    added[parts[number]].append(modifier)
    return dataset.with_channels(lambda _, channel: channel.modified(*added.get(channel, ())))
