"""Adding the zenith axis to an atmospheric dataset that is summed over all directions.

A response is P(class, E_reco | E) × P(angle | class, E_reco, E), where the angle is that between the true and the
reconstructed direction. The first factor is in the dataset already, and the second is put in here.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, Literal
from weakref import WeakValueDictionary

import numpy as np
from scipy.sparse import csr_array

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.parallel import fingerprint
from nuosc_dnn.core.parameter import Parameter
from nuosc_dnn.experiment.atmospheric import ZENITH_EDGES, ZENITH_SHAPES, Atmosphere, SkyGrid
from nuosc_dnn.experiment.dataset import Channel, Dataset, Migration, Modifier, Process, Sample, sparse
from nuosc_dnn.experiment.spectra import Spectra
from nuosc_dnn.oscillation.parameters import Parameters
from nuosc_dnn.response.directions import ANGLE_EDGES
from nuosc_dnn.response.generators import energy_shape
from nuosc_dnn.response.model import Pointing

Detail = Literal["whole", "nominal", "sketch"]

_ROWS = len(ZENITH_EDGES) - 1
_ANGLES_IN_A_BIN = 8
_NEGLIGIBLE = 1e-5  # of a true cell's events, in one bin
# Experiments that differ only in their uncertainties share their matrices, which take 60 MB with event classes.
_IN_USE: WeakValueDictionary[str, csr_array] = WeakValueDictionary()

_ANGLE_SOURCE = "angular resolution"
# In ln(angle). GENIE and GiBUU give neutrinos angles that are wider than NuWro's by 0.15 and 0.3 at 2 GeV, and by up to
# 0.5 at 0.4 GeV. Antineutrinos differ by up to 0.2.
_ANGLE_ERROR, _ANGLE_SLOPE_ERROR, _CLASS_ANGLE_ERROR = 0.3, 0.15, 0.1
_WIDENING = 0.1  # at which the slope of the response is taken


@lru_cache(8)
def _zenith_shares(grid: SkyGrid, widening: float = 0.0) -> Array:
    """P(reconstructed zenith bin) as [angle bin, reconstructed, true], for an error that has no preferred side.

    ``widening`` is added to the logarithm of small angles, and leaves 180° as it is.
    """
    steps = (np.arange(_ANGLES_IN_A_BIN) + 0.5) / _ANGLES_IN_A_BIN
    angles = (ANGLE_EDGES[:-1, None] + np.diff(ANGLE_EDGES)[:, None] * steps)[..., None, None]
    angles, rows = 2 * np.arctan(np.exp(widening) * np.tan(angles / 2)), []
    for cosines in grid.cosines:
        along = (ZENITH_EDGES[:, None] - cosines * np.cos(angles)) / (np.sqrt(1 - cosines**2) * np.sin(angles))
        rows.append(np.diff(np.arcsin(np.clip(along, -1, 1)), axis=2).mean(axis=(1, 3)) / np.pi)
    return np.stack(rows, axis=-1)


def with_angle_errors(summed: Dataset, suffix: str) -> Dataset:
    """Add nuisance parameters for the signal's angular resolution, for each sign and for each class."""
    slope = energy_shape(1, summed.cells.energies)

    def changed(sample: Sample, channel: Channel) -> Channel:
        sign = "nu" if channel.process.sign > 0 else "nubar"
        errors: dict[str, Any] = {sign: (_ANGLE_ERROR, 1.0), f"{sign}_slope": (_ANGLE_SLOPE_ERROR, slope)}
        if sample.event_class:
            errors[sample.event_class] = _CLASS_ANGLE_ERROR, 1.0
        modifiers = (
            Modifier(Parameter(f"angle_{name}{suffix}", error), "cells", shape, source=_ANGLE_SOURCE)
            for name, (error, shape) in errors.items()
        )
        return channel.modified(*modifiers) if channel.is_signal else channel

    return summed.with_channels(changed)


def _tiled(shape: Array | float, times: int) -> Array | float:
    return np.tile(shape, times) if np.ndim(shape) else shape


