"""Systematics that a user adds to those of a definition."""

import re
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator
from scipy.sparse import csr_array

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.errors import invalid
from nuosc_dnn.core.parameter import Parameter
from nuosc_dnn.experiment.binning import signal_like
from nuosc_dnn.experiment.dataset import Channel, Dataset, Migration, Modifier, Sample, is_picked, rescaled, sparse
from nuosc_dnn.response.histograms import rebinned
from nuosc_dnn.response.matrix import MigrationMatrix

Modifiers = Callable[[Sample, Channel], list[Modifier]]

_SPECTRUM_STEP = 1.5  # between the energies at which flux × cross section is uncertain
_NEGLIGIBLE = 5e-4  # a knot of the spectrum with less than this share of the events gets no parameter
_LONGEST_STEP = {"energy_scale": 0.05, "resolution": 0.25}  # from zero to the first knot
_LOWEST_KNOT = -0.8
_PROPORTIONAL = 0.25  # by how much the power that relates two energy scales may differ from 1
_SLICES = 4  # of each true and reconstructed bin, when a kernel is widened


class Systematic(BaseModel):
    """A nuisance parameter a with a Gaussian prior of width ``error``, acting on the reconstructed energy E.

    ``energy_scale``: E → (1 + a) E. ``resolution``: E − ⟨E⟩ → (1 + a)(E − ⟨E⟩), at each true energy.
    ``tilt``: counts × (1 + a ln(E / E₀)), with E₀ the spectrum's geometric mean. ``normalisation``: counts × (1 + a).
    ``spectrum``: flux × cross section changes smoothly with the true energy, with a parameter at each of several
    energies for neutrinos and for antineutrinos.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    kind: Literal["energy_scale", "resolution", "tilt", "normalisation", "spectrum"]
    error: float = Field(gt=0)
    rules: tuple[str, ...] = ()
    channels: tuple[str, ...] = ()
    name: str = ""

    @field_validator("rules", "channels", mode="before")
    @classmethod
    def _one_or_many(cls, patterns: Any) -> Any:
        return [patterns] if isinstance(patterns, str) else patterns

    @field_validator("kind", mode="before")
    @classmethod
    def _any_spelling(cls, kind: Any) -> str:
        return re.sub("[- ]", "_", str(kind).lower()).replace("normalization", "normalisation")

    @field_validator("error", mode="before")
    @classmethod
    def _from_percent(cls, error: Any) -> Any:
        return float(error[:-1]) / 100 if isinstance(error, str) and error.endswith("%") else error

    @field_validator("error")
    @classmethod
    def _is_a_fraction(cls, error: float) -> float:
        if not error < 1:
            raise ValueError(f"{error:g} is not a fraction below 1. For {error:g}% write {error / 100:g}")
        return error

    @classmethod
    def checked(cls, **settings: Any) -> "Systematic":
        try:
            return cls(**settings)
        except ValidationError as error:
            raise invalid("systematic", error) from None

    def acts_on(self, sample: Sample, channel: Channel) -> bool:
        return is_picked(sample.name, self.rules or ["*"]) and is_picked(channel.name, self.channels or ["*"])


def widened(matrix: Array, edges: Array, factor: Array | float, spreads: Array) -> Array:
    """Multiply the resolution of each column of a matrix [bin, cell] by ``factor``, about the column's mean.

    ``spreads`` are the widths of the true cells, whose part of a column's width stays as it is.
    """
    centers = (edges[1:] + edges[:-1]) / 2
    shares = np.maximum(matrix, 0) / np.maximum(matrix.sum(axis=0), 1e-300)
    means = centers @ shares
    variances = np.maximum((centers**2 - np.diff(edges) ** 2 / 12) @ shares - means**2, 1e-300)
    own_part = np.clip(1 - spreads**2 / 12 / variances, 0, 1)
    return rebinned(matrix, edges, means + (edges[:, None] - means) / np.sqrt(1 + own_part * (np.square(factor) - 1)))


def change_with(channel: Channel, matrix: csr_array, bin_efficiency: Array) -> csr_array:
    """The change of the channel's response if it had these factors, and selected as many events in each true cell."""
    own = channel.migration
    before, after = own.bin_efficiency @ own.matrix, bin_efficiency @ matrix
    scale = np.divide(before, after, out=np.zeros_like(before), where=after > 0)
    return rescaled(matrix, channel.coefficient * bin_efficiency, own.cell_efficiency * scale) - channel.response


