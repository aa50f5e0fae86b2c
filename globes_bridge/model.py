"""An AEDL definition as plain data. Energies are in GeV, lengths in km, densities in g/cm³."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

# GLoBES's built-in χ² functions, and how many errors each takes.
CHI_ERROR_COUNTS = {
    "chiSpectrumTilt": 4,
    "chiSpectrumCalib": 4,
    "chiTotalRatesTilt": 4,
    "chiSpectrumOnly": 1,
    "chiNoSysSpectrum": 0,
    "chiNoSysTotalRates": 0,
    "chiMultiExp": 0,
    "chiZero": 0,
}


@dataclass(frozen=True, eq=False)
class Table:
    """A flux or a cross section as a table. It is linear between the points, and zero up to the first and past the
    last.

    Attributes:
        points: The energies in GeV for a flux, and their logarithms to base 10 for a cross section.
        values: The values, indexed as [ν or ν̄, flavour, point].
    """

    points: Array
    values: Array

    def at(self, x: Array) -> Array:
        # The running maximum finds the first point at or above x, also in tables that end in rows of zeros.
        """Interpolate the table. The result is indexed as [ν or ν̄, flavour, point].

        Args:
            x: Where to read it, in the same terms as ``points``.
        """
        above = np.searchsorted(np.maximum.accumulate(self.points), x)
        upper = np.clip(above, 1, len(self.points) - 1)
        with np.errstate(all="ignore"):
            share = (x - self.points[upper - 1]) / (self.points[upper] - self.points[upper - 1])
            line = self.values[..., upper - 1] + share * (self.values[..., upper] - self.values[..., upper - 1])
        return np.where(above == upper, line, 0.0)


@dataclass(frozen=True, eq=False)
class Flux:
    """A source of neutrinos, as a ``nuflux()`` block defines it.

    Attributes:
        name: The name of the block.
        table: The flux against the energy.
        time: The running time.
        power: The power, in MW or as the definition counts it. It is None if the definition gives none.
        norm: Every other factor: ``@norm``, the number of stored particles and GLoBES's own constants.
    """

    name: str
    table: Table  # against the energy
    time: float = 1.0
    power: float | None = None  # in MW or as the definition counts it; None where the definition gives none
    norm: float = 1.0  # every other factor: @norm, stored particles and GLoBES's own constants

    def at(self, energies: Array) -> Array:
        """[ν or ν̄, flavour, energy] at 1 km, with time, power and norm applied."""
        return self.table.at(energies) * (self.time * (1.0 if self.power is None else self.power) * self.norm)

    def scaled(self, factor: float) -> "Flux":
        """The same source, run ``factor`` times as long."""
        return replace(self, time=self.time * factor)


@dataclass(frozen=True, eq=False)
class CrossSection:
    """A cross section, as a ``cross()`` block defines it.

    Attributes:
        name: The name of the block.
        table: σ/E against the logarithm of the energy, to base 10.
    """

    name: str
    table: Table  # σ/E against log10 E

    def at(self, energies: Array) -> Array:
        """σ as [ν or ν̄, flavour, energy]."""
        with np.errstate(divide="ignore"):
            return energies * self.table.at(np.log10(energies))


@dataclass(frozen=True, eq=False)
class Smearing:
    """A migration matrix from true to reconstructed energy, as an ``energy()`` block defines it.

    Attributes:
        name: The name of the block.
        matrix: The matrix, indexed as [reconstructed bin, true bin]. It is used as it is given.
        widths: σ at each sampling point, if the matrix comes from a Gaussian formula.
    """

    name: str
    matrix: Array  # [reconstructed bin, true bin], used as given
    widths: Array | None = None  # σ at the sampling points, if the matrix is a Gaussian formula and not a list


@dataclass(frozen=True, eq=False)
class Channel:
    """One kind of event, from its source to the reconstructed bins, as a ``channel()`` block defines it.

    With the oscillation probability P and the baseline L, its events are ``post_efficiency × smearing @ (pre_efficiency
    × P × flux × σ × width × mass / L² + pre_background) + post_background``.

    Attributes:
        name: The name of the block.
        flux: The source of the neutrinos.
        sign: +1 for neutrinos and −1 for antineutrinos.
        initial: The flavour at the source: 0, 1 or 2 for e, μ or τ.
        final: The flavour at the detector.
        oscillates: False for a ``NOSC_`` flavour. P is then 1 between equal flavours, and otherwise 0.
        cross_section: The cross section σ.
        smearing: The migration matrix.
        pre_efficiency: The efficiency in each bin of true energy.
        pre_background: The events that are added in each bin of true energy.
        post_efficiency: The efficiency in each bin of reconstructed energy.
        post_background: The events that are added in each bin of reconstructed energy.
    """

    name: str
    flux: Flux
    sign: int  # +1 for neutrinos, −1 for antineutrinos
    initial: int  # 0, 1, 2 for e, μ, τ
    final: int
    oscillates: bool  # False for NOSC_, where P is 1 between equal flavours and else 0
    cross_section: CrossSection
    smearing: Smearing
    pre_efficiency: Array
    pre_background: Array
    post_efficiency: Array
    post_background: Array

    @property
    def source(self) -> Hashable:
        """Equal for channels that have the same events before smearing."""
        states = (self.sign, self.initial, self.final, self.oscillates)
        return self.flux, self.cross_section, states, self.pre_efficiency.tobytes(), self.pre_background.tobytes()


@dataclass(frozen=True, eq=False)
class Systematic:
    """A systematic uncertainty, as a ``sys()`` block defines it.

    Attributes:
        name: The name of the block. Within a definition, one name is one nuisance parameter.
        errors: One error, or one for each of ``energies``.
        energies: The energies at which the errors hold, if they depend on the energy.
        is_energy_scale: Whether it changes the energy scale, instead of the number of events.
    """

    name: str
    errors: tuple[float, ...]  # one, or one for each of ``energies``
    energies: tuple[float, ...] = ()
    is_energy_scale: bool = False


@dataclass(frozen=True, eq=False)
class Term:
    """One channel's part in the signal or the background of a rule.

    Attributes:
        coefficient: The factor by which the channel's events are multiplied.
        channel: The channel.
        systematics_on: The ``sys()`` blocks that act on it when systematics are on.
        systematics_off: Those that act on it when they are off.
    """

    coefficient: float
    channel: Channel
    systematics_on: tuple[Systematic, ...] = ()
    systematics_off: tuple[Systematic, ...] = ()


@dataclass(frozen=True, eq=False)
class ChiFunction:
    """The χ² function that a rule names.

    Attributes:
        name: Its name, such as ``chiSpectrumTilt``.
        errors: Its errors, in the function's order. For those built into GLoBES, they are the normalisation and tilt of
            the signal, and then those of the background.
    """

    name: str
    errors: tuple[float, ...] = ()


@dataclass(frozen=True, eq=False)
class Rule:
    """A sample of selected events, as a ``rule()`` block defines it.

    Attributes:
        name: The name of the block, without the #.
        signal: The channels that make up the signal.
        background: The channels that make up the background.
        chi_on: The χ² function when systematics are on.
        chi_off: The χ² function when they are off.
        window: The index of the first bin that is fitted, and of the one after the last.
        background_center: The central values of the background's normalisation and tilt.
        data: The observed counts in each bin, if the definition gives any.
    """

    name: str  # without the #
    signal: tuple[Term, ...]
    background: tuple[Term, ...]
    chi_on: ChiFunction
    chi_off: ChiFunction
    window: tuple[int, int]  # the bins that are fitted, as a half-open range
    background_center: tuple[float, float] = (1.0, 0.0)
    data: Array | None = None


@dataclass(frozen=True, eq=False)
class Detector:
    """One detector of a definition, with the way that neutrinos take to it.

    Attributes:
        target_mass: The target mass, in the definition's unit, which is usually kt.
        lengths: The length of each layer of matter on the way, in km.
        densities: The density of each layer, in g/cm³.
        filter_width: The width of GLoBES's low-pass filter, or 0 if that is off.
        bin_edges: The edges of the bins of reconstructed energy, in GeV.
        sampling_edges: The edges of the bins of true energy, in GeV.
        channels: Its channels.
        rules: Its rules.
        emax: ``$emax``, if the widths of the bins do not add up to it.
        sampling_widths: The widths of the bins of true energy as the definition gives them, free of rounding.
    """

    target_mass: float
    lengths: Array
    densities: Array
    filter_width: float  # 0 where the low-pass filter is off
    bin_edges: Array
    sampling_edges: Array
    channels: tuple[Channel, ...]
    rules: tuple[Rule, ...]
    emax: float | None = None  # $emax, where the bin widths do not add up to it
    # A point on the very end of a table is in or out by its last bit, which the widths as given decide.
    sampling_widths: Array | None = None

    @property
    def energy_range(self) -> tuple[float, float]:
        """$emin and $emax, by which tilts and energy-scale shifts are measured."""
        return float(self.bin_edges[0]), float(self.bin_edges[-1]) if self.emax is None else self.emax

    @property
    def baseline(self) -> float:
        """The distance from the source, in km."""
        return float(self.lengths.sum())

    @property
    def bin_centers(self) -> Array:
        """The centre of each bin of reconstructed energy, in GeV."""
        return (self.bin_edges[1:] + self.bin_edges[:-1]) / 2

    @property
    def sampling_centers(self) -> Array:
        """The centre of each bin of true energy, in GeV."""
        return self.sampling_edges[1:] - self.sampling_steps / 2

    @property
    def sampling_steps(self) -> Array:
        """The width of each bin of true energy, in GeV."""
        steps, given = np.diff(self.sampling_edges), self.sampling_widths
        return (
            given
            if given is not None and np.array_equal(np.cumsum([self.sampling_edges[0], *given]), self.sampling_edges)
            else steps
        )


@dataclass(frozen=True, eq=False)
class Definition:
    """A whole AEDL definition as plain data. ``read`` gives one, and ``write`` takes one.

    Attributes:
        detectors: Its detectors, in their order.
        files: Every file that was read, beginning with the main one.
    """

    detectors: tuple[Detector, ...]
    files: tuple[Path, ...] = field(default=())  # every file that was read, the entry file first
