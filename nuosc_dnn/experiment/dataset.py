"""The statistical model: what one detector expects in each bin, and how the parameters change that.

A ``Dataset`` has samples, and a ``Sample`` is the sum of its channels. A ``Channel`` takes the events of one
``Process`` from the true cells to the sample's bins. With v = events × probability in each cell, and R the channel's
unnormalised response, it expects

    (1 + Σ a shape) (R v + counts) + Σ a R (shape v) + Σ shape Σₖ wₖ(a) templateₖ v,

where the three sums run over its modifiers of the bins, of the cells and of the response. Modifiers of the energy then
move these events along the axis of the reconstructed energy.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.parameter import Parameter
from nuosc_dnn.oscillation.cells import TrueCells

FLAVOURS = ("nue", "numu", "nutau")
CLASS_MARK = "__"  # between the name of a rule or channel and the name of its event class


@dataclass(frozen=True)
class Beam:
    """A source of neutrinos. ``running`` is its time × power, in any unit that a detector's beams have in common."""

    name: str
    is_antineutrino_mode: bool = False
    running: float = 1.0


@dataclass(frozen=True, eq=False)
class Process:
    """Neutrinos that start as one flavour and interact as another. The flavours e, μ and τ are 0, 1 and 2.

    ``events`` holds the interactions in each true cell if the probability were 1, before any selection. Where the
    process does not ``oscillate``, that is what happens with three flavours. A neutral current is blind to the flavour,
    and so falls only with the share of the neutrinos that has turned sterile.
    """

    beam: Beam
    sign: int  # +1 for neutrinos, −1 for antineutrinos
    initial: int
    final: int
    is_neutral_current: bool
    oscillates: bool
    events: Array

    @property
    def species(self) -> str:
        """What the detector meets, such as ``nue`` or ``numubar``; ``nc`` or ``ncbar`` for a neutral current."""
        return ("nc" if self.is_neutral_current else FLAVOURS[self.final]) + ("bar" if self.sign < 0 else "")


@dataclass(frozen=True, eq=False)
class Modifier:
    """How a nuisance parameter a changes the channel that holds this modifier.

    ``acts_on`` is one of:

    ``bins``
        Multiplies each bin by 1 + a × shape.
    ``cells``
        Multiplies the events of each true cell by 1 + a × shape.
    ``response``
        Adds shape × Σₖ wₖ(a) templateₖ to the response. Template k is the change of the response at a = ``knots[k]``.
        The weights wₖ are those of a natural cubic spline through the knots and through no change at a = 0, which
        continues as a straight line. With one knot, the change is therefore proportional to a.
    ``energy``
        Multiplies the reconstructed energy by 1 + Σ a × shape, where ``shape`` is given at the bins' edges.
    ``globes_energy``
        GLoBES's energy calibration, which interpolates linearly between bins. With chiMultiExp, the modifiers of the
        bins scale the spectrum as it was before this shift, and with any other function as it is after it.

    ``source`` names the kind of uncertainty. With ``is_on`` false, the modifier holds while the systematics are off.
    """

    parameter: Parameter
    acts_on: Literal["bins", "cells", "response", "energy", "globes_energy"]
    shape: Array | float = 1.0
    templates: tuple[csr_array, ...] = ()
    knots: tuple[float, ...] = (1.0,)
    source: str = "experiment"
    is_on: bool = True


@dataclass(frozen=True, eq=False)
class Migration:
    """The factors of a response: ``bin_efficiency`` × ``matrix`` [bin, cell] × ``cell_efficiency``.

    They are kept apart because many channels share one matrix, and because a new energy reconstruction replaces the
    matrix alone. ``widths`` holds σ in each cell if the matrix is a Gaussian formula that was taken at their centres.
    """

    name: str
    matrix: csr_array
    bin_efficiency: Array
    cell_efficiency: Array
    widths: Array | None = None