class _Factored:
    """A matrix that is kept as its two factors, which take a hundredth of the memory.

    ``by_angle`` is [energy bin, true energy, angle], and ``by_zenith`` is [angle, zenith bin, true direction].
    """

    def __init__(self, by_angle: Array, by_zenith: Array) -> None:
        self.by_angle, self.by_zenith = by_angle, by_zenith
        self.shape = _ROWS * len(by_angle), by_zenith.shape[2] * by_angle.shape[1]

    def __matmul__(self, events: Array) -> Array:
        spread = np.tensordot(self.by_zenith, events.reshape(self.by_zenith.shape[2], self.by_angle.shape[1], -1), 1)
        return np.tensordot(self.by_angle, spread, ([1, 2], [2, 0])).swapaxes(0, 1).reshape(-1, *events.shape[1:])

    def multiplied_out(self) -> csr_array:
        key = fingerprint(self.by_angle, self.by_zenith)
        if (matrix := _IN_USE.get(key)) is None:
            shares = np.tensordot(self.by_angle, self.by_zenith, 1)
            shares[np.abs(shares) < _NEGLIGIBLE * np.abs(self.by_angle).sum(axis=(0, 2))[:, None, None]] = 0
            matrix = _IN_USE[key] = sparse(shares.transpose(2, 0, 3, 1).reshape(self.shape))
        return matrix


class _Sky:
    """Spreads channels over the zenith angle.

    ``directions`` came with the response of their species. For all else, the experiment's ``own`` are used.
    """

    def __init__(
        self,
        atmosphere: Atmosphere,
        fineness: float,
        directions: Mapping[str, Pointing],
        own: Mapping[str, Pointing],
    ) -> None:
        self.atmosphere, self.fineness, self.directions, self.own = atmosphere, fineness, directions, own
        self.grid = atmosphere.grid(fineness)
        self.processes: dict[Process, Process] = {}
        self.matrices: dict[object, Any] = {}

    def process(self, summed: Process) -> Process:
        if summed not in self.processes:
            events = summed.beam.running * self.atmosphere.events(summed, self.fineness)
            self.processes[summed] = replace(summed, events=events.ravel())
        return self.processes[summed]

    def _angles(self, sample: Sample, channel: Channel) -> Array:
        """P(angle bin) as [reconstructed energy, true energy, angle], where the first two axes may have one entry."""
        species, unbinned, energies = channel.process.species, channel.migration.unbinned, self.grid.cells.energies
        if not channel.is_signal:  # a background points as well as a signal event of its visible energy does
            return self.own["nue"].at(sample.energies)[:, None]
        if species in self.directions and unbinned:
            return self.directions[species].on_grid(energies, unbinned.edges, unbinned.classes)
        return self.own[species].at(energies)[None]

    def matrix(self, sample: Sample, channel: Channel, summed: csr_array, is_factored: bool) -> Any:
        """Extend [energy bin, true energy] to [zenith bin × energy bin, true direction × true energy]."""
        dense = summed.toarray()
        if (key := (dense.tobytes(), channel.is_signal and channel.process.species, is_factored)) not in self.matrices:
            factored = _Factored(self._angles(sample, channel) * dense[..., None], _zenith_shares(self.grid))
            self.matrices[key] = factored if is_factored else factored.multiplied_out()
        return self.matrices[key]

    def channel(self, sample: Sample, summed: Channel, is_factored: bool) -> Channel:
        own, directions = summed.migration, len(self.grid.widths)
        efficiencies = np.tile(own.bin_efficiency, _ROWS), np.tile(own.cell_efficiency, directions)
        migration = Migration(own.name, self.matrix(sample, summed, own.matrix, is_factored), *efficiencies)
        counts = np.outer(np.diff(ZENITH_EDGES) / 2, summed.counts).ravel()
        return replace(summed, process=self.process(summed.process), migration=migration, counts=counts, modifiers=())

    def _widening(self, sample: Sample, summed: Channel, channel: Channel) -> Channel:
        """The channel whose spectrum is the slope of this one's in ln(angle)."""
        slopes = (_zenith_shares(self.grid, _WIDENING) - _zenith_shares(self.grid, -_WIDENING)) / (2 * _WIDENING)
        matrix = _Factored(self.matrix(sample, summed, summed.migration.matrix, True).by_angle, slopes)
        return replace(channel, migration=replace(channel.migration, matrix=matrix))

    def _cell_shape(self, modifier: Modifier) -> Array:
        centers = np.array([row.mean() for row in self.grid.cosines])
        along_zenith = ZENITH_SHAPES.get(modifier.source, np.ones_like)(centers)
        return np.outer(along_zenith, modifier.shape + np.zeros(len(self.grid.cells.energies))).ravel()

    def modified(self, sample: Sample, pairs: Sequence[tuple[Channel, Channel]], spectra: Spectra) -> Iterator[Channel]:
        """Give channels their modifiers. Each pair holds a channel summed over the sky, and the same one spread.

        What is linear in its parameter becomes one factor for each bin, taken at the default truth and shared by these
        channels. The fit then folds their events once, and not again for every eight parameters.
        """
        total, kept = np.zeros(_ROWS * len(sample)), defaultdict(list)
        changes: dict[tuple[Parameter, str], Array] = defaultdict(lambda: np.zeros(len(total)))
        for summed, channel in pairs:
            events = spectra.interactions(channel.process)
            total += (spectrum := channel.spectrum(events))
            of_cells = [each for each in summed.modifiers if each.acts_on == "cells"]
            for is_angle in sorted({each.source == _ANGLE_SOURCE for each in of_cells}):
                chosen = [each for each in of_cells if (each.source == _ANGLE_SOURCE) == is_angle]
                folding = self._widening(sample, summed, channel) if is_angle else channel
                folded = folding.spectrum(np.array([self._cell_shape(each) for each in chosen]) * events)
                for modifier, change in zip(chosen, folded, strict=True):
                    changes[modifier.parameter, modifier.source] += change
            for each in summed.modifiers:
                is_linear = len(each.templates) == 1
                key, templates = (
                    (each.parameter, each.source),
                    [self.matrix(sample, summed, t, is_linear) for t in each.templates],
                )
                if each.acts_on == "bins":
                    changes[key] += _tiled(each.shape, _ROWS) * spectrum
                elif is_linear:
                    changes[key] += _tiled(each.shape, _ROWS) * (templates[0] @ events) / each.knots[0]
                elif templates:
                    kept[channel].append(replace(each, shape=_tiled(each.shape, _ROWS), templates=tuple(templates)))
                elif each.acts_on != "cells":
                    kept[channel].append(each)
        per_event = np.divide(1, total, out=0 * total, where=total > 0)
        shared = [
            Modifier(parameter, "bins", change * per_event, source="flux" if source in ZENITH_SHAPES else source)
            for (parameter, source), change in changes.items()
            if change.any()
        ]
        return (channel.modified(*shared, *kept[channel]) for _, channel in pairs)


