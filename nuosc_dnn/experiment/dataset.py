"""The statistical model: what one detector expects in each bin, and how the parameters change that.

A ``Dataset`` has samples, and a ``Sample`` is the sum of its channels. A ``Channel`` takes the events of one
``Process`` from the true cells to the sample's bins. With v = events × probability in each cell, and R the channel's
unnormalised response, it expects

    (1 + Σ a shape) (R v + counts) + Σ a R (shape v) + Σ shape Σₖ wₖ(a) templateₖ v,

where the three sums run over its modifiers of the bins, of the cells and of the response. Modifiers of the energy then
move these events along the axis of the reconstructed energy.

A field named ``definition`` holds what an importer leaves for the exporter of the same format. Nothing else reads it.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cache, cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.errors import unknown_name
from nuosc_dnn.core.parameter import Parameter
from nuosc_dnn.oscillation.cells import Trajectory, TrueCells
from nuosc_dnn.response.model import Kernel

FLAVOURS = ("nue", "numu", "nutau")
CLASS_MARK = "__"  # between the name of a rule or channel and the name of its event class
CLASS_SHARES = "class shares"  # the source of the modifiers that only move events among a rule's classes


def sparse(matrix: Array) -> csr_array:
    """Convert to a sparse matrix. This takes a third of the time of scipy's own conversion."""
    is_filled = matrix != 0
    columns = np.broadcast_to(np.arange(matrix.shape[1], dtype=np.int32), matrix.shape)[is_filled]
    starts = np.append(0, np.count_nonzero(is_filled, axis=1).cumsum()).astype(np.int32)
    return csr_array((matrix[is_filled], columns, starts), matrix.shape)


def rescaled_entries(matrix: csr_array, rows: Array, columns: Array) -> Array:
    """The matrix's stored entries, each multiplied by the factor of its row and by that of its column."""
    return rows.repeat(matrix.indptr[1:] - matrix.indptr[:-1]) * matrix.data * columns.take(matrix.indices)


def rescaled(matrix: csr_array, rows: Array, columns: Array) -> csr_array:
    """The matrix with each row and each column multiplied by a factor."""
    return csr_array((rescaled_entries(matrix, rows, columns), matrix.indices, matrix.indptr), matrix.shape)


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
    definition: Any = None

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
    definition: Any = None


class Unbinned(NamedTuple):
    """The kernel behind a matrix: which of its classes the matrix holds, and the bins' edges in its own energy."""

    kernel: Kernel
    classes: Array  # 1 or 0 for each
    edges: Array
    at_centers: bool


@dataclass(frozen=True, eq=False)
class Migration:
    """The factors of a response: ``bin_efficiency`` × ``matrix`` [bin, cell] × ``cell_efficiency``.

    They are kept apart because many channels share one matrix, and because a new energy reconstruction replaces the
    matrix alone. ``widths`` holds σ in each cell if the matrix is a Gaussian formula that was taken at their centres.
    If it comes from events or from a response's formula, ``unbinned`` can make it anew on other bins.
    """

    name: str
    matrix: csr_array
    bin_efficiency: Array
    cell_efficiency: Array
    widths: Array | None = None
    unbinned: Unbinned | None = None

    def smeared(self, events: Array) -> Array:
        """From the ``events`` of each cell as [..., cell] to those of each bin, before the bins' efficiencies."""
        return (self.matrix @ (self.cell_efficiency * events).T).T