def _knots(systematic: Systematic) -> tuple[float, ...]:
    """The values of the parameter at which the response is computed: ever wider apart, out to 2σ."""
    first = min(systematic.error, _LONGEST_STEP[systematic.kind])
    sizes = first * 2.0 ** np.arange(np.ceil(np.log2(systematic.error / first)) + 2)
    return tuple(np.unique(np.maximum([-sizes, sizes], _LOWEST_KNOT)).tolist())


def _divided(edges: Array) -> Array:
    return np.interp(np.arange(_SLICES * (len(edges) - 1) + 1) / _SLICES, np.arange(len(edges)), edges)


class _Reshaping:
    """The modifiers of the energy's scale or resolution, which hold over the whole range of the prior."""

    def __init__(self, dataset: Dataset, systematic: Systematic) -> None:
        self.true_edges, self.is_scale = dataset.cells.edges, systematic.kind == "energy_scale"
        self.parameter, self.knots = Parameter(systematic.name, systematic.error), _knots(systematic)
        self.matrices: dict[int, list[csr_array]] = {}
        self.on_grid: Callable[..., MigrationMatrix] = lru_cache(4 * len(self.knots))(
            lambda kernel, true, reco: kernel.on_grid(np.frombuffer(true), np.frombuffer(reco))
        )

    def _axes(self, sample: Sample, own: Migration) -> tuple[Array, Array]:
        """The edges in the estimator's energy, and in the one that the systematic acts on.

        Those are the same unless the estimator's energy is far from proportional to the experiment's.
        """
        if own.unbinned is None:
            return sample.edges, sample.edges
        window, edges = slice(max(sample.window[0], 1), sample.window[1] + 1), own.unbinned.edges
        power = np.polyfit(np.log(sample.edges[window]), np.log(edges[window]), 1)[0]
        return edges, edges if abs(power - 1) < _PROPORTIONAL else sample.edges

    def _matrix(self, sample: Sample, own: Migration, size: float) -> Array:
        """The matrix at this ``size`` of the change.

        It comes from the unbinned kernel where that covers the true energy, and elsewhere from the binned matrix.
        """
        (own_edges, axis), dense, widths = self._axes(sample, own), own.matrix.toarray(), np.diff(self.true_edges)
        at_centers = own.unbinned.at_centers if own.unbinned else own.widths is not None
        if self.is_scale:
            binned = rebinned(dense, axis, axis[:, None] / (1 + size))
        else:
            binned = widened(dense, axis, 1 + size, widths * (not at_centers))
        if own.unbinned is None or at_centers:
            return binned
        if self.is_scale:
            moved = own_edges / (1 + size) if axis is own_edges else np.interp(axis / (1 + size), axis, own_edges)
            matrix = self.on_grid(own.unbinned.kernel, self.true_edges.tobytes(), moved.tobytes())
            return np.where(matrix.covered, np.tensordot(own.unbinned.classes, matrix.probabilities, 1), binned)
        matrix = self.on_grid(own.unbinned.kernel, _divided(self.true_edges).tobytes(), _divided(own_edges).tobytes())
        fine = np.tensordot(own.unbinned.classes, matrix.probabilities, 1)
        change = widened(fine, _divided(axis), 1 + size, np.repeat(widths / _SLICES, _SLICES)) - fine
        change = change.reshape(len(dense), _SLICES, -1, _SLICES).sum(axis=1).mean(axis=2)
        return np.where(matrix.covered.reshape(-1, _SLICES).all(axis=1), np.maximum(dense + change, 0), binned)

    def __call__(self, sample: Sample, channel: Channel) -> list[Modifier]:
        own = channel.migration
        if self.is_scale and (channel.counts.any() or (own.widths is None and own.unbinned is None)):
            return [Modifier(self.parameter, "energy", source="added")]  # a listed matrix has no kernel to rebin
        if id(own.matrix) not in self.matrices:
            self.matrices[id(own.matrix)] = [sparse(self._matrix(sample, own, size)) for size in self.knots]
        # Whether an event is selected does not depend on the scale of its energy, so the efficiency moves with it.
        axis = self._axes(sample, own)[1]
        centers = (axis[1:] + axis[:-1]) / 2
        efficiencies = (np.interp(centers / (1 + a * self.is_scale), centers, own.bin_efficiency) for a in self.knots)
        templates = tuple(map(partial(change_with, channel), self.matrices[id(own.matrix)], efficiencies))
        return [Modifier(self.parameter, "response", 1.0, templates, self.knots, source="added")]