def over_the_sky(
    summed: Dataset,
    atmosphere: Atmosphere,
    fineness: float,
    directions: Mapping[str, Pointing],
    own_directions: Mapping[str, Pointing],
    detail: Detail,
) -> Dataset:
    """The dataset with a zenith axis in every sample.

    The ``detail`` is ``whole`` for a fit, and ``nominal`` for the same without its modifiers. A ``sketch`` is that
    with matrices which can only be multiplied by events.
    """
    sky = _Sky(atmosphere, fineness, directions, own_directions)

    def spread(sample: Sample) -> Sample:
        channels = tuple(sky.channel(sample, each, detail == "sketch") for each in sample.channels)
        return replace(sample, axes={"cos_zenith": ZENITH_EDGES, **sample.axes}, channels=channels)

    dataset = replace(summed.with_samples(spread), cells=sky.grid.cells)
    if detail != "whole":
        return dataset
    spectra, samples = Spectra(dataset, Parameters()), []
    for before, after in zip(summed.samples, dataset.samples, strict=True):
        kinds = defaultdict(list)
        for pair in zip(before.channels, after.channels, strict=True):
            species = pair[0].process.species
            kinds[species if pair[0].is_signal else species.removesuffix("bar")].append(pair)
        channels = (channel for pairs in kinds.values() for channel in sky.modified(before, pairs, spectra))
        samples.append(replace(after, channels=tuple(channels)))
    return replace(dataset, samples=tuple(samples))