@dataclass(frozen=True, eq=False)
class Channel:
    """The events of one process in one sample. ``counts`` are a background that the definition gives bin by bin.

    ``coefficient`` multiplies both.
    """

    name: str
    process: Process
    migration: Migration
    counts: Array
    is_signal: bool
    coefficient: float = 1.0
    modifiers: tuple[Modifier, ...] = ()

    @property
    def response(self) -> csr_array:
        """The response R as [bin, cell]. It is not normalised: a column's sum is the efficiency in that cell."""
        factors = self.migration
        return rescaled(factors.matrix, self.coefficient * factors.bin_efficiency, factors.cell_efficiency)

    @property
    def efficiency(self) -> Array:
        """The share of each cell's events that is selected into any bin."""
        factors = self.migration
        return self.coefficient * (factors.bin_efficiency @ factors.matrix) * factors.cell_efficiency

    def selected(self, smeared: Array) -> Array:
        """The expectation in each bin with no modifiers, from the events that the migration has ``smeared``."""
        return self.coefficient * (self.migration.bin_efficiency * smeared + self.counts)

    def spectrum(self, events: Array) -> Array:
        """The expectation in each bin with no modifiers, from the ``events`` of each cell as [..., cell]."""
        return self.selected(self.migration.smeared(events))

    @property
    def unoscillated(self) -> Array:
        """The expectation in each bin if the probability were 1, which no true parameter can change."""
        return self.spectrum(self.process.events)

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
        """The edges of the bins of reconstructed energy."""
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

    ``idle_channels`` are defined but are part of no sample. ``channel_order`` names all in the definition's order.
    """

    cells: TrueCells
    samples: tuple[Sample, ...]
    energy_range: tuple[float, float]
    idle_channels: tuple[Channel, ...] = ()
    channel_order: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    definition: Any = field(default=None, repr=False)

    def channels(self) -> Iterator[Channel]:
        return (channel for sample in self.samples for channel in sample.channels)

    @cached_property
    def processes(self) -> tuple[Process, ...]:
        return tuple(dict.fromkeys(channel.process for channel in self.channels()))

    def rules(self) -> dict[str, list[Sample]]:
        """Each rule's samples, of which there is one for each event class."""
        grouped: dict[str, list[Sample]] = {}
        for sample in self.samples:
            grouped.setdefault(sample.rule, []).append(sample)
        return grouped

    def with_samples(self, change: Callable[[Sample], Sample]) -> "Dataset":
        """A copy in which every sample has been through ``change``."""
        return replace(self, samples=tuple(map(change, self.samples)))

    def with_channels(self, change: Callable[[Sample, Channel], Channel]) -> "Dataset":
        """A copy in which every channel of every sample has been through ``change``."""
        return self.with_samples(
            lambda sample: replace(sample, channels=tuple(change(sample, channel) for channel in sample.channels))
        )

    def scaled(self, factor: Callable[[Beam], float]) -> "Dataset":
        """A copy in which each beam runs ``factor(beam)`` times as long. Backgrounds given as counts grow too."""

        @cache
        def longer(process: Process) -> Process:
            beam = replace(process.beam, running=process.beam.running * factor(process.beam))
            return replace(process, beam=beam, events=process.events * factor(process.beam))

        def grown(channel: Channel) -> Channel:
            return replace(
                channel, process=longer(channel.process), counts=channel.counts * factor(channel.process.beam)
            )

        scaled = self.with_channels(lambda _, channel: grown(channel))
        return replace(scaled, idle_channels=tuple(map(grown, self.idle_channels)))

    def moved(self, length: float, density: float | None = None) -> "Dataset":
        """A beam's detector at another distance in km, and behind one layer of this density if it is given."""
        (path,) = self.cells.trajectories
        stretch = length / path.length
        path = replace(path, lengths=path.lengths * stretch)
        if density is not None:
            path = Trajectory(np.array([float(length)]), np.array([float(density)]))
        farther = cache(lambda process: replace(process, events=process.events / stretch**2))
        moved = self.with_channels(lambda _, channel: replace(channel, process=farther(channel.process)))
        idle = tuple(replace(channel, process=farther(channel.process)) for channel in self.idle_channels)
        return replace(moved, cells=replace(self.cells, trajectories=(path,)), idle_channels=idle)


def is_picked(name: str, patterns: Sequence[str]) -> bool:
    """Whether a pattern such as ``nue*`` picks this rule or channel. A name also picks its event classes."""
    forms = name, name.rsplit(CLASS_MARK, 1)[0]
    return any(fnmatchcase(form, pattern.removeprefix("#")) for form in forms for pattern in patterns)


def check_patterns(kind: str, patterns: Sequence[str], names: Iterable[str]) -> None:
    """Refuse a pattern that picks none of the names."""
    known = set(names)
    for pattern in patterns:
        if not any(is_picked(name, [pattern]) for name in known):
            raise unknown_name(kind, pattern, known)
