"""A response: how each kind of neutrino gets from its true energy to a class and a reconstructed energy."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.errors import InputError, unknown_name
from nuosc_dnn.core.provenance import Provenance
from nuosc_dnn.response.generators import GeneratorUncertainty
from nuosc_dnn.response.matrix import ALL, MigrationMatrix, checked_edges

if TYPE_CHECKING:  # these take long to import, and an experiment does not need them
    from nuosc_dnn.detector.detector import Detector
    from nuosc_dnn.events.source import Source

SPECIES = {"nue": 12, "nuebar": -12, "numu": 14, "numubar": -14}
PROCESSES = (*SPECIES, "nutau", "nutaubar", "nc", "ncbar")  # the charged currents, and then the neutral ones
MOST_CLASSES = 32
GROUPS = 16  # the events are divided into this many groups, whose scatter gives the Monte Carlo error

SAMPLE_MARK = ":"


class Kernel(Protocol):
    """How the true energies of one neutrino species turn into reconstructed ones, before any bins are chosen.

    A ``Response`` is made of kernels. ``MigrationMatrix`` and ``Gaussian`` are two kinds of them.

    >>> import nuosc_dnn as nd
    >>> kernel = nd.response("calorimetric").kernels["numu"]
    >>> kernel.classes
    ('all',)
    """

    @property
    def classes(self) -> tuple[str, ...]:
        """The names of the event classes."""
        ...

    @property
    def class_events(self) -> Array | None:
        """The effective number of events behind each class, or None if the kernel does not come from known events."""

    def on_grid(self, true_edges: Array, reco_edges: Array, at_centers: bool = False) -> MigrationMatrix:
        """Give the migration matrix on some bins.

        Args:
            true_edges: The edges of the bins of true energy, in GeV.
            reco_edges: The edges of the bins of reconstructed energy, in GeV.
            at_centers: Whether a formula is evaluated only at the centre of each true bin, as GLoBES does. Otherwise
                the true energies fill each bin evenly.

        >>> import nuosc_dnn as nd
        >>> kernel = nd.Gaussian(lambda energy: 0.1 * energy)
        >>> kernel.on_grid(np.array([1.9, 2.1]), np.array([1.8, 2.2]), at_centers=True).probabilities.round(3)
        array([[[0.683]]])
        """

    def medians(self, true_edges: Array) -> Array:
        """Give the median reconstructed energy at the centre of each true bin, or NaN where it is not known.

        Args:
            true_edges: The edges of the bins of true energy, in GeV.

        >>> import nuosc_dnn as nd
        >>> nd.Gaussian(lambda energy: 0.1, bias=lambda energy: -0.1).medians(np.array([1.0, 3.0])).tolist()
        [1.8]
        """

    def replica(self, group: int) -> "Kernel":
        """Give a copy with one group's share of the Monte Carlo noise added to it.

        The events behind a kernel are divided into 16 groups. If a result is computed with each of the 16 replicas, the
        squares of its changes add up to its variance.

        Args:
            group: The number of the group, from 0 to 15.

        >>> import nuosc_dnn as nd
        >>> kernel, edges = nd.response("calorimetric").kernels["numu"], np.array([2.0, 3.0])
        >>> changes = [kernel.replica(group).medians(edges) - kernel.medians(edges) for group in range(16)]
        >>> bool(0 < np.linalg.norm(changes) < 0.05)  # the error of the median, in GeV
        True
        """


class Pointing(Protocol):
    """The distribution of the angle between the true and the reconstructed direction, for one species."""

    def at(self, energies: Array) -> Array:
        """The probability of each bin of the angle, as [true energy, angle], over all classes and energies."""

    def on_grid(self, energies: Array, reco_edges: Array, classes: Array) -> Array:
        """The probability of each bin of the angle, as [reconstructed bin, true energy, angle].

        ``classes`` has a 1 for each event class that is to be included, and a 0 for the others.
        """

    def replica(self, group: int) -> "Pointing":
        """A copy with the Monte Carlo noise of the same group of events as in the kernel's replica."""


@dataclass(frozen=True, eq=False)
class _Completed:
    """The ``first`` kernel at the true energies where it has events, and the ``second`` at all others."""

    first: Kernel
    second: Kernel

    @property
    def classes(self) -> tuple[str, ...]:
        return self.second.classes

    @property
    def class_events(self) -> Array | None:
        return self.second.class_events

    def on_grid(self, true_edges: Array, reco_edges: Array, at_centers: bool = False) -> MigrationMatrix:
        first, second = (kernel.on_grid(true_edges, reco_edges, at_centers) for kernel in (self.first, self.second))
        values = np.zeros_like(second.probabilities)
        values[[self.classes.index(name) for name in first.classes]] = first.probabilities
        return replace(second, probabilities=np.where(first.covered, values, second.probabilities) * second.covered)

    def medians(self, true_edges: Array) -> Array:
        first, second = self.first.medians(true_edges), self.second.medians(true_edges)
        return np.where(np.isnan(first), second, first)

    def replica(self, group: int) -> Kernel:
        return _Completed(self.first.replica(group), self.second)


