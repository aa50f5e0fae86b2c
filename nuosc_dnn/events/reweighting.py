"""Reweighting events so that they follow another flux."""

import re
import warnings
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from nuosc_dnn.core.arrays import AnyArray, Array
from nuosc_dnn.core.errors import InputError, NuoscWarning
from nuosc_dnn.core.provenance import Provenance
from nuosc_dnn.events.changed import ChangedEvents
from nuosc_dnn.events.flux import FluxShape, read_flux
from nuosc_dnn.events.model import Events
from nuosc_dnn.events.particles import NEUTRINOS
from nuosc_dnn.events.source import Paths, Source, as_source

FluxShapes = FluxShape | Mapping[int, FluxShape]

# The sample's own spectrum is measured in these bins, which are in GeV and 6% wide.
_EDGES = np.geomspace(1e-4, 1e5, 9 * 40 + 1)
_POINTS_IN_BIN = 32
_TOLERATED_LOSS = 0.01  # the share of the flux that may lie outside the events' energies without a warning


def _bins(energy: Array) -> AnyArray:
    return np.searchsorted(_EDGES[1:-1], energy, side="right")


def _species(events: Events) -> Iterator[tuple[int, AnyArray]]:
    for code in NEUTRINOS:
        if (is_species := events.neutrino == code).any():
            yield code, is_species


def _evaluate(name: str, shapes: FluxShapes, species: int, energy: Array) -> Array:
    if isinstance(shapes, Mapping) and species not in shapes:
        raise InputError(f"the {name} has no entry for neutrinos of PDG code {species}, which the events include")
    shape = shapes[species] if isinstance(shapes, Mapping) else shapes
    values = np.broadcast_to(np.asarray(shape(energy), float), energy.shape)
    if len(faults := energy[~(np.isfinite(values) & (values >= 0))]):
        raise InputError(f"the {name} is negative or not finite at {faults[0]:.4g} GeV")
    return values


@dataclass(frozen=True)
class _Ratio:
    """The wanted flux divided by the original one. Without an original, it is the wanted spectrum of events."""

    flux: FluxShapes
    original: FluxShapes | None
    cross_section: FluxShapes | None

    def __call__(self, species: int, energy: Array) -> Array:
        wanted = _evaluate("flux", self.flux, species, energy)
        if self.original is None:
            if self.cross_section is None:
                return wanted * energy
            return wanted * _evaluate("cross section", self.cross_section, species, energy)
        original = _evaluate("original flux", self.original, species, energy)
        if len(faults := energy[(original == 0) & (wanted > 0)]):
            raise InputError(f"the original flux is zero at {faults[0]:.4g} GeV, yet there is an event: is it in GeV?")
        return np.divide(wanted, original, out=np.zeros_like(energy), where=wanted > 0)


@dataclass
class _SampleSpectrum:
    """The events of one species: their total weight, their range, and Σ weight × ratio in each bin."""

    total: float = 0.0
    lowest: float = np.inf
    highest: float = 0.0
    weighted: Array = field(default_factory=lambda: np.zeros(len(_EDGES) - 1))

    def fill(self, energy: Array, weight: Array, ratio: Array) -> None:
        self.total += weight.sum()
        self.lowest, self.highest = min(self.lowest, energy.min()), max(self.highest, energy.max())
        self.weighted += np.bincount(_bins(energy), weight * ratio, len(self.weighted))


def _integrals(edges: Array, flux: FluxShape) -> Array:
    points = edges[:-1, None] + np.diff(edges)[:, None] * (np.arange(_POINTS_IN_BIN) + 0.5) / _POINTS_IN_BIN
    return np.reshape(flux(points.ravel()), points.shape).mean(axis=1) * np.diff(edges)