@dataclass(frozen=True, eq=False)
class Channel:
    """The events of one process in one sample. ``counts`` are a background that the definition gives bin by bin.

    ``coefficient`` multiplies both. ``definition`` is what an importer leaves for the exporter of the same format.
    """

    name: str
    process: Process
    migration: Migration
    counts: Array
    is_signal: bool
    coefficient: float = 1.0
    modifiers: tuple[Modifier, ...] = ()
    definition: Any = None

    @property
    def response(self) -> csr_array:
        """R as [bin, cell]. It is not normalised: the sum of a column is the efficiency in that cell."""
        factors, matrix = self.migration, self.migration.matrix
        rows = np.repeat(self.coefficient * factors.bin_efficiency, np.diff(matrix.indptr))
        values = rows * matrix.data * factors.cell_efficiency[matrix.indices]
        return csr_array((values, matrix.indices, matrix.indptr), matrix.shape)

    @property
    def efficiency(self) -> Array:
        """The share of each cell's events that is selected into any bin."""
        factors = self.migration
        return self.coefficient * (factors.bin_efficiency @ factors.matrix) * factors.cell_efficiency

    def spectrum(self, events: Array) -> Array:
        """The expectation in each bin with no modifiers, from the ``events`` of each cell as [..., cell]."""
        factors = self.migration
        smeared = (factors.matrix @ (factors.cell_efficiency * events).T).T
        return self.coefficient * (factors.bin_efficiency * smeared + self.counts)

    def modified(self, *modifiers: Modifier) -> "Channel":
        return replace(self, modifiers=(*self.modifiers, *modifiers))


@dataclass(frozen=True)
class Statistic:
    """How a sample enters χ²: bin by bin, as one total, not at all, or through a function that the user supplies.

    ``name`` and ``errors`` are as the definition gives them, and a user's function has one of ``parameters`` for each
    error. The background's nominal expectation is multiplied by ``background_scale``, and its modifiers' terms are not.
    """

    kind: Literal["binned", "summed", "ignored", "custom"] = "binned"
    name: str = ""
    errors: tuple[float, ...] = ()
    parameters: tuple[Parameter, ...] = ()
    background_scale: float = 1.0


@dataclass(frozen=True, eq=False)
class Sample:
    """The events that one rule selects, or one event class of them.

    ``axes`` holds the edges of each reconstructed quantity. Arrays over the bins are flat, and the last axis, which is
    always ``energy``, varies fastest. Only the energy bins in the half-open range ``window`` are fitted.

    A bin that is limited by systematics, as in a near detector, has a ``saturation`` u. At s times the exposure its χ²
    is multiplied by s / (1 + s u) and not by s, so that it never counts as more than 1 / u times its nominal events.
    """

    rule: str
    axes: Mapping[str, Array]
    window: tuple[int, int]
    channels: tuple[Channel, ...]
    statistic: Statistic = Statistic()
    statistic_off: Statistic = Statistic()  # while the systematics are off
    event_class: str = ""
    saturation: Array | float = 0.0
    data: Array | None = None
    definition: Any = None

    def __len__(self) -> int:
        return math.prod(len(edges) - 1 for edges in self.axes.values())

    @property
    def name(self) -> str:
        return self.rule + CLASS_MARK + self.event_class if self.event_class else self.rule

    @property
    def edges(self) -> Array:
        """Of the reconstructed energy."""
        return self.axes["energy"]

    @property
    def energies(self) -> Array:
        """The reconstructed energy at the centre of each bin."""
        return np.resize((self.edges[1:] + self.edges[:-1]) / 2, len(self))

    @property
    def is_fitted(self) -> NDArray[np.bool_]:
        """Whether each bin lies in the window."""
        along = np.arange(len(self)) % (len(self.edges) - 1)
        return (self.window[0] <= along) & (along < self.window[1])


@dataclass(frozen=True, eq=False)
class Dataset:
    """One detector. ``energy_range`` is the range by which GLoBES measures its energy calibration.

    ``idle_channels`` are defined, and are part of no sample.
    """

    cells: TrueCells
    samples: tuple[Sample, ...]
    energy_range: tuple[float, float]
    idle_channels: tuple[Channel, ...] = ()
    notes: tuple[str, ...] = ()
    definition: Any = field(default=None, repr=False)

    def channels(self) -> Iterator[Channel]:
        return (channel for sample in self.samples for channel in sample.channels)

    @cached_property
    def processes(self) -> tuple[Process, ...]:
        return tuple(dict.fromkeys(channel.process for channel in self.channels()))

    def with_channels(self, change: Callable[[Sample, Channel], Channel]) -> "Dataset":
        """A copy in which every channel of every sample has been through ``change``."""
        samples = (
            replace(sample, channels=tuple(change(sample, channel) for channel in sample.channels))
            for sample in self.samples
        )
        return replace(self, samples=tuple(samples))