@dataclass(frozen=True)
class ClassMigration:
    """A nuisance parameter a that moves events between classes and keeps their reconstructed energy E.

    A class's events are multiplied by 1 + a s(E) (t − ⟨t⟩), where t is its ``coordinate`` and ⟨t⟩ the mean at E.
    s(E) is 1 or, with ``is_tilt``, runs from −1 at low energies to 1 at high ones. ``sample`` is the pattern of the
    selection whose classes these are.
    """

    name: str
    error: float
    species: tuple[str, ...]
    coordinates: tuple[float, ...]
    is_tilt: bool = False
    sample: str = ""


@dataclass(frozen=True, eq=False)
class Variation:
    """A systematic uncertainty that is given as the response at several numbers of σ. The first of them is 0."""

    name: str
    sigmas: tuple[float, ...]
    kernels: tuple[Mapping[str, Kernel], ...]


@dataclass(frozen=True)
class Simulation:
    """What a response was simulated from, so that calorimetry can be tried on the same events."""

    events: "Source"
    detector: "Detector"
    seed: int
    atmospheric: bool = False
    other_generators: tuple["Source", ...] = ()  # if there are none, the shipped ones are used


@dataclass(frozen=True, eq=False)
class Recipe:
    """The call that made these ``kernels``, so that it can be repeated with other events or another detector."""

    function: Callable[..., "Response"]
    arguments: Mapping[str, Any]
    kernels: Mapping[str, Kernel]


