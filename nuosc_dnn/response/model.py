"""A response: how each kind of neutrino migrates from its true energy to a reconstructed one."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Protocol

import numpy as np

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.errors import InputError, unknown_name
from nuosc_dnn.core.provenance import Provenance
from nuosc_dnn.response.gaussian import Gaussian
from nuosc_dnn.response.matrix import ALL, MigrationMatrix

if TYPE_CHECKING:
    from nuosc_dnn.response.simulation import Simulation

SPECIES = {"nue": 12, "nuebar": -12, "numu": 14, "numubar": -14}
MOST_CLASSES = 32

Noise = Callable[[tuple[int, ...]], Array]  # from a shape to that many random signs


class Kernel(Protocol):
    """The migration of one species, before any binning. A ``MigrationMatrix`` is one."""

    @property
    def classes(self) -> tuple[str, ...]: ...

    def on_grid(self, true_edges: Array, reco_edges: Array, at_centers: bool = False) -> MigrationMatrix:
        """True energies fill each column evenly. With ``at_centers`` a formula is taken at its centre, as in GLoBES."""

    def fluctuated(self, noise: Noise) -> "Kernel | None":
        """As another sample of the same size might have given it; None if it does not come from events."""


@dataclass(frozen=True, eq=False)
class _Completed:
    """One kernel where it covers the true energy, and another elsewhere."""

    first: Kernel
    second: Kernel

    @property
    def classes(self) -> tuple[str, ...]:
        return self.first.classes

    def on_grid(self, true_edges: Array, reco_edges: Array, at_centers: bool = False) -> MigrationMatrix:
        first, second = (kernel.on_grid(true_edges, reco_edges, at_centers) for kernel in (self.first, self.second))
        values = np.where(first.covered, first.probabilities, second.probabilities)
        return MigrationMatrix.from_probabilities(values, true_edges, reco_edges, second.covered, self.classes)

    def fluctuated(self, noise: Noise) -> Kernel | None:
        return (changed := self.first.fluctuated(noise)) and _Completed(changed, self.second)


@dataclass(frozen=True)
class ClassMigration:
    """A nuisance parameter a that moves events between classes and keeps their reconstructed energy E.

    A class's events are multiplied by 1 + a s(E) (t − ⟨t⟩), where t is its ``coordinate`` and ⟨t⟩ the mean at E.
    s(E) is 1 or, with ``is_tilt``, runs from −1 at low energies to 1 at high ones.
    """

    name: str
    error: float
    species: tuple[str, ...]
    coordinates: tuple[float, ...]
    is_tilt: bool = False

    def derivative(self, shares: Array, energies: Array) -> Array:
        """The factor of a as [class, energy], given the share of each class at each energy."""
        t = np.array(self.coordinates)[:, None]
        return (t - (t * shares).sum(axis=0)) * (np.tanh(np.log(energies / 2.5)) if self.is_tilt else 1)


@dataclass(frozen=True, eq=False)
class Response:
    """``kernels`` are by species: nue, nuebar, numu, numubar. One named ``#name`` replaces that AEDL smearing."""

    kernels: Mapping[str, Kernel]
    migrations: tuple[ClassMigration, ...] = ()
    notes: tuple[str, ...] = ()
    provenance: Provenance = field(default_factory=Provenance)
    simulation: "Simulation | None" = None  # the events and the detector, on which calorimetry is the rival

    def __post_init__(self) -> None:
        for name in self.kernels:
            if name not in SPECIES and not name.startswith("#"):
                raise unknown_name("species", name, SPECIES)
        if len({kernel.classes for kernel in self.kernels.values()}) != 1:
            raise InputError("a response needs at least one kernel, and the same classes in all")

    def __repr__(self) -> str:
        classes = f", in {len(self.classes)} classes" if self.has_classes else ""
        return f"<Response for {', '.join(self.kernels)}{classes}>"

    @classmethod
    def for_all(cls, kernel: Kernel) -> "Response":
        return cls(dict.fromkeys(SPECIES, kernel))

    @property
    def classes(self) -> tuple[str, ...]:
        return next(iter(self.kernels.values())).classes

    @property
    def has_classes(self) -> bool:
        return len(self.classes) > len(ALL)

    @property
    def is_formula(self) -> bool:
        """Whether no events lie behind it, known or unknown."""
        return all(isinstance(kernel, Gaussian) for kernel in self.kernels.values())

    def matrix(self, species: str, true_edges: Array, reco_edges: Array | None = None) -> MigrationMatrix:
        if species not in self.kernels:
            raise unknown_name("species", species, self.kernels)
        true = np.asarray(true_edges, float)
        return self.kernels[species].on_grid(true, true if reco_edges is None else np.asarray(reco_edges, float))

    def on_top_of(self, other: "Response") -> "Response":
        """Over just the species and energies of ``other``, which stands wherever this response has no events."""
        kernels = {name: _Completed(self.kernels.get(name, kernel), kernel) for name, kernel in other.kernels.items()}
        return replace(self, kernels=kernels)

    def fluctuated(self, noise: Noise) -> "Response | None":
        # A kernel that stands in for a second species fluctuates once.
        changed = {kernel: kernel.fluctuated(noise) for kernel in dict.fromkeys(self.kernels.values())}
        if not any(changed.values()):
            return None
        return replace(self, kernels={name: changed[kernel] or kernel for name, kernel in self.kernels.items()})