def _scales(species: int, spectrum: _SampleSpectrum, ratio: _Ratio) -> Array:
    """The factor in each bin that, together with the ratio, gives the wanted shape and keeps the total weight."""
    is_filled = spectrum.weighted > 0
    edges = _EDGES.clip(spectrum.lowest, spectrum.highest)
    wanted = spectrum.weighted
    scales = np.ones_like(wanted)
    if ratio.original is None:
        wanted = _integrals(edges, lambda energy: ratio(species, energy)) * is_filled
        scales = np.divide(wanted, spectrum.weighted, out=np.zeros_like(wanted), where=is_filled)
    span = f"the events of PDG code {species} ({spectrum.lowest:.3g} to {spectrum.highest:.3g} GeV)"
    if not wanted.sum() > 0:
        raise InputError(f"the flux does not overlap {span}. Its energies must be in GeV")

    def flux(energy: Array) -> Array:
        return _evaluate("flux", ratio.flux, species, energy)

    # The flux is integrated only to a factor of ten beyond the events, since a formula need not fall to zero.
    nearby = _EDGES.clip(spectrum.lowest / 10, spectrum.highest * 10)
    if (lost := 1 - _integrals(edges, flux).sum() / _integrals(nearby, flux).sum()) > _TOLERATED_LOSS:
        warnings.warn(f"{lost:.0%} of the flux lies beyond {span}, and is not represented", NuoscWarning, stacklevel=3)
    return scales * spectrum.total / wanted.sum()


@dataclass(frozen=True)
class _Reweighting:
    ratio: _Ratio
    scales: dict[int, Array]

    def __call__(self, events: Events) -> Events:
        weight = events.weight.copy()
        for species, is_species in _species(events):
            energy = events.energy[is_species]
            weight[is_species] *= self.ratio(species, energy) * self.scales[species][_bins(energy)]
        return replace(events, weight=weight)


def _flux_arguments(given: str | Path) -> tuple[Path, str | None, Any]:
    """Split the text FILE[:HISTOGRAM][:density or :counts] into the arguments of ``read_flux``."""
    if not (found := re.fullmatch(r"(.*\.root)(?::(.*?))??(?::(density|counts))?", str(given))):
        return Path(given), None, None
    return Path(found[1]), found[2] or None, found[3]


def reweight(
    events: Paths | Source | None,
    flux: FluxShapes | str | Path,
    original: FluxShapes | str | Path | None = None,
    cross_section: FluxShapes | None = None,
) -> Source:
    """Weight events so that they follow another flux. Each neutrino species keeps its total weight.

    If the original flux Φ₀ is given, each weight is multiplied by Φ(E)/Φ₀(E). Otherwise it is multiplied by Φ(E)
    σ(E)/n(E), where n is the sample's own spectrum.

    Args:
        events: Event files, or events that are already open. None stands for the shipped sample.
        flux: The wanted flux Φ. It is a function of the energy in GeV, a mapping from PDG codes to such functions, or a
            file for ``read_flux``, also as ``file.root:histogram`` or ``file.root:histogram:counts``.
        original: The flux Φ₀ with which the events were generated, in any of the same forms.
        cross_section: σ(E), for use without ``original``. By default it is proportional to the energy.

    Returns:
        A ``Source`` of the same events with their new weights.

    >>> import nuosc_dnn as nd
    >>> events = nd.read_events()
    >>> flux = nd.Flux.from_histogram([1, 3], [1.0])
    >>> narrow = nd.read_events(nd.reweight(events, flux))
    >>> float(narrow.weight[narrow.energy > 4].sum())
    0.0
    """
    source = as_source(events)
    files = [_flux_arguments(given)[0] for given in (flux, original) if isinstance(given, str | Path)]
    ratio = _Ratio(
        read_flux(*_flux_arguments(flux)) if isinstance(flux, str | Path) else flux,
        read_flux(*_flux_arguments(original)) if isinstance(original, str | Path) else original,
        cross_section,
    )
    spectra: defaultdict[int, _SampleSpectrum] = defaultdict(_SampleSpectrum)
    for chunk in source.chunks():
        for species, is_species in _species(chunk):
            energy = chunk.energy[is_species]
            spectra[species].fill(energy, chunk.weight[is_species], ratio(species, energy))
    scales = {species: _scales(species, spectrum, ratio) for species, spectrum in spectra.items()}
    # A flux that is a function has no file to hash, so the record identifies it by what it does to the weights.
    effect = {str(species): float(spectra[species].weighted @ _EDGES[1:]) for species in spectra}
    provenance = source.provenance.including(Provenance.of(files), reweighting=effect)
    return ChangedEvents(source, _Reweighting(ratio, scales), provenance)


def with_flux(events: Paths | Source | None, flux: str | None, original: str | None) -> Source:
    """Reweight the events if the options give a flux, and otherwise leave them as they are."""
    if flux is None and original is not None:
        raise InputError("an original flux needs the flux to reweight to: --flux, or `flux` in a config")
    return as_source(events) if flux is None else reweight(events, flux, original)
