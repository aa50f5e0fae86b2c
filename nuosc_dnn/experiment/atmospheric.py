"""The definition of an atmospheric experiment: its true cells, the events in them, its rules and its systematics.

The dataset that is defined here is summed over all directions. Responses and systematics go into it as they go into a
beam's, and ``sky.py`` then spreads the result over the zenith angle.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import pairwise, product
from typing import Any

import numpy as np
from scipy.sparse import csr_array, eye_array, kron

from globes_bridge import Table
from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.errors import InputError
from nuosc_dnn.core.parameter import Parameter
from nuosc_dnn.experiment.atmospheric_flux import AtmosphericFlux
from nuosc_dnn.experiment.dataset import FLAVOURS, Beam, Channel, Dataset, Migration, Modifier, Process, Sample, sparse
from nuosc_dnn.oscillation.averaging import averaged_cells
from nuosc_dnn.oscillation.cells import TrueCells
from nuosc_dnn.oscillation.earth import CORE_RADIUS, Earth
from nuosc_dnn.response.gaussian import gaussian_columns

# The bins' edges in the reconstructed energy in GeV, and in the cosine of the reconstructed zenith angle.
ENERGY_EDGES = np.array([0.1, 0.3, 0.45, 0.65, 0.9, 1.25, 1.7, 2.2, 2.8, 3.5, 4.3, 5.3, 6.5, 8, 10.5, 14, 40])
ZENITH_EDGES = np.append(np.linspace(-1, 0, 11), [0.1, 0.3, 0.6, 1])

# The systematics that depend on the direction: each one's source, and its shape against the true cosine.
ZENITH_SHAPES = {"up/down flux": lambda cosine: -cosine, "horizontal flux": lambda cosine: 1 - 2 * np.abs(cosine)}

# From 1 / (m² s sr) and 1e-38 cm² for each nucleon to events in 1 kt·yr, for each unit of the cosine.
_RATE = 2 * np.pi * 1e-42 * 6.022e32 * 3.156e7
_EFFICIENCIES = 0.8, 0.9  # for charged-current νe and νμ
_MISIDENTIFIED = 0.015, 0.03  # the shares of the events without a lepton that pass for those
_TAU_DECAYS = 0.178, 0.174  # to an electron and to a muon
_TAU_THRESHOLD = 3.46  # GeV
_TAU_RATIOS = {1: (0.92, 13.0), -1: (0.86, 9.0)}  # a and b in σ(ντ) / σ(νμ) = a (1 − threshold / E) / (1 + b / E)

# The rows are narrowest through the core, where the probabilities change fastest with the direction.
_TRUE_ZENITH_EDGES = np.concatenate([np.linspace(-1, -0.825, 8), np.linspace(-0.8, 0.1, 19), [0.2, 0.4, 0.7, 1]])
_LAYER_TOLERANCE = 0.02  # radians
_POINTS = 4  # in each cell, at which flux × cross section is taken


@dataclass(frozen=True, eq=False)
class SkyGrid:
    """The true ``cells``, and the same ``summed`` over all directions.

    Each row of cells spans one of the ``widths`` in the cosine of the zenith angle, and has paths at its ``cosines``.
    """

    cells: TrueCells
    summed: TrueCells
    widths: Array
    cosines: tuple[Array, ...]


def _energy_edges(low: float, high: float, fineness: float) -> Array:
    """The edges of the true-energy cells. They are closest around the Earth's resonances, and widen smoothly."""
    logs = np.linspace(np.log(low), np.log(high), 201)
    density = 4.5 + 5 * np.exp(-(((logs[1:] + logs[:-1]) / 2 - np.log(4.5)) ** 2) / 2.4)
    cells = np.append(0, np.cumsum(density * np.diff(logs)))
    return np.exp(np.interp(np.linspace(0, cells[-1], max(round(fineness * cells[-1]), 4) + 1), cells, logs))


def _paths_between(low: float, high: float, earth: Earth) -> Array:
    """The cosines of the paths that stand for one row of cells.

    That is one path in the middle, or three where the row is wide or the length or the matter changes quickly.
    """
    grazing = -np.sqrt(1 - (CORE_RADIUS / earth.radii[-1]) ** 2)
    count = 3 if high > -0.149 or low < grazing < high else 1
    return low + (high - low) * (np.arange(count) + 0.5) / count


