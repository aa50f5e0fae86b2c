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
    """A flux or a cross section as a table. It is linear between its points, and zero up to the first and past the end.

    Attributes:
        points: The energies in GeV for a flux, and their logarithms to base 10 for a cross section.
        values: The values, indexed as [ν or ν̄, flavour, point].

    >>> Table(np.array([1.0, 3.0]), np.ones((2, 3, 2))).at(np.array([2.0, 4.0]))[0, 1].tolist()
    [1.0, 0.0]
    """

    points: Array
    values: Array

    def at(self, x: Array) -> Array:
        """Interpolate the table. The result is indexed as [ν or ν̄, flavour, point].

        Args:
            x: Where to read it, in the same terms as ``points``.

        >>> Table(np.array([1.0, 3.0]), np.tile([4.0, 2.0], (2, 3, 1))).at(np.array([2.0]))[0, 1].tolist()
        [3.0]
        """
        # The running maximum finds the first point at or above x, also in tables that end in rows of zeros.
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

    >>> Flux("beam", Table(np.array([1.0, 3.0]), np.ones((2, 3, 2))), time=3.5, power=1.2).name
    'beam'
    """

    name: str
    table: Table
    time: float = 1.0
    power: float | None = None
    norm: float = 1.0

    def at(self, energies: Array) -> Array:
        """Give the flux at a distance of 1 km, with the time, the power and the norm applied.

        Args:
            energies: The energies, in GeV.

        Returns:
            An array that is indexed as [ν or ν̄, flavour, energy].

        >>> flux = Flux("beam", Table(np.array([1.0, 3.0]), np.ones((2, 3, 2))), time=3.0, power=2.0)
        >>> flux.at(np.array([2.0]))[0, 1].tolist()
        [6.0]
        """
        return self.table.at(energies) * (self.time * (1.0 if self.power is None else self.power) * self.norm)

    def scaled(self, factor: float) -> "Flux":
        """Give the same source with a longer or shorter running time.

        Args:
            factor: The factor on the time.

        >>> Flux("beam", Table(np.array([1.0, 3.0]), np.ones((2, 3, 2))), time=3.5).scaled(2).time
        7.0
        """
        return replace(self, time=self.time * factor)


@dataclass(frozen=True, eq=False)
class CrossSection:
    """A cross section, as a ``cross()`` block defines it.

    Attributes:
        name: The name of the block.
        table: σ/E against the logarithm of the energy, to base 10.

    >>> CrossSection("CC", Table(np.array([-1.0, 2.0]), np.full((2, 3, 2), 0.7))).name
    'CC'
    """

    name: str
    table: Table

    def at(self, energies: Array) -> Array:
        """Give the cross section σ itself, and not σ/E.

        Args:
            energies: The energies, in GeV.

        Returns:
            An array that is indexed as [ν or ν̄, flavour, energy].

        >>> linear = CrossSection("CC", Table(np.array([-1.0, 2.0]), np.full((2, 3, 2), 0.7)))
        >>> linear.at(np.array([2.0]))[0, 1].tolist()
        [1.4]
        """
        with np.errstate(divide="ignore"):
            return energies * self.table.at(np.log10(energies))


@dataclass(frozen=True, eq=False)
class Smearing:
    """A migration matrix from true to reconstructed energy, as an ``energy()`` block defines it.

    Attributes:
        name: The name of the block.
        matrix: The matrix, indexed as [reconstructed bin, true bin]. It is used as it is given.
        widths: σ at each sampling point, if the matrix comes from a Gaussian formula.

    >>> Smearing("perfect", np.eye(3)).matrix.shape
    (3, 3)
    """

    name: str
    matrix: Array
    widths: Array | None = None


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

    >>> import globes_bridge
    >>> from importlib.resources import files
    >>> detector = globes_bridge.read(files("nuosc_dnn") / "data/dune/dune.glb").detectors[0]
    >>> channel = detector.rules[0].signal[0].channel
    >>> channel.sign, channel.initial, channel.final
    (1, 1, 0)
    """

    name: str
    flux: Flux
    sign: int
    initial: int
    final: int
    oscillates: bool
    cross_section: CrossSection
    smearing: Smearing
    pre_efficiency: Array
    pre_background: Array
    post_efficiency: Array
    post_background: Array

    @property
    def source(self) -> Hashable:
        """A key that is equal for channels that have the same events before smearing."""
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

    >>> Systematic("flux_norm", errors=(0.05,)).is_energy_scale
    False
    """

    name: str
    errors: tuple[float, ...]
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

    >>> import globes_bridge
    >>> from importlib.resources import files
    >>> detector = globes_bridge.read(files("nuosc_dnn") / "data/dune/dune.glb").detectors[0]
    >>> detector.rules[0].signal[0].coefficient
    1.0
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

    >>> ChiFunction("chiSpectrumTilt", (0.02, 1e-4, 0.05, 1e-4)).errors[0]
    0.02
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

    >>> import globes_bridge
    >>> from importlib.resources import files
    >>> rule = globes_bridge.read(files("nuosc_dnn") / "data/dune/dune.glb").detectors[0].rules[0]
    >>> rule.name, rule.chi_on.name
    ('nue_app', 'chiMultiExp')
    """

    name: str
    signal: tuple[Term, ...]
    background: tuple[Term, ...]
    chi_on: ChiFunction
    chi_off: ChiFunction
    window: tuple[int, int]
    background_center: tuple[float, float] = (1.0, 0.0)
    data: Array | None = None


@dataclass(frozen=True, eq=False)
class Detector:
    """One detector of a definition, together with the matter that the neutrinos cross on their way to it.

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

    >>> import globes_bridge
    >>> from importlib.resources import files
    >>> round(globes_bridge.read(files("nuosc_dnn") / "data/dune/dune.glb").detectors[0].baseline)
    1285
    """

    target_mass: float
    lengths: Array
    densities: Array
    filter_width: float
    bin_edges: Array
    sampling_edges: Array
    channels: tuple[Channel, ...]
    rules: tuple[Rule, ...]
    emax: float | None = None
    # Rounding decides whether a point at the very end of a table is inside it, so the widths are kept as given.
    sampling_widths: Array | None = None

    @property
    def energy_range(self) -> tuple[float, float]:
        """The values of $emin and $emax, to which GLoBES refers tilts and shifts of the energy scale."""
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

    >>> import globes_bridge
    >>> from importlib.resources import files
    >>> globes_bridge.read(files("nuosc_dnn") / "data/dune/dune.glb").files[0].name
    'dune.glb'
    """

    detectors: tuple[Detector, ...]
    files: tuple[Path, ...] = field(default=())