def _spectrum(dataset: Dataset, systematic: Systematic) -> Modifiers:
    """The modifiers of the true spectrum: independent errors at fixed ratios of energy, interpolated in ln E."""
    places = np.resize(np.log(dataset.cells.energies) / np.log(_SPECTRUM_STEP), len(dataset.cells))
    usual = signal_like(dataset)
    events = sum(each.efficiency * each.process.events for each in dataset.channels() if each.name in usual)
    hats = {
        knot: np.maximum(1 - np.abs(places - knot), 0) for knot in range(int(places.min()) - 1, int(places.max()) + 2)
    }
    by_sign = {
        sign: [
            Modifier(
                Parameter(f"{systematic.name}_{label}_{_SPECTRUM_STEP**knot:.3g}GeV", systematic.error),
                "cells",
                hat,
                source="flux × cross section",
            )
            for knot, hat in hats.items()
            if np.sum(hat * events) > _NEGLIGIBLE * np.sum(events)
        ]
        for sign, label in ((1, "nu"), (-1, "nubar"))
    }
    return lambda sample, channel: by_sign[channel.process.sign] if systematic.channels or channel.name in usual else []


def _modifiers(dataset: Dataset, systematic: Systematic) -> Modifiers:
    parameter = Parameter(systematic.name, systematic.error)
    if systematic.kind == "normalisation":
        return lambda sample, channel: [Modifier(parameter, "bins", source="added")]
    if systematic.kind == "spectrum":
        return _spectrum(dataset, systematic)
    if systematic.kind != "tilt":
        return _Reshaping(dataset, systematic)
    moments = [
        (np.log(sample.energies) @ channel.unoscillated, channel.unoscillated.sum())
        for sample in dataset.samples
        for channel in sample.channels
        if systematic.acts_on(sample, channel)
    ]
    pivot = sum(moment for moment, _ in moments) / max(sum(events for _, events in moments), 1e-300)
    return lambda sample, channel: [Modifier(parameter, "bins", np.log(sample.energies) - pivot, source="added")]


def with_systematic(dataset: Dataset, systematic: Systematic) -> Dataset:
    """The dataset with the systematic's modifier on each channel that it picks, if there is any."""
    if not any(systematic.acts_on(sample, channel) for sample in dataset.samples for channel in sample.channels):
        return dataset
    modifiers = _modifiers(dataset, systematic)

    def changed(sample: Sample, channel: Channel) -> Channel:
        has_events = channel.process.events.any() or channel.counts.any()
        return (
            channel.modified(*modifiers(sample, channel))
            if has_events and systematic.acts_on(sample, channel)
            else channel
        )

    return dataset.with_channels(changed)