def _migration(name: str, cells: TrueCells, efficiency: float) -> Migration:
    """The migration for events with a lepton, with a τ, or with hadrons alone.

    The first has a resolution of 15%. It only fixes the energy axis onto which each real response is calibrated.
    """
    energies, spreads, widths = cells.energies, np.diff(cells.edges), None
    if name == "hadrons":  # only their share y of the energy is seen, whose density goes as (1 − y)^0.6
        matrix = -np.diff((1 - np.minimum(ENERGY_EDGES[:, None] / energies, 1)) ** 1.6, axis=0)
    elif name == "tau":  # its decay's neutrinos take a third of the energy
        matrix = gaussian_columns(0.65 * energies, 0.18 * energies, 0.65 * spreads, ENERGY_EDGES)
    else:
        widths = 0.15 * energies
        matrix = gaussian_columns(energies, widths, spreads, ENERGY_EDGES)
    return Migration(name, sparse(matrix), np.ones(len(matrix)), np.full(len(energies), efficiency), widths)


def _modifiers(process: Process, energies: Array) -> tuple[Modifier, ...]:
    """The flux and cross-section errors of a process. The error of a ratio is split evenly between its sides."""
    shapes: list[tuple[str, float, Any, str]] = [
        ("rate", 0.2, 1.0, "flux"),
        ("flux_nu_nubar", 0.05, process.sign / 2, "flux"),
        ("flux_e_mu", 0.02, 0.5 - process.initial, "flux"),
        ("spectral_index", 0.05, np.log(energies / 2), "flux"),
        ("up_down", 0.05, 1.0, "up/down flux"),
        ("horizontal", 0.03, 1.0, "horizontal flux"),
    ]
    if process.is_neutral_current:
        shapes.append(("neutral_current", 0.2, 1.0, "cross section"))
    elif process.final == 2:
        shapes.append(("nutau", 0.25, 1.0, "cross section"))
    else:
        shapes += [
            ("cross_section_nu_nubar", 0.05, process.sign / 2, "cross section"),
            ("cross_section_e_mu", 0.02, 0.5 - process.final, "cross section"),
            ("cross_section_sub_gev", 0.1, 1 / (1 + energies**2), "cross section"),
        ]
    return tuple(
        Modifier(Parameter(f"atmospheric_{name}", error), "cells", shape, source=source)
        for name, error, shape, source in shapes
    )