@dataclass(frozen=True, eq=False, repr=False)
class Response:
    """What an energy reconstruction, or a whole selection, does to each kind of neutrino.

    Args:
        kernels: A kernel for each species that the response describes: ``nue``, ``nuebar``, ``numu`` and ``numubar``.
            One named ``#name`` replaces the AEDL smearing of that name. In a selection, the names are a pattern of
            rules and a process, as in ``nue*:nc``, and the kernels hold the efficiency too.
        migrations: The uncertainties of the classes' shares.
        notes: What the user should know about how the response was made.
        provenance: Its inputs and settings.
        variations: Systematic uncertainties that came with the events.
        simulation: The generator events and the detector, if it was simulated here.
        rival: The name of the simpler plugin that it is set against on the same events. Only its gain over that one
            counts as its own.
        uncertainty: How it differs among generators. If this is given, an experiment gets a near detector too.
        recipe: How to make it again, for mock data and scans.
        directions: For each species, how well its direction is reconstructed. Only atmospheric experiments need that.
        atmospheric: The response that atmospheric detectors get instead, when they are fitted together with a beam.

    >>> import nuosc_dnn as nd
    >>> nd.Response({"nue": nd.Gaussian(lambda energy: 0.1 * energy)})
    <Response for nue>
    """

    kernels: Mapping[str, Kernel]
    migrations: tuple[ClassMigration, ...] = ()
    notes: tuple[str, ...] = ()
    provenance: Provenance = field(default_factory=Provenance)
    variations: tuple[Variation, ...] = ()
    simulation: Simulation | None = None
    rival: str = "calorimetric"
    uncertainty: GeneratorUncertainty | None = None
    recipe: Recipe | None = None
    directions: Mapping[str, Pointing] = field(default_factory=dict)
    atmospheric: "Response | None" = None

    def __post_init__(self) -> None:
        classes: dict[str, set[tuple[str, ...]]] = {}
        for name, kernel in self.kernels.items():
            sample, _, species = name.rpartition(SAMPLE_MARK)
            if species not in (known := PROCESSES if sample else SPECIES) and not name.startswith("#"):
                raise unknown_name("species", species, known)
            classes.setdefault(sample, set()).add(kernel.classes)
        if not classes or any(len(found) > 1 for found in classes.values()):
            raise InputError("a response needs at least one kernel, and the same classes in all")

    def __repr__(self) -> str:
        classes = f", in {len(self.classes)} classes" if self.has_classes else ""
        return f"<Response for {', '.join(self.samples or self.kernels)}{classes}>"

    @classmethod
    def for_all(cls, kernel: Kernel) -> "Response":
        """Make a response that has the same kernel for all four species.

        Args:
            kernel: The kernel, such as a ``Gaussian`` or a ``MigrationMatrix``.

        >>> import nuosc_dnn as nd
        >>> nd.Response.for_all(nd.Gaussian(lambda energy: 0.1 * energy))
        <Response for nue, nuebar, numu, numubar>
        """
        return cls(dict.fromkeys(SPECIES, kernel))

    @property
    def samples(self) -> tuple[str, ...]:
        """The patterns of the rules that a selection describes. A response of the energy alone has none."""
        return tuple(dict.fromkeys(name.rpartition(SAMPLE_MARK)[0] for name in self.kernels if SAMPLE_MARK in name))

    @property
    def classes(self) -> tuple[str, ...]:
        """The names of the event classes; for a selection, those of the sample that has the most."""
        return max((kernel.classes for kernel in self.kernels.values()), key=len)

    @property
    def has_classes(self) -> bool:
        """Whether the response sorts events into more than one class."""
        return len(self.classes) > len(ALL)

    @property
    def is_uncertain(self) -> bool:
        """Whether it brings nuisance parameters."""
        return bool(self.migrations or self.variations or self.uncertainty)

    @property
    def is_from_events(self) -> bool:
        """Whether it has a Monte Carlo error that can be computed."""
        return any(kernel.class_events is not None for kernel in self.kernels.values())

    def matrix(self, species: str, true_edges: ArrayLike, reco_edges: ArrayLike | None = None) -> MigrationMatrix:
        """Give the migration matrix of one species on some bins.

        Args:
            species: The name of the kernel, such as ``numu``.
            true_edges: The edges of the bins of true energy, in GeV.
            reco_edges: The edges of the bins of reconstructed energy, on the estimator's own scale. By default they are
                the same.

        >>> import nuosc_dnn as nd
        >>> nd.response("gaussian", resolution=0.1).matrix("numu", [1, 2, 3], [0, 2, 10]).probabilities.round(2)
        array([[[0.94, 0.1 ],
                [0.06, 0.9 ]]])
        """
        if species not in self.kernels:
            raise unknown_name("species", species, self.kernels)
        true = checked_edges("true", true_edges)
        return self.kernels[species].on_grid(
            true, true if reco_edges is None else checked_edges("reconstructed", reco_edges)
        )

    def on_top_of(self, other: "Response") -> "Response":
        """Fill the gaps in this response with another one.

        The result covers the same species and true energies as the other. It is this response wherever this one has
        events, and the other elsewhere. Mock data are made with it.

        Args:
            other: The response that fills the gaps. It must have the same event classes.

        >>> import nuosc_dnn as nd
        >>> electrons = nd.response("gaussian", resolution={"nue": 0.05})
        >>> electrons.on_top_of(nd.response("gaussian", resolution=0.1))
        <Response for nue, nuebar, numu, numubar>
        """
        pairs = {name: (self.kernels.get(name, kernel), kernel) for name, kernel in other.kernels.items()}
        if any(set(first.classes) - set(second.classes) for first, second in pairs.values()):
            raise InputError("the data's response and the fit's must have the same classes")
        return replace(
            other,
            kernels={name: _Completed(*pair) for name, pair in pairs.items()},
            variations=(),
            uncertainty=None,
            directions={**other.directions, **(self.directions if self.classes == other.classes else {})},
            atmospheric=other.atmospheric and (self.atmospheric or self).on_top_of(other.atmospheric),
        )

    def with_kernels(self, change: Callable[[Kernel], Kernel]) -> "Response":
        """Give a copy in which every kernel is changed. Species that share a kernel still do afterwards.

        Args:
            change: A function that takes a kernel and returns the new one.

        >>> import nuosc_dnn as nd
        >>> sharp = nd.response("gaussian", resolution={"nue": 0.05})
        >>> sharp.with_kernels(lambda kernel: nd.Gaussian(lambda energy: 2 * kernel.sigma(energy)))
        <Response for nue, nuebar>
        """
        changed = {kernel: change(kernel) for kernel in dict.fromkeys(self.kernels.values())}
        return replace(self, kernels={name: changed[kernel] for name, kernel in self.kernels.items()})

    def replica(self, group: int) -> "Response":
        """Give a copy with one group's share of the Monte Carlo noise added, as ``Kernel.replica`` does.

        Args:
            group: The number of the group of events, from 0 to 15.

        >>> import nuosc_dnn as nd
        >>> nd.response("calorimetric").replica(0)
        <Response for nue, nuebar, numu, numubar>
        """
        directions = {name: each.replica(group) for name, each in self.directions.items()}
        return replace(self.with_kernels(lambda each: each.replica(group)), directions=directions)