@dataclass(frozen=True, eq=False)
class Atmosphere:
    """The flux, the Earth, and GLoBES's tables of σ / E for the two currents, between two true energies in GeV."""

    flux: AtmosphericFlux
    earth: Earth
    charged_current: Table
    neutral_current: Table
    true_energies: tuple[float, float]
    _known: dict[object, Any] = field(default_factory=dict, repr=False)

    def grid(self, fineness: float = 1.0) -> SkyGrid:
        """The true cells. A ``fineness`` of 2 doubles them along both axes, and merges fewer of the Earth's layers.

        The grid's error falls as the fourth power of its step. Below 1, the step therefore grows only as a square
        root, so that half the fineness means four times the error, as it does for a beam.
        """
        if (fineness := fineness or 1.0) not in self._known:
            scale, parts = max(fineness, np.sqrt(fineness)), max(round(fineness), 1)
            rows = np.arange(len(_TRUE_ZENITH_EDGES))
            zenith = np.interp(np.arange(parts * rows[-1] + 1) / parts, rows, _TRUE_ZENITH_EDGES)
            cosines = tuple(_paths_between(low, high, self.earth) for low, high in pairwise(zenith))
            bundles = [[self.earth.trajectory(each, _LAYER_TOLERANCE / fineness) for each in row] for row in cosines]
            cells = averaged_cells(_energy_edges(*self.true_energies, scale), bundles, parts)
            assert cells.averaging
            weights = kron(np.diff(zenith)[None] / 2, eye_array(len(cells.energies))) @ cells.averaging.weights
            summed = replace(cells, averaging=replace(cells.averaging, weights=csr_array(weights)))
            self._known[fineness] = SkyGrid(cells, summed, np.diff(zenith), cosines)
        return self._known[fineness]

    def _cross_section(self, process: Process, energies: Array) -> Array:
        """The cross section in 1e-38 cm².

        Where a table has none for ντ, it is a share of that for νμ. That share is fitted to the DUNE CDR's table.
        """
        table, side = self.neutral_current if process.is_neutral_current else self.charged_current, process.sign < 0
        if energies.max() > 10 ** table.points[-1]:
            raise InputError(f"the cross sections end at {10 ** table.points[-1]:.3g} GeV, and true_energies must too")
        values = energies * table.at(np.log10(energies))[int(side)]
        if process.final < 2 or table.values[int(side), 2].any():
            return values[process.final]
        plateau, delay = _TAU_RATIOS[process.sign]
        return values[1] * plateau * np.maximum(1 - _TAU_THRESHOLD / energies, 0) / (1 + delay / energies)

    def events(self, process: Process, fineness: float = 1.0) -> Array:
        """The process's interactions in 1 kt·yr if its probability were 1, as [direction, energy]."""
        grid = self.grid(fineness)
        if (key := (grid, process.initial, process.species)) not in self._known:
            steps = np.diff(np.log(grid.cells.edges))[:, None] / _POINTS
            energies = grid.cells.edges[:-1, None] * np.exp(steps * (np.arange(_POINTS) + 0.5))
            fluxes = self.flux(energies.ravel(), np.concatenate(grid.cosines))[int(process.sign < 0), process.initial]
            rates = (fluxes * self._cross_section(process, energies.ravel())).reshape(-1, *energies.shape)
            rows = np.split((rates * energies * steps).sum(axis=2), np.cumsum(list(map(len, grid.cosines)))[:-1])
            self._known[key] = _RATE * grid.widths[:, None] * [row.mean(axis=0) for row in rows]
        return self._known[key]

    def _filled(self, process: Process, fineness: float = 1.0) -> Process:
        """The process with its events, for the exposure in kt·yr that its beam's ``running`` gives."""
        return replace(process, events=process.beam.running * self.events(process, fineness).sum(axis=0))

    def dataset(self, exposure: float) -> Dataset:
        """The dataset after this many kt·yr, with one rule for νe and one for νμ."""
        cells, beam = self.grid().summed, Beam("atmosphere", running=exposure)

        @cache
        def process(sign: int, initial: int, final: int, is_neutral: bool) -> Process:
            return self._filled(Process(beam, sign, initial, final, is_neutral, not is_neutral, np.empty(0)))

        def channels(lepton: int) -> Iterator[Channel]:
            efficiency, misidentified = _EFFICIENCIES[lepton], _MISIDENTIFIED[lepton]
            of_taus = _TAU_DECAYS[lepton] * efficiency + (1 - sum(_TAU_DECAYS)) * misidentified
            for name, share in (("lepton", efficiency), ("tau", of_taus), ("hadrons", misidentified)):
                migration = _migration(name, cells, share)
                for sign, initial in product((1, -1), (0, 1)):
                    own = process(sign, initial, {"lepton": lepton, "tau": 2}.get(name, initial), name == "hadrons")
                    label = f"{FLAVOURS[lepton]}_like_{FLAVOURS[initial]}_to_{own.species}"
                    counts, modifiers = np.zeros(len(ENERGY_EDGES) - 1), _modifiers(own, cells.energies)
                    yield Channel(label, own, migration, counts, name == "lepton", modifiers=modifiers)

        axes, window = {"energy": ENERGY_EDGES}, (0, len(ENERGY_EDGES) - 1)
        samples = (Sample(f"{FLAVOURS[each]}_like", axes, window, tuple(channels(each))) for each in (0, 1))
        return Dataset(cells, tuple(samples), (ENERGY_EDGES[0], ENERGY_EDGES[-1]))

    def regridded(self, dataset: Dataset, fineness: float) -> Dataset:
        """The same dataset on another grid. It keeps any change of its exposure or of its parameters' names."""
        if (cells := self.grid(fineness).summed) is dataset.cells:
            return dataset
        filled = cache(lambda process: self._filled(process, fineness))

        def changed(_: Sample, channel: Channel) -> Channel:
            process, own = filled(channel.process), channel.migration
            pairs = zip(channel.modifiers, _modifiers(process, cells.energies), strict=True)
            modifiers = tuple(replace(old, shape=new.shape) for old, new in pairs)
            migration = _migration(own.name, cells, own.cell_efficiency[0])
            return replace(channel, process=process, migration=migration, modifiers=modifiers)

        return replace(dataset.with_channels(changed), cells=cells)
